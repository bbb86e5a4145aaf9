"""Importing this module makes the default device's primary context current.

PyTorch, CuPy and TensorRT use the primary context too, so memory and streams pass between them.
"""

from cudrive import _core, driver
from cudrive.tools import make_default_context


def _push_primary_context(device: driver.Device) -> driver.Context:
    primary = device.retain_primary_context()
    primary.push()
    return primary


try:
    driver.init()
except driver.RuntimeError as error:
    if _core.driver_is_loaded():
        raise
    _missing = driver.DriverImportError(*error.args)
    _missing.code = error.code
    raise _missing from None

#: The context, which is current in the thread that imported this module.
context: driver.Context = make_default_context(_push_primary_context)
#: Its device: the first that works, or the one that ``CUDA_DEVICE`` names.
device: driver.Device = context.get_device()
