#include "core/memory/graphics.hpp"

#include "driver/gate.hpp"

namespace cudrive::core {
namespace {

std::string explain_registration(CUresult status, unsigned name, bool is_image) {
  if (driver::table().simulator || is_sticky(status)) return {};
  if (status != CUDA_ERROR_INVALID_VALUE && status != CUDA_ERROR_INVALID_HANDLE) {
    return "This thread needs a current OpenGL context on an NVIDIA GPU. On a laptop with two "
           "GPUs, run Python on the NVIDIA one.";
  }
  return concat("Check that ", name, " names ",
                is_image ? "a texture or renderbuffer of this target, in a format with 1, 2 or 4 "
                           "channels,"
                         : "a buffer",
                " in this thread's OpenGL context, and that it has been given storage.");
}

}  // namespace

GraphicsResource::GraphicsResource(unsigned name, std::optional<unsigned> target, unsigned flags) {
  const char* call = target ? "cuGraphicsGLRegisterImage" : "cuGraphicsGLRegisterBuffer";
  const Current context(call);
  const CUresult status =
      target ? driver::attempt(cu::graphicsGLRegisterImage, &handle_, name, *target, flags)
             : driver::attempt(cu::graphicsGLRegisterBuffer, &handle_, name, flags);
  if (status != CUDA_SUCCESS) {
    throw Error(call, status, explain_registration(status, name, target.has_value()));
  }
  const auto release = [handle = handle_] {
    driver::clean_up(cu::graphicsUnregisterResource, handle);
  };
  ownership_.emplace(context.shared(), Resource{"OpenGL object", release});
}

GraphicsMapping::GraphicsMapping(std::shared_ptr<GraphicsResource> resource, const Stream* stream)
    : resource_(std::move(resource)) {
  const Pushed pushed(*resource_->context(), "The OpenGL object");
  CUgraphicsResource handle = resource_->handle();
  driver::call(cu::graphicsMapResources, 1, &handle, handle_of(stream));
  const auto release = [handle, mapped = mapped_]() mutable {
    if (!*mapped) return;
    // Nobody said which stream has the last work on it.
    driver::clean_up(cu::ctxSynchronize);
    driver::clean_up(cu::graphicsUnmapResources, 1, &handle, nullptr);
  };
  ownership_.emplace(resource_->context(), Resource{"OpenGL mapping", release});
}

void GraphicsMapping::unmap(const Stream* stream) {
  const Pushed pushed(*resource_->context(), "The OpenGL object");
  CUgraphicsResource handle = resource_->handle();
  driver::call(cu::graphicsUnmapResources, 1, &handle, handle_of(stream));
  *mapped_ = false;
}

std::pair<CUdeviceptr, std::size_t> GraphicsMapping::range() const {
  const Pushed pushed(*resource_->context(), "The OpenGL object");
  std::pair<CUdeviceptr, std::size_t> range;
  driver::call(cu::graphicsResourceGetMappedPointer, &range.first, &range.second,
               resource_->handle());
  return range;
}

std::shared_ptr<CudaArray::Storage> GraphicsMapping::array(unsigned index, unsigned level) const {
  const Pushed pushed(*resource_->context(), "The OpenGL object");
  CUarray handle = nullptr;
  const CUresult status = driver::attempt(cu::graphicsSubResourceGetMappedArray, &handle,
                                          resource_->handle(), index, level);
  if (status != CUDA_SUCCESS) {
    throw Error("cuGraphicsSubResourceGetMappedArray", status,
                status == CUDA_ERROR_INVALID_VALUE ? concat("The image has no face or layer ",
                                                            index, " at mipmap level ", level, ".")
                                                   : "");
  }
  // OpenGL owns the array. A texture or surface that reads it keeps the image registered.
  auto storage = std::make_unique<CudaArray::Storage>(
      CudaArray::Storage{handle, {resource_->context(), {"OpenGL image", [] {}}}});
  return {storage.release(), [resource = resource_](CudaArray::Storage* held) { delete held; }};
}

}  // namespace cudrive::core
