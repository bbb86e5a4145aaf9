"""The `cudrive` command. It starts without NumPy or the extension, as the doctor must."""

from __future__ import annotations

import argparse
import io
import sys
from collections.abc import Sequence

import cudrive
from cudrive._cli import _cache, _doctor, _profile, _run, _stand_in


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command, and return its exit code."""
    parser = argparse.ArgumentParser(prog="cudrive", description="Run and check CUDA programs.")
    parser.add_argument("--version", action="version", version=f"cudrive {cudrive.__version__}")
    commands = parser.add_subparsers(dest="command", required=True)
    for module in (_doctor, _run, _profile, _cache, _stand_in):
        module.add_command(commands)

    arguments = parser.parse_args(argv)
    # A path may hold letters that a redirected stdout cannot encode. Scripts get it untouched.
    if arguments.command != "run" and isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    status: int = arguments.handler(arguments)
    return status
