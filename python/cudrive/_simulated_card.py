"""The simulated card, and how it loads what cudrive compiled for a named architecture."""

import os
import re
from collections.abc import Mapping

from cudrive import _core
from cudrive.warnings import CompilerWarning, warn

#: Ends the PTX that cudrive compiles while the simulator is the driver.
PTX_MARK = b"\n// cudrive: for the simulator\n"
#: Comes between machine code and the PTX that the simulator runs in its place.
TRAILER_MARK = b"\0cudrive: PTX follows\0"

_DEFAULT_CAPABILITY = 75
_MAJOR_ATTRIBUTE, _MINOR_ATTRIBUTE = 75, 76
_TARGET = re.compile(rb"(?m)^\.target (sm_(\d+)\w*)")
_KERNEL = re.compile(rb"\n[.\w ]*\.entry ([\w$]+)")


def capability() -> int:
    """The compute capability, as in 90 for 9.0. Compiling for it needs no context."""
    try:
        device = _core.current_device()
    except _core.Error:
        if not os.environ.get("CUDRIVE_SIM_GPU"):
            return _DEFAULT_CAPABILITY
        _core.init()
        device = 0
    major, minor = (_core.device_attribute(device, n) for n in (_MAJOR_ATTRIBUTE, _MINOR_ATTRIBUTE))
    return major * 10 + minor


def warn_of_architecture(name: str, consequence: str) -> None:
    warn(
        f"The simulated card is sm_{capability()}, which could not run code for {name}, so "
        f"{consequence}. Set CUDRIVE_SIM_GPU to simulate another card.",
        CompilerWarning,
    )


def with_register_counts(ptx: bytes, counts: Mapping[str, int]) -> bytes:
    """Note each kernel's count at the end of the line before it, so that no line moves."""

    def annotate(kernel: re.Match[bytes]) -> bytes:
        count = counts.get(kernel[1].decode())
        return b" // cudrive: registers %d%s" % (count, kernel[0]) if count else kernel[0]

    return _KERNEL.sub(annotate, ptx)


def loadable(image: bytes) -> bytes:
    """The simulator runs the PTX that follows the machine code. Other images pass unchanged."""
    if not _core.is_simulator() or PTX_MARK not in image:
        return image
    ptx = image.rpartition(TRAILER_MARK)[2]
    target = _TARGET.search(ptx)
    if target and int(target[2]) > capability():
        warn_of_architecture(target[1].decode(), "the code loads only if its instructions suit")
        return _TARGET.sub(b".target sm_%d" % capability(), ptx)
    return ptx
