"""cudrive under the name `pycuda`: all submodules but those of `cudrive._pycuda` are cudrive's."""

import importlib
import sys
from types import ModuleType

from cudrive import VERSION, VERSION_STATUS, VERSION_TEXT
from cudrive._pycuda import alias as _pycuda_name

__all__ = ["VERSION", "VERSION_STATUS", "VERSION_TEXT"]


def __getattr__(name: str) -> ModuleType:
    # Programs reach `pycuda.driver` and the like without importing them, because in PyCUDA one
    # submodule imports the next.
    if name in _pycuda_name.IMPLIED_SUBMODULES or (
        name in _pycuda_name.CONTEXT_SUBMODULES and f"cudrive.{name}" in sys.modules
    ):
        return importlib.import_module(f"{__name__}.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


_pycuda_name.give_way_to_installed_pycuda()
