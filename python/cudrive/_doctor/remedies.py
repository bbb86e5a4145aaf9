"""What to do about each thing that the doctor can find."""

from __future__ import annotations

import os

_REPORT = "If it persists, file a bug with this report."
_INSTALL_DRIVER = "Install NVIDIA's display driver, release 525 (CUDA 12.0) or later."
_REINSTALL_DRIVER = (
    "Restart the machine and see whether `nvidia-smi` works; if not, reinstall NVIDIA's driver."
)
_SIMULATE = "To work without a GPU, set CUDRIVE_DRIVER=sim."

CHOOSE_CUDRIVE = (
    "Start programs with `cudrive run script.py`, or call cudrive.install_as_pycuda() first."
)
INSTALL_STAND_IN = "Run `cudrive stand-in`, so that pip and uv do not build PyCUDA."
NO_COMPILER = (
    "None is needed to move memory or to load built kernels. To compile source or use gpuarray, "
    "install cudrive's extra cu12 or cu13."
)
BAD_OPTIONS = (
    "Correct or unset that variable. The compiler's error is left out here, as it may quote the "
    "options' values; any program that compiles a kernel shows it."
)
UNUSABLE_CACHE = (
    "Kernels still run, but each process compiles them again. "
    "Set CUDRIVE_CACHE_DIR to a folder that you can write in."
)
WRONG_RESULT = f"Check the card for memory errors with `nvidia-smi -q -d ECC`. {_REPORT}"

_BY_STEP = {
    "python": f"See whether this Python starts at all, and reinstall cudrive. {_REPORT}",
    "numpy": "Install NumPy 1.26 or later for this Python: `pip install --force-reinstall numpy`.",
    "extension": (
        "Reinstall cudrive from a wheel for this Python and platform (`pip install "
        "--force-reinstall WHEEL`), and run from outside cudrive's source folder."
    ),
    "pycuda": CHOOSE_CUDRIVE,
    "driver": (
        f"{_INSTALL_DRIVER} The CUDA toolkit is not needed. Give a container the GPU with "
        f"`--gpus all`; under WSL, install the driver in Windows. {_SIMULATE}"
    ),
    "devices": _REINSTALL_DRIVER,
    "context": (
        "Choose a device that works with CUDA_DEVICE=NUMBER. "
        "`nvidia-smi` shows what is using each one."
    ),
    "compiler": (
        "Install the compiler that suits this driver and card: cudrive's extra cu12 serves "
        "compute capability 5.0 and later, and cu13 needs 7.5 and a CUDA 13 driver. "
        "CUDRIVE_NVRTC and CUDRIVE_COMPILER, if set, override the choice."
    ),
    "cache": UNUSABLE_CACHE,
    "compile": f"Reinstall the compiler's packages (cudrive's extra cu12 or cu13). {_REPORT}",
    "launch": f"{_REINSTALL_DRIVER} {_REPORT}",
    "exit": f"Programs run, but do not end cleanly. {_REINSTALL_DRIVER} {_REPORT}",
}

_NO_DEVICE, _INVALID_DEVICE = 100, 101
_COMPILER_TOO_NEW = "Update NVIDIA's driver, or use an older compiler (cudrive's extra cu12)."
_BY_DRIVER_CODE = {
    2: "The device's memory is full. `nvidia-smi` shows the processes that hold it.",
    34: (
        "This is the CUDA toolkit's stub library, which is only for linking. Take its `stubs` "
        "folder out of LD_LIBRARY_PATH, and install NVIDIA's display driver if there is none."
    ),
    35: f"The driver is too old. {_INSTALL_DRIVER}",
    46: (
        "The device is in exclusive or prohibited mode. End the process that holds it (see "
        "`nvidia-smi`), or choose another with CUDA_DEVICE=NUMBER."
    ),
    209: _BY_STEP["compiler"],
    221: "The driver's PTX compiler (libnvidia-ptxjitcompiler) is missing. Reinstall the driver.",
    222: _COMPILER_TOO_NEW,
    802: "The system is not ready. On a machine with NVSwitch, start nvidia-fabricmanager.",
    803: (
        "The driver's library and its kernel module are of different releases. Restart after a "
        "driver update, and take any `compat` folder out of LD_LIBRARY_PATH."
    ),
    804: (
        "A forward-compatibility library was loaded, which this card cannot use. Take the "
        "`compat` folder out of LD_LIBRARY_PATH, or update the host's driver."
    ),
}


def for_no_device() -> str:
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    if visible is not None:
        return (
            f"CUDA_VISIBLE_DEVICES is {visible!r}, which hides every device that it does not "
            "name. Unset it, or set it to a number that `nvidia-smi -L` lists."
        )
    return (
        "See whether `nvidia-smi -L` lists a GPU. Give a container one with `--gpus all`, and a "
        "cluster job one through its scheduler. Under WSL, install NVIDIA's driver in Windows, "
        f"and none in Linux. {_SIMULATE}"
    )


def for_error(step: str, code: int | None) -> str:
    """The remedy for an exception in `step`, whose driver status, if it has one, is `code`."""
    if code == _NO_DEVICE or (code == _INVALID_DEVICE and step == "devices"):
        return for_no_device()
    if code in _BY_DRIVER_CODE:
        return _BY_DRIVER_CODE[code]
    if step == "driver" and os.environ.get("CUDRIVE_DRIVER"):
        return (
            "Unset CUDRIVE_DRIVER to use the system's driver, or set it to `sim` or to the path "
            f"of a driver library. {_INSTALL_DRIVER}"
        )
    return _BY_STEP[step]


def for_death(step: str, call: str | None, *, hung: bool) -> str:
    """The remedy for a crash, an exit or a hang in `step`, inside the driver's `call` or not."""
    remedy = _BY_STEP[step]
    if call is not None:
        remedy = (
            f"The fault is inside the driver, or a library that hooks it. {_REINSTALL_DRIVER} "
            "Also try without profilers, overlays and LD_PRELOAD."
        )
    return f"If this machine is merely slow, raise --timeout. {remedy}" if hung else remedy
