"""One library's process. It answers each line from run.py with a line of JSON."""

import argparse
import json
import os
import pkgutil
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from time import perf_counter
from typing import Any

import numpy as np
from rows import ROWS, large_exponent, matrix_side
from workload import Case, Workload

CLASSES = {
    "cudrive": "libraries.pycuda_api:Cudrive",
    "pycuda": "libraries.pycuda_api:PyCuda",
    "cupy": "libraries.cupy_api:CuPy",
    "torch": "libraries.pytorch:PyTorch",
    "cuda.core": "libraries.cuda_core:CudaCore",
    "floor": "libraries.floor:Floor",
}


@contextmanager
def on_one_core() -> Iterator[None]:
    """Give every library the same core, where the system lets us choose."""
    if not hasattr(os, "sched_setaffinity"):
        yield
        return
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, [max(cores)])
    try:
        yield
    finally:
        os.sched_setaffinity(0, cores)


def agree(result: Any, answer: Any, tolerance: float) -> bool:
    if not tolerance or np.shape(result) != np.shape(answer):
        return np.array_equal(result, answer)
    return np.allclose(result, answer, rtol=tolerance, atol=0)


class Worker:
    """Its public methods are the requests."""

    case: Case

    def __init__(self, library: str, quick: bool) -> None:
        self.quick = quick
        self.workload = Workload(1 << large_exponent(quick), matrix_side(quick))
        self.library = pkgutil.resolve_name(CLASSES[library])(self.workload)
        self.result: object = None

    def describe(self) -> dict[str, Any]:
        rows = [name for name in ROWS if hasattr(self.library, f"case_{name}")]
        return {"version": self.library.version, "device": self.library.device, "rows": rows}

    def start(self, name: str) -> dict[str, Any]:
        """Set the row up, and do it once to compile its kernels and fill the pools."""
        self.case = getattr(self.library, f"case_{name}")()
        self._sample(1, waits=True)
        return {}

    def time(self, name: str) -> dict[str, Any]:
        """Take one turn's samples."""
        row = ROWS[name]
        batch, samples = (min(row.batch, 2), 2) if self.quick else (row.batch, row.samples)
        is_copy = row.unit == "ms"  # Long, and free to use threads.
        with nullcontext() if is_copy else on_one_core():
            if not is_copy:
                self._sample(batch, row.waits)  # Takes the device and the caches back.
            return {"seconds": [self._sample(batch, row.waits) for _ in range(samples)]}

    def check(self, name: str) -> dict[str, Any]:
        result, self.result = self.case.fetch(self.result), None
        del self.case
        if not agree(result, self.workload.answer(name), ROWS[name].tolerance):
            return {"error": "the result differs from NumPy's"}
        return {}

    def _sample(self, batch: int, waits: bool) -> float:
        self.result = None  # Freed here, while the clock is stopped.
        self.library.synchronize()
        start = perf_counter()
        self.result = self.case.run(batch)
        issued = perf_counter()
        self.library.synchronize()
        return ((perf_counter() if waits else issued) - start) / batch


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("library", choices=CLASSES)
    parser.add_argument("--quick", action="store_true")
    options = parser.parse_args()
    # Some libraries print as they compile, which must not land among the replies.
    replies, sys.stdout = sys.stdout, sys.stderr

    worker = Worker(options.library, options.quick)
    for request in sys.stdin:
        verb, *arguments = request.split()
        try:
            reply = getattr(worker, verb)(*arguments)
        except Exception as error:  # noqa: BLE001 (one broken row should not cost the others)
            traceback.print_exc()
            reply = {"error": repr(error)}
        print(json.dumps(reply), file=replies, flush=True)


if __name__ == "__main__":
    main()
