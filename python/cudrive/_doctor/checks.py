"""The doctor's checks. Each imports what it tests, so that a failure is blamed on its own step."""

from __future__ import annotations

import dataclasses
import os
import platform
import sys
import tempfile
import warnings
from pathlib import Path

from cudrive._doctor import remedies
from cudrive._doctor.report import Finding
from cudrive._pycuda import alias, stand_in

_SOURCE = """
#include <stdint.h>

__global__ void affine(int32_t *out, const int32_t *in, int32_t scale) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  out[i] = scale * in[i] + i;
}
"""
_CAPABILITY_OF_EVERY_COMPILER = (7, 5)
_BLOCKS, _THREADS, _SCALE = 4, 64, -3


@dataclasses.dataclass
class Patient:
    """What a step leaves for later ones."""

    compute_capability: tuple[int, int] | None = None
    driver_version: int | None = None
    compiled_image: bytes | None = None


def python(patient: Patient) -> Finding:
    facts = {
        "version": platform.python_version(),
        "executable": sys.executable,
        "platform": platform.platform(),
    }
    return Finding("ok", "{version} on {platform}\n{executable}".format(**facts), facts=facts)


def numpy(patient: Patient) -> Finding:
    import numpy as np

    return Finding("ok", np.__version__, facts={"version": np.__version__, "path": np.__file__})


def extension(patient: Patient) -> Finding:
    import cudrive.driver  # noqa: F401
    from cudrive import _core

    facts = {"path": _core.__file__, "trace_build": _core.TRACE_BUILD}
    kind = " (the trace build)" if _core.TRACE_BUILD else ""
    return Finding("ok", f"{_core.__file__}{kind}", facts=facts)


def pycuda(patient: Patient) -> Finding:
    spec = alias.find_provider()
    if spec is None or spec.origin is None:
        summary = "nothing provides `import pycuda`, as Python did not read cudrive.pth"
        return Finding("warning", summary, remedies.CHOOSE_CUDRIVE, {"provider": None})
    if alias.is_alias(spec):
        return _what_installers_see({"provider": "cudrive", "path": spec.origin})
    return Finding(
        "warning",
        f"`import pycuda` gives another package, not cudrive\n{spec.origin}",
        f"{remedies.CHOOSE_CUDRIVE} Or remove the other: `pip uninstall pycuda`. "
        f"{remedies.INSTALL_STAND_IN}",
        {"provider": "other", "path": spec.origin},
    )


def _what_installers_see(facts: dict[str, object]) -> Finding:
    summary = "`import pycuda` gives cudrive"
    facts["stand_in"] = stand_in.is_installed()
    if facts["stand_in"]:
        return Finding("ok", f"{summary}\nthe stand-in satisfies requirements for it", facts=facts)
    if waiting := stand_in.packages_that_require_pycuda():
        summary += f"\nbut installers think it is missing; it is required by {', '.join(waiting)}"
        facts["required_by"] = waiting
        return Finding("warning", summary, remedies.INSTALL_STAND_IN, facts)
    hint = "before installing a package that requires it, run `cudrive stand-in`"
    return Finding("ok", f"{summary}\n{hint}", facts=facts)


def driver(patient: Patient) -> Finding:
    from cudrive import driver as cuda

    path, number = cuda.driver_path(), cuda.get_driver_version()
    patient.driver_version = number
    version = f"{number // 1000}.{number % 1000 // 10}"
    if chosen := os.environ.get("CUDRIVE_DRIVER"):
        tried = f"CUDRIVE_DRIVER={chosen}"
    elif sys.platform == "win32":
        tried = "nvcuda.dll in System32"
    elif path.startswith("/usr/lib/wsl/"):
        tried = "WSL's own library"
    else:
        tried = "libcuda.so.1 on the system's library path"
    kind = ", the simulator" if cuda.is_simulator() else ""
    facts = {"path": path, "version": version, "tried": tried, "simulator": cuda.is_simulator()}
    return Finding("ok", f"CUDA {version}{kind}\n{path}\nfound as {tried}", facts=facts)


