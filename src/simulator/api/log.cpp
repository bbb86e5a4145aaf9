#include "simulator/api/log.hpp"

#include <algorithm>
#include <deque>
#include <mutex>

#include "simulator/api/entries.hpp"
#include "simulator/api/settings.hpp"
#include "simulator/host/process.hpp"

namespace cudrive::sim::driver {
namespace {

constexpr int kFirstVersionWithLog = 12090;
constexpr std::size_t kEntriesKept = 100;

struct Log {
  std::mutex mutex;
  std::deque<std::string> entries;
  CUlogIterator written = 0;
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

void write_stderr_if_no_log(std::string_view text) {
  if (settings().version < kFirstVersionWithLog) {
    write_stderr(message("cudrive simulator: ", text, "\n"));
  }
}

void api::logsCurrent(CUlogIterator* iterator, unsigned flags) {
  require_flags(flags, 0);
  const auto lock = lock_log();
  pointee(iterator) = driver_log().written;
}

void api::logsDumpToMemory(CUlogIterator* iterator, char* buffer, std::size_t* size,
                           unsigned flags) {
  require_flags(flags, 0);
  require(buffer && pointee(size) > 0, "the buffer is null or empty");
  const auto lock = lock_log();
  const Log& log = driver_log();
  std::size_t unread = log.entries.size();
  if (iterator) {
    unread = std::min<std::size_t>(unread, log.written - *iterator);
    *iterator = log.written;
  }

  // The newest entries that fit; if not even one does, its beginning.
  std::string text;
  for (auto entry = log.entries.rbegin(); unread > 0; ++entry, --unread) {
    if (!text.empty() && text.size() + entry->size() >= *size) break;
    text.insert(0, *entry);
  }
  *size = text.copy(buffer, *size - 1);
  buffer[*size] = '\0';
}

}  // namespace cudrive::sim::driver
