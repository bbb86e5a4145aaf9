# Toolchain file for the win_amd64 wheel that `nox -s wine` builds on Linux. The session sets
# CMAKE_CXX_COMPILER, Python_INCLUDE_DIR, Python_LIBRARY and Python_NumPy_INCLUDE_DIRS.
set(CMAKE_SYSTEM_NAME Windows)
set(CMAKE_SYSTEM_PROCESSOR AMD64)
# The named Python may be a free-threaded one, which FindPython passes over by default.
set(Python_FIND_ABI ANY ANY ANY ANY)
