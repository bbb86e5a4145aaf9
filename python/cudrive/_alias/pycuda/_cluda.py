"""The macros with which one kernel source serves CUDA and OpenCL. compyle imports them."""

_WORDS = {
    "KERNEL": 'extern "C" __global__',
    "WITHIN_KERNEL": "__device__",
    "GLOBAL_MEM": "",
    "LOCAL_MEM": "__shared__",
    "LOCAL_MEM_ARG": "",
    "REQD_WG_SIZE(x, y, z)": "__launch_bounds__((x) * (y) * (z), 1)",
    "local_barrier()": "__syncthreads();",
}
_INDICES = {"LID": "threadIdx", "GID": "blockIdx", "LDIM": "blockDim", "GDIM": "gridDim"}
_WORDS |= {
    f"{short}_{number}": f"{variable}.{axis}"
    for short, variable in _INDICES.items()
    for number, axis in enumerate("xyz")
}

CLUDA_PREAMBLE = "".join(f"\n#define {word} {meaning}" for word, meaning in _WORDS.items()) + "\n"
