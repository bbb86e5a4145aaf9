"""Questions about the platform and the current device."""

from __future__ import annotations

import struct

import numpy as np

from cudrive import driver
from cudrive.compiler import SourceModule
from cudrive.tools import context_dependent_memoize

__all__ = ["has_double_support", "has_stack", "platform_bits", "sizeof"]


def platform_bits() -> int:
    """Return the width of a pointer, in bits."""
    return 8 * struct.calcsize("P")


def has_stack() -> bool:
    """Tell whether kernels on the current device have a call stack, and so can recurse."""
    return driver.Context.get_device().compute_capability() >= (2, 0)


def has_double_support() -> bool:
    """Tell whether the current device computes in double precision."""
    return driver.Context.get_device().compute_capability() >= (1, 3)


@context_dependent_memoize
def sizeof(type_name: str, preamble: str = "") -> int:
    """Return the size in bytes, on the device, of a C++ type that `preamble` may define."""
    module = SourceModule(
        f"{preamble}\n"
        'extern "C" __global__ void measure_type(unsigned long long *size) {\n'
        f"  *size = sizeof({type_name});\n"
        "}\n",
        no_extern_c=True,
    )
    size = np.zeros(1, np.uint64)
    module.get_function("measure_type")(driver.Out(size), block=(1, 1, 1))
    return int(size[0])
