# The PTX engine: see engine.hpp.
add_library(cudrive_engine STATIC
  checks/access_history.cpp
  checks/barriers.cpp
  checks/clock.cpp
  checks/dropped.cpp
  checks/findings.cpp
  checks/footprint.cpp
  checks/happens_before.cpp
  checks/kernel_check.cpp
  checks/observers.cpp
  checks/operation.cpp
  checks/pinned.cpp
  checks/races.cpp
  checks/streams.cpp
  checks/taints.cpp
  checks/unwritten.cpp
  checks/unwritten_bits.cpp
  checks/unwritten_memory.cpp
  checks/value_uses.cpp
  exec/access.cpp
  exec/block.cpp
  exec/calls.cpp
  exec/cluster.cpp
  exec/fault.cpp
  exec/grid.cpp
  exec/module.cpp
  exec/printf.cpp
  exec/system_calls.cpp
  exec/warp.cpp
  instructions/approximate.cpp
  instructions/async_copy.cpp
  instructions/atomic.cpp
  instructions/bits.cpp
  instructions/bulk_copy.cpp
  instructions/carry.cpp
  instructions/cluster.cpp
  instructions/comparison.cpp
  instructions/control.cpp
  instructions/conversion.cpp
  instructions/families.cpp
  instructions/float.cpp
  instructions/fragments.cpp
  instructions/hints.cpp
  instructions/integer.cpp
  instructions/matrix_memory.cpp
  instructions/matrix_product.cpp
  instructions/mbarrier.cpp
  instructions/memory.cpp
  instructions/move.cpp
  instructions/narrow_conversion.cpp
  instructions/reduction.cpp
  instructions/special_registers.cpp
  instructions/targets.cpp
  instructions/tensor_copy.cpp
  instructions/texture.cpp
  instructions/vector_atomic.cpp
  instructions/video.cpp
  instructions/warp.cpp
  instructions/wide.cpp
  numeric/float8.cpp
  numeric/soft_float.cpp
  ptx/decoder.cpp
  ptx/lexer.cpp
  ptx/linker.cpp
  ptx/message.cpp
  ptx/parser.cpp
  ptx/routine_builder.cpp
  ptx/terms.cpp
  ptx/types.cpp
  ptx/variables.cpp)
target_link_libraries(cudrive_engine PUBLIC cudrive_common)

# A product and a sum that PTX keeps apart must be rounded apart. MSVC does so by default.
if(NOT MSVC)
  target_compile_options(cudrive_engine PRIVATE -ffp-contract=off -fno-math-errno)
endif()
