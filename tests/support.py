"""Helpers for tests that need a process of their own."""

import importlib
import os
import subprocess
import sys
import textwrap


def run_command(*arguments, **options):
    """Run this Python with `arguments`."""
    return run_program(sys.executable, *arguments, **options)


def run_program(*command, env=None, timeout=120, cwd=None):
    """Return the program's CompletedProcess. A value of None in `env` removes a variable."""
    merged = {**os.environ, "PYTHONUTF8": "1", **(env or {})}
    return subprocess.run(
        list(map(str, command)),
        env={name: str(value) for name, value in merged.items() if value is not None},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding="utf-8",
        errors="replace",
        timeout=timeout,
        cwd=cwd,
        check=False,
    )


def run_python(code, *arguments, **options):
    """Run `code` in a child process and return its CompletedProcess."""
    return run_command("-c", textwrap.dedent(code), *arguments, **options)


def output_of(code, *arguments, **options):
    """Run `code` in a child process that must succeed, and return what it printed."""
    child = run_python(code, *arguments, **options)
    assert child.returncode == 0, child.stdout + child.stderr
    return child.stdout.strip()


def pycuda_module(name):
    """cudrive's `pycuda.NAME`, even where PyCUDA is installed."""
    import cudrive

    cudrive.install_as_pycuda()
    return importlib.import_module(f"pycuda.{name}")


def is_allocated(address):
    """Whether the driver knows memory at this address. It needs no context."""
    from cudrive.driver import pointer_info

    return pointer_info(address)[0] != 0
