# The two lower layers know nothing of Python, so one build of them serves every version.
add_library(cudrive_core STATIC
  driver/binary_format.cpp
  $<$<NOT:$<PLATFORM_ID:Windows>>:driver/cpu_quota.cpp>
  driver/crash_note.cpp
  driver/device_timer.cpp
  driver/error.cpp
  driver/gate.cpp
  driver/loader.cpp
  driver/platform_$<IF:$<PLATFORM_ID:Windows>,windows,posix>.cpp
  driver/process.cpp
  driver/simulator.cpp
  driver/text.cpp
  driver/trace.cpp
  core/array_cache.cpp
  core/block.cpp
  core/box_copy.cpp
  core/context.cpp
  core/context_stack.cpp
  core/copy.cpp
  core/cuda_array.cpp
  core/fences.cpp
  core/graph.cpp
  core/graphics.cpp
  core/history.cpp
  core/host_callback.cpp
  core/kernel.cpp
  core/launch_limits.cpp
  core/memory.cpp
  core/module.cpp
  core/pool.cpp
  core/producers.cpp
  core/recording.cpp
  core/shutdown.cpp
  core/signature.cpp
  core/staging.cpp
  core/stream.cpp
  core/stream_memory.cpp
  core/timeline.cpp
  core/work.cpp)
find_package(Threads REQUIRED)
target_link_libraries(cudrive_core PUBLIC cudrive_common Threads::Threads ${CMAKE_DL_LIBS})
target_compile_definitions(cudrive_core PUBLIC CUDRIVE_TRACE_BUILD=$<BOOL:${CUDRIVE_TRACE_BUILD}>)

pybind11_add_module(_core NO_EXTRAS
  bindings/array_work.cpp
  bindings/contexts.cpp
  bindings/convert.cpp
  bindings/copies.cpp
  bindings/cuda_arrays.cpp
  bindings/current_stream.cpp
  bindings/device_memory.cpp
  bindings/dlpack.cpp
  bindings/errors.cpp
  bindings/findings.cpp
  bindings/function.cpp
  bindings/graphics.cpp
  bindings/guards.cpp
  bindings/host_memory.cpp
  bindings/interpreter.cpp
  bindings/launch.cpp
  bindings/launch_checks.cpp
  bindings/module.cpp
  bindings/modules.cpp
  bindings/numpy.cpp
  bindings/packer.cpp
  bindings/packer_numbers.cpp
  bindings/pools.cpp
  bindings/streams.cpp
  bindings/tensor_maps.cpp
  bindings/view_address.cpp)
target_link_libraries(_core PRIVATE cudrive_core Python::NumPy)
# pybind11 shares C++ containers among all modules whose compiler type matches. Ours are built on
# a C++ runtime of our own, so they stay private.
target_compile_definitions(_core PRIVATE [[PYBIND11_COMPILER_TYPE="cudrive"]]
                                         PYBIND11_HAS_SUBINTERPRETER_SUPPORT=0)
# pybind11's headers cost more to compile than these files do, so they are compiled once.
set_target_properties(_core PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
if(MINGW)
  # GCC takes MinGW's read of the thread block, in free-threaded Python.h, for a null access.
  target_compile_options(_core PRIVATE -Wa,-mbig-obj -Wno-array-bounds)
elseif(NOT MSVC)
  # A launch makes a dozen calls into Python and the C library.
  target_compile_options(cudrive_core PUBLIC -fno-plt)
endif()
cudrive_ship_binary(_core PyInit__core)
