// The driver's encoding of a tensor map. cudrive.driver.TensorMap checks what goes into it.
#include "bindings/arguments/convert.hpp"
#include "driver/gate.hpp"

namespace cudrive::bindings {

void register_tensor_maps(py::module_& module) {
  module.def("address_of", [](py::handle memory) {
    const StreamArgument stream({});
    return as_address(memory, "The array", &stream);
  });
  // The lists begin with the innermost axis, and `strides` leaves that one out.
  module.def("encode_tensor_map",
             [](int type, CUdeviceptr address, const std::vector<cuuint64_t>& shape,
                std::vector<cuuint64_t> strides, std::vector<cuuint32_t> box,
                std::vector<cuuint32_t> steps, int swizzle, int promotion, int fill) {
               const core::Current context("cuTensorMapEncodeTiled");
               // The driver reads by the rank, and wants strides even where there are none.
               strides.resize(shape.size());
               box.resize(shape.size());
               steps.resize(shape.size());
               CUtensorMap map{};
               driver::call(cu::tensorMapEncodeTiled, &map, static_cast<CUtensorMapDataType>(type),
                            static_cast<cuuint32_t>(shape.size()), reinterpret_cast<void*>(address),
                            shape.data(), strides.data(), box.data(), steps.data(),
                            CU_TENSOR_MAP_INTERLEAVE_NONE, static_cast<CUtensorMapSwizzle>(swizzle),
                            static_cast<CUtensorMapL2promotion>(promotion),
                            static_cast<CUtensorMapFloatOOBfill>(fill));
               return py::bytes(reinterpret_cast<const char*>(&map), sizeof map);
             });
}

}  // namespace cudrive::bindings
