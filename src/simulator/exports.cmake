# Writes one exported C function for each row of the driver table. The preprocessor cannot: it has
# no way to turn a row's export name, a string, into an identifier, or to count its parameters.
block()
  set(table "${PROJECT_SOURCE_DIR}/src/driver/entry_points.inc")
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${table}")
  file(STRINGS "${table}" rows REGEX "^CUDRIVE_ENTRY")
  set(typedefs "")
  foreach(header cudaTypedefs.h cudaGLTypedefs.h cudaProfilerTypedefs.h)
    file(READ "${CUDRIVE_CUDA_INCLUDE_DIR}/${header}" text)
    string(APPEND typedefs "${text}")
  endforeach()

  set(source [[
#define CUDA_ENABLE_DEPRECATED
#include "simulator/api/gate.hpp"
using namespace cudrive::sim::driver;
]])
  set(names "EXPORTS\ncudriveSimulator\n")
  foreach(row IN LISTS rows)
    string(REGEX MATCH "\\(([^,]+), \"([^\"]+)\", ([^,]+), ([0-9]+)," _ "${row}")
    set(id ${CMAKE_MATCH_1})
    set(name ${CMAKE_MATCH_2})
    set(type PFN_${CMAKE_MATCH_3}_v${CMAKE_MATCH_4})
    if(NOT typedefs MATCHES "${type}\\)\\(([^)]*)\\)")
      message(FATAL_ERROR "NVIDIA's headers have no typedef ${type}, for the row ${row}")
    endif()
    string(REPLACE "," ";" declared "${CMAKE_MATCH_1}")
    list(REMOVE_ITEM declared void)
    set(parameters "")
    set(arguments "Entry::${id}, api::${id}")
    foreach(_ IN LISTS declared)
      list(LENGTH parameters n)
      list(APPEND parameters "Signature<${type}>::Parameter<${n}> a${n}")
      string(APPEND arguments ", a${n}")
    endforeach()
    list(JOIN parameters ", " parameters)
    string(APPEND source "#undef ${name}\n"
      "CUDRIVE_EXPORT CUresult CUDAAPI ${name}(${parameters}) { return enter(${arguments}); }\n"
      "static_assert(std::is_same_v<decltype(&${name}), ${type}>);\n")
    string(APPEND names "${name}\n")
  endforeach()

  file(CONFIGURE OUTPUT exports.cpp CONTENT "${source}")
  target_sources(cudrive_simulator PRIVATE "${CMAKE_CURRENT_BINARY_DIR}/exports.cpp")
  if(WIN32)
    file(CONFIGURE OUTPUT exports.def CONTENT "${names}")
    target_sources(cudrive_simulator PRIVATE "${CMAKE_CURRENT_BINARY_DIR}/exports.def")
  endif()
endblock()
