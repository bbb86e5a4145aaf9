// The element-wise kernels: out = function(index, inputs...), over contiguous or strided arrays.
// _map_source.py chooses one of them and spells out the function and its inputs.

namespace cudrive {

// What a function sees of an input that NumPy's loop would take as `T`.
template <class T>
using Value = decltype(widen(T{}));

template <class T, int Width>
struct Values {
  Value<T> items[Width];
};

// An input with the same value for every element.
template <class T>
struct Uniform {
  T value;

  template <int Width>
  __device__ bool is_aligned() const {
    return true;
  }
  template <int Width>
  __device__ Values<T, Width> load(long long) const {
    Values<T, Width> values;
#pragma unroll
    for (int k = 0; k < Width; ++k) values.items[k] = widen(value);
    return values;
  }
};

// An input whose elements lie side by side, in the output's order.
template <class T, class Stored>
struct Contiguous {
  const Stored* data;

  template <int Width>
  __device__ bool is_aligned() const {
    return reinterpret_cast<unsigned long long>(data) % alignof(Pack<Stored, Width>) == 0;
  }
  template <int Width>
  __device__ Values<T, Width> load(long long index) const {
    const auto pack = *reinterpret_cast<const Pack<Stored, Width>*>(data + index);
    Values<T, Width> values;
#pragma unroll
    for (int k = 0; k < Width; ++k) values.items[k] = widen(convert<T>(pack[k]));
    return values;
  }
};

// Everything is loaded before anything is stored, so the output may be one of the inputs.
template <int Width, class Result, class Out, class Function, class... Loaded>
__device__ void store_results(Out* out, long long index, Function function, Loaded... loaded) {
  Pack<Out, Width> results;
#pragma unroll
  for (int k = 0; k < Width; ++k) {
    results[k] = convert<Out>(convert<Result>(function(index + k, loaded.items[k]...)));
  }
  *reinterpret_cast<Pack<Out, Width>*>(out + index) = results;
}

// Each thread owns `Width` elements. Alignment is tested here and not on the host, so that one
// launch plan serves any address.
template <int Width, class Result, class Out, class Function, class... Inputs>
__device__ void map_contiguous(long long size, Out* out, Function function, Inputs... inputs) {
  const long long tile = static_cast<long long>(blockIdx.x) * (blockDim.x * Width);
  long long index = tile + threadIdx.x * Width;
  int step = 1;
  const bool aligned = (Contiguous<Out, Out>{out}.template is_aligned<Width>() && ... &&
                        inputs.template is_aligned<Width>());
  if constexpr (Width > 1) {
    if (!aligned) {
      index = tile + threadIdx.x;
      step = blockDim.x;
    } else if (index + Width <= size) {
      store_results<Width, Result>(out, index, function, inputs.template load<Width>(index)...);
      return;
    }
  }
#pragma unroll 1
  for (int k = 0; k < Width && index < size; ++k, index += step) {
    store_results<1, Result>(out, index, function, inputs.template load<1>(index)...);
  }
}

// The arrays are viewed as having one element each, at the thread's own position.
template <class Result, class Out, class Function, class... Inputs>
__device__ void map_element(long long index, Out* out, Function function, Inputs... inputs) {
  *out = convert<Out>(convert<Result>(function(index, inputs.template load<1>(0).items[0]...)));
}

}  // namespace cudrive
