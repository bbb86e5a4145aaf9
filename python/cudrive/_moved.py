"""The classes that stored pickles name by a module that no longer exists."""

import sys
from functools import partial
from importlib import import_module
from types import ModuleType

#: For each former module: the class in it that pickles name, and the module that has it now.
_MOVED = {
    "cudrive._arrays.kernels": ("UserCode", "cudrive._arrays.codegen.kernels"),
    "cudrive._arrays.scan": ("Scan", "cudrive._arrays.algorithms.scan"),
    "cudrive._arrays.signature": ("Signature", "cudrive._arrays.user_kernels.signature"),
    "cudrive.elementwise._signature": ("Signature", "cudrive._arrays.user_kernels.signature"),
}


def provide_former_modules() -> None:
    """Let `pickle` import them. Their parent packages call this, and Python imports those first."""
    for former in _MOVED:
        sys.modules[former] = module = ModuleType(former)
        vars(module)["__getattr__"] = partial(_find, *_MOVED[former])


def _find(moved: str, home: str, name: str) -> object:
    if name != moved:
        raise AttributeError(name)
    return getattr(import_module(home), name)
