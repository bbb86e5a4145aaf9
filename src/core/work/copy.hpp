// Linear copies and fills, checked against the allocations that cudrive knows.
#pragma once

#include <optional>

#include "core/work/work.hpp"

namespace cudrive::core {

// No value asks for the synchronous call; a null Stream for the default stream.
using Queue = std::optional<const Stream*>;

// Throws if `size` bytes from `address` would overrun a known allocation. The result keeps that
// allocation from being freed during the call.
[[nodiscard]] std::shared_ptr<Memory> claim_range(const char* call, const char* role,
                                                  CUdeviceptr address, std::size_t size);
// The same, for a copy that is to be put in order with other streams' work.
[[nodiscard]] Touch claim_for_copy(const char* call, CUdeviceptr address, std::size_t size,
                                   Access access);

// Runs `copy`, which queues work on `queue` that uses what was claimed.
template <class Copy>
void copy_in_order(const Current& context, Queue queue, std::initializer_list<Touch> claimed,
                   Copy copy) {
  const auto describe = [claimed](Work& work) {
    for (const Touch& touch : claimed) work.add(touch);
  };
  in_order(*context.shared(), queue.value_or(nullptr), describe, copy);
}

// The bytes that `rows` rows span. Throws on overflow.
std::size_t pitched_extent(std::size_t pitch, std::size_t width, std::size_t rows);

// If it `waits`, a copy to or from the host returns when the host's memory is done with.
// An array's upload returns only when every stream can see it.
void copy_to_device(CUdeviceptr target, const void* source, std::size_t size, Queue queue,
                    bool waits, Worker worker = Worker::program);
// For a launch on the current stream that follows. Like the synchronous copy, it returns when
// `source` may change, but it need not wait for earlier work.
void copy_ahead_of_launch(CUdeviceptr target, const void* source, std::size_t size);
void copy_to_host(void* target, CUdeviceptr source, std::size_t size, Queue queue, bool waits,
                  Worker worker = Worker::program);
// For Out, with no stream: a synchronous `copy_to_host` that is quicker for a few bytes.
void copy_after_launch(void* target, CUdeviceptr source, std::size_t size);
void copy_on_device(CUdeviceptr target, CUdeviceptr source, std::size_t size, Queue queue,
                    Worker worker = Worker::program);
// A null context stands for the current one.
void copy_between_contexts(CUdeviceptr target, Context* target_context, CUdeviceptr source,
                           Context* source_context, std::size_t size, Queue queue);

// `item_size` is 1, 2 or 4 bytes; `count` and `width` are in items.
void fill(CUdeviceptr target, unsigned item_size, std::uint32_t value, std::size_t count,
          Queue queue, Worker worker = Worker::program);
void fill_rows(CUdeviceptr target, std::size_t pitch, unsigned item_size, std::uint32_t value,
               std::size_t width, std::size_t height, Queue queue);

}  // namespace cudrive::core
