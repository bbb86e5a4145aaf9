"""`cudrive stand-in`: let pip and uv install packages that require `pycuda`."""

from __future__ import annotations

import argparse
import sys
from pathlib import Path


def add_command(commands: argparse._SubParsersAction[argparse.ArgumentParser]) -> None:
    summary = "install an empty package named pycuda, so that pip and uv do not build PyCUDA"
    parser = commands.add_parser("stand-in", help=summary, description=summary)
    parser.add_argument(
        "--wheel",
        metavar="FOLDER",
        type=Path,
        help="install nothing, but write it as a wheel, for lock files and images",
    )
    parser.set_defaults(handler=_handle)


def _handle(arguments: argparse.Namespace) -> int:
    from cudrive._pycuda import stand_in

    try:
        if arguments.wheel:
            print(stand_in.write_wheel(arguments.wheel))
        elif folder := stand_in.install():
            print(f"Installed the stand-in, pycuda {stand_in.VERSION}, in {folder}")
            print("To remove it, run `pip uninstall pycuda`.")
        else:
            print("The stand-in is installed already.")
    except (ImportError, OSError, stand_in.RealPycudaError) as error:
        print(f"cudrive stand-in: {error}", file=sys.stderr)
        return 1
    return 0
