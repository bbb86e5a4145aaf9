#include "driver/crash_note.hpp"

#include <algorithm>
#include <array>
#include <atomic>
#include <csignal>
#include <cstdlib>
#include <cstring>
#include <mutex>

#ifdef _WIN32
#include <windows.h>
#else
#include <unistd.h>
#endif

#include "driver/process.hpp"

namespace cudrive::driver {
namespace {

constinit std::atomic<const char*> call_in_progress{nullptr};

void write_to_stderr(const char* text) {
#ifdef _WIN32
  DWORD written = 0;
  WriteFile(GetStdHandle(STD_ERROR_HANDLE), text, static_cast<DWORD>(std::strlen(text)), &written,
            nullptr);
#else
  [[maybe_unused]] const auto written = write(STDERR_FILENO, text, std::strlen(text));
#endif
}

// Runs in signal handlers, so it neither allocates nor locks.
void speak(const char* what_happened) {
  const char* call = call_in_progress.exchange(nullptr);
  if (!call) return;
  for (const char* part : {"cudrive: the process ", what_happened, " in ", call,
                           ", while starting the CUDA driver. Run `cudrive doctor`.\n"}) {
    write_to_stderr(part);
  }
}

void on_exit_call() {
  if (!process::exiting) speak("was ended by exit()");
}

#ifdef _WIN32

constinit LPTOP_LEVEL_EXCEPTION_FILTER previous_filter = nullptr;
constinit void (*previous_abort_handler)(int) = nullptr;

// Not a vectored handler, which would also see the exceptions that the driver catches itself.
LONG WINAPI on_exception(EXCEPTION_POINTERS* exception) {
  speak("crashed");
  return previous_filter ? previous_filter(exception) : EXCEPTION_CONTINUE_SEARCH;
}

void on_abort(int number) {
  speak("crashed");
  if (previous_abort_handler != SIG_DFL && previous_abort_handler != SIG_IGN) {
    previous_abort_handler(number);
  }
}

void install_handlers() {
  previous_filter = SetUnhandledExceptionFilter(on_exception);
  previous_abort_handler = std::signal(SIGABRT, on_abort);
}

// A handler that the driver installed meanwhile stays.
void restore_handlers() {
  const auto filter = SetUnhandledExceptionFilter(previous_filter);
  if (filter != on_exception) SetUnhandledExceptionFilter(filter);
  const auto handler = std::signal(SIGABRT, previous_abort_handler);
  if (handler != on_abort) std::signal(SIGABRT, handler);
}

#else

constexpr std::array fatal_signals{SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT};
constinit std::array<struct sigaction, fatal_signals.size()> previous_actions{};

void on_signal(int number, siginfo_t* info, void*) {
  speak("crashed");
  const auto index = std::ranges::find(fatal_signals, number) - fatal_signals.begin();
  sigaction(number, &previous_actions[static_cast<std::size_t>(index)], nullptr);
  // A hardware fault happens again on return, with its details. A sent signal does not.
  if (info->si_code <= 0) raise(number);
}

void install_handlers() {
  struct sigaction action{};
  action.sa_sigaction = on_signal;
  action.sa_flags = SA_SIGINFO | SA_ONSTACK;
  for (std::size_t i = 0; i < fatal_signals.size(); ++i) {
    sigaction(fatal_signals[i], &action, &previous_actions[i]);
  }
}

// A handler that the driver or another thread installed meanwhile stays.
void restore_handlers() {
  for (std::size_t i = 0; i < fatal_signals.size(); ++i) {
    struct sigaction present{};
    sigaction(fatal_signals[i], nullptr, &present);
    if (present.sa_sigaction == on_signal) {
      sigaction(fatal_signals[i], &previous_actions[i], nullptr);
    }
  }
}

#endif

struct Scopes {
  Scopes() { std::atexit(on_exit_call); }
  std::mutex mutex;
  int open = 0;
};

}  // namespace

CrashNote::CrashNote(const char* call) {
  Scopes& scopes = process::leaked<Scopes>();
  const std::lock_guard lock(scopes.mutex);
  if (scopes.open++ == 0) install_handlers();
  call_in_progress = call;
}

CrashNote::~CrashNote() {
  Scopes& scopes = process::leaked<Scopes>();
  const std::lock_guard lock(scopes.mutex);
  if (--scopes.open > 0) return;
  call_in_progress = nullptr;
  restore_handlers();
}

}  // namespace cudrive::driver
