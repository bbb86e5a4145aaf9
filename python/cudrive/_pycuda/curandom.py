"""`pycuda.curandom`: cudrive's generators, except that new arrays follow PyCUDA's rules."""

from __future__ import annotations

from cudrive import curandom as _numpy_ruled
from cudrive.curandom import *

from .array import for_pycuda

__all__ = list(_numpy_ruled.__all__)

_MODULE = "pycuda.curandom"


def _generator_for_pycuda(base: type) -> type:
    draws = {name: getattr(base, name) for name in dir(base) if name.startswith("gen_")}
    members = {name: for_pycuda(draw, _MODULE) for name, draw in draws.items()}
    return type(base.__name__, (base,), {**members, "__module__": _MODULE, "__doc__": base.__doc__})


for _name in __all__:
    if _name.endswith("RandomNumberGenerator"):
        globals()[_name] = _generator_for_pycuda(getattr(_numpy_ruled, _name))
    elif _name.startswith(("rand", "generate_", "seed_getter_")):
        globals()[_name] = for_pycuda(getattr(_numpy_ruled, _name), _MODULE)