def devices(patient: Patient) -> Finding:
    from cudrive import driver as cuda

    cuda.init()
    found = [
        {
            "name": device.name(),
            "compute_capability": "{}.{}".format(*device.compute_capability()),
            "memory_mib": device.total_memory() // 2**20,
        }
        for device in map(cuda.Device, range(cuda.Device.count()))
    ]
    if not found:
        return Finding("failed", "the driver has no device", remedies.for_no_device())
    line = "{}: {name}, compute capability {compute_capability}, {memory_mib} MiB"
    summary = "\n".join(line.format(number, **device) for number, device in enumerate(found))
    return Finding("ok", summary, facts={"devices": found})


def context(patient: Patient) -> Finding:
    import cudrive.autoinit
    from cudrive import driver as cuda

    number = [*map(cuda.Device, range(cuda.Device.count()))].index(cudrive.autoinit.device)
    free_mib = cuda.mem_get_info()[0] // 2**20
    patient.compute_capability = cudrive.autoinit.device.compute_capability()
    summary = f"the primary context of device {number}, with {free_mib} MiB free"
    return Finding("ok", summary, facts={"device": number, "free_mib": free_mib})


def compiler(patient: Patient) -> Finding:
    from cudrive import compiler as compilers

    capability = patient.compute_capability or _CAPABILITY_OF_EVERY_COMPILER
    try:
        found = compilers.describe_compiler(capability, patient.driver_version)
    except compilers.CompilerNotFoundError as error:
        return Finding("warning", str(error), remedies.NO_COMPILER)
    facts = {
        "name": found.name,
        "version": found.version,
        "path": found.path,
        "target": found.target,
    }
    fit = f"for {found.target}" if patient.compute_capability else "with no device to try it on"
    return Finding("ok", f"{found.name} {found.version}, {fit}\n{found.path}", facts=facts)


def cache(patient: Patient) -> Finding:
    from cudrive.compiler import cache_info

    info = cache_info()
    facts = {"path": info.path, "entries": info.entries, "size_bytes": info.size_bytes}
    try:
        Path(info.path).mkdir(mode=0o700, parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=info.path).close()
    except OSError as error:
        summary = f"cannot write in {info.path}: {error.strerror}"
        return Finding("warning", summary, remedies.UNUSABLE_CACHE, facts)
    summary = f"{info.entries} entries, {info.size_bytes / 2**20:.1f} MiB\n{info.path}"
    return Finding("ok", summary, facts=facts)


def compile_kernel(patient: Patient) -> Finding:
    from cudrive import compiler as compilers

    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            patient.compiled_image = compilers.compile(_SOURCE, cache_dir=False)
    except compilers.CompileError:
        # The error may quote the user's macros and headers. One that comes without them cannot.
        compilers.compile(_SOURCE, options=[], cache_dir=False)
        summary = "a kernel compiles, but not with the options in PYCUDA_DEFAULT_NVCC_FLAGS"
        return Finding("failed", summary, remedies.BAD_OPTIONS)
    size = len(patient.compiled_image)
    return Finding("ok", f"a kernel compiled to {size} bytes", facts={"size_bytes": size})


def launch(patient: Patient) -> Finding:
    import numpy as np

    from cudrive import driver as cuda

    images = {"built-in": Path(__file__).with_name("affine.ptx").read_bytes()}
    if patient.compiled_image is not None:
        images["compiled"] = patient.compiled_image

    indices = np.arange(_BLOCKS * _THREADS, dtype=np.int32)
    values = indices**2 + 1
    for name, image in images.items():
        result = np.zeros_like(values)
        kernel = cuda.module_from_buffer(image).get_function("affine")
        arguments = cuda.InOut(result), cuda.In(values), np.int32(_SCALE)
        kernel(*arguments, block=(_THREADS, 1, 1), grid=(_BLOCKS, 1))
        if wrong := np.count_nonzero(result != _SCALE * values + indices):
            summary = f"the {name} kernel ran, but {wrong} of its {result.size} results are wrong"
            return Finding("failed", summary, remedies.WRONG_RESULT)
    kernels = " and the ".join(images)
    summary = f"the {kernels} kernel gave NumPy's result"
    return Finding("ok", summary, facts={"kernels": list(images)})
