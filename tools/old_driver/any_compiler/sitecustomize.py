"""Lets CUDA 13's compiler work under the shim: the choice of a compiler sees the true version.

Every child process runs this, so it waits for the import of the extension instead of making it.
"""

import os
import sys
from importlib.machinery import ExtensionFileLoader, ModuleSpec, PathFinder
from types import ModuleType
from typing import Any

_CHOOSERS = ("cudrive.compiler", "cudrive._doctor")


class Loader(ExtensionFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        super().exec_module(module)
        reported = module.get_driver_version

        def get_driver_version() -> int:
            is_choosing = sys._getframe(1).f_globals.get("__name__", "").startswith(_CHOOSERS)
            return int(os.environ["TRUE_DRIVER_VERSION"] if is_choosing else reported())

        vars(module).update(get_driver_version=get_driver_version)


class Finder:
    @staticmethod
    def find_spec(name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path) if name == "cudrive._core" else None
        if spec and spec.origin:
            spec.loader = Loader(name, spec.origin)
        return spec


sys.meta_path.insert(0, Finder)
