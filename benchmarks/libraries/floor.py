"""The C loop. cudrive only sets the scene: nothing of it runs while the clock does."""

import ctypes
import subprocess
from pathlib import Path

import numpy as np
from workload import KERNEL, THREADS, Case, Workload

import cudrive.autoinit
import cudrive.driver as cuda
from cudrive import compiler


def check(status: int) -> None:
    if status != 0:
        raise RuntimeError(f"the driver returned status {status}")


class Floor:
    def __init__(self, workload: Workload) -> None:
        self.workload = workload
        self.version = f"driver API {cuda.get_driver_version()}"
        self.device = cudrive.autoinit.device.name()
        self.synchronize = cuda.Context.synchronize

        # run.py gives each process a temporary working folder.
        source, binary = Path(__file__).with_suffix(".c"), Path("floor.so").resolve()
        subprocess.run(["cc", "-O2", "-shared", "-fPIC", source, "-o", binary], check=True)
        self.loop = ctypes.CDLL(str(binary)).launch_repeatedly

        self.driver = ctypes.CDLL(cuda.driver_path())
        image = compiler.compile(KERNEL, target="ptx" if cuda.is_simulator() else "cubin")
        module, self.kernel = ctypes.c_void_p(), ctypes.c_void_p()
        check(self.driver.cuModuleLoadDataEx(ctypes.byref(module), image, 0, None, None))
        check(self.driver.cuModuleGetFunction(ctypes.byref(self.kernel), module, b"multiply"))

    def case_launch(self) -> Case:
        x, y = self.workload.x, self.workload.y
        buffers = [cuda.to_device(array) for array in (np.zeros_like(x), x, y)]
        pointers = [ctypes.c_void_p(int(buffer)) for buffer in buffers]

        def run(count: int) -> object:
            check(self.loop(self.driver.cuLaunchKernel, self.kernel, count, *pointers, THREADS))
            return buffers[0]

        return Case(run, lambda out: cuda.from_device_like(out, x))

    case_prepared = case_launch_arrays = case_launch
