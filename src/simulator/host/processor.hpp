// Which of the host's vector instructions the interpreter uses.
#pragma once

namespace cudrive::sim {

// Whether the processor and the system support AVX2, FMA and F16C, and their use is not forgone.
bool uses_avx2();

// Call this before any PTX is linked.
void forgo_avx2();

}  // namespace cudrive::sim
