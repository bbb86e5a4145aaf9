// The log of driver calls. Each event is a record, which CUDRIVE_TRACE has written as a line of
// prose (docs/tracing.md) and CUDRIVE_TRACE_RECORDS as a line of JSON, for cudrive/_trace to read.
#pragma once

#include <cuda.h>

#include <atomic>
#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <type_traits>
#include <vector>

#include "driver/text.hpp"

namespace cudrive::trace {

// The trace build adds arguments, results, durations and the calling line.
inline constexpr bool detailed = CUDRIVE_TRACE_BUILD;

inline constinit std::atomic<bool> switched_on{false};

inline bool enabled() { return switched_on.load(std::memory_order_relaxed); }

// Reads the switches. Throws an Error for a value that cannot be used.
void configure();

// In prose a field is `before`, its value and `after`, or else " name=value". One that has no value
// is left out.
struct Field {
  const char* name;
  std::optional<std::string> value;
  const char* before = nullptr;
  const char* after = "";
};

// `mark` is what begins the prose, and tells the kinds of record apart.
void record(const char* mark, const std::vector<Field>& fields);
std::string fixed(double value, int decimals);

// Writes the line before a call when it is made, and the line after it in finish().
class Call {
 public:
  Call(const char* name, const std::string& arguments);
  void finish(const std::string& status, const std::string& results) const;

 private:
  const char* name_;
  std::chrono::steady_clock::time_point start_;
};

template <class Value>
std::string decode(const Value& value) {
  if constexpr (std::is_same_v<Value, const char*>) {
    return value ? concat("\"", value, "\"") : "null";
  } else if constexpr (std::is_pointer_v<Value>) {
    return hex(reinterpret_cast<std::uintptr_t>(value));
  } else if constexpr (std::is_enum_v<Value>) {
    return std::to_string(static_cast<long long>(value));
  } else if constexpr (std::is_same_v<Value, CUdeviceptr>) {
    // Windows has one type for addresses and sizes. No address is this small.
    return value >> 32 ? hex(value) : std::to_string(value);
  } else if constexpr (std::is_arithmetic_v<Value>) {
    return std::to_string(value);
  } else {
    return "{...}";
  }
}

// What the driver wrote through `argument`, if it is an output. A `void**` may be an input list.
template <class Argument>
std::string decode_output(const Argument& argument) {
  using Target = std::remove_pointer_t<Argument>;
  if constexpr (std::is_pointer_v<Argument> && std::is_scalar_v<Target> &&
                !std::is_const_v<Target> && !std::is_same_v<Target, char> &&
                !std::is_same_v<Target, void*> && !std::is_enum_v<Target>) {
    if (argument) return decode(*argument);
  }
  return {};
}

inline std::string join(std::initializer_list<std::string> items) {
  std::string text;
  for (const std::string& item : items) {
    if (!item.empty()) text += (text.empty() ? "" : ", ") + item;
  }
  return text;
}

}  // namespace cudrive::trace
