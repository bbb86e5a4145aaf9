"""The private classes that stored pickles name in modules that no longer exist.

Each was a record. The kernel that held it makes today's form from its fields, in `__setstate__`.
"""

import sys
from types import ModuleType
from typing import Any

_FORMER_CLASSES = {
    "cudrive._arrays.kernels": "UserCode",
    "cudrive._arrays.scan": "Scan",
    "cudrive._arrays.signature": "Signature",
    "cudrive.elementwise._signature": "Signature",
}


class _Fields(tuple[object, ...]):
    __slots__ = ()

    def __new__(cls, *fields: object) -> Any:
        return super().__new__(cls, fields)


def provide_former_modules() -> None:
    """Let `pickle` import them. `_arrays` calls this, and their parent packages import that."""
    for former, name in _FORMER_CLASSES.items():
        sys.modules[former] = ModuleType(former)
        setattr(sys.modules[former], name, _Fields)
