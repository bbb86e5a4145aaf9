#include "core/launches/signature.hpp"

#include <algorithm>
#include <span>
#include <stdexcept>
#include <utility>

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

// Gives `field` the type of the member that lies at `offset`. False if it would cut through one.
bool adopt_member(const Parameter& whole, std::size_t offset, Parameter& field) {
  if (field.type == ParameterType::raw) return true;
  const bool is_complex = field.type == ParameterType::complex;
  for (const Field& member : whole.fields) {
    if (member.offset >= offset + field.size || offset >= member.offset + member.size) continue;
    if (is_complex) {
      if (member.type != ParameterType::real || 2 * member.size != field.size) return false;
    } else if (member.offset == offset && member.size == field.size) {
      field.type = member.type;
      field.sign = member.sign;
    } else {
      return false;
    }
  }
  return true;
}

// Whether one value of the type `given` has the same meaning as all the members of `whole`.
bool stands_for_members(Parameter given, const Parameter& whole) {
  if (whole.member_size == 0) return adopt_member(whole, 0, given);
  if (given.type == ParameterType::complex) {
    return whole.member == ParameterType::real && 2 * whole.member_size == given.size;
  }
  // Such as the four bytes of a pixel, packed in one integer.
  return is_integer(given.type) && whole.member_size <= 2;
}

// The fields that fill `whole` exactly, from the start of `given`. Empty if none do.
std::vector<Parameter> fields_of(const Parameter& whole, std::span<const Parameter> given) {
  Parameter member = whole.first_member();
  if (member.type == ParameterType::complex) {
    member.type = ParameterType::real;
    member.size /= 2;
  }
  std::vector<Parameter> fields;
  std::size_t end = 0;
  for (auto next = given.begin(); next != given.end() && end < whole.size; ++next) {
    const bool converts = whole.member_size > 0 && next->type != ParameterType::raw;
    Parameter field = converts ? member : *next;
    if (field.size == 0) return {};
    // Only a format has offsets, and with them its own padding.
    const std::size_t stated = next->offset - given.front().offset;
    end = converts ? end : round_up(std::max(end, stated), field.alignment);
    if (!adopt_member(whole, end, field)) return {};
    field.offset = whole.offset + end;
    field.position = whole.position;
    field.spelling = whole.spelling.empty() ? "" : "a field of " + whole.spelling;
    end += field.size;
    fields.push_back(std::move(field));
  }
  if (end != whole.size) fields.clear();
  return fields;
}

std::string describe_kind(ParameterType type, std::size_t size) {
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
    case ParameterType::boolean:
      return "a truth value";
    case ParameterType::bfloat:
      return "a bfloat16";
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

}  // namespace

Parameter Parameter::first_member() const {
  Parameter first = *this;
  first.type = member;
  first.size = member_size;
  first.member_size = 0;
  return first;
}

std::string Parameter::describe() const {
  const std::string kind =
      is_pointer ? "a pointer" : describe_kind(wraps_a_number() ? member : type, size);
  return spelling.empty() ? kind : concat(spelling, ", ", kind);
}

Signature::Signature(std::vector<Parameter> parameters, std::size_t unread)
    : parameters_(std::move(parameters)), unread_(std::min(unread, parameters_.size())) {
  std::size_t position = 0;
  for (Parameter& parameter : parameters_) {
    parameter.position = position++;
    parameter.offset = round_up(std::max(size_, parameter.offset), parameter.alignment);
    size_ = parameter.offset + parameter.size;
    if (parameter.size > most_parameter_bytes || size_ > most_parameter_bytes) {
      throw std::invalid_argument(
          concat("A kernel's parameters are limited to ", most_parameter_bytes, " bytes."));
    }
  }
}

