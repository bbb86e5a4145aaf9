"""Reads the files that the package holds besides Python, which tools that freeze programs miss."""

import sys
from pathlib import Path

#: Nuitka defines `__compiled__` in each module, and the other tools set `sys.frozen`.
IS_FROZEN = bool(getattr(sys, "frozen", False)) or "__compiled__" in globals()
HOW_TO_BUNDLE = (
    "PyInstaller does that by itself. After cx_Freeze, Nuitka or another tool, run "
    "`cudrive bundle` on the program's folder of packages, which here is "
    f"{Path(__file__).parents[2]}"
)


def read(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8")
    except (FileNotFoundError, NotADirectoryError):
        remedy = "Reinstall cudrive."
        if IS_FROZEN:
            remedy = f"A frozen program must bundle cudrive's device code. {HOW_TO_BUNDLE}"
        raise FileNotFoundError(f"cudrive's file {path} is missing. {remedy}") from None
