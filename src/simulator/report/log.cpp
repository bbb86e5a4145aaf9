#include "simulator/report/log.hpp"

#include <algorithm>
#include <deque>
#include <mutex>

#include "simulator/host/process.hpp"
#include "simulator/report/refusal.hpp"

namespace cudrive::sim::driver {
namespace {

constexpr std::size_t kEntriesKept = 100;

struct Log {
  std::mutex mutex;
  std::deque<std::string> entries;
  unsigned written = 0;
};

Log& driver_log() {
  static auto* const log = new Log;
  return *log;
}

// A forked child may have inherited the lock from a thread that no longer exists.
std::unique_lock<std::mutex> lock_log() {
  if (in_forked_child()) refuse(CUDA_ERROR_NOT_INITIALIZED);
  return std::unique_lock(driver_log().mutex);
}

}  // namespace

void write_log(std::string text) {
  if (in_forked_child()) return;
  const auto lock = lock_log();
  Log& log = driver_log();
  if (!text.ends_with('\n')) text += '\n';
  log.entries.push_back(std::move(text));
  if (log.entries.size() > kEntriesKept) log.entries.pop_front();
  ++log.written;
}

unsigned log_position() {
  const auto lock = lock_log();
  return driver_log().written;
}

std::string read_log(unsigned* position, std::size_t limit) {
  const auto lock = lock_log();
  const Log& log = driver_log();
  std::size_t unread = log.entries.size();
  if (position) {
    unread = std::min<std::size_t>(unread, log.written - *position);
    *position = log.written;
  }
  std::string text;
  for (auto entry = log.entries.rbegin(); unread > 0; ++entry, --unread) {
    if (!text.empty() && text.size() + entry->size() > limit) break;
    text.insert(0, *entry);
  }
  return text.substr(0, limit);
}

}  // namespace cudrive::sim::driver
