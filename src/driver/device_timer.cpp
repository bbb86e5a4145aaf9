#include "driver/device_timer.hpp"

#include <algorithm>
#include <deque>
#include <map>
#include <mutex>
#include <utility>
#include <vector>

#include "driver/process.hpp"
#include "driver/trace.hpp"

namespace cudrive::trace {

// The work of one context that has yet to be seen finished.
struct ContextClock {
  struct Work {
    std::uint64_t number;
    CUevent start, end;
  };

  std::uint64_t number = 0;
  CUcontext context = nullptr;
  CUdevice device = 0;
  std::map<CUstream, std::deque<Work>> pending;
  // The driver gives intervals as floats, so each is taken from the event before.
  CUevent latest = nullptr;
  double latest_seconds = 0;
};

namespace {

struct Clocks {
  std::mutex mutex;
  std::map<unsigned long long, std::shared_ptr<ContextClock>> by_context_id;
  std::uint64_t last_number = 0;
};

// These calls pass the gate by, or each would be traced and timed in turn.
template <class Function, class... Arguments>
bool succeeds(driver::Entry<Function> entry, Arguments... arguments) {
  return driver::table()[entry](arguments...) == CUDA_SUCCESS;
}

// Asking about an event would otherwise spoil a capture that is going on.
class Unobtrusive {
 public:
  Unobtrusive() { exchange(); }
  ~Unobtrusive() { exchange(); }

 private:
  void exchange() { succeeds(cu::threadExchangeStreamCaptureMode, &mode_); }

