#include "core/memory/cuda_array.hpp"

#include <algorithm>

#include "driver/gate.hpp"

namespace cudrive::core {

std::size_t texel_size(CUarray_format format, unsigned channels) {
  switch (format) {
    case CU_AD_FORMAT_UNSIGNED_INT8:
    case CU_AD_FORMAT_SIGNED_INT8:
      return channels;
    case CU_AD_FORMAT_UNSIGNED_INT16:
    case CU_AD_FORMAT_SIGNED_INT16:
    case CU_AD_FORMAT_HALF:
      return std::size_t{2} * channels;
    default:
      return std::size_t{4} * channels;
  }
}

CudaArray::CudaArray(const CUDA_ARRAY3D_DESCRIPTOR& descriptor) {
  const Current context("cuArray3DCreate");
  const std::size_t size = texel_size(descriptor.Format, descriptor.NumChannels) *
                           descriptor.Width * std::max<std::size_t>(descriptor.Height, 1) *
                           std::max<std::size_t>(descriptor.Depth, 1);
  CUarray handle = nullptr;
  allocate_with_retry(context, "cuArray3DCreate", size,
                      [&] { return driver::attempt(cu::array3DCreate, &handle, &descriptor); });
  const auto release = [handle] { driver::clean_up(cu::arrayDestroy, handle); };
  storage_ =
      std::make_shared<Storage>(Storage{handle, {context.shared(), {"CUDA array", release, size}}});
}

std::shared_ptr<CudaArray::Storage> CudaArray::storage() const {
  const std::lock_guard lock(mutex_);
  if (!storage_) throw Error(ErrorKind::logic, "The CUDA array cannot be used: it was freed.");
  storage_->ownership.context()->check_alive("The CUDA array");
  return storage_;
}

void CudaArray::free() {
  std::shared_ptr<Storage> doomed;  // Freed after the lock is dropped.
  const std::lock_guard lock(mutex_);
  doomed.swap(storage_);
}

std::shared_ptr<Sampler> Sampler::texture(const CUDA_RESOURCE_DESC& source,
                                          const CUDA_TEXTURE_DESC& sampling,
                                          std::shared_ptr<void> storage) {
  const Current context("cuTexObjectCreate");
  const CUtexObject handle = driver::query(cu::texObjectCreate, &source, &sampling, nullptr);
  const auto release = [handle] {
    // Unlike freeing memory, this would not wait for the kernels that still use it.
    driver::clean_up(cu::ctxSynchronize);
    driver::clean_up(cu::texObjectDestroy, handle);
  };
  return std::make_shared<Sampler>(handle, Ownership(context.shared(), {"texture", release}),
                                   std::move(storage));
}

std::shared_ptr<Sampler> Sampler::surface(const CudaArray& array) {
  const Current context("cuSurfObjectCreate");
  auto storage = array.storage();
  CUDA_RESOURCE_DESC source{};
  source.resType = CU_RESOURCE_TYPE_ARRAY;
  source.res.array.hArray = storage->handle;
  CUsurfObject handle = 0;
  const CUresult status = driver::attempt(cu::surfObjectCreate, &handle, &source);
  if (status != CUDA_SUCCESS) {
    throw Error(
        "cuSurfObjectCreate", status,
        "A surface needs an array made with the flag SURFACE_LDST (allowSurfaceBind=True).");
  }
  const auto release = [handle] {
    driver::clean_up(cu::ctxSynchronize);
    driver::clean_up(cu::surfObjectDestroy, handle);
  };
  return std::make_shared<Sampler>(handle, Ownership(context.shared(), {"surface", release}),
                                   std::move(storage));
}

std::uint64_t Sampler::handle() const {
  ownership_.context()->check_alive("The texture or surface object");
  return handle_;
}

}  // namespace cudrive::core
