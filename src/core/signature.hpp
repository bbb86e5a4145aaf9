// A kernel's parameters: where each lies in the launch buffer, and what is known of its type.
#pragma once

#include <cuda.h>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace cudrive::core {

enum class ParameterType {
  unknown,  // Only the size is known.
  raw,      // prepare() asked for bytes, whatever they mean.
  structure,
  integer,  // PTX does not tell signed from unsigned, nor a pointer from a 64-bit integer.
  signed_integer,
  unsigned_integer,
  real,
  complex,
};

constexpr bool is_integer(ParameterType type) {
  return type == ParameterType::integer || type == ParameterType::signed_integer ||
         type == ParameterType::unsigned_integer;
}

struct Parameter {
  ParameterType type;
  std::size_t size;
  std::size_t alignment;
  std::size_t offset = 0;

  // "a 32-bit float", and so on.
  std::string describe() const;
};

class Signature {
 public:
  // Lays the parameters out by their alignments.
  explicit Signature(std::vector<Parameter> parameters);

  // From the driver's offsets and the compiler's declarations, or whichever of them there is.
  static std::optional<Signature> of(CUfunction function,
                                     std::optional<std::vector<Parameter>> declared);
  // From a format in the letters of Python's struct module, with F and D for complex numbers.
  static Signature from_format(std::string_view format);

  // This signature, with what `format` adds to its types. Throws if the two disagree.
  Signature refined_by(const Signature& format, const std::string& kernel) const;

  // `format` at this signature's offsets if the two have the same sizes, and otherwise as it is.
  Signature placing(const Signature& format) const;

  // A line for the error about `given` arguments, if they may be a struct's fields. Else empty.
  std::string advice_on_count(std::size_t given) const;

  const std::vector<Parameter>& parameters() const { return parameters_; }
  // With no padding at the end, which the driver refuses.
  std::size_t size() const {
    return parameters_.empty() ? 0 : parameters_.back().offset + parameters_.back().size;
  }

 private:
  std::vector<Parameter> parameters_;
};

inline constexpr std::size_t most_parameter_bytes = 32764;

}  // namespace cudrive::core
