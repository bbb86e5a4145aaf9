raise ImportError(
    "pycuda.sparse is not provided: this `pycuda` is cudrive, which has no sparse matrices. "
    "CuPy's cupyx.scipy.sparse can share its arrays, or install PyCUDA itself.",
    name=__name__,
)
