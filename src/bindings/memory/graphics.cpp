// What cudrive.gl is made of.
#include "core/memory/graphics.hpp"

#include "bindings/arguments/convert.hpp"
#include "driver/gate.hpp"

namespace cudrive::bindings {

void register_graphics(py::module_& module) {
  using core::CudaArray, core::GraphicsMapping, core::GraphicsResource;
  static constexpr auto as_number = [](py::handle value, const char* name) {
    return static_cast<unsigned>(as_unsigned(value, name, UINT32_MAX));
  };

  py::class_<GraphicsResource, std::shared_ptr<GraphicsResource>>(module, "GraphicsResource")
      .def(py::init([](py::handle name, py::handle target, py::handle flags) {
        return std::make_shared<GraphicsResource>(
            as_number(name, "bufobj"),
            target.is_none() ? std::nullopt : std::optional(as_number(target, "target")),
            as_flags(flags));
      }));

  py::class_<GraphicsMapping>(module, "GraphicsMapping")
      .def(py::init([](std::shared_ptr<GraphicsResource> resource, py::handle stream) {
             return std::make_unique<GraphicsMapping>(std::move(resource),
                                                      StreamArgument(stream).get());
           }),
           py::arg("resource").none(false), py::arg("stream"))
      .def("unmap", [](GraphicsMapping& self,
                       py::handle stream) { self.unmap(StreamArgument(stream).get()); })
      .def("range", [](const GraphicsMapping& self) { return self.range(); });

  py::reinterpret_borrow<py::class_<CudaArray>>(module.attr("Array"))
      .def(py::init([](const GraphicsMapping& mapping, py::handle index, py::handle level) {
        return std::make_unique<CudaArray>(
            mapping.array(as_number(index, "index"), as_number(level, "level")));
      }));
  module.def("describe_array", [](const CudaArray& array) {
    const auto storage = array.storage();
    const core::Pushed pushed(*storage->ownership.context());
    const auto shape = driver::query(cu::array3DGetDescriptor, storage->handle);
    return std::tuple(shape.Width, shape.Height, shape.Depth, static_cast<int>(shape.Format),
                      shape.NumChannels, shape.Flags);
  });
}

}  // namespace cudrive::bindings
