# Finds Python, pybind11, NumPy's headers and cuda.h.
if(CUDRIVE_EXTENSION)
  if(CMAKE_CROSSCOMPILING)
    # The target's Python cannot be asked where things are, so the toolchain file says.
    find_package(Python 3.10 REQUIRED COMPONENTS Development.Module)
    unset(Python_SOABI) # It describes the build machine.
    add_library(Python::NumPy INTERFACE IMPORTED)
    target_include_directories(Python::NumPy INTERFACE ${Python_NumPy_INCLUDE_DIRS})
  else()
    find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module NumPy)
  endif()
  find_package(pybind11 3 CONFIG REQUIRED)
endif()

# Unless the user has set `variable`, sets it to the folder of `header` in the first installed one of
# the Python packages that follow.
function(cudrive_find_header variable header)
  set(${variable} "" CACHE PATH "The folder of ${header}; by default that in NVIDIA's wheel")
  if(NOT ${variable})
    find_package(Python 3.10 REQUIRED COMPONENTS Interpreter)
    execute_process(
      COMMAND "${Python_EXECUTABLE}" -X utf8 -c
        "import sys, importlib.metadata as m; print(next(f for name in sys.argv[1:] for d in m.distributions(name=name) for f in d.files if f.name == '${header}').locate().parent.as_posix())"
        ${ARGN}
      OUTPUT_VARIABLE ${variable} OUTPUT_STRIP_TRAILING_WHITESPACE ENCODING UTF-8 ERROR_QUIET)
    set(${variable} "${${variable}}" PARENT_SCOPE)
  endif()
  if(NOT EXISTS "${${variable}}/${header}")
    list(JOIN ARGN " or " packages)
    message(FATAL_ERROR "There is no ${header} in \"${${variable}}\". Install the Python package "
                        "${packages}, or set ${variable}.")
  endif()
endfunction()

cudrive_find_header(CUDRIVE_CUDA_INCLUDE_DIR cuda.h nvidia-cuda-runtime-cu12 nvidia-cuda-runtime)

# The wheel's path changes with each Python and each isolated build. Copies at a fixed place let a
# compiler cache share every object that does not depend on Python.
foreach(header cuda.h cudaTypedefs.h cudaProfilerTypedefs.h)
  configure_file("${CUDRIVE_CUDA_INCLUDE_DIR}/${header}" "cuda/${header}" COPYONLY)
endforeach()

# Every target links this one: it brings cuda.h, the src/ include root and the warnings.
add_library(cudrive_common INTERFACE)
target_include_directories(cudrive_common SYSTEM INTERFACE "${PROJECT_BINARY_DIR}/cuda")
target_include_directories(cudrive_common INTERFACE "${PROJECT_SOURCE_DIR}/src")
if(MSVC)
  target_compile_options(cudrive_common INTERFACE /W4 /utf-8 /permissive- /Zc:preprocessor /bigobj)
  # Here and in the link, this keeps the time of the build out of the binaries.
  target_compile_options(cudrive_common INTERFACE /Brepro)
  # These fire on correct templates, in one instantiation of several: a name that only a discarded
  # `if constexpr` branch uses (4100, 4189), a constant condition (4127), unreachable code (4702).
  # 4554 doubts correct operator precedence. GCC's warnings catch the real cases of most of them.
  target_compile_options(cudrive_common INTERFACE /wd4100 /wd4127 /wd4189 /wd4554 /wd4702)
else()
  target_compile_options(cudrive_common INTERFACE -Wall -Wextra -Wpedantic)
endif()
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION MATCHES "^12\\.")
  # At -O3 it falsely reports "text" + std::string (GCC bug 105329). Other builds keep the warning.
  target_compile_options(cudrive_common INTERFACE -Wno-restrict)
endif()
if(WIN32)
  target_compile_definitions(cudrive_common INTERFACE NOMINMAX WIN32_LEAN_AND_MEAN _CRT_SECURE_NO_WARNINGS)
endif()
