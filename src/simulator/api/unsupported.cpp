// The rows of the driver table that the simulator refuses.
#include "simulator/api/entries.hpp"

namespace cudrive::sim::driver {
namespace {

void refuse_sharing() {
  refuse(CUDA_ERROR_NOT_SUPPORTED,
         "the simulator has no IPC: each process has a simulated device of its own");
}

}  // namespace

void api::ipcGetMemHandle(CUipcMemHandle*, CUdeviceptr) { refuse_sharing(); }
void api::ipcOpenMemHandle(CUdeviceptr*, CUipcMemHandle, unsigned) { refuse_sharing(); }
void api::ipcCloseMemHandle(CUdeviceptr) { refuse_sharing(); }
void api::ipcGetEventHandle(CUipcEventHandle*, CUevent) { refuse_sharing(); }
void api::ipcOpenEventHandle(CUevent*, CUipcEventHandle) { refuse_sharing(); }

}  // namespace cudrive::sim::driver
