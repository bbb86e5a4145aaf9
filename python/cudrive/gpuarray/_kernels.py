"""What all kernel generators share: device code, C type names and compiled kernels."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache, lru_cache
from pathlib import Path

from cudrive import driver
from cudrive._core import context_cache

from ._layout import DType, alignment_of

_NUMBER_TYPES = {
    "b1": "bool",
    "i1": "signed char",
    "i2": "short",
    "i4": "int",
    "i8": "long long",
    "u1": "unsigned char",
    "u2": "unsigned short",
    "u4": "unsigned int",
    "u8": "unsigned long long",
    "f2": "cudrive::Half",
    "f4": "float",
    "f8": "double",
    "c8": "pycuda::complex<float>",
    "c16": "pycuda::complex<double>",
}

#: The widest load or store of one thread.
ACCESS_BYTES = 16

_SPLAY_THREADS = 256
_SPLAY_BLOCKS_PER_MULTIPROCESSOR = 64


@cache
def device_code(*paths: str) -> str:
    """The text of .cuh files, named relative to the cudrive package.

    They are pasted and not included, so the folder that holds them never reaches a compiler.
    """
    package = Path(__file__).parent.parent
    return "".join(
        f'#line 1 "{path}"\n{(package / path).read_text(encoding="utf-8")}' for path in paths
    )


def number_type(dtype: DType) -> str:
    """The C type in which built-in kernels store a number; see numbers.cuh."""
    name = _NUMBER_TYPES.get(f"{dtype.kind}{dtype.itemsize}")
    if name is None:
        raise TypeError(f"a GPU cannot compute with dtype {dtype}")
    if not dtype.isnative:
        raise TypeError(f"dtype {dtype} has swapped bytes; convert it with astype before to_gpu")
    return name


def input_type(dtype: DType) -> str:
    """The C type in which built-in kernels read a number from an array, to `convert` it."""
    return "cudrive::Truth" if dtype.kind == "b" else number_type(dtype)


def pack_width(itemsizes: Sequence[int]) -> int:
    """How many neighbours a thread can move at once in each of arrays with such elements."""
    return 1 if any(ACCESS_BYTES % size for size in itemsizes) else ACCESS_BYTES // max(itemsizes)


def opaque_type(dtype: DType) -> str:
    """A C type that moves any dtype's bytes. Dtypes of one size share their kernels this way."""
    word = _NUMBER_TYPES[f"u{min(alignment_of(dtype), 8)}"]
    return f"cudrive::Opaque<{word}, {dtype.itemsize}>"


def kernel(source: str, name: str, options: Sequence[str] = ()) -> driver.Function:
    """The `extern "C"` kernel `name` of `source`, compiled once for each context."""
    kernels = context_cache()
    key = (kernel, source, name, *options)
    function: driver.Function | None = kernels.get(key)
    if function is None:
        from cudrive.compiler import SourceModule

        module = SourceModule(source, no_extern_c=True, options=list(options))
        function = kernels[key] = module.get_function(name)
    return function


def multiprocessor_count() -> int:
    """The number of multiprocessors of the current context's device."""
    known = context_cache()
    count: int | None = known.get(multiprocessor_count)
    if count is None:
        count = known[multiprocessor_count] = driver.Context.get_device().multiprocessor_count
    return count


def splay(n: int, dev: driver.Device | None = None) -> tuple[tuple[int, int], tuple[int, int, int]]:
    """Return `(grid, block)` for a kernel that covers `n` elements in a grid-stride loop."""
    return _splay(n, multiprocessor_count() if dev is None else dev.multiprocessor_count)


@lru_cache(maxsize=1024)
def _splay(n: int, multiprocessors: int) -> tuple[tuple[int, int], tuple[int, int, int]]:
    n = max(int(n), 1)
    threads = min(_SPLAY_THREADS, -(-n // 32) * 32)
    blocks = min(-(-n // threads), multiprocessors * _SPLAY_BLOCKS_PER_MULTIPROCESSOR)
    return (blocks, 1), (threads, 1, 1)
