// The one exception that the driver and core layers throw.
#pragma once

#include <cuda.h>

#include <exception>
#include <optional>
#include <string>
#include <utility>

namespace cudrive {

// PyCUDA's exception classes.
enum class ErrorKind { generic, logic, launch, memory, runtime };

class Error : public std::exception {
 public:
  // A failure that cudrive found by itself.
  Error(ErrorKind kind, std::string message, std::optional<CUresult> status = std::nullopt)
      : kind_(kind), message_(std::move(message)), status_(status) {}
  // A failed driver call, with its likely cause and the driver's own log.
  Error(const char* call, CUresult status, const std::string& cause = {});

  const char* what() const noexcept override { return message_.c_str(); }
  ErrorKind kind() const { return kind_; }
  const char* call() const { return call_; }
  std::optional<CUresult> status() const { return status_; }

  // Adds a line from a layer that knows more than the gate.
  Error& add(const std::string& detail) {
    if (!detail.empty()) message_ += "\n" + detail;
    return *this;
  }

 private:
  ErrorKind kind_;
  std::string message_;
  const char* call_ = nullptr;
  std::optional<CUresult> status_;
};

// Whether `status` is a fault on the device, after which every call in its context fails.
bool is_sticky(CUresult status);

// How many errors have reported such a fault.
int faults_raised();

// `cause` is added to the report of a later trap, of which the driver says nothing.
void suspect_of_trapping(const std::string& cause);

// For a sticky fault that was seen where nothing can be thrown.
void remember_fault(CUresult status);
// That fault, unless an exception has reported one.
std::optional<CUresult> unreported_fault();
// For when the simulator has recovered: the next fault is reported as a first one.
void forget_faults();

// "CUDA_ERROR_INVALID_VALUE", and so on.
std::string status_name(CUresult status);

// Starts reading the driver's log, if it keeps one, from its present end.
void skip_driver_log();

}  // namespace cudrive
