// The two functions of the device runtime through which Numba's kernels synchronise a grid. They
// are PTX, because they wait. The top bit of the counter flips when every block has added to it.
#pragma once

#include <string_view>

namespace cudrive::sim::engine {

inline constexpr std::string_view kGridBarrierPtx = R"(
.version 7.0
.target sm_75
.address_size 64

.weak .func (.param .b64 handle) cudaCGGetIntrinsicHandle(.param .b32 scope) {
  .reg .b64 workspace;
  mov.b64 workspace, {%envreg2, %envreg1};
  st.param.b64 [handle], workspace;
}

.weak .func (.param .b32 status) cudaCGSynchronize(.param .b64 handle, .param .b32 flags) {
  .reg .pred p;
  .reg .b32 share, before, now;
  .reg .b64 workspace;
  ld.param.b64 workspace, [handle];
  setp.eq.b64 p, workspace, 0;
  @p trap;
  barrier.sync 0;
  lop3.b32 now, %tid.x, %tid.y, %tid.z, 0xfe;
  setp.ne.b32 p, now, 0;
  @p bra done;
  mul.lo.u32 share, %nctaid.x, %nctaid.y;
  mul.lo.u32 share, share, %nctaid.z;
  sub.u32 share, 0x80000001, share;
  lop3.b32 now, %ctaid.x, %ctaid.y, %ctaid.z, 0xfe;
  setp.eq.b32 p, now, 0;
  selp.b32 share, share, 1, p;
  atom.add.release.gpu.u32 before, [workspace+4], share;
wait:
  ld.acquire.gpu.u32 now, [workspace+4];
  xor.b32 now, now, before;
  setp.ge.s32 p, now, 0;
  @p bra wait;
done:
  barrier.sync 0;
  st.param.b32 [status], 0;
}
)";

}  // namespace cudrive::sim::engine
