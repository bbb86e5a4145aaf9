// Memory pools. cudrive.driver builds PyCUDA's two on this one.
#include "bindings/arguments/allocations.hpp"
#include "core/memory/pool.hpp"

namespace cudrive::bindings {

void register_pools(py::module_& module) {
  using core::Pool;
  py::class_<Pool, std::shared_ptr<Pool>>(module, "Pool")
      .def(py::init([](bool pinned, py::handle flags) {
        return std::make_shared<Pool>(pinned ? core::MemoryKind::pinned : core::MemoryKind::device,
                                      as_flags(flags));
      }))
      .def("allocate_device",
           [](Pool& self, py::handle size) {
             return std::make_unique<PooledDeviceAllocation>(self.allocate(as_size(size, "size")));
           })
      .def("allocate_host",
           [](Pool& self, py::handle size) {
             return std::make_unique<PooledHostAllocation>(self.allocate(as_size(size, "size")));
           })
      .def("free_held", &Pool::free_held, NoArguments())
      .def("stop_holding", &Pool::stop_holding, NoArguments())
      .def("statistics",
           [](const Pool& self) {
             const Pool::Statistics now = self.statistics();
             return py::make_tuple(now.active_blocks, now.active_bytes, now.held_blocks,
                                   now.managed_bytes);
           })
      .def_static("bin_number",
                  [](py::handle size) { return Pool::bin_number(as_size(size, "size")); })
      .def_static("alloc_size",
                  [](py::handle bin) { return Pool::alloc_size(as_size(bin, "bin")); });
}

}  // namespace cudrive::bindings
