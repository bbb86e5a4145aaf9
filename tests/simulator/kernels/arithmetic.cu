// Many kinds of instruction in few lines. Each kernel writes to `out`.

extern "C" {

__global__ void integers(int* out) {
  const int x = out[threadIdx.x] + threadIdx.x + 1;
  const long long wide = (long long)x << 40;
  out[threadIdx.x] = 1000 / x + 1000 % x + __popc(x) + __clz(x) + (__brev(x) >> 24) +
                     __byte_perm(x, 0, 0x4440) + int(__mul64hi(wide, 1 << 24)) +
                     __funnelshift_l(0, x, 2) + __vsadu4(x, 0) + __sad(x, 5, 0);
}

__global__ void floats(int* out) {
  const float x = out[threadIdx.x] + threadIdx.x + 1;
  out[threadIdx.x] = __float2int_rd(__fsqrt_ru(x)) + __double2int_ru(__ddiv_rz(x, 4)) +
                     int(__fmaf_rz(x, x, 0.5f)) + __float2int_rn(__log2f(x * x)) +
                     int(__saturatef(x) + fminf(x, 9));
}
}
