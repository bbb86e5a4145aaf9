"""NVIDIA's cuda.core, which launches kernels but has no arrays."""

from typing import Any

import numpy as np
from cuda import core
from cuda.bindings import driver
from workload import GRAPH_LAUNCHES, KERNEL, THREADS, Case, Workload, repeated


def _checked(reply: tuple[Any, ...]) -> Any:
    status, *values = reply
    if status != driver.CUresult.CUDA_SUCCESS:
        raise RuntimeError(status)
    return values[0] if values else None


class CudaCore:
    def __init__(self, workload: Workload) -> None:
        self.workload = workload
        self.version = core.__version__
        self.gpu = core.Device()
        self.gpu.set_current()
        self.device = self.gpu.name
        self.synchronize = self.gpu.sync
        self.stream = self.gpu.create_stream()
        program = core.Program(KERNEL, "c++", core.ProgramOptions(arch=f"sm_{self.gpu.arch}"))
        self.kernel = program.compile("cubin").get_kernel("multiply")
        self.config = core.LaunchConfig(grid=1, block=THREADS)

    def _buffers(self) -> list[int]:
        x, y = self.workload.x, self.workload.y
        addresses = []
        for array in (np.zeros_like(x), x, y):
            addresses.append(int(_checked(driver.cuMemAlloc(array.nbytes))))
            _checked(driver.cuMemcpyHtoD(addresses[-1], array.ctypes.data, array.nbytes))
        self.synchronize()
        return addresses

    def _download(self, address: int) -> Any:
        out = np.empty_like(self.workload.x)
        _checked(driver.cuMemcpyDtoH(out.ctypes.data, address, out.nbytes))
        return out

    def _launch(self, count: int, buffers: list[int], stream: Any) -> int:
        launch, config, kernel = core.launch, self.config, self.kernel
        (out, x, y), n = buffers, np.int32(THREADS)
        for _ in range(count):
            launch(stream, config, kernel, out, x, y, n)
        return out

    def case_launch(self) -> Case:
        buffers = self._buffers()
        return Case(lambda count: self._launch(count, buffers, self.stream), self._download)

    def case_direct_100(self) -> Case:
        buffers = self._buffers()
        return repeated(lambda: self._launch(GRAPH_LAUNCHES, buffers, self.stream), self._download)

    def case_graph_100(self) -> Case:
        buffers = self._buffers()
        builder = self.gpu.create_graph_builder().begin_building()
        out = self._launch(GRAPH_LAUNCHES, buffers, builder)
        graph = builder.end_building().complete()
        return repeated(lambda: graph.launch(self.stream), lambda _: self._download(out))
