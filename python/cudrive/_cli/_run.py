"""`cudrive run`: run a program as Python would, with cudrive as its `pycuda`."""

from __future__ import annotations

import argparse
import builtins
import importlib.machinery
import runpy
import sys
import types
from pathlib import Path

from cudrive._pycuda import alias


def add_command(commands: argparse._SubParsersAction[argparse.ArgumentParser]) -> None:
    summary = "run a program with cudrive as its pycuda, even if PyCUDA is installed"
    parser = commands.add_parser(
        "run",
        help=summary,
        description=summary,
        usage="cudrive run [-h] (script.py | -m module) [args ...]",
    )
    parser.add_argument("-m", dest="is_module", action="store_true", help="run a module")
    parser.add_argument("program", nargs=argparse.REMAINDER, help="the program and its arguments")
    parser.set_defaults(handler=_handle, refuse=parser.error)


def _handle(arguments: argparse.Namespace) -> int:
    program = arguments.program[1:] if arguments.program[:1] == ["--"] else arguments.program
    if not program:
        arguments.refuse("name the program to run")
    script = Path(program[0])
    if not arguments.is_module:
        try:
            source = script.read_bytes()
        except OSError as error:
            arguments.refuse(f"cannot open {program[0]}: {error.strerror}")

    sys.argv = program
    if not (sys.flags.isolated or getattr(sys.flags, "safe_path", False)):
        sys.path[0] = str(Path.cwd() if arguments.is_module else script.resolve().parent)
    alias.install()

    try:
        if arguments.is_module:
            runpy.run_module(program[0], run_name="__main__", alter_sys=True)
        else:
            _run_script(source, str(script.absolute()))
    except Exception as error:  # noqa: BLE001
        _report_as_python_would(error)
        return 1
    return 0


def _run_script(source: bytes, path: str) -> None:
    # Not runpy.run_path, which takes `__main__` away from threads and exit handlers that outlive
    # the script's last line.
    sys.modules["__main__"] = main = types.ModuleType("__main__")
    loader = importlib.machinery.SourceFileLoader("__main__", path)
    vars(main).update(__file__=path, __loader__=loader, __builtins__=builtins)
    exec(compile(source, path, "exec", dont_inherit=True), vars(main))  # noqa: S102


def _report_as_python_would(error: Exception) -> None:
    frames = error.__traceback__
    while frames and frames.tb_frame.f_globals.get("__name__") in (__name__, "runpy"):
        frames = frames.tb_next
    sys.excepthook(type(error), error.with_traceback(frames), frames)
