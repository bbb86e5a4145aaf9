// OpenGL buffers and images, registered with CUDA and mapped for its use.
#pragma once

#include <optional>
#include <utility>

#include "core/memory/cuda_array.hpp"
#include "core/streams/stream.hpp"

namespace cudrive::core {

// It is unregistered when the last mapping and the last array of it have gone too.
class GraphicsResource {
 public:
  // With no `target`, `name` is a buffer's.
  GraphicsResource(unsigned name, std::optional<unsigned> target, unsigned flags);

  CUgraphicsResource handle() const { return handle_; }
  const std::shared_ptr<Context>& context() const { return ownership_->context(); }

 private:
  CUgraphicsResource handle_ = nullptr;
  std::optional<Ownership> ownership_;
};

class GraphicsMapping {
 public:
  GraphicsMapping(std::shared_ptr<GraphicsResource> resource, const Stream* stream);

  void unmap(const Stream* stream);
  std::pair<CUdeviceptr, std::size_t> range() const;
  std::shared_ptr<CudaArray::Storage> array(unsigned index, unsigned level) const;

 private:
  const std::shared_ptr<GraphicsResource> resource_;
  const std::shared_ptr<std::atomic<bool>> mapped_ = std::make_shared<std::atomic<bool>>(true);
  std::optional<Ownership> ownership_;
};

}  // namespace cudrive::core
