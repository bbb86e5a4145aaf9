"""`cudrive bundle`: complete a program that cx_Freeze, Nuitka or the like has frozen."""

from __future__ import annotations

import argparse
import sys
from pathlib import Path


def add_command(commands: argparse._SubParsersAction[argparse.ArgumentParser]) -> None:
    summary = "copy cudrive's device code, the simulator and NVRTC into a frozen program"
    parser = commands.add_parser("bundle", help=summary, description=summary)
    parser.add_argument(
        "folder",
        type=Path,
        help="the program's folder of packages: lib for cx_Freeze, and NAME.dist for Nuitka",
    )
    parser.set_defaults(handler=_handle)


def _handle(arguments: argparse.Namespace) -> int:
    import shutil

    from cudrive._frozen import bundle
    from cudrive.compiler import wheel_files

    # Every tool must keep the extension as a file, in the package's folder.
    if not any(arguments.folder.glob("cudrive/_core*")):
        found = next(arguments.folder.glob("*/cudrive/_core*"), None)
        advice = f"Did you mean {found.parent.parent}?" if found else "Freeze the program first."
        print(f"cudrive bundle: {arguments.folder} holds no cudrive. {advice}", file=sys.stderr)
        return 1
    if not (cuda_files := list(wheel_files())):
        print(f"cudrive bundle: {bundle.NO_NVRTC}", file=sys.stderr)
    # Of two installations of a file, the first on Python's path is the one in use.
    files = {
        arguments.folder / folder / path.name: path
        for path, folder in reversed([*bundle.own_files(), *cuda_files])
    }
    for copy, original in files.items():
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(original, copy)
    size = sum(copy.stat().st_size for copy in files)
    print(f"Copied {len(files)} files, {size / 2**20:.0f} MiB, into {arguments.folder}")
    return 0
