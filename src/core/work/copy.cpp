#include "core/work/copy.hpp"

#include <limits>
#include <stdexcept>

#include "core/memory/array_cache.hpp"
#include "core/work/staging.hpp"
#include "driver/gate.hpp"

namespace cudrive::core {
namespace {

template <class Now, class Later>
const char* name_of(Now now, Later later, Queue queue) {
  return queue ? driver::call_name(later) : driver::call_name(now);
}

// Makes the synchronous call, or its twin that takes a stream.
template <class Now, class Later, class... Arguments>
void issue(Now now, Later later, Queue queue, Arguments... arguments) {
  if (queue) return driver::call(later, arguments..., handle_of(*queue));
  // Most of these return before the device has finished.
  take_turn(default_stream_id);
  driver::call(now, arguments...);
}

// A page-locked buffer can carry one array's elements to another, so their copies keep their order.
Touch host_side(const void* data, std::size_t size, Access access) {
  if (access.worker != Worker::arrays || !orders_streams) return {};
  const auto address = reinterpret_cast<CUdeviceptr>(data);
  std::shared_ptr<Memory> memory = Memory::containing(address);
  if (!memory) return {};
  return {std::move(memory), {address, address + size}, access};
}

template <class Item, class Now, class Later>
void fill_items(Now now, Later later, CUdeviceptr target, std::uint32_t value, std::size_t count,
                Queue queue, Worker worker) {
  const char* call = name_of(now, later, queue);
  const Current context(call);
  const std::size_t size = pitched_extent(sizeof(Item), sizeof(Item), count);
  copy_in_order(context, queue, {claim_for_copy(call, target, size, {true, worker})}, [&] {
    if (count > 0) issue(now, later, queue, target, static_cast<Item>(value), count);
  });
}

template <class Item, class Now, class Later>
void fill_item_rows(Now now, Later later, CUdeviceptr target, std::size_t pitch,
                    std::uint32_t value, std::size_t width, std::size_t height, Queue queue) {
  const char* call = name_of(now, later, queue);
  const Current context(call);
  const std::size_t row = pitched_extent(sizeof(Item), sizeof(Item), width);
  const std::size_t size = pitched_extent(pitch, row, height);
  copy_in_order(context, queue, {claim_for_copy(call, target, size, {true})}, [&] {
    issue(now, later, queue, target, pitch, static_cast<Item>(value), width, height);
  });
}

// The driver copies in no stated order.
void refuse_overlap(CUdeviceptr target, CUdeviceptr source, std::size_t size) {
  if (target == source || (target < source ? source - target : target - source) >= size) return;
  throw std::invalid_argument(
      "dest and src overlap, so the copy might read what it has overwritten. Copy through other "
      "memory, or assign one slice of a GPUArray to the other.");
}

}  // namespace

std::shared_ptr<Memory> claim_range(const char* call, const char* role, CUdeviceptr address,
                                    std::size_t size) {
  std::shared_ptr<Memory> memory = Memory::containing(address);
  if (!memory) return nullptr;
  const std::size_t offset = address - memory->address();
  if (size > memory->size() - offset) {
    throw Error(call, CUDA_ERROR_INVALID_VALUE,
                concat("It would overrun the ", role, ": ", size, " bytes at offset ", offset,
                       " of an allocation of ", memory->size(), " bytes."));
  }
  CUcontext current = nullptr;
  driver::attempt(cu::ctxGetCurrent, &current);
  if (current != memory->context()->handle()) memory->bypasses_cache = true;
  return memory;
}

Touch claim_for_copy(const char* call, CUdeviceptr address, std::size_t size, Access access) {
  const char* role = access.writes ? "target" : "source";
  return {claim_range(call, role, address, size), {address, address + size}, access};
}

std::size_t pitched_extent(std::size_t pitch, std::size_t width, std::size_t rows) {
  if (rows == 0 || width == 0) return 0;
  if (pitch != 0 && rows - 1 > (std::numeric_limits<std::size_t>::max() - width) / pitch) {
    throw std::overflow_error(concat(rows, " steps of ", pitch, " bytes exceed any memory."));
  }
  return pitch * (rows - 1) + width;
}

void copy_to_device(CUdeviceptr target, const void* source, std::size_t size, Queue queue,
                    bool waits, Worker worker) {
  const char* call = name_of(cu::memcpyHtoD, cu::memcpyHtoDAsync, queue);
  const Current context(call);
  const Touch to = claim_for_copy(call, target, size, {true, worker});
  const Stream* const stream = queue.value_or(nullptr);
  if (size == 0) return;
  copy_in_order(context, queue, {to, host_side(source, size, {false, worker})}, [&] {
    if (waits && stage_to_device(context, target, source, size, stream)) return;
    issue(cu::memcpyHtoD, cu::memcpyHtoDAsync, queue, target, source, size);
  });
  if (!waits) return;
  if (stream) return stream->synchronize();
  // The synchronous call may return while the end of the data is still on its way.
  if (worker == Worker::arrays && !(to.memory && ArrayCache::waits_before_sharing(*to.memory))) {
    synchronize_default_stream(context);
  }
}

void copy_ahead_of_launch(CUdeviceptr target, const void* source, std::size_t size) {
  // The driver has read pageable memory by the time that even its asynchronous call returns.
  constexpr std::size_t most_queued = std::size_t{64} << 10;
  const bool queued = size <= most_queued && is_pageable(source);
  const Stream* const stream = current_stream();
  copy_to_device(target, source, size, queued || stream ? Queue(stream) : std::nullopt, !queued);
}

void copy_to_host(void* target, CUdeviceptr source, std::size_t size, Queue queue, bool waits,
                  Worker worker) {
  const char* call = name_of(cu::memcpyDtoH, cu::memcpyDtoHAsync, queue);
  const Current context(call);
  const Touch from = claim_for_copy(call, source, size, {false, worker});
  const Stream* const stream = queue.value_or(nullptr);
  if (size == 0) return;
  copy_in_order(context, queue, {from, host_side(target, size, {true, worker})}, [&] {
    if (waits && stage_to_host(context, target, source, size, stream)) return;
    // This one leaves no work behind, so it takes no stream's turn.
    if (!queue) return driver::call(cu::memcpyDtoH, target, source, size);
    driver::call(cu::memcpyDtoHAsync, target, source, size, handle_of(stream));
  });
  if (waits && stream) stream->synchronize();
}

void copy_after_launch(void* target, CUdeviceptr source, std::size_t size) {
  const auto copy = [source, size](void* to) {
    copy_to_host(to, source, size, std::nullopt, true);
  };
  if (!receive_small(Current(driver::call_name(cu::memcpyDtoH)), target, size, copy)) copy(target);
}

void copy_on_device(CUdeviceptr target, CUdeviceptr source, std::size_t size, Queue queue,
                    Worker worker) {
  const char* call = name_of(cu::memcpyDtoD, cu::memcpyDtoDAsync, queue);
  const Current context(call);
  copy_in_order(context, queue,
                {claim_for_copy(call, target, size, {true, worker}),
                 claim_for_copy(call, source, size, {false, worker})},
                [&] {
                  refuse_overlap(target, source, size);
                  if (size > 0)
                    issue(cu::memcpyDtoD, cu::memcpyDtoDAsync, queue, target, source, size);
                });
}

void copy_between_contexts(CUdeviceptr target, Context* target_context, CUdeviceptr source,
                           Context* source_context, std::size_t size, Queue queue) {
  const char* call = name_of(cu::memcpyPeer, cu::memcpyPeerAsync, queue);
  const Current current(call);
  Context& to = target_context ? *target_context : *current.shared();
  Context& from = source_context ? *source_context : *current.shared();
  const Context::Use use_target(to, "The target's context");
  const Context::Use use_source(from, "The source's context");
  copy_in_order(
      current, queue,
      {claim_for_copy(call, target, size, {true}), claim_for_copy(call, source, size, {false})},
      [&] {
        issue(cu::memcpyPeer, cu::memcpyPeerAsync, queue, target, to.handle(), source,
              from.handle(), size);
      });
}

void fill(CUdeviceptr target, unsigned item_size, std::uint32_t value, std::size_t count,
          Queue queue, Worker worker) {
  if (item_size == 1) {
    fill_items<std::uint8_t>(cu::memsetD8, cu::memsetD8Async, target, value, count, queue, worker);
  } else if (item_size == 2) {
    fill_items<std::uint16_t>(cu::memsetD16, cu::memsetD16Async, target, value, count, queue,
                              worker);
  } else {
    fill_items<std::uint32_t>(cu::memsetD32, cu::memsetD32Async, target, value, count, queue,
                              worker);
  }
}

void fill_rows(CUdeviceptr target, std::size_t pitch, unsigned item_size, std::uint32_t value,
               std::size_t width, std::size_t height, Queue queue) {
  if (item_size == 1) {
    fill_item_rows<std::uint8_t>(cu::memsetD2D8, cu::memsetD2D8Async, target, pitch, value, width,
                                 height, queue);
  } else if (item_size == 2) {
    fill_item_rows<std::uint16_t>(cu::memsetD2D16, cu::memsetD2D16Async, target, pitch, value,
                                  width, height, queue);
  } else {
    fill_item_rows<std::uint32_t>(cu::memsetD2D32, cu::memsetD2D32Async, target, pitch, value,
                                  width, height, queue);
  }
}

}  // namespace cudrive::core
