// CUDA arrays, their linear copies, and texture and surface objects.
#include "bindings/arguments/allocations.hpp"
#include "core/memory/cuda_array.hpp"
#include "driver/gate.hpp"

namespace cudrive::bindings {
namespace {

using core::CudaArray;
using core::Sampler;

// Address modes, the filter mode and the flags.
using Sampling = std::tuple<int, int, int, int, unsigned>;

CUDA_TEXTURE_DESC describe_sampling(const Sampling& sampling) {
  const auto [x, y, z, filter, flags] = sampling;
  CUDA_TEXTURE_DESC texture{};
  texture.addressMode[0] = static_cast<CUaddress_mode>(x);
  texture.addressMode[1] = static_cast<CUaddress_mode>(y);
  texture.addressMode[2] = static_cast<CUaddress_mode>(z);
  texture.filterMode = static_cast<CUfilter_mode>(filter);
  texture.flags = flags;
  return texture;
}

std::shared_ptr<Sampler> array_texture(const CudaArray& array, const Sampling& sampling) {
  auto storage = array.storage();
  CUDA_RESOURCE_DESC source{};
  source.resType = CU_RESOURCE_TYPE_ARRAY;
  source.res.array.hArray = storage->handle;
  return Sampler::texture(source, describe_sampling(sampling), std::move(storage));
}

std::shared_ptr<Sampler> linear_texture(py::handle memory, std::size_t size, int format,
                                        unsigned channels, const Sampling& sampling) {
  CUDA_RESOURCE_DESC source{};
  source.resType = CU_RESOURCE_TYPE_LINEAR;
  source.res.linear = {as_address(memory, "source"), static_cast<CUarray_format>(format), channels,
                       size};
  return Sampler::texture(
      source, describe_sampling(sampling),
      core::claim_range("cuTexObjectCreate", "source", source.res.linear.devPtr, size));
}

std::shared_ptr<Sampler> pitched_texture(CUdeviceptr address, std::size_t width, std::size_t height,
                                         std::size_t pitch, int format, unsigned channels,
                                         const Sampling& sampling) {
  const auto texel = static_cast<CUarray_format>(format);
  CUDA_RESOURCE_DESC source{};
  source.resType = CU_RESOURCE_TYPE_PITCH2D;
  source.res.pitch2D = {address, texel, channels, width, height, pitch};
  const std::size_t size = (height - 1) * pitch + width * core::texel_size(texel, channels);
  return Sampler::texture(source, describe_sampling(sampling),
                          core::claim_range("cuTexObjectCreate", "source", address, size));
}

template <class Copy>
void with_linear_memory(const core::Current& context, const core::Touch& memory, Copy copy) {
  core::take_turn(core::default_stream_id);
  core::in_current_order([&] { core::copy_in_order(context, std::nullopt, {memory}, copy); });
}

void register_array_copies(py::module_& module) {
  using Access = HostBuffer::Access;
  module.def(
      "memcpy_htoa",
      [](const CudaArray& array, py::handle index, py::handle source) {
        const HostBuffer host(source, "src", Access::read);
        check_copy(py::cast(&array), source, host.size());
        const core::Current context("cuMemcpyHtoA");
        core::in_current_order([&] {
          driver::call(cu::memcpyHtoA, array.storage()->handle, as_size(index, "index"),
                       host.data(), host.size());
        });
      },
      py::arg("ary"), py::arg("index"), py::arg("src"),
      "Copy a host buffer into a 1D CUDA array, from byte `index` on.");
  module.def(
      "memcpy_atoh",
      [](py::handle target, const CudaArray& array, py::handle index) {
        const HostBuffer host(target, "dest", Access::write);
        check_copy(target, py::cast(&array), host.size());
        const core::Current context("cuMemcpyAtoH");
        core::in_current_order([&] {
          driver::call(cu::memcpyAtoH, host.data(), array.storage()->handle,
                       as_size(index, "index"), host.size());
        });
      },
      py::arg("dest"), py::arg("ary"), py::arg("index"),
      "Fill a host buffer from a 1D CUDA array, from byte `index` on.");
  module.def(
      "memcpy_dtoa",
      [](const CudaArray& array, py::handle index, py::handle source, py::handle length) {
        const core::Current context("cuMemcpyDtoA");
        const StreamArgument stream({});
        const CUdeviceptr address = as_address(source, "src", &stream);
        const std::size_t size = as_size(length, "len");
        check_copy(py::cast(&array), source, size);
        with_linear_memory(context, core::claim_for_copy("cuMemcpyDtoA", address, size, {false}),
                           [&] {
                             driver::call(cu::memcpyDtoA, array.storage()->handle,
                                          as_size(index, "index"), address, size);
                           });
      },
      py::arg("ary"), py::arg("index"), py::arg("src"), py::arg("len"),
      "Copy `len` bytes of device memory into a 1D CUDA array.");
  module.def(
      "memcpy_atod",
      [](py::handle target, const CudaArray& array, py::handle index, py::handle length) {
        const core::Current context("cuMemcpyAtoD");
        const StreamArgument stream({});
        const CUdeviceptr address = as_target(target, "dest", &stream);
        const std::size_t size = as_size(length, "len");
        check_copy(target, py::cast(&array), size);
        with_linear_memory(context, core::claim_for_copy("cuMemcpyAtoD", address, size, {true}),
                           [&] {
                             driver::call(cu::memcpyAtoD, address, array.storage()->handle,
                                          as_size(index, "index"), size);
                           });
      },
      py::arg("dest"), py::arg("ary"), py::arg("index"), py::arg("len"),
      "Copy `len` bytes of a 1D CUDA array into device memory.");
  module.def(
      "memcpy_atoa",
      [](const CudaArray& target, py::handle target_index, const CudaArray& source,
         py::handle source_index, py::handle length) {
        check_copy(py::cast(&target), py::cast(&source), as_size(length, "len"));
        const core::Current context("cuMemcpyAtoA");
        core::in_current_order([&] {
          driver::call(cu::memcpyAtoA, target.storage()->handle,
                       as_size(target_index, "dest_index"), source.storage()->handle,
                       as_size(source_index, "src_index"), as_size(length, "len"));
        });
      },
      py::arg("dest"), py::arg("dest_index"), py::arg("src"), py::arg("src_index"), py::arg("len"),
      "Copy `len` bytes between 1D CUDA arrays.");
}

}  // namespace

void register_cuda_arrays(py::module_& module) {
  py::class_<CudaArray>(module, "Array")
      .def(py::init([](py::handle width, py::handle height, py::handle depth, py::handle format,
                       py::handle channels, py::handle flags) {
        return std::make_unique<CudaArray>(CUDA_ARRAY3D_DESCRIPTOR{
            as_size(width, "width"), as_size(height, "height"), as_size(depth, "depth"),
            static_cast<CUarray_format>(as_unsigned(format, "format", 0xff)),
            static_cast<unsigned>(as_unsigned(channels, "num_channels", 4)), as_flags(flags)});
      }))
      .def_property_readonly(
          "handle",
          [](const CudaArray& self) {
            return reinterpret_cast<std::uintptr_t>(self.storage()->handle);
          },
          "The CUarray, as an integer.")
      .def("free", &CudaArray::free, NoArguments(),
           "Free it now, or as soon as no texture or surface reads it.");
  register_array_copies(module);

  py::class_<Sampler, std::shared_ptr<Sampler>>(module, "Sampler")
      .def_property_readonly("handle", [](const Sampler& self) { return self.handle(); });
  module.def("array_texture", &array_texture);
  module.def("linear_texture", &linear_texture);
  module.def("pitched_texture", &pitched_texture);
  module.def("device_address", [](py::handle memory) { return as_address(memory, "devptr"); });
  module.def("array_surface", &Sampler::surface);
}

}  // namespace cudrive::bindings
