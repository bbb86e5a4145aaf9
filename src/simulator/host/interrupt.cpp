#include "simulator/host/interrupt.hpp"

#ifdef _WIN32
#include <windows.h>
#else
#include <signal.h>
#endif

namespace cudrive::sim {
namespace {

constinit std::atomic<bool> interrupted{false};

}  // namespace

const std::atomic<bool>* InterruptWatch::flag() const { return &interrupted; }

#ifdef _WIN32

namespace {

BOOL WINAPI on_console_event(DWORD event) {
  if (event == CTRL_C_EVENT || event == CTRL_BREAK_EVENT) interrupted = true;
  return FALSE;  // Passes the event to the next handler.
}

}  // namespace

InterruptWatch::InterruptWatch() {
  interrupted = false;
  installed_ = SetConsoleCtrlHandler(on_console_event, TRUE) != 0;
}

InterruptWatch::~InterruptWatch() {
  if (installed_) SetConsoleCtrlHandler(on_console_event, FALSE);
}

#else

namespace {

struct sigaction previous;

void on_interrupt(int number, siginfo_t* info, void* context) {
  // The process's handler goes first, so that it has run by the time the launch returns.
  if (previous.sa_flags & SA_SIGINFO) {
    previous.sa_sigaction(number, info, context);
  } else {
    previous.sa_handler(number);
  }
  interrupted = true;
}

}  // namespace

InterruptWatch::InterruptWatch() {
  interrupted = false;
  struct sigaction action{};
  sigaction(SIGINT, nullptr, &action);
  // Without a handler, the signal ends the process or is meant to do nothing.
  if (action.sa_handler == SIG_DFL || action.sa_handler == SIG_IGN) return;
  if (action.sa_sigaction != on_interrupt) previous = action;
  action.sa_sigaction = on_interrupt;
  action.sa_flags |= SA_SIGINFO;
  installed_ = sigaction(SIGINT, &action, nullptr) == 0;
}

InterruptWatch::~InterruptWatch() {
  if (!installed_) return;
  struct sigaction found{};
  sigaction(SIGINT, &previous, &found);
  // Another thread set a handler while the kernel ran: that one stays.
  if (found.sa_sigaction != on_interrupt) sigaction(SIGINT, &found, nullptr);
}

#endif

}  // namespace cudrive::sim
