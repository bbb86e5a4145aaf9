add_library(cudrive_memory STATIC memory/address_space.cpp memory/allocations.cpp memory/tensor_map.cpp
  texture/sampler.cpp)
target_link_libraries(cudrive_memory PUBLIC cudrive_common)

include(engine.cmake)
target_link_libraries(cudrive_engine PUBLIC cudrive_memory)

# Every host must round a product and a sum apart, as PTX does. MSVC does so by default.
if(NOT MSVC)
  target_compile_options(cudrive_memory PRIVATE -ffp-contract=off)
  target_compile_options(cudrive_engine PRIVATE -ffp-contract=off -fno-math-errno)
endif()

add_library(cudrive_simulator MODULE
  api/arrays.cpp
  api/capture_queries.cpp
  api/checks.cpp
  api/contexts.cpp
  api/copies.cpp
  api/devices.cpp
  api/errors.cpp
  api/events.cpp
  api/fills.cpp
  api/gate.cpp
  api/graphs.cpp
  api/images.cpp
  api/kernels.cpp
  api/launch_shapes.cpp
  api/log.cpp
  api/memory.cpp
  api/modules.cpp
  api/occupancy.cpp
  api/pools.cpp
  api/recovery.cpp
  api/settings.cpp
  api/stream_extras.cpp
  api/streams.cpp
  api/tensor_maps.cpp
  api/textures.cpp
  api/unsupported.cpp
  host/interrupt.cpp
  host/process.cpp)
include(exports.cmake)

find_package(Threads REQUIRED)
target_link_libraries(cudrive_simulator PRIVATE cudrive_engine cudrive_memory Threads::Threads)
if(WIN32)
  set_target_properties(cudrive_simulator PROPERTIES PREFIX "")
endif()
cudrive_ship_binary(cudrive_simulator "cu*")
