"""The choice of a device, for programs that do not name one."""

from __future__ import annotations

import os
import warnings
from collections.abc import Callable

from cudrive import driver

# PyCUDA's users know the file under both spellings.
_HOME_FILES = ("~/.cuda_device", "~/.cuda-device")


class NoUsableDeviceError(driver.RuntimeError, RuntimeError):
    """No device gave a context. It is caught as the driver's RuntimeError and as Python's."""


def _user_choice() -> tuple[str, str] | None:
    """Return where the user named a device, and what they wrote there."""
    if os.environ.get("CUDA_DEVICE"):
        return "CUDA_DEVICE", os.environ["CUDA_DEVICE"]
    for name in _HOME_FILES:
        # Not pathlib, which would add to the start-up time of every program.
        path = os.path.expanduser(name)  # noqa: PTH111
        try:
            with open(path, encoding="utf-8-sig", errors="replace") as file:  # noqa: PTH123
                return path, file.read().strip()
        except OSError:
            continue
    return None


def _chosen_device() -> driver.Device | None:
    choice = _user_choice()
    if choice is None:
        return None
    place, text = choice
    numbers = range(driver.Device.count())
    if not text.strip().isdecimal() or int(text) not in numbers:
        raise ValueError(
            f"{place} holds {text!r}, which is not the number of a device; "
            f"valid numbers: {', '.join(map(str, numbers)) or 'none, as there is no device'}"
        )
    return driver.Device(int(text))


def make_default_context(
    ctx_maker: Callable[[driver.Device], driver.Context] | None = None,
) -> driver.Context:
    """Create a context on the default device and make it current.

    The device is the one whose number is in the variable `CUDA_DEVICE`, or else in the file
    `~/.cuda_device`, or else the first that works. `ctx_maker(device)` replaces
    `device.make_context()`. If no device works, the error gives the reason for each.
    """
    make = ctx_maker or driver.Device.make_context
    driver.init()
    if (chosen := _chosen_device()) is not None:
        return make(chosen)

    failures: list[driver.Error] = []
    for number in range(driver.Device.count()):
        try:
            return make(driver.Device(number))
        except driver.Error as error:
            failures.append(error)

    lines = ["could not create a context on any device" if failures else "no CUDA device was found"]
    for number, failure in enumerate(failures):
        lines.append(f"  device {number}: " + str(failure).replace("\n", "\n    "))
    lines.append("Run `cudrive doctor` to check this machine.")
    summary = NoUsableDeviceError("\n".join(lines))
    if failures:
        summary.call, summary.code = failures[-1].call, failures[-1].code
    raise summary


def get_default_device(default: int = 0) -> driver.Device:
    """Return the device that `CUDA_DEVICE` or `~/.cuda_device` names, or else device `default`.

    Deprecated: `make_default_context` also passes over devices that do not work.
    """
    warnings.warn(
        "get_default_device() is deprecated; use make_default_context()",
        DeprecationWarning,
        stacklevel=2,
    )
    driver.init()
    chosen = _chosen_device()
    return driver.Device(default) if chosen is None else chosen
