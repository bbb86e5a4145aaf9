// Memory as the driver hands it out.
#pragma once

#include <functional>

#include "core/contexts/context_stack.hpp"
#include "core/streams/history.hpp"

namespace cudrive::core {

struct Block {
  CUdeviceptr address;
  std::size_t size;
  Ownership ownership;
  // It stays with a block that a pool gives out again.
  History history{};

  void* host_pointer() const { return reinterpret_cast<void*>(address); }
};

// Frees what the array cache and the stream-ordered pool hold.
void give_back_idle_memory(Context& context);

// When memory is short, these give back what is cached or garbage, and try once more.
Block allocate_device(const Current& context, std::size_t size);
Block allocate_pinned(const Current& context, std::size_t size, unsigned flags);
Block allocate_managed(const Current& context, std::size_t size, unsigned flags);
Block allocate_pitched(const Current& context, std::size_t width, std::size_t height,
                       unsigned access_size, std::size_t& pitch);

// The same retry, for another call that takes `size` bytes of device memory.
void allocate_with_retry(const Current& context, const char* call, std::size_t size,
                         const std::function<CUresult()>& allocate);

// `owner` keeps the pages, and is dropped only once they are unregistered.
Block register_host_memory(const Current& context, void* data, std::size_t size, unsigned flags,
                           std::shared_ptr<void> owner);
Block open_ipc_memory(const Current& context, const CUipcMemHandle& handle, unsigned flags);

}  // namespace cudrive::core
