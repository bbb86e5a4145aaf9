# The Linux half of wine_bridge.cpp: runs a tool of the MinGW cross-compiler, with Windows paths
# turned into Linux ones. Usage: wine_bridge.sh LOG TOOL [ARGUMENT...]
set -- "${@//\\//}"
set -- "${@//[Zz]:\///}"
set -- "${@//[Cc]:\//$WINEPREFIX/drive_c/}"
# Python 3.10 spells this folder in lower case, which only Windows takes for the same one.
set -- "${@//\/lib\/site-packages\//\/Lib\/site-packages\/}"
log=$1 tool=$2
shift 2
exec &>"$log"
if [[ $tool == g++ ]]; then
  # From a verbose link CMake would learn the Linux linker's path, and crash in running it.
  [[ " $* " == *" -Wl,-v "* ]] && exec >/dev/null 2>&1
  # CMake's unity files include "Z:/...", which GCC looks for in the include folders.
  exec $BRIDGE_LAUNCHER "${BRIDGE_TOOLS}g++" -idirafter "$BRIDGE_DRIVES" "$@"
fi
exec "$BRIDGE_TOOLS$tool" "$@"
