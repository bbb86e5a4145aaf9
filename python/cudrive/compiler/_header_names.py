"""Which headers are the standard library's, and which are CUDA's."""

import re

# Each file of include/cudrive, and the standard headers for which it stands.
STAND_IN_FILES = {
    "prelude.h": """
        assert.h cassert stdio.h cstdio stdlib.h cstdlib string.h cstring limits.h climits math.h
        cmath stddef.h cstddef stdbool.h cstdbool stdarg.h cstdarg time.h ctime sys/types.h memory.h
        malloc.h new initializer_list
        cuda.h cuda_runtime.h cuda_runtime_api.h cuda_device_runtime_api.h device_functions.h
        device_launch_parameters.h device_atomic_functions.h math_functions.h builtin_types.h
        vector_types.h vector_functions.h driver_types.h device_types.h host_defines.h
        texture_types.h surface_types.h texture_fetch_functions.h surface_functions.h
        cuda_texture_types.h cuda_surface_types.h sm_20_atomic_functions.h sm_60_atomic_functions.h
    """,
    "std_names.h": "",
    "stdint.h": "stdint.h cstdint inttypes.h cinttypes",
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

CUDA_HEADER = re.compile(
    r"cuda[_/]|cub/|thrust/|nv/|crt/|cooperative_groups|curand|sm_\d\d_"
    r"|(?:mma|cuComplex|math_constants)\.h"
)
