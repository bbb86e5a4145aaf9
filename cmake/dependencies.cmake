# Finds Python, pybind11, NumPy's headers and cuda.h.
find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module NumPy)
find_package(pybind11 3 CONFIG REQUIRED)

set(CUDRIVE_CUDA_INCLUDE_DIR "" CACHE PATH "The folder of cuda.h; by default NVIDIA's runtime wheel")
if(NOT CUDRIVE_CUDA_INCLUDE_DIR)
  execute_process(
    COMMAND "${Python_EXECUTABLE}" -c
      "import importlib.metadata as m; print(next(f for f in m.files('nvidia-cuda-runtime-cu12') if f.name == 'cuda.h').locate().parent)"
    OUTPUT_VARIABLE CUDRIVE_CUDA_INCLUDE_DIR OUTPUT_STRIP_TRAILING_WHITESPACE
    COMMAND_ERROR_IS_FATAL ANY)
endif()

# Every target links this one: it brings cuda.h, the src/ include root and the warnings.
add_library(cudrive_common INTERFACE)
target_include_directories(cudrive_common SYSTEM INTERFACE "${CUDRIVE_CUDA_INCLUDE_DIR}")
target_include_directories(cudrive_common INTERFACE "${PROJECT_SOURCE_DIR}/src")
if(MSVC)
  target_compile_options(cudrive_common INTERFACE /W4 /utf-8 /permissive-)
else()
  target_compile_options(cudrive_common INTERFACE -Wall -Wextra -Wpedantic)
endif()
if(WIN32)
  target_compile_definitions(cudrive_common INTERFACE NOMINMAX WIN32_LEAN_AND_MEAN _CRT_SECURE_NO_WARNINGS)
endif()
