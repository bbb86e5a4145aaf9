// Loading and linking. cudrive.driver builds Module and Linker on these.

#include <algorithm>

#include "bindings/arguments/convert.hpp"
#include "bindings/launches/function.hpp"
#include "bindings/launches/packer.hpp"
#include "bindings/support/interpreter.hpp"
#include "driver/error.hpp"

namespace cudrive::bindings {
namespace {

// The Parameter of cudrive.driver._parameters, and its fields.
using DeclaredField = std::tuple<char, std::size_t, std::size_t>;
using DeclaredParameter =
    std::tuple<char, std::size_t, std::size_t, std::size_t, std::string,
               std::optional<std::pair<char, std::size_t>>, std::vector<DeclaredField>>;
using Declaration = std::vector<DeclaredParameter>;

core::ParameterType type_of_kind(char kind) {
  using enum core::ParameterType;
  constexpr std::pair<char, core::ParameterType> kinds[] = {
      {'I', integer}, {'i', integer}, {'u', integer}, {'P', integer},   {'b', boolean},
      {'f', real},    {'B', bfloat},  {'c', complex}, {'S', structure}, {'C', unsigned_integer}};
  const auto* const found =
      std::ranges::find(kinds, kind, &std::pair<char, core::ParameterType>::first);
  return found == std::end(kinds) ? unknown : found->second;
}

core::ParameterType sign_of_kind(char kind) {
  using enum core::ParameterType;
  return kind == 'i' ? signed_integer : kind == 'u' ? unsigned_integer : integer;
}

core::Parameter declared_parameter(const DeclaredParameter& declared) {
  const auto& [kind, size, alignment, offset, spelling, member, fields] = declared;
  core::Parameter parameter{
      type_of_kind(kind), size, std::max<std::size_t>(alignment, 1), offset, spelling, kind == 'P'};
  if (member) {
    parameter.member = type_of_kind(member->first);
    parameter.member_size = member->second;
  }
  parameter.sign = sign_of_kind(member ? member->first : kind);
  for (const auto& [field_kind, field_size, field_offset] : fields) {
    parameter.fields.push_back(
        {type_of_kind(field_kind), sign_of_kind(field_kind), field_size, field_offset});
  }
  return parameter;
}

core::Signature declared_signature(const Declaration& declaration, std::size_t unread) {
  std::vector<core::Parameter> parameters;
  for (const auto& declared : declaration) parameters.push_back(declared_parameter(declared));
  return core::Signature(std::move(parameters), unread);
}

py::cpp_function number_packer(const DeclaredParameter& declared, std::string subject) {
  return {[parameter = declared_parameter(declared), text = std::move(subject)](py::handle value) {
    return Packer::pack_number(text, parameter, value);
  }};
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
      .def("function",
           [](std::shared_ptr<Module> self, const std::string& entry, std::string name,
              const std::optional<Declaration>& declaration, std::size_t unread,
              py::object check_argument, bool synchronises_grid, py::object before_launch) {
             std::optional<core::Signature> declared;
             if (declaration) declared = declared_signature(*declaration, unread);
             return make_function(
                 core::Kernel(std::move(self), entry, std::move(name), std::move(declared)),
                 std::move(check_argument), synchronises_grid, std::move(before_launch));
           });

  module.def("number_packer", &number_packer);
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
