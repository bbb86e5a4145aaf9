"""Decides who answers `import pycuda`: an installed PyCUDA, or the package in `_alias/`.

The wheel's .pth file puts the alias folder after the standard library on `sys.path`, and from
there it gives way. Ahead of the standard library it can only be by the user's choice, so it wins.
`multiprocessing` passes `sys.path` on, and with it the choice.
"""

# pathlib would add to the start-up time of every program.
# ruff: noqa: PTH118, PTH120, PTH206

from __future__ import annotations

import importlib.machinery
import importlib.util
import os
import sys

ALIAS_FOLDER = os.path.join(os.path.dirname(os.path.dirname(__file__)), "_alias")

CONTEXT_SUBMODULES = ("autoinit", "autoprimaryctx")
IMPLIED_SUBMODULES = (
    "_driver",
    "characterize",
    "compiler",
    "cumath",
    "curandom",
    "driver",
    "elementwise",
    "gpuarray",
    "reduction",
    "scan",
    "tools",
)


def _is_alias_folder(folder: str) -> bool:
    """True for any copy of cudrive, or two of them would give way to each other for ever."""
    return os.path.normpath(folder).split(os.sep)[-2:] == ["cudrive", "_alias"]


def is_alias(spec: importlib.machinery.ModuleSpec | None) -> bool:
    """Tell whether `spec` is that of cudrive's `pycuda` package."""
    if spec is None or spec.origin is None:
        return False
    return _is_alias_folder(os.path.dirname(os.path.dirname(spec.origin)))


def _standard_library_position() -> int:
    if not hasattr(os, "__file__"):  # It is inside the executable of a frozen program.
        return len(sys.path)
    folders = [os.path.normcase(folder) for folder in sys.path]
    library = os.path.normcase(os.path.dirname(os.__file__))
    return folders.index(library) if library in folders else len(folders)


def _find_other_pycuda() -> importlib.machinery.ModuleSpec | None:
    path_finder = importlib.machinery.PathFinder
    folders = [folder for folder in sys.path if not _is_alias_folder(folder)]
    # Editable installs bring finders of their own.
    for finder in sys.meta_path:
        spec = finder.find_spec("pycuda", folders if finder is path_finder else None)
        # A folder that an uninstall left behind has no origin.
        if spec is not None and spec.origin is not None and not is_alias(spec):
            return spec
    return None


def _load(spec: importlib.machinery.ModuleSpec | None) -> None:
    if spec is None or spec.loader is None:
        raise ImportError("the pycuda package cannot be loaded", name="pycuda")
    sys.modules["pycuda"] = module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)


def find_provider() -> importlib.machinery.ModuleSpec | None:
    """Return the spec of the package that `import pycuda` would end with, importing nothing."""
    spec = importlib.util.find_spec("pycuda")
    chosen = any(map(_is_alias_folder, sys.path[: _standard_library_position()]))
    return (_find_other_pycuda() or spec) if is_alias(spec) and not chosen else spec


def give_way_to_installed_pycuda() -> None:
    """While the alias is being imported, replace it with a PyCUDA that Python finds later."""
    if is_alias(sys.modules["pycuda"].__spec__) and not is_alias(provider := find_provider()):
        _load(provider)


def install() -> None:
    """Make `import pycuda` give cudrive, whatever else is installed."""
    loaded = sys.modules.get("pycuda")
    # Not by its folder, which a frozen program does not keep.
    if loaded is not None and "_pycuda_name" not in vars(loaded):
        raise RuntimeError(
            f"another pycuda is already imported ({loaded!r}); call install_as_pycuda() before "
            "anything imports pycuda, or start the program with `cudrive run`"
        )
    position = _standard_library_position()
    if ALIAS_FOLDER not in sys.path[:position]:
        # Scripts expect their own folder to stay first.
        sys.path.insert(min(1, position), ALIAS_FOLDER)
    if loaded is None:
        _load(importlib.machinery.PathFinder.find_spec("pycuda", [ALIAS_FOLDER]))
