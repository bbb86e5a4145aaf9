// Loading and linking. cudrive.driver builds Module and Linker on these.

#include <algorithm>

#include "bindings/convert.hpp"
#include "bindings/function.hpp"
#include "bindings/interpreter.hpp"
#include "driver/error.hpp"

namespace cudrive::bindings {
namespace {

// The Parameter of cudrive.driver._parameters.
using Declaration = std::vector<std::tuple<char, std::size_t, std::size_t, std::size_t, std::string,
                                           std::optional<std::pair<char, std::size_t>>>>;

core::ParameterType type_of_kind(char kind) {
  using enum core::ParameterType;
  constexpr std::pair<char, core::ParameterType> kinds[] = {
      {'I', integer}, {'i', integer}, {'u', integer}, {'P', integer},  {'b', boolean},
      {'f', real},    {'B', bfloat},  {'c', complex}, {'S', structure}};
  const auto* const found =
      std::ranges::find(kinds, kind, &std::pair<char, core::ParameterType>::first);
  return found == std::end(kinds) ? unknown : found->second;
}

core::Signature declared_signature(const Declaration& declaration, std::size_t unread) {
  std::vector<core::Parameter> parameters;
  for (const auto& [kind, size, alignment, offset, spelling, member] : declaration) {
    core::Parameter parameter{
        type_of_kind(kind), size,       std::max<std::size_t>(alignment, 1), offset,
        spelling,           kind == 'P'};
    if (member) {
      parameter.member = type_of_kind(member->first);
      parameter.member_size = member->second;
    }
    const char number = member ? member->first : kind;
    if (number == 'i') parameter.sign = core::ParameterType::signed_integer;
    if (number == 'u') parameter.sign = core::ParameterType::unsigned_integer;
    parameters.push_back(std::move(parameter));
  }
  return core::Signature(std::move(parameters), unread);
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
      .def("function", [](std::shared_ptr<Module> self, const std::string& entry, std::string name,
                          const std::optional<Declaration>& declaration, std::size_t unread,
                          py::object find_fault, bool synchronises_grid, py::object before_launch) {
        std::optional<core::Signature> declared;
        if (declaration) declared = declared_signature(*declaration, unread);
        return make_function(
            core::Kernel(std::move(self), entry, std::move(name), std::move(declared)),
            std::move(find_fault), synchronises_grid, std::move(before_launch));
      });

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
