#include "driver/process.hpp"

#include <chrono>
#include <thread>
#include <utility>

namespace cudrive::process {
namespace {

constinit thread_local bool outside_interpreter = false;
constinit thread_local bool inside_callback = false;
constinit std::atomic<int> calls_in_flight{0};

}  // namespace

Unlocked::Unlocked() : outside_(outside_interpreter) {
  if (std::exchange(outside_, true)) return;
  calls_in_flight.fetch_add(1, std::memory_order_relaxed);
  released_ = interpreter.release();
}

Unlocked::~Unlocked() {
  if (!released_) return;
  calls_in_flight.fetch_sub(1, std::memory_order_release);
  interpreter.acquire(released_);
  outside_ = false;
}

bool& runs_host_callback() { return inside_callback; }

bool holds_interpreter() { return !outside_interpreter; }

void enter_native_thread() { outside_interpreter = true; }

void wait_for_calls_in_flight() {
  using namespace std::chrono_literals;
  const auto deadline = std::chrono::steady_clock::now() + 2s;
  while (!forked && calls_in_flight > 0 && std::chrono::steady_clock::now() < deadline) {
    std::this_thread::sleep_for(1ms);
  }
}

}  // namespace cudrive::process
