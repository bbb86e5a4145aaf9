#include "core/signature.hpp"

#include <algorithm>
#include <stdexcept>

#include "driver/gate.hpp"

namespace cudrive::core {
namespace {

struct FormatLetter {
  std::string_view letters;
  ParameterType type;
  std::size_t size;
};

constexpr FormatLetter format_letters[] = {
    {"b", ParameterType::signed_integer, 1},
    {"B?", ParameterType::unsigned_integer, 1},
    {"c", ParameterType::unknown, 1},
    {"h", ParameterType::signed_integer, 2},
    {"H", ParameterType::unsigned_integer, 2},
    {"i", ParameterType::signed_integer, 4},
    {"I", ParameterType::unsigned_integer, 4},
    {"l", ParameterType::signed_integer, sizeof(long)},
    {"L", ParameterType::unsigned_integer, sizeof(long)},
    {"qnp", ParameterType::signed_integer, 8},
    {"QN", ParameterType::unsigned_integer, 8},
    {"P", ParameterType::integer, 8},
    {"e", ParameterType::real, 2},
    {"f", ParameterType::real, 4},
    {"d", ParameterType::real, 8},
    {"F", ParameterType::complex, 8},
    {"D", ParameterType::complex, 16},
};

std::size_t round_up(std::size_t offset, std::size_t alignment) {
  return (offset + alignment - 1) / alignment * alignment;
}

bool ask_driver(CUfunction function, std::size_t index, Parameter& parameter) {
  const CUresult status =
      driver::attempt(cu::funcGetParamInfo, function, index, &parameter.offset, &parameter.size);
  if (status == CUDA_SUCCESS) return true;
  // This is how the driver says that there are no more.
  if (status != CUDA_ERROR_INVALID_VALUE) driver::throw_failure(cu::funcGetParamInfo.index, status);
  skip_driver_log();
  return false;
}

}  // namespace

std::string Parameter::describe() const {
  const std::string bits = concat(size == 1 ? "an " : "a ", size * 8, "-bit ");
  switch (type) {
    case ParameterType::integer:
      return size == 8 ? "a pointer or 64-bit integer" : bits + "integer";
    case ParameterType::signed_integer:
      return bits + "signed integer";
    case ParameterType::unsigned_integer:
      return bits + "unsigned integer";
    case ParameterType::real:
      return bits + "float";
    case ParameterType::complex:
      return bits + "complex number";
    case ParameterType::structure:
      return concat("a struct of ", size, " bytes");
    case ParameterType::raw:
      return concat(size, " bytes");
    case ParameterType::unknown:
      break;
  }
  return concat(size, " bytes of unknown type");
}

Signature::Signature(std::vector<Parameter> parameters) : parameters_(std::move(parameters)) {
  std::size_t end = 0;
  for (Parameter& parameter : parameters_) {
    parameter.offset = round_up(std::max(end, parameter.offset), parameter.alignment);
    end = parameter.offset + parameter.size;
    if (parameter.size > most_parameter_bytes || end > most_parameter_bytes) {
      throw std::invalid_argument(
          concat("A kernel's parameters are limited to ", most_parameter_bytes, " bytes."));
    }
  }
}

std::optional<Signature> Signature::of(CUfunction function,
                                       std::optional<std::vector<Parameter>> declared) {
  if (!driver::provides(cu::funcGetParamInfo)) {
    return declared ? std::optional(Signature(std::move(*declared))) : std::nullopt;
  }
  std::vector<Parameter> found;
  for (Parameter next{ParameterType::unknown, 0, 1}; ask_driver(function, found.size(), next);) {
    found.push_back(next);
  }
  // Declarations that do not fit are another kernel's, and say nothing of this one.
  if (declared && std::ranges::equal(found, *declared, {}, &Parameter::size, &Parameter::size)) {
    for (std::size_t i = 0; i < found.size(); ++i) found[i].type = (*declared)[i].type;
  }
  return Signature(std::move(found));
}

Signature Signature::from_format(std::string_view format) {
  std::vector<Parameter> parameters;
  std::optional<std::size_t> count;
  std::size_t end = 0;
  const auto append = [&](ParameterType type, std::size_t size, std::size_t alignment) {
    parameters.push_back({type, size, alignment, round_up(end, alignment)});
    end = parameters.back().offset + size;
  };
  for (const char letter : format) {
    if (letter == ' ' || letter == '@') continue;
    if (letter >= '0' && letter <= '9') {
      count = std::min(count.value_or(0) * 10 + static_cast<std::size_t>(letter - '0'),
                       most_parameter_bytes + 1);
      continue;
    }
    const std::size_t repeats = std::exchange(count, std::nullopt).value_or(1);
    const auto known = std::ranges::find_if(format_letters, [letter](const FormatLetter& row) {
      return row.letters.find(letter) != std::string_view::npos;
    });
    if (letter == 'x') {
      end += repeats;
    } else if (letter == 's') {
      append(ParameterType::raw, repeats, 1);
    } else if (known != std::end(format_letters)) {
      const std::size_t alignment =
          known->type == ParameterType::complex ? known->size / 2 : known->size;
      for (std::size_t i = 0; i < repeats; ++i) append(known->type, known->size, alignment);
    } else {
      throw std::invalid_argument(concat("The argument format '", format,
                                         "' has a letter that is none of P ? c b B h H i I l L q "
                                         "Q n N e f d F D s x."));
    }
  }
  return Signature(std::move(parameters));
}

Signature Signature::placing(const Signature& format) const {
  Signature placed = format;
  if (std::ranges::equal(parameters_, format.parameters_, {}, &Parameter::size, &Parameter::size)) {
    for (std::size_t i = 0; i < parameters_.size(); ++i)
      placed.parameters_[i].offset = parameters_[i].offset;
  }
  return placed;
}

std::string Signature::advice_on_count(std::size_t given) const {
  const auto may_have_fields = [](const Parameter& parameter) {
    return parameter.type == ParameterType::structure || parameter.type == ParameterType::unknown;
  };
  if (given <= parameters_.size() || std::ranges::none_of(parameters_, may_have_fields)) return {};
  return "\nA struct or vector is one argument: a structured NumPy scalar, or its bytes. To pass "
         "it field by field, set CUDRIVE_CHECK_ARGS=0.";
}

Signature Signature::refined_by(const Signature& format, const std::string& kernel) const {
  if (format.parameters_.size() != parameters_.size()) {
    throw std::invalid_argument(concat(
        "prepare() was given ", format.parameters_.size(), " argument types, but kernel '", kernel,
        "' takes ", parameters_.size(), " arguments.", advice_on_count(format.parameters_.size())));
  }
  Signature refined = *this;
  for (std::size_t i = 0; i < parameters_.size(); ++i) {
    Parameter& actual = refined.parameters_[i];
    const Parameter& given = format.parameters_[i];
    const bool typed = actual.type == ParameterType::integer || actual.type == ParameterType::real;
    if (typed && given.type != ParameterType::raw) {
      // The kernel's own type stands, and each value is converted to it or refused.
      if (is_integer(actual.type) && is_integer(given.type) && given.size == actual.size) {
        actual.type = given.type;
      }
    } else if (given.size == actual.size) {
      actual.type = given.type;
    } else {
      throw std::invalid_argument(concat("prepare() gives argument ", i + 1, " of kernel '", kernel,
                                         "' as ", given.describe(), ", but it is ",
                                         actual.describe(), "."));
    }
  }
  return refined;
}

}  // namespace cudrive::core
