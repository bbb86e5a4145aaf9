// Asking whether a stream is capturing, and which calls this thread may make meanwhile.
#include <utility>

#include "simulator/api/entries.hpp"
#include "simulator/device/streams.hpp"

namespace cudrive::sim::driver {

void api::threadExchangeStreamCaptureMode(CUstreamCaptureMode* mode) {
  require(static_cast<unsigned>(pointee(mode)) <= CU_STREAM_CAPTURE_MODE_RELAXED,
          "no such capture mode");
  std::swap(*mode, capture_mode_of_this_thread());
}

void api::streamIsCapturing(CUstream handle, CUstreamCaptureStatus* status) {
  const Stream& stream = stream_of(handle);
  pointee(status) = !stream.capture                     ? CU_STREAM_CAPTURE_STATUS_NONE
                    : stream.capture->spoilt_by.empty() ? CU_STREAM_CAPTURE_STATUS_ACTIVE
                                                        : CU_STREAM_CAPTURE_STATUS_INVALIDATED;
}

}  // namespace cudrive::sim::driver
