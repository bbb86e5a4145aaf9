// Every driver call goes through here: for the interpreter's lock, the trace and errors.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <type_traits>

#include "driver/crash_note.hpp"
#include "driver/device_timer.hpp"
#include "driver/error.hpp"
#include "driver/process.hpp"
#include "driver/simulator.hpp"
#include "driver/table.hpp"
#include "driver/trace.hpp"

namespace cudrive::driver {

template <class... Parameters>
using EntryTaking = Entry<CUresult(CUDAAPI*)(Parameters...)>;

[[noreturn]] void refuse_call(const EntryInfo& entry);
[[noreturn]] void throw_failure(std::size_t entry_index, CUresult status);
void warn_of_failed_cleanup(std::size_t entry_index, CUresult status);

// Starts the driver. From then on a forked child is refused.
void initialize(unsigned flags);
bool is_initialized();

// Whether each entry is a launch, a fill or a copy, other than one to the host.
inline constexpr std::array<bool, entry_count> writes_to_device = [] {
  std::array<bool, entry_count> writes{};
  for (std::size_t index = 0; index < entry_count; ++index) {
    const std::string_view name = entry_infos[index].call;
    writes[index] = name.starts_with("cuLaunchKernel") || name == "cuGraphLaunch" ||
                    name.starts_with("cuMemset") ||
                    (name.starts_with("cuMemcpy") && !name.starts_with("cuMemcpyDtoH"));
  }
  return writes;
}();

// How many such calls this thread has made. `fuse` asks whether a traced function made any.
std::uint64_t& device_writes();

template <class Function>
bool provides(Entry<Function> entry) {
  return table()[entry] != nullptr;
}

template <class Function>
const char* call_name(Entry<Function> entry) {
  return entry_infos[entry.index].call;
}

// Returns the status, for callers to whom a failure is an answer.
template <class... Parameters>
CUresult attempt(EntryTaking<Parameters...> entry, std::type_identity_t<Parameters>... arguments) {
  const EntryInfo& info = entry_infos[entry.index];
  const auto function = table()[entry];
  if (!function || process::forked.load(std::memory_order_relaxed) || process::in_host_callback()) {
    refuse_call(info);
  }
  if (writes_to_device[entry.index]) ++device_writes();

  const auto invoke = [&] {
    if (info.policy == Policy::quick) return function(arguments...);
    std::optional<simulator::Caller> caller;
    if (table().simulator) [[unlikely]]
      caller.emplace(info.call);
    const process::Unlocked unlocked;
    if (info.policy == Policy::blocks) return function(arguments...);
    const CrashNote note(info.call);
    return function(arguments...);
  };
  if (!trace::enabled()) [[likely]] {
    return invoke();
  }
  std::string decoded;
  if constexpr (trace::detailed) decoded = trace::join({trace::decode(arguments)...});
  const trace::Call traced(info.call, decoded);
  trace::DeviceTimer timer(info.call, arguments...);
  const CUresult status = invoke();
  timer.finish(status);
  if constexpr (trace::detailed) {
    decoded = status == CUDA_SUCCESS ? trace::join({trace::decode_output(arguments)...}) : "";
  }
  traced.finish(status_name(status), decoded);
  return status;
}

// Throws an Error on failure.
template <class... Parameters>
void call(EntryTaking<Parameters...> entry, std::type_identity_t<Parameters>... arguments) {
  const CUresult status = attempt(entry, arguments...);
  if (status != CUDA_SUCCESS) throw_failure(entry.index, status);
  if (table().simulator && simulator::waits(call_name(entry))) [[unlikely]]
    simulator::give_findings();
}

// For a call whose first parameter is its one result.
template <class Result, class... Parameters>
Result query(EntryTaking<Result*, Parameters...> entry,
             std::type_identity_t<Parameters>... arguments) {
  Result result{};
  call(entry, &result, arguments...);
  return result;
}

// Whether destructors may still call the driver.
inline bool can_clean_up() {
  return !process::forked && !process::exiting && !process::in_host_callback();
}

// For destructors: a failure is at most a warning.
template <class... Parameters>
void clean_up(EntryTaking<Parameters...> entry, std::type_identity_t<Parameters>... arguments) {
  if (!can_clean_up()) return;
  const CUresult status = attempt(entry, arguments...);
  if (status != CUDA_SUCCESS) warn_of_failed_cleanup(entry.index, status);
}

}  // namespace cudrive::driver
