#include "driver/trace.hpp"

#include <cerrno>
#include <cstdio>
#include <cstring>
#include <iterator>

#include "driver/device_timer.hpp"
#include "driver/error.hpp"
#include "driver/json.hpp"
#include "driver/platform.hpp"
#include "driver/process.hpp"

namespace cudrive::trace {
namespace {

using Clock = std::chrono::steady_clock;

struct Output {
  std::FILE* prose = nullptr;
  std::FILE* records = nullptr;
  Clock::time_point start = Clock::now();
};

std::FILE* open_log(const char* variable, const std::string& path) {
  if (std::FILE* file = platform::open_file(path, "ab")) return file;
  throw Error(ErrorKind::runtime,
              concat(variable, " names ", path, ", which cannot be written: ", std::strerror(errno),
                     ". Valid values are 0 (off), 1 (stderr) and the path of a file."));
}

// One write for each line, so that threads and processes can share the file.
void write_line(std::FILE* file, const std::string& line) {
  std::fwrite(line.data(), 1, line.size(), file);
  std::fflush(file);
}

std::string as_json(const char* name, std::string_view value) {
  std::string text = concat(",\"", name, "\":\"");
  escape_for_json(value, std::back_inserter(text));
  return text + '"';
}

std::optional<std::string> if_detailed(const std::string& text) {
  return detailed && !text.empty() ? std::optional(text) : std::nullopt;
}

}  // namespace

std::string fixed(double value, int decimals) {
  char text[48];
  std::snprintf(text, sizeof text, "%.*f", decimals, value);
  return text;
}

void record(const char* mark, const std::vector<Field>& fields) {
  const Output& output = process::leaked<Output>();
  const Clock::time_point now = Clock::now();
  std::string prose, json;
  for (const auto& [name, value, before, after] : fields) {
    if (!value) continue;
    prose += before ? concat(before, *value, after) : concat(" ", name, "=", *value);
    if (output.records) json += as_json(name, *value);
  }
  if (output.prose) {
    const std::chrono::duration<double> elapsed = now - output.start;
    write_line(output.prose, concat("cudrive ", platform::process_id(), ":", platform::thread_id(),
                                    " ", fixed(elapsed.count(), 6), " ", mark, prose, "\n"));
  }
  if (output.records) {
    write_line(output.records, concat("{\"process\":", platform::process_id(),
                                      ",\"thread\":", platform::thread_id(), ",\"time\":",
                                      std::chrono::nanoseconds(now.time_since_epoch()).count(),
                                      as_json("mark", mark), as_json("prose", prose), json, "}\n"));
  }
}

void configure() {
  std::string target = platform::environment("CUDRIVE_TRACE").value_or("");
  if (target.empty()) target = detailed ? "1" : "0";
  const std::string records = platform::environment("CUDRIVE_TRACE_RECORDS").value_or("");
  if ((target == "0" && records.empty()) || enabled()) return;
  // A bare word, such as `off` or `true`, is far more likely a mistake than a file's name.
  if (target != "0" && target != "1" && target.find_first_of("./\\") == target.npos) {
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
  Output& output = process::leaked<Output>();
  if (target != "0") output.prose = target == "1" ? stderr : open_log("CUDRIVE_TRACE", target);
  if (!records.empty()) output.records = open_log("CUDRIVE_TRACE_RECORDS", records);
  switched_on = true;
  if (device == "0") return;
  times_device = true;
  const std::chrono::duration<double> origin = output.start.time_since_epoch();
  record("@", {{"origin", fixed(origin.count(), 6)}});
}

Call::Call(const char* name, const std::string& arguments) : name_(name) {
  record(">",
         {{"name", name, " "},
          {"arguments", detailed ? std::optional(arguments) : std::nullopt, "(", ")"},
          {"caller", if_detailed(detailed ? process::interpreter.calling_line() : ""), " at "}});
  start_ = Clock::now();
}

void Call::finish(const std::string& status, const std::string& results) const {
  const std::chrono::duration<double, std::micro> duration = Clock::now() - start_;
  record("<", {{"name", name_, " "},
               {"status", status, " "},
               {"result", if_detailed(results), " -> "},
               {"microseconds", if_detailed(fixed(duration.count(), 1)), " in ", " us"}});
}

}  // namespace cudrive::trace
