"""PyCUDA and cudrive, which run the same code."""

import sys
from collections.abc import Callable
from importlib import import_module
from types import SimpleNamespace
from typing import Any

import numpy as np
from workload import GRAPH_LAUNCHES, KERNEL, THREADS, Case, Workload, repeated

from libraries.arrays import ArrayCases, MatrixCases


class PyCudaApi(ArrayCases):
    package: str

    def __init__(self, workload: Workload) -> None:
        self.workload = workload
        package = import_module(self.package)
        self.version = getattr(package, "__version__", package.VERSION_TEXT)
        self.device = self._module("autoinit").device.name()
        self.cuda = self._module("driver")
        self.arrays = self._module("gpuarray")
        self.upload = self.arrays.to_gpu
        self.synchronize = self.cuda.Context.synchronize
        self.kernel = self._module("compiler").SourceModule(KERNEL).get_function("multiply")

    def _module(self, name: str) -> Any:
        return import_module(f"{self.package}.{name}")

    def _buffers(self) -> list[Any]:
        x, y = self.workload.x, self.workload.y
        buffers = [self.cuda.to_device(array) for array in (np.zeros_like(x), x, y)]
        self.synchronize()
        return buffers

    def _download(self, buffer: Any) -> Any:
        return self.cuda.from_device_like(buffer, self.workload.x)

    def case_launch(self) -> Case:
        return self._launch_case(*self._buffers(), self._download)

    def case_launch_arrays(self) -> Case:
        x, y = self.workload.x, self.workload.y
        return self._launch_case(*map(self.upload, (np.zeros_like(x), x, y)), self.download)

    def _launch_case(self, out: Any, x: Any, y: Any, fetch: Callable[[Any], Any]) -> Case:
        kernel, n, block = self.kernel, np.int32(THREADS), (THREADS, 1, 1)

        def run(count: int) -> object:
            for _ in range(count):
                kernel(out, x, y, n, block=block, grid=(1, 1))
            return out

        return Case(run, fetch)

    def case_prepared(self) -> Case:
        kernel, (out, x, y), block = self.kernel, self._buffers(), (THREADS, 1, 1)
        kernel.prepare("PPPi")

        def run(count: int) -> object:
            for _ in range(count):
                kernel.prepared_call((1, 1), block, out, x, y, THREADS)
            return out

        return Case(run, self._download)

    def case_in_out(self) -> Case:
        cuda, x, y, n = self.cuda, self.workload.x, self.workload.y, np.int32(THREADS)
        out = np.zeros_like(x)
        return repeated(
            lambda: self.kernel(cuda.Out(out), cuda.In(x), cuda.In(y), n, block=(THREADS, 1, 1)),
            fetch=lambda _: out,
        )

    def _launch_many(self, buffers: list[Any], stream: Any) -> None:
        kernel, (out, x, y), n = self.kernel, buffers, np.int32(THREADS)
        block = (THREADS, 1, 1)
        for _ in range(GRAPH_LAUNCHES):
            kernel(out, x, y, n, block=block, grid=(1, 1), stream=stream)

    def case_direct_100(self) -> Case:
        buffers, stream = self._buffers(), self.cuda.Stream()
        return repeated(
            lambda: self._launch_many(buffers, stream), lambda _: self._download(buffers[0])
        )

    def case_scan(self) -> Case:
        scan = self._module("scan").InclusiveScanKernel(np.float32, "a + b")
        a = self.large[0]
        out = self.arrays.empty_like(a)
        return repeated(lambda: scan(a, out))


class PyCuda(PyCudaApi):
    package = "pycuda"

    def __init__(self, workload: Workload) -> None:
        super().__init__(workload)
        if "cudrive" in sys.modules:
            raise RuntimeError("`import pycuda` gave cudrive's alias, not PyCUDA")


class Cudrive(PyCudaApi, MatrixCases):
    package = "cudrive"

    def __init__(self, workload: Workload) -> None:
        super().__init__(workload)
        self.functions = SimpleNamespace(
            **vars(self.arrays),
            exp=self._module("cumath").exp,
            ascontiguousarray=lambda array: array.copy(order="C"),
        )

    def fuse(self, function: Callable[..., Any]) -> Any:
        return self.arrays.fuse(function)

    def case_graph_100(self) -> Case:
        buffers, stream = self._buffers(), self.cuda.Stream()
        with stream.capture() as graph:
            self._launch_many(buffers, stream)
        return repeated(lambda: graph.launch(stream), lambda _: self._download(buffers[0]))
