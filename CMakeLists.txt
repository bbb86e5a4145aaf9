cmake_minimum_required(VERSION 3.25...4.1)
project(cudrive LANGUAGES CXX)

option(CUDRIVE_TRACE_BUILD "Trace by default, with arguments, durations and debug symbols" OFF)
option(CUDRIVE_SIMULATOR "Build the CPU simulator" ON)
option(CUDRIVE_EXTENSION "Build the Python extension" ON)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)

include(cmake/dependencies.cmake)
include(cmake/binaries.cmake)

if(CUDRIVE_EXTENSION)
  add_subdirectory(src)
endif()
if(CUDRIVE_SIMULATOR)
  add_subdirectory(src/simulator)
endif()
