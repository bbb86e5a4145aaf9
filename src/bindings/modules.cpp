// Loading and linking. cudrive.driver builds Module and Linker on these.

#include <algorithm>

#include "bindings/convert.hpp"
#include "bindings/function.hpp"
#include "bindings/interpreter.hpp"
#include "driver/error.hpp"

namespace cudrive::bindings {
namespace {

// The kind (its letter in PTX, or s for a struct), the size and the alignment.
using Declaration = std::vector<std::tuple<char, std::size_t, std::size_t>>;

std::vector<core::Parameter> declared_parameters(const Declaration& declaration) {
  using core::ParameterType;
  std::vector<core::Parameter> parameters;
  for (const auto& [kind, size, alignment] : declaration) {
    const ParameterType type = kind == 'u'   ? ParameterType::integer
                               : kind == 'f' ? ParameterType::real
                               : kind == 's' ? ParameterType::structure
                                             : ParameterType::unknown;
    parameters.push_back({type, size, std::max<std::size_t>(alignment, 1)});
  }
  return parameters;
}

// Runs a compilation, and tells `handler` how it went, whether or not it failed.
template <class Compile>
auto with_messages(const core::Jit& jit, py::handle handler, Compile compile) {
  const auto report = [&](bool succeeded) {
    const auto text = [](const std::string& log) {
      return py::bytes(log).attr("decode")("utf-8", "replace");
    };
    if (!handler.is_none()) handler(succeeded, text(jit.info_log()), text(jit.error_log()));
  };
  try {
    auto result = compile();
    report(true);
    return result;
  } catch (const Error&) {
    report(false);
    throw;
  }
}

}  // namespace

void register_modules(py::module_& module) {
  using core::Module;
  py::class_<Module, std::shared_ptr<Module>>(module, "Module")
      .def(py::init([](const std::string& image, const core::Jit::Options& options,
                       py::handle handler) {
        core::Jit jit(options, false);
        return with_messages(jit, handler, [&] { return std::make_shared<Module>(image, jit); });
      }))
      .def_property_readonly(
          "handle",
          [](const Module& self) { return reinterpret_cast<std::uintptr_t>(self.handle()); })
      .def("global_variable", &Module::global, py::arg("name"))
      .def(
          "function",
          [](std::shared_ptr<Module> self, std::string name,
             const std::optional<Declaration>& declaration, py::object before_launch) {
            std::optional<std::vector<core::Parameter>> declared;
            if (declaration) declared = declared_parameters(*declaration);
            return make_function(
                core::Kernel(std::move(self), std::move(name), std::move(declared)),
                std::move(before_launch));
          },
          py::arg("name"), py::arg("declaration"), py::arg("before_launch") = py::none());

  module.def("link", [](const std::vector<std::tuple<int, std::string, std::string>>& parts,
                        const core::Jit::Options& options, bool verbose, py::handle handler) {
    std::vector<core::LinkInput> inputs;
    for (const auto& [type, data, name] : parts)
      inputs.push_back({static_cast<CUjitInputType>(type), data, name});
    core::Jit jit(options, verbose);
    return py::bytes(
        with_messages(jit, handler, [&] { return core::link(std::move(inputs), jit); }));
  });
}

}  // namespace cudrive::bindings
