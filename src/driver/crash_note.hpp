// A last word on stderr when the process dies inside a start-up call.
#pragma once

namespace cudrive::driver {

// While one of these lives, a crash or exit() in its thread prints a line that names `call`.
// Handlers that were there before still run, and are put back when the last scope ends.
class CrashNote {
 public:
  explicit CrashNote(const char* call);
  ~CrashNote();
  CrashNote(const CrashNote&) = delete;
  CrashNote& operator=(const CrashNote&) = delete;
};

}  // namespace cudrive::driver
