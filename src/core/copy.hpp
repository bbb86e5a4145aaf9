// Linear copies and fills, checked against the allocations that cudrive knows.
#pragma once

#include <optional>

#include "core/memory.hpp"
#include "core/stream.hpp"

namespace cudrive::core {

// No value asks for the synchronous call; a null Stream for the default stream.
using Queue = std::optional<const Stream*>;

// Throws if `size` bytes from `address` would overrun a known allocation. The result keeps that
// allocation from being freed during the call, and a graph being captured keeps it too.
[[nodiscard]] std::shared_ptr<Memory> claim_range(const char* call, const char* role,
                                                  CUdeviceptr address, std::size_t size);

// The bytes that `rows` rows span. Throws on overflow.
std::size_t pitched_extent(std::size_t pitch, std::size_t width, std::size_t rows);

// If it `waits`, a copy to or from the host returns when the host's memory is done with.
void copy_to_device(CUdeviceptr target, const void* source, std::size_t size, Queue queue,
                    bool waits);
// For a launch on the current stream that follows. Like the synchronous copy, it returns when
// `source` may change, but it need not wait for earlier work.
void copy_ahead_of_launch(CUdeviceptr target, const void* source, std::size_t size);
void copy_to_host(void* target, CUdeviceptr source, std::size_t size, Queue queue, bool waits);
void copy_on_device(CUdeviceptr target, CUdeviceptr source, std::size_t size, Queue queue);
// A null context stands for the current one.
void copy_between_contexts(CUdeviceptr target, Context* target_context, CUdeviceptr source,
                           Context* source_context, std::size_t size, Queue queue);

// `item_size` is 1, 2 or 4 bytes; `count` and `width` are in items.
void fill(CUdeviceptr target, unsigned item_size, std::uint32_t value, std::size_t count,
          Queue queue);
void fill_rows(CUdeviceptr target, std::size_t pitch, unsigned item_size, std::uint32_t value,
               std::size_t width, std::size_t height, Queue queue);

}  // namespace cudrive::core
