"""The error of an import that needs a driver, on a machine that has none."""

from cudrive import _core


class DriverImportError(_core.RuntimeError, ImportError):
    """`cudrive.autoinit` found no usable driver library.

    It is an ``ImportError`` too, which is what programs catch to fall back on the CPU.
    """

    __module__ = "cudrive.driver"
