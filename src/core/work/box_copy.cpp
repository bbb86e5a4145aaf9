#include "core/work/box_copy.hpp"

#include <stdexcept>

#include "core/work/recording.hpp"
#include "driver/gate.hpp"

namespace cudrive::core {
namespace {

std::size_t checked_sum(std::size_t first, std::size_t second) {
  if (first + second < first) throw std::overflow_error("The copy's offsets exceed any memory.");
  return first + second;
}

// The bytes from the start of a side's memory to the end of the box in it.
std::size_t extent(const BoxSide& side, const Box& box) {
  if (box.width_in_bytes == 0 || box.height == 0 || box.depth == 0) return 0;
  // The driver reads a pitch or a height of zero as tightly packed.
  const std::size_t row_end = checked_sum(side.x_in_bytes, box.width_in_bytes);
  const std::size_t rows_end = checked_sum(side.y, box.height);
  const std::size_t rows = pitched_extent(side.height ? side.height : rows_end, rows_end,
                                          checked_sum(side.z, box.depth));
  return pitched_extent(side.pitch ? side.pitch : row_end, row_end, rows);
}

Touch claim(const char* call, const BoxSide& side, const Box& box, bool writes, Queue queue) {
  if (side.array) {
    keep_for_replay(side.array, queue.value_or(nullptr));
    return {};
  }
  const std::size_t needed = extent(side, box);
  if (side.buffer_size && needed > *side.buffer_size) {
    throw Error(call, CUDA_ERROR_INVALID_VALUE,
                concat("It would overrun the ", writes ? "target" : "source", ": the copy spans ",
                       needed, " bytes of a buffer of ", *side.buffer_size, " bytes."));
  }
  Touch touch = claim_for_copy(call, side.address, needed, {writes});
  if (side.buffer_size && !touch.memory) return {};
  return touch;
}

template <class Descriptor>
Descriptor describe(const Box& box) {
  const BoxSide& from = box.source;
  const BoxSide& to = box.target;
  Descriptor copy{};
  copy.srcMemoryType = from.type;
  copy.srcHost = reinterpret_cast<const void*>(from.address);
  copy.srcDevice = from.address;
  copy.srcArray = from.array ? from.array->handle : nullptr;
  copy.srcXInBytes = from.x_in_bytes;
  copy.srcY = from.y;
  copy.srcPitch = from.pitch;
  copy.dstMemoryType = to.type;
  copy.dstHost = reinterpret_cast<void*>(to.address);
  copy.dstDevice = to.address;
  copy.dstArray = to.array ? to.array->handle : nullptr;
  copy.dstXInBytes = to.x_in_bytes;
  copy.dstY = to.y;
  copy.dstPitch = to.pitch;
  copy.WidthInBytes = box.width_in_bytes;
  copy.Height = box.height;
  if constexpr (!std::is_same_v<Descriptor, CUDA_MEMCPY2D>) {
    copy.srcZ = from.z;
    copy.srcLOD = from.lod;
    copy.srcHeight = from.height;
    copy.dstZ = to.z;
    copy.dstLOD = to.lod;
    copy.dstHeight = to.height;
    copy.Depth = box.depth;
  }
  return copy;
}

template <class Descriptor, class Now, class Later>
void run(Now now, Later later, const Box& box, Queue queue) {
  const char* call = queue ? driver::call_name(later) : driver::call_name(now);
  const Current current(call);
  Context& from = box.source.context ? *box.source.context : *current.shared();
  Context& to = box.target.context ? *box.target.context : *current.shared();
  const Context::Use use_source(from, "The source's context");
  const Context::Use use_target(to, "The target's context");
  const Touch source = claim(call, box.source, box, false, queue);
  const Touch target = claim(call, box.target, box, true, queue);
  Descriptor copy = describe<Descriptor>(box);
  if constexpr (std::is_same_v<Descriptor, CUDA_MEMCPY3D_PEER>) {
    copy.srcContext = from.handle();
    copy.dstContext = to.handle();
  }
  copy_in_order(current, queue, {source, target}, [&] {
    if (queue) return driver::call(later, &copy, handle_of(*queue));
    take_turn(default_stream_id);
    driver::call(now, &copy);
  });
}

}  // namespace

void copy_box(const Box& box, BoxCall call, Queue queue) {
  switch (call) {
    case BoxCall::two_d:
      return run<CUDA_MEMCPY2D>(cu::memcpy2D, cu::memcpy2DAsync, box, queue);
    case BoxCall::two_d_unaligned:
      return run<CUDA_MEMCPY2D>(cu::memcpy2DUnaligned, cu::memcpy2DAsync, box, queue);
    case BoxCall::three_d:
      return run<CUDA_MEMCPY3D>(cu::memcpy3D, cu::memcpy3DAsync, box, queue);
    case BoxCall::three_d_peer:
      return run<CUDA_MEMCPY3D_PEER>(cu::memcpy3DPeer, cu::memcpy3DPeerAsync, box, queue);
  }
}

}  // namespace cudrive::core
