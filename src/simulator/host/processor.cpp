#include "simulator/host/processor.hpp"

#ifdef _M_X64
#include <intrin.h>
#endif

namespace cudrive::sim {
namespace {

bool has_avx2() {
#if defined(__x86_64__)
  __builtin_cpu_init();
  return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
         __builtin_cpu_supports("f16c");
#elif defined(_M_X64)
  constexpr int kFma = 1 << 12, kXgetbv = 1 << 27, kAvx = 1 << 28, kF16c = 1 << 29, kAvx2 = 1 << 5;
  constexpr int kNeeded = kFma | kXgetbv | kAvx | kF16c;
  constexpr unsigned kSavesVectors = 6;  // The system keeps them when it switches threads.
  int highest[4], features[4], extended[4];
  __cpuid(highest, 0);
  __cpuid(features, 1);
  __cpuidex(extended, 7, 0);
  return highest[0] >= 7 && (features[2] & kNeeded) == kNeeded && (extended[1] & kAvx2) != 0 &&
         (_xgetbv(0) & kSavesVectors) == kSavesVectors;
#else
  return false;
#endif
}

bool avx2_in_use = has_avx2();

}  // namespace

bool uses_avx2() { return avx2_in_use; }
void forgo_avx2() { avx2_in_use = false; }

}  // namespace cudrive::sim
