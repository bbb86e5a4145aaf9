"""Which headers are the standard library's, and which are CUDA's."""

import re

from cudrive._patterns import lazy_regex

# Each file of include/cudrive, and the standard headers for which it stands.
STAND_IN_FILES = {
    "prelude.h": """
        stdio.h cstdio stdlib.h cstdlib string.h cstring limits.h climits math.h
        cmath stddef.h cstddef stdbool.h cstdbool stdarg.h cstdarg time.h ctime sys/types.h memory.h
        malloc.h new initializer_list
        cuda_runtime.h cuda_runtime_api.h cuda_device_runtime_api.h device_functions.h
        device_launch_parameters.h device_atomic_functions.h math_functions.h builtin_types.h
        vector_types.h vector_functions.h driver_types.h device_types.h host_defines.h
        texture_types.h surface_types.h texture_fetch_functions.h surface_functions.h
        cuda_texture_types.h cuda_surface_types.h sm_20_atomic_functions.h sm_60_atomic_functions.h
    """,
    "std_names.h": "",
    "library_calls.h": "",
    "packing.h": "",
    "cuda.h": "cuda.h",
    "thrust.h": "",
    "math_library.h": "",
    "assert.h": "assert.h cassert",
    "stdint.h": "stdint.h cstdint inttypes.h cinttypes",
    "param.h": "sys/param.h",
    "float.h": "float.h cfloat",
    "limits.h": "limits",
    "algorithm.h": "algorithm",
    "type_traits.h": "type_traits",
    "utility.h": "utility",
    "array.h": "array",
    "complex.h": "complex",
    # Device code can use nothing from these, but host code left in a source includes them.
    "host_only.h": """
        iostream iosfwd istream ostream fstream sstream iomanip string vector map unordered_map set
        unordered_set list deque queue stack memory chrono random numeric functional iterator
        stdexcept exception thread mutex ctype.h cctype errno.h cerrno unistd.h sys/time.h omp.h
        complex.h tgmath.h fenv.h cfenv cuda_profiler_api.h
    """,
}
STAND_IN_FOR = {name: file for file, names in STAND_IN_FILES.items() for name in names.split()}

CUDA_HEADER = lazy_regex(
    r"cuda[_/]|cub/|thrust/|nv/|crt/|cooperative_groups|curand|sm_\d\d_"
    r"|(?:mma|cuComplex|math_constants)\.h"
)

# Headers of the host's, which become empty where the user includes them. Unlike the stand-ins,
# CUDA's own headers do not see them. Device code that needs a name from one goes to nvcc.
_HOST_HEADER = r"""(?x)
    (?: aio | alloca | argp | byteswap | conio | cpuid | crtdbg | direct | dirent | dlfcn | endian
      | err | error | execinfo | fcntl | features | fnmatch | getopt | glob | grp | io | iso646
      | libgen | locale | netdb | poll | process | pthread | pwd | regex | sched | semaphore
      | setjmp | signal | spawn | strings | sysexits | syslog | tchar | termios | utime | wchar
      | wctype | [wW]indows | winsock2? | \w*intrin | mpi | nccl | nvml | nvrtc | nvToolsExt\w*
      | cudnn\w* | npp\w* | nvjpeg | cudaProfiler | cudaGL | cuda_gl_interop | cuda_occupancy
      | (?: sys | arpa | netinet | linux | nvtx3 | X11 | vulkan )/\w+
      | (?: GL | GLUT | GLFW | OpenGL | EGL | GLES\d? )/\w+
    )\.h
    | any | atomic | barrier | bit | bitset | charconv | clocale | codecvt | compare | concepts
    | condition_variable | csetjmp | csignal | ctgmath | cuchar | cwchar | cwctype | execution
    | filesystem | format | forward_list | future | ios | latch | locale | memory_resource | numbers
    | optional | ranges | ratio | regex | semaphore | shared_mutex | source_location | span
    | streambuf | string_view | system_error | tuple | typeindex | typeinfo | valarray | variant
    | bits/stdc\+\+\.h | ccomplex | ciso646 | experimental/\w+
"""
# Host libraries whose headers also bring complex and half-precision types to device code.
_MATH_LIBRARY = r"(?:cublas|cufft|cusparse|cusolver)\w*\.h"


def is_math_library(header: str) -> bool:
    return re.fullmatch(_MATH_LIBRARY, header) is not None


def is_host_header(header: str) -> bool:
    return is_math_library(header) or re.fullmatch(_HOST_HEADER, header) is not None


def is_partly_host_header(header: str) -> bool:
    """Say whether one of CUDA's headers holds host code, which an NVRTC may be unable to read."""
    return header.startswith(("thrust/", "cub/device/", "curand.h")) and "complex" not in header
