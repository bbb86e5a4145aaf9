"""The error of a failed compilation, which PyCUDA keeps in its driver module."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from cudrive._core import Error


class CompileError(Error):
    """Source did not compile. It keeps the source, the options and the compiler's log."""

    __module__ = "cudrive.driver"

    def __init__(
        self,
        msg: str,
        command_line: Sequence[str] | None = None,
        stdout: str | None = None,
        stderr: str | None = None,
        *,
        source: str | None = None,
        options: Sequence[str] | None = None,
        compiler: Any = None,
    ) -> None:
        super().__init__(msg)
        self.msg = msg
        self.command_line = command_line
        self.stdout = stdout
        self.stderr = stderr
        self.source = source
        self.options = options
        self.compiler = compiler

    @property
    def log(self) -> str | None:
        """The compiler's own words, as in ``stderr``."""
        return self.stderr
