"""What the benchmark measures, how each row is timed, and what cudrive aims for."""

from dataclasses import dataclass
from typing import Literal

# Key, as on the command line, and title.
LIBRARIES = {
    "cudrive": "cudrive",
    "pycuda": "PyCUDA",
    "cupy": "CuPy",
    "torch": "PyTorch",
    "cuda.core": "cuda.core",
    "floor": "Floor",
}
PEERS = ("pycuda", "cupy", "torch", "cuda.core")
SECONDS_IN = {"µs": 1e-6, "ms": 1e-3}

# Seconds for each sample, by library.
Samples = dict[str, list[float]]


@dataclass(frozen=True)
class Target:
    """An upper limit on cudrive's median: a ratio to a rival's, or a time in the row's unit."""

    limit: float
    against: Literal["best peer", "torch", "floor", "clock"] = "best peer"


@dataclass(frozen=True)
class Row:
    title: str
    unit: str
    target: Target | None = None
    batch: int = 1  # Calls timed together as one sample.
    samples: int = 1  # In each turn.
    turns: int = 3
    waits: bool = True  # Whether a sample includes waiting for the device to finish.
    whole_process: bool = False
    tolerance: float = 0  # How far, relatively, the result may be from NumPy's.


def _large(title: str, limit: float = 1.02, tolerance: float = 0) -> Row:
    return Row(title, "µs", Target(limit), 5, 3, 5, tolerance=tolerance)


_NEAR_C = Target(1.1, "floor")
_SMALL_FUSED = Target(0.25, "torch")
ROWS = {
    "launch": Row("Launch, host time", "µs", _NEAR_C, 200, 5, 40, waits=False),
    "launch_arrays": Row("Launch with arrays, host time", "µs", _NEAR_C, 200, 5, 40, waits=False),
    "prepared": Row("Prepared launch, host time", "µs", _NEAR_C, 200, 5, 40, waits=False),
    "in_out": Row("Launch with In, In and Out of 400 floats", "µs", Target(0.6), 50, 2, 15),
    "direct_100": Row("100 small launches, one by one", "µs", None, 1, 5, 20),
    "graph_100": Row("100 small launches, replayed as a graph", "µs", None, 1, 5, 20),
    "small_add": Row("a + a, 1,000 floats", "µs", Target(0.7), 200, 2, 30),
    "small_sum": Row("sum, 1,000 floats", "µs", Target(0.7), 200, 2, 30),
    "add": _large("a + b, {floats} floats"),
    "multiply_add": _large("a * b + c, {floats} floats"),
    "sum": Row("sum, {floats} floats", "µs", Target(1.02), 10, 3, 5),
    "dot": Row("dot, {floats} floats", "µs", Target(1.02), 10, 3, 5),
    "scan": Row("Inclusive scan, {floats} floats", "µs", Target(1.0), 5, 3, 5),
    "view": Row("Making a view", "µs", Target(1.0), 200, 2, 30, waits=False),
    "exp": _large("exp of a matrix", tolerance=1e-6),
    "broadcast": _large("A matrix plus a row"),
    "unaligned": _large("A slice that is not aligned, times 2"),
    "stencil": _large("Five-point stencil by slices"),
    "add_transposed": _large("a + b.T", 0.6),
    "transpose": _large("Transposed copy", 0.6),
    "sum_columns": _large("sum along the first axis"),
    "sum_fours": _large("sum along an axis of 4"),
    "argmax": _large("argmax", 1.0),
    "mean_rows": _large("mean along the last axis", 1.0),
    "cumsum_rows": _large("cumsum along the last axis", 1.0),
    "take": _large("take, {keys} random indices"),
    "concatenate": _large("concatenate along the last axis"),
    "mask": _large("a[a > 0.5]", 1.0),
    "sort": _large("sort, {keys} floats", 1.25),
    "matmul": _large("a @ a, {half} x {half} floats"),
    "fused": Row("Seven fused operators", "µs", Target(1.0, "torch"), 5, 3, 5),
    "fused_sum": Row(
        "Fused sum of squared differences", "µs", Target(1.0, "torch"), 5, 3, 5, tolerance=1e-4
    ),
    "small_fused": Row("Seven fused operators, 1,000 floats", "µs", _SMALL_FUSED, 200, 2, 10),
    "small_fused_sum": Row("That fused sum, 1,000 floats", "µs", _SMALL_FUSED, 200, 2, 10),
    "to_gpu": Row("to_gpu, {bytes} of ordinary memory", "ms", Target(0.5), 1, 1, 3),
    "get": Row("get, {bytes} into a new array", "ms", Target(0.33), 1, 1, 3),
    "import": Row("Import, whole process", "ms", whole_process=True),
    "import_added": Row("Import, after NumPy's", "ms", Target(30, "clock"), whole_process=True),
    "cold_start": Row("Start to first result, cold cache", "ms", Target(0.8), whole_process=True),
    "warm_start": Row("Start to first result, warm cache", "ms", Target(1.0), whole_process=True),
}


def large_exponent(quick: bool) -> int:
    """The large arrays have two to this power of floats."""
    return 14 if quick else 27


def matrix_side(quick: bool) -> int:
    return 64 if quick else 8192


def in_binary_units(nbytes: int) -> str:
    power = min((nbytes.bit_length() - 1) // 10, 3)
    return f"{nbytes / 1024**power:g} {('B', 'KiB', 'MiB', 'GiB')[power]}"


def title_of(row: Row, quick: bool) -> str:
    exponent, half = large_exponent(quick), matrix_side(quick) // 2
    return row.title.format(
        floats=f"2^{exponent}",
        bytes=in_binary_units(4 << exponent),
        keys=f"2^{(half * half).bit_length() - 1}",
        half=half,
    )
