"""CuPy."""

from typing import Any

import cupy
import numpy as np
from workload import GRAPH_LAUNCHES, KERNEL, THREADS, Case, Workload, repeated

from libraries.arrays import MatrixCases


class CuPy(MatrixCases):
    def __init__(self, workload: Workload) -> None:
        self.workload = workload
        self.version = cupy.__version__
        self.device = cupy.cuda.runtime.getDeviceProperties(0)["name"].decode()
        self.arrays = self.functions = cupy
        self.fuse = cupy.fuse
        self.upload = cupy.asarray
        self.synchronize = cupy.cuda.runtime.deviceSynchronize
        self.kernel = cupy.RawKernel(KERNEL, "multiply")
        self.kernel.compile()

    def _arguments(self) -> tuple[Any, ...]:
        x, y = self.workload.x, self.workload.y
        arguments = (*map(cupy.asarray, (np.zeros_like(x), x, y)), np.int32(THREADS))
        self.synchronize()
        return arguments

    def case_launch(self) -> Case:
        kernel, arguments, block = self.kernel, self._arguments(), (THREADS,)

        def run(count: int) -> object:
            for _ in range(count):
                kernel((1,), block, arguments)
            return arguments[0]

        return Case(run, cupy.asnumpy)

    case_launch_arrays = case_launch

    def case_in_out(self) -> Case:
        x, y, n = self.workload.x, self.workload.y, np.int32(THREADS)
        host_out = np.zeros_like(x)

        def work() -> None:
            out = cupy.empty(THREADS, np.float32)
            self.kernel((1,), (THREADS,), (out, cupy.asarray(x), cupy.asarray(y), n))
            out.get(out=host_out)

        return repeated(work, fetch=lambda _: host_out)

    def _launch_many(self, arguments: tuple[Any, ...], stream: Any) -> None:
        kernel, block = self.kernel, (THREADS,)
        with stream:
            for _ in range(GRAPH_LAUNCHES):
                kernel((1,), block, arguments)

    def case_direct_100(self) -> Case:
        arguments, stream = self._arguments(), cupy.cuda.Stream()
        return repeated(lambda: self._launch_many(arguments, stream), lambda _: arguments[0].get())

    def case_graph_100(self) -> Case:
        arguments, stream = self._arguments(), cupy.cuda.Stream(non_blocking=True)
        stream.begin_capture()
        self._launch_many(arguments, stream)
        graph = stream.end_capture()
        return repeated(lambda: graph.launch(stream), lambda _: arguments[0].get())

    def case_scan(self) -> Case:
        return repeated(self.large[0].cumsum)
