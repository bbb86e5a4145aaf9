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

set(CUDRIVE_CUDA_INCLUDE_DIR "" CACHE PATH "The folder of cuda.h; by default NVIDIA's runtime wheel")
if(NOT CUDRIVE_CUDA_INCLUDE_DIR)
  find_package(Python 3.10 REQUIRED COMPONENTS Interpreter)
  execute_process(
    COMMAND "${Python_EXECUTABLE}" -X utf8 -c
      "import importlib.metadata as m; print(next(f for major in ('-cu12', '') for d in m.distributions(name='nvidia-cuda-runtime' + major) for f in d.files if f.name == 'cuda.h').locate().parent.as_posix())"
    OUTPUT_VARIABLE CUDRIVE_CUDA_INCLUDE_DIR OUTPUT_STRIP_TRAILING_WHITESPACE ENCODING UTF-8
    ERROR_QUIET)
endif()
if(NOT EXISTS "${CUDRIVE_CUDA_INCLUDE_DIR}/cuda.h")
  message(FATAL_ERROR "There is no cuda.h in \"${CUDRIVE_CUDA_INCLUDE_DIR}\". Install the Python "
                      "package nvidia-cuda-runtime-cu12 (on Windows on ARM, nvidia-cuda-runtime), "
                      "or set CUDRIVE_CUDA_INCLUDE_DIR.")
endif()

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
