// Keeps a user's kernel inside its arrays. The source before this file defines kWatchedArrays.
//
// In place of each array's pointer the kernel gets a made-up one, whose top bits are the array's
// number. So the number follows it through any arithmetic and any function. watching.py sends the
// address of every load and store through cudrive_checked, which gives the real one.

#include <assert.h>

namespace cudrive {

using Address = unsigned long long;

constexpr int kTagShift = 52;
constexpr Address kFirstTag = 0x400;
constexpr Address kOffsetMask = (Address{1} << kTagShift) - 1;

// The middle of the array's own range of made-up addresses, with the real pointer's alignment.
__device__ inline Address made_up(Address number, Address first) {
  return (kFirstTag + number) << kTagShift | Address{1} << (kTagShift - 1) | (first & 0xfff);
}

struct Watch {
  struct {
    Address first, readable_bytes, writable_bytes;
  } arrays[kWatchedArrays];
  Address* report;  // Null if nobody waits for the answer.
  bool ends_thread;
};

__shared__ Watch watch;

// What a thread that must go on reads and writes in place of the bytes outside an array.
__device__ __align__(32) char nowhere[32];

// `access` is twice the number of bytes, plus one for a write.
extern "C" __device__ __noinline__ Address cudrive_checked(Address address, unsigned access) {
  if (address >> 60 == 0) return address;  // It is real, and is no array's.

  const Address number = (address >> kTagShift) - kFirstTag;
  const bool is_write = access & 1;
  Address offset = 0;
  if (number < kWatchedArrays) {
    const auto& array = watch.arrays[number];
    const Address size = is_write ? array.writable_bytes : array.readable_bytes;
    offset = address - made_up(number, array.first);
    if (offset < size && offset + access / 2 <= size) return array.first + offset;
  }

  // With no report to write, the kernel itself has to fail.
  const bool index_is_in_bounds = watch.report != nullptr;
  assert(index_is_in_bounds);
  const Address culprit = number < kWatchedArrays ? number : kWatchedArrays;
  atomicCAS(
      watch.report, 0,
      (culprit + 1) << (kTagShift + 1) | Address{is_write} << kTagShift | (offset & kOffsetMask));
  if (watch.ends_thread) asm volatile("exit;");
  return reinterpret_cast<Address>(nowhere);
}

template <class T>
__device__ T* watched(T* pointer, unsigned number, Address readable_bytes, Address writable_bytes) {
  Address address = reinterpret_cast<Address>(pointer);
  if (threadIdx.x == 0) watch.arrays[number] = {address, readable_bytes, writable_bytes};
  // The compiler must not know that the result is made up.
  asm("mov.b64 %0, %1;" : "=l"(address) : "l"(made_up(number, address)));
  return reinterpret_cast<T*>(address);
}

__device__ inline void start_watching(Address* report, bool ends_thread) {
  if (threadIdx.x == 0) watch.report = report, watch.ends_thread = ends_thread;
  __syncthreads();
  // No launch has this many blocks. The call makes the compiler keep the function as it is.
  if (gridDim.z > 1) *report = cudrive_checked(*report, gridDim.z);
}

}  // namespace cudrive
