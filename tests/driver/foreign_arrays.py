"""Other libraries' device arrays, made from ours."""


class Foreign:
    """An array that has only the array interface."""

    def __init__(self, array, **entries):
        self.array = array
        self.__cuda_array_interface__ = {
            "version": 3,
            "data": (array.ptr, False),
            "shape": array.shape,
            "typestr": array.dtype.str,
            "descr": array.dtype.descr,
            "strides": None if array.flags.c_contiguous else array.strides,
            **entries,
        }


class Lent:
    """An array that has only DLPack."""

    def __init__(self, array):
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__
