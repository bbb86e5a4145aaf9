#include "driver/trace.hpp"

#include <cerrno>
#include <cstdio>
#include <cstring>

#include "driver/device_timer.hpp"
#include "driver/error.hpp"
#include "driver/platform.hpp"
#include "driver/process.hpp"

namespace cudrive::trace {
namespace {

using Clock = std::chrono::steady_clock;

struct Output {
  std::FILE* file = nullptr;
  Clock::time_point start = Clock::now();
};

}  // namespace

std::string fixed(double value, int decimals) {
  char text[48];
  std::snprintf(text, sizeof text, "%.*f", decimals, value);
  return text;
}

// One write for each line, so that threads and processes can share the file.
void write_line(const char* mark, const std::string& text) {
  const Output& output = process::leaked<Output>();
  const std::chrono::duration<double> elapsed = Clock::now() - output.start;
  const std::string line = concat("cudrive ", platform::process_id(), ":", platform::thread_id(),
                                  " ", fixed(elapsed.count(), 6), " ", mark, " ", text, "\n");
  std::fwrite(line.data(), 1, line.size(), output.file);
  std::fflush(output.file);
}

void configure() {
  std::string target = platform::environment("CUDRIVE_TRACE").value_or("");
  if (target.empty()) target = detailed ? "1" : "0";
  if (target == "0" || enabled()) return;
  // A bare word, such as `off` or `true`, is far more likely a mistake than a file's name.
  if (target != "1" && target.find_first_of("./\\") == target.npos) {
    throw Error(ErrorKind::runtime,
                concat("CUDRIVE_TRACE is \"", target,
                       "\". Valid values are 0 (off), 1 (stderr) and the path of a file, which "
                       "has a dot or a slash in it, such as trace.log."));
  }
  const std::string device = platform::environment("CUDRIVE_TRACE_DEVICE").value_or("0");
  if (device != "0" && device != "1") {
    throw Error(ErrorKind::runtime, concat("CUDRIVE_TRACE_DEVICE is \"", device,
                                           "\". Valid values are 0 (off) and 1 (on)."));
  }
  std::FILE* file = target == "1" ? stderr : platform::open_file(target, "ab");
  if (!file) {
    throw Error(
        ErrorKind::runtime,
        concat("CUDRIVE_TRACE names ", target, ", which cannot be written: ", std::strerror(errno),
               ". Valid values are 0 (off), 1 (stderr) and the path of a file."));
  }
  Output& output = process::leaked<Output>();
  output.file = file;
  switched_on = true;
  if (device == "0") return;
  times_device = true;
  // With this, the times of several processes and of NVTX ranges fit on one axis.
  const std::chrono::duration<double> origin = output.start.time_since_epoch();
  write_line("@", concat("origin=", fixed(origin.count(), 6)));
}

void note(const std::string& text) {
  if (enabled()) write_line("#", text);
}

Call::Call(const char* name, const std::string& arguments) : name_(name) {
  std::string text = name;
  if constexpr (detailed) {
    text += concat("(", arguments, ")");
    const std::string line = process::interpreter.calling_line();
    if (!line.empty()) text += " at " + line;
  }
  write_line(">", text);
  start_ = Clock::now();
}

void Call::finish(const std::string& status, const std::string& results) const {
  std::string text = concat(name_, " ", status);
  if constexpr (detailed) {
    const std::chrono::duration<double, std::micro> duration = Clock::now() - start_;
    if (!results.empty()) text += " -> " + results;
    text += concat(" in ", fixed(duration.count(), 1), " us");
  }
  write_line("<", text);
}

}  // namespace cudrive::trace
