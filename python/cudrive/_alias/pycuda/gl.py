raise ImportError(
    "pycuda.gl is not provided: this `pycuda` is cudrive, which has no OpenGL interoperation. "
    "Copy through host memory, or install PyCUDA itself.",
    name=__name__,
)
