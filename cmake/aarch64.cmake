# Toolchain file for the wheel that `nox -s aarch64` builds on x86_64. The session sets
# CMAKE_CXX_COMPILER, Python_INCLUDE_DIR and Python_NumPy_INCLUDE_DIRS.
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR aarch64)