std::optional<Signature> Signature::of(CUfunction function, std::optional<Signature> declared) {
  if (!driver::provides(cu::funcGetParamInfo)) return declared;
  // The driver has no count to give, and tools report a question too many as the program's error.
  const std::size_t count = declared ? declared->parameters_.size() : SIZE_MAX;
  std::vector<Parameter> found;
  for (Parameter next{ParameterType::unknown, 0, 1};
       found.size() < count && ask_driver(function, found.size(), next);) {
    found.push_back(next);
  }
  if (!declared) return Signature(std::move(found));
  // Declarations that do not fit are another kernel's, and say nothing of this one.
  if (!std::ranges::equal(found, declared->parameters_, {}, &Parameter::size, &Parameter::size)) {
    return of(function, std::nullopt);
  }
  for (std::size_t i = 0; i < count; ++i) declared->parameters_[i].offset = found[i].offset;
  declared->size_ = Signature(std::move(found)).size_;
  return declared;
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
    placed.size_ = size_;
  }
  return placed;
}

std::string Signature::advice_on_count(std::size_t given) const {
  if (given <= parameters_.size() || std::ranges::none_of(parameters_, &Parameter::may_have_fields))
    return {};
  return "\nA struct or vector is one argument, such as a structured NumPy scalar, or else NumPy "
         "scalars "
         "that fill it exactly, padding included. CUDRIVE_CHECK_ARGS=0 packs arguments with no "
         "check.";
}

std::optional<Signature> Signature::matched_to(const std::vector<Parameter>& given) const {
  Signature matched = *this;
  if (given.size() == parameters_.size()) return matched;
  matched.parameters_.clear();
  std::span<const Parameter> rest = given;
  for (const Parameter& parameter : parameters_) {
    if (rest.empty()) {
      if (parameter.position + unread_ < parameters_.size()) return std::nullopt;
      break;
    }
    std::vector<Parameter> fields;
    // A number is the whole of a struct that wraps one, though a complex one may come in halves.
    const bool is_whole =
        rest.front().size == parameter.size ||
        (parameter.wraps_a_number() && (parameter.member != ParameterType::complex ||
                                        rest.front().type == ParameterType::complex));
    if (parameter.may_have_fields() && !is_whole) {
      fields = fields_of(parameter, rest);
      if (fields.empty()) return std::nullopt;
    } else {
      fields.push_back(parameter);
    }
    rest = rest.subspan(fields.size());
    matched.parameters_.insert(matched.parameters_.end(), fields.begin(), fields.end());
  }
  return rest.empty() ? std::optional(matched) : std::nullopt;
}

Signature Signature::refined_by(const Signature& format, const std::string& kernel) const {
  std::optional<Signature> refined = matched_to(format.parameters_);
  if (!refined) {
    throw std::invalid_argument(concat(
        "prepare() was given ", format.parameters_.size(), " argument types, but kernel '", kernel,
        "' takes ", parameters_.size(), " arguments.", advice_on_count(format.parameters_.size())));
  }
  for (std::size_t i = 0; i < format.parameters_.size(); ++i) {
    Parameter& actual = refined->parameters_[i];
    const Parameter& given = format.parameters_[i];
    const ParameterType number = actual.wraps_a_number() ? actual.member : actual.type;
    // Python's struct has no letter for a bfloat16, so 16-bit floats are given by their bits.
    const bool asks_for_bits =
        given.type == ParameterType::raw ||
        (is_real(number) && actual.size == 2 && is_integer(given.type) && given.size == 2);
    if (number != ParameterType::unknown && number != ParameterType::structure && !asks_for_bits) {
      // The kernel's own type stands, and each value is converted to it or refused.
      const bool sign_agrees = actual.sign == ParameterType::integer || actual.sign == given.type;
      if (actual.type == ParameterType::integer && is_integer(given.type) && sign_agrees &&
          given.size == actual.size) {
        actual.type = given.type;
      }
    } else if (given.size == actual.size && (asks_for_bits || stands_for_members(given, actual))) {
      actual.type = given.type;
    } else {
      throw std::invalid_argument(concat("prepare() gives argument ", i + 1, " of kernel '", kernel,
                                         "' as ", given.describe(), ", but it is ",
                                         actual.describe(), "."));
    }
  }
  return *refined;
}

}  // namespace cudrive::core
