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
  // Unlike work on the default stream, the question spoils nothing.
  if (capture_that_forbids(stream)) refuse(CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
  pointee(status) = !stream.capture                     ? CU_STREAM_CAPTURE_STATUS_NONE
                    : stream.capture->spoilt_by.empty() ? CU_STREAM_CAPTURE_STATUS_ACTIVE
                                                        : CU_STREAM_CAPTURE_STATUS_INVALIDATED;
}

void api::streamGetCaptureInfo(CUstream handle, CUstreamCaptureStatus* status, cuuint64_t* id,
                               CUgraph* graph, const CUgraphNode** dependencies,
                               std::size_t* dependency_count) {
  require(!graph && !dependencies && !dependency_count,
          "the simulator tells only a capture's status and id");
  streamIsCapturing(handle, status);
  if (const auto& capture = stream_of(handle).capture; capture && id) *id = capture->id;
}

}  // namespace cudrive::sim::driver
