#include "driver/gate.hpp"

#include "driver/platform.hpp"
#include "driver/text.hpp"

namespace cudrive::driver {
namespace {

constinit std::atomic<bool> initialized{false};

}  // namespace

std::uint64_t& device_writes() {
  static thread_local std::uint64_t count = 0;
  return count;
}

void refuse_call(const EntryInfo& entry) {
  if (process::forked) {
    throw Error(entry.call, CUDA_ERROR_NOT_INITIALIZED,
                "This process was forked after its parent initialised CUDA, which a forked child "
                "cannot use. Start workers with spawn: multiprocessing.get_context(\"spawn\").");
  }
  if (process::in_host_callback()) {
    throw Error(ErrorKind::logic,
                "A stream's callback cannot use CUDA, because the stream is waiting for it. Hand "
                "the work to another thread, through a queue.",
                CUDA_ERROR_NOT_PERMITTED);
  }
  throw Error(entry.call, CUDA_ERROR_NOT_SUPPORTED,
              concat("It needs a driver for CUDA ", version_text(entry.since), "; this one is for ",
                     version_text(table().version), ". Update the NVIDIA driver."));
}

void throw_failure(std::size_t entry_index, CUresult status) {
  throw Error(entry_infos[entry_index].call, status);
}

void warn_of_failed_cleanup(std::size_t entry_index, CUresult status) {
  if (status == CUDA_ERROR_DEINITIALIZED || status == CUDA_ERROR_CONTEXT_IS_DESTROYED) return;
  // The next call raises it, which says more than a warning from a destructor does.
  if (is_sticky(status)) return remember_fault(status);
  process::interpreter.warn(
      concat("a clean-up failed: ", Error(entry_infos[entry_index].call, status).what()));
}

void initialize(unsigned flags) {
  call(cu::init, flags);
  if (initialized.exchange(true)) return;
  platform::on_fork_in_child([] { process::forked = true; });
  skip_driver_log();
}

bool is_initialized() { return initialized; }

}  // namespace cudrive::driver
