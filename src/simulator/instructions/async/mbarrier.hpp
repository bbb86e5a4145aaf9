// A barrier in shared memory that counts arrivals and the bytes of asynchronous copies.
#pragma once

#include "simulator/exec/observer.hpp"

namespace cudrive::sim::engine {

// One lane's use of the barrier at an address. All its state is in its own eight bytes.
class Mbarrier {
 public:
  // Raises a fault unless an initialised barrier is there.
  Mbarrier(Warp& warp, int lane, u64 address);

  struct State {
    u64 pending : 20;  // Arrivals.
    u64 expected : 20;
    u64 bytes : 21;  // Still to come, in two's complement: they may come before they are expected.
    u64 phase : 1;
    u64 tag : 2;
  };

  State state() const;
  s32 pending_bytes() const;
  Completion completion() const { return {Completion::barrier, bytes_}; }

  // Each of these may complete the phase.
  void expect_bytes(s64 count);  // Negative when they have come.
  void arrive(u32 count, bool drops_out = false);

 private:
  void update(State state);

  Warp& warp_;
  int lane_;
  std::byte* bytes_;
};

}  // namespace cudrive::sim::engine
