// Each output is the mean of `width` values, starting at its own index.
template <class T>
__global__ void moving_average(T* means, const T* values, long long count, int width) {
  const long long i = static_cast<long long>(blockIdx.x) * blockDim.x + threadIdx.x;
  if (i >= count) return;
  T sum = 0;
  for (int k = 0; k < width; ++k) sum += values[i + k];
  means[i] = sum / width;
}