  const process::Unlocked unlocked_;
  CUstreamCaptureMode mode_ = CU_STREAM_CAPTURE_MODE_RELAXED;
};

bool has(std::string_view call, std::string_view part) { return call.find(part) != call.npos; }

bool is_device_work(std::string_view call, const CallFacts& facts) {
  if (has(call, "cuLaunch")) return facts.kernel != nullptr;
  return has(call, "cuMemcpy") || has(call, "cuMemset") || has(call, "cuMemPrefetch") ||
         call == "cuGraphLaunch";
}

std::uint64_t bytes_moved(std::string_view call, const CallFacts& facts) {
  if (!has(call, "cuMemset")) return facts.size;
  const std::uint64_t item = has(call, "D32") ? 4 : has(call, "D16") ? 2 : 1;
  return item * facts.size * (has(call, "D2D") ? facts.size_before : 1);
}

std::vector<Field> describe_work(const char* call, const CallFacts& facts, CUdevice device) {
  if (!facts.kernel) return {{"bytes", concat(bytes_moved(call, facts))}};
  const unsigned threads = facts.shape[3] * facts.shape[4] * facts.shape[5];
  const std::size_t dynamic_bytes = facts.shape[6];
  int registers = 0, static_bytes = 0, blocks = 0, most_threads = 1;
  succeeds(cu::funcGetAttribute, &registers, CU_FUNC_ATTRIBUTE_NUM_REGS, facts.kernel);
  succeeds(cu::funcGetAttribute, &static_bytes, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, facts.kernel);
  succeeds(cu::occupancyMaxActiveBlocksPerMultiprocessor, &blocks, facts.kernel,
           static_cast<int>(threads), dynamic_bytes);
  succeeds(cu::deviceGetAttribute, &most_threads,
           CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR, device);
  const int warps = blocks * static_cast<int>((threads + 31) / 32);
  return {{"registers", concat(registers)},
          {"shared", concat(static_cast<std::size_t>(static_bytes) + dynamic_bytes)},
          {"warps", concat(warps)},
          {"most_warps", concat(most_threads / 32)}};
}

std::shared_ptr<ContextClock> current_clock() {
  CUcontext context = nullptr;
  unsigned long long id = 0;
  if (!succeeds(cu::ctxGetCurrent, &context) || !context || !succeeds(cu::ctxGetId, context, &id)) {
    return nullptr;
  }
  Clocks& clocks = process::leaked<Clocks>();
  const std::lock_guard lock(clocks.mutex);
  auto& clock = clocks.by_context_id[id];
  if (!clock) {
    clock = std::make_shared<ContextClock>();
    clock->number = ++clocks.last_number;
    clock->context = context;
    succeeds(cu::ctxGetDevice, &clock->device);
  }
  return clock;
}

void discard(CUevent event) {
  if (event) succeeds(cu::eventDestroy, event);
}

void log_finished_work(ContextClock& clock) {
  for (auto stream = clock.pending.begin(); stream != clock.pending.end();) {
    auto& queue = stream->second;
    for (; !queue.empty() && succeeds(cu::eventQuery, queue.front().end); queue.pop_front()) {
      const ContextClock::Work& work = queue.front();
      float since_latest = 0, length = 0;
      if (clock.latest) succeeds(cu::eventElapsedTime, &since_latest, clock.latest, work.start);
      succeeds(cu::eventElapsedTime, &length, work.start, work.end);
      discard(std::exchange(clock.latest, work.start));
      discard(work.end);
      clock.latest_seconds += since_latest / 1e3;
      record("=", {{"work", concat(work.number)},
                   {"start", fixed(clock.latest_seconds, 9)},
                   {"seconds", fixed(length / 1e3, 9)}});
    }
    stream = queue.empty() ? clock.pending.erase(stream) : std::next(stream);
  }
}

// A context takes its events with it.
void close_clock(CUcontext context) {
  unsigned long long id = 0;
  if (!succeeds(cu::ctxGetId, context, &id) || !succeeds(cu::ctxPushCurrent, context)) return;
  succeeds(cu::ctxSynchronize);
  Clocks& clocks = process::leaked<Clocks>();
  const std::lock_guard lock(clocks.mutex);
  if (const auto closed = clocks.by_context_id.extract(id)) {
    log_finished_work(*closed.mapped());
    discard(std::exchange(closed.mapped()->latest, nullptr));
  }
  succeeds(cu::ctxPopCurrent, &context);
}

void close_primary_clock(CUdevice device) {
  CUcontext primary = nullptr;
  if (!succeeds(cu::devicePrimaryCtxRetain, &primary, device)) return;
  close_clock(primary);
  succeeds(cu::devicePrimaryCtxRelease, device);
}

}  // namespace

void CallFacts::take(unsigned value) {
  if (shape_count < shape.size()) shape[shape_count++] = value;
}

void CallFacts::take(const CUlaunchConfig* launch) {
  stream = launch->hStream;
  shape = {launch->gridDimX,  launch->gridDimY,  launch->gridDimZ,      launch->blockDimX,
           launch->blockDimY, launch->blockDimZ, launch->sharedMemBytes};
}

void DeviceTimer::start() {
  const std::string_view call = call_;
  const bool destroys = call == "cuCtxDestroy", releases = call == "cuDevicePrimaryCtxRelease";
  const bool works = is_device_work(call, facts_);
  if (!destroys && !releases && !works && !has(call, "Synchronize")) return;
  const Unobtrusive unobtrusive;
  if (destroys) return close_clock(facts_.context);
  if (releases) return close_primary_clock(facts_.device);
  clock_ = current_clock();
  CUstreamCaptureStatus capture{};
  // Captured work does not run now. Its graph is timed as a whole.
  if (!works || !clock_ || !succeeds(cu::streamIsCapturing, facts_.stream, &capture) ||
      capture != CU_STREAM_CAPTURE_STATUS_NONE) {
    return;
  }
  if (!succeeds(cu::eventCreate, &start_, 0u) || !succeeds(cu::eventCreate, &end_, 0u) ||
      !succeeds(cu::eventRecord, start_, facts_.stream)) {
    discard(std::exchange(start_, nullptr));
    discard(std::exchange(end_, nullptr));
  }
}

void DeviceTimer::finish(CUresult status) {
  if (!clock_) return;
  const Unobtrusive unobtrusive;
  const bool timed =
      end_ && status == CUDA_SUCCESS && succeeds(cu::eventRecord, end_, facts_.stream);
  Clocks& clocks = process::leaked<Clocks>();
  const std::lock_guard lock(clocks.mutex);
  if (timed) {
    const CUstream stream = facts_.stream == CU_STREAM_LEGACY ? nullptr : facts_.stream;
    clock_->pending[stream].push_back({++clocks.last_number, start_, end_});
    std::vector<Field> fields = describe_work(call_, facts_, clock_->device);
    fields.insert(fields.begin(), {{"work", concat(clocks.last_number)},
                                   {"device", concat(clock_->device)},
                                   {"clock", concat(clock_->number)},
                                   {"stream", decode(stream)}});
    record("+", fields);
  } else {
    discard(start_);
    discard(end_);
  }
  log_finished_work(*clock_);
}

}  // namespace cudrive::trace
