"""Time one library's rows in this process, and print each result as a line of JSON."""

import argparse
import json
import pkgutil
import sys
import traceback
from collections.abc import Callable
from time import perf_counter

import numpy as np
from rows import ROWS, Row, large_exponent
from workload import Case, Workload

CLASSES = {
    "cudrive": "libraries.pycuda_api:Cudrive",
    "pycuda": "libraries.pycuda_api:PyCuda",
    "cupy": "libraries.cupy_api:CuPy",
    "cuda.core": "libraries.cuda_core:CudaCore",
    "floor": "libraries.floor:Floor",
}


def time_case(
    case: Case, row: Row, synchronize: Callable[[], object], quick: bool
) -> tuple[list[float], object]:
    """Return the seconds a call took in each sample, and the last call's result."""
    batch, samples = (min(row.batch, 2), 2) if quick else (row.batch, row.samples)
    seconds = []
    for _ in range(1 + samples):
        result = None  # Freed here, while the clock is stopped.
        synchronize()
        start = perf_counter()
        result = case.run(batch)
        if row.waits:
            synchronize()
        seconds.append((perf_counter() - start) / batch)
    synchronize()
    return seconds[1:], result  # The first sample compiles kernels and fills pools.


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("library", choices=CLASSES)
    parser.add_argument("rows", nargs="+", choices=ROWS)
    parser.add_argument("--quick", action="store_true")
    options = parser.parse_args()

    # Some libraries print as they compile, which must not land among the results.
    results, sys.stdout = sys.stdout, sys.stderr

    def report(**line: object) -> None:
        print(json.dumps(line), file=results, flush=True)

    workload = Workload(1 << large_exponent(options.quick))
    library = pkgutil.resolve_name(CLASSES[options.library])(workload)
    report(version=library.version, device=library.device)
    for name in options.rows:
        if make_case := getattr(library, f"case_{name}", None):
            try:
                case = make_case()
                seconds, result = time_case(case, ROWS[name], library.synchronize, options.quick)
                if not np.array_equal(case.fetch(result), workload.answer(name)):
                    raise ValueError("the result differs from NumPy's")
                report(row=name, seconds=seconds)
            except Exception as error:  # noqa: BLE001 (one broken row should not cost the others)
                traceback.print_exc()
                report(row=name, error=repr(error))
    return 0


if __name__ == "__main__":
    sys.exit(main())
