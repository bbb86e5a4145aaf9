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
  integer,  // Either sign is taken. At 64 bits, so is a pointer.
  signed_integer,
  unsigned_integer,
  boolean,
  real,
  bfloat,
  complex,
};

constexpr bool is_integer(ParameterType type) {
  return type == ParameterType::integer || type == ParameterType::signed_integer ||
         type == ParameterType::unsigned_integer;
}

constexpr bool is_real(ParameterType type) {
  return type == ParameterType::real || type == ParameterType::bfloat;
}

// One number in a struct.
struct Field {
  ParameterType type;
  ParameterType sign;
  std::size_t size;
  std::size_t offset;
};

struct Parameter {
  ParameterType type;
  std::size_t size;
  std::size_t alignment;
  std::size_t offset = 0;

  // The rest comes from the kernel's C++ signature, if that is known.
  std::string spelling{};
  bool is_pointer = false;
  // The sign that an integer is declared with. Of the values that only the other sign holds, it
  // takes -1 and scalars of its own width.
  ParameterType sign = ParameterType::integer;
  // The one type of number that fills a struct. A __half is a struct with one such member.
  ParameterType member = ParameterType::unknown;
  std::size_t member_size = 0;
  // The numbers in a struct that has several types of them, if their offsets are known.
  std::vector<Field> fields{};
  // Which of the kernel's parameters this is, or is a field of.
  std::size_t position = 0;

  bool may_have_fields() const {
    return type == ParameterType::structure || type == ParameterType::unknown;
  }
  bool wraps_a_number() const { return type == ParameterType::structure && member_size == size; }
  // The first member, for a struct that has one type of them.
  Parameter first_member() const;
  // "float, a 32-bit float", and so on.
  std::string describe() const;
};

class Signature {
 public:
  // Lays the parameters out by their alignments. The kernel never reads the last `unread` of them.
  explicit Signature(std::vector<Parameter> parameters, std::size_t unread = 0);

  // From the driver's offsets and the compiler's declarations, or whichever of them there is.
  static std::optional<Signature> of(CUfunction function, std::optional<Signature> declared);
  // From a format in the letters of Python's struct module, with F and D for complex numbers.
  static Signature from_format(std::string_view format);

  // This signature with one parameter for each of `given`, which may leave out what is never read,
  // or fill a struct exactly with its fields. A size of zero is a number of no fixed type.
  std::optional<Signature> matched_to(const std::vector<Parameter>& given) const;
  // This signature, with what `format` adds to its types. Throws if the two disagree.
  Signature refined_by(const Signature& format, const std::string& kernel) const;

  // `format` at this signature's offsets if the two have the same sizes, and otherwise as it is.
  Signature placing(const Signature& format) const;

  // A line for the error about `given` arguments, if they may be a struct's fields. Else empty.
  std::string advice_on_count(std::size_t given) const;

  const std::vector<Parameter>& parameters() const { return parameters_; }
  // With no padding at the end, which the driver refuses.
  std::size_t size() const { return size_; }

 private:
  std::vector<Parameter> parameters_;
  std::size_t unread_;
  std::size_t size_ = 0;
};

inline constexpr std::size_t most_parameter_bytes = 32764;

}  // namespace cudrive::core
