// What the bulk copies have in common, with and without a tensor map.
#pragma once

#include <optional>
#include <vector>

#include "simulator/exec/access.hpp"
#include "simulator/instructions/arithmetic/reduction.hpp"

namespace cudrive::sim::engine {

struct BulkCopy {
  Address to;
  Address from;
  Operand size{};  // Or the address of the tensor map, which then stands for `to` or `from`.
  std::vector<Operand> coordinates;
  std::optional<Address> barrier;  // Without one, the copy joins the thread's group.
  std::optional<Operand> ranks;    // The blocks that a multicast reaches, a bit for each.
  std::optional<Reduction> reduction;
};

// One lane's copy to one place, in pieces of one size. The bytes move at once, and the checks keep
// them from being touched until the copy has been waited for.
class Transfer {
 public:
  Transfer(Warp& warp, int lane, u32 piece, Completion completion,
           std::optional<Reduction> reduction = {});

  std::byte* copy(u64 to, u64 from);  // Returns the bytes that it wrote.
  void fill(u64 to, u64 bits);
  u64 finish();  // Returns how many bytes were written.

 private:
  void announce_run();

  Warp& warp_;
  int lane_;
  u32 piece_;
  Completion completion_;
  std::optional<Reduction> reduction_;
  Accessor sources_;
  Accessor targets_;
  u64 to_ = 0;  // The latest pieces, which are neighbours at both ends.
  u64 from_ = 0;
  u32 run_ = 0;
  u64 total_ = 0;
};

// `to` is the address in shared memory, for a tensor that is loaded. Returns the bytes written.
u64 copy_tensor(Warp& warp, int lane, const BulkCopy& copy, u64 to, Completion completion);

}  // namespace cudrive::sim::engine
