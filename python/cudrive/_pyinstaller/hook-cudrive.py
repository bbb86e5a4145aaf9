"""Collects what an analysis of imports misses: device code, the simulator, NVRTC and headers."""

from pathlib import Path

from PyInstaller.utils.hooks import collect_data_files, collect_submodules, copy_metadata, logger

import cudrive
from cudrive.compiler import wheel_files

_PACKAGE = Path(cudrive.__file__).parent
_NOT_FOR_PROGRAMS = ("__main__", "_alias", "_cli", "_doctor", "_pyinstaller", "_pytest_plugin")

hiddenimports = collect_submodules(
    "cudrive", lambda name: name.partition(".")[2].partition(".")[0] not in _NOT_FOR_PROGRAMS
)
# `mark_cuda_test` uses pytest if it is there.
excludedimports = ["pytest"]

datas = [
    *collect_data_files("cudrive"),
    # `install_as_pycuda` loads these from their folder.
    *collect_data_files("cudrive", include_py_files=True, subdir="_alias"),
    *copy_metadata("cudrive", recursive=True),
]
binaries = [
    (str(path), "cudrive") for pattern in ("lib*.so", "*.dll") for path in _PACKAGE.glob(pattern)
]

if _cuda_files := list(wheel_files()):
    datas += [(str(path), str(folder)) for path, folder in _cuda_files]
else:
    logger.warning(
        "cudrive: NVRTC is not installed from NVIDIA's wheels, so the program will need a CUDA "
        "toolkit to compile kernels. To bundle NVRTC, install cudrive's extra cu12 or cu13."
    )
