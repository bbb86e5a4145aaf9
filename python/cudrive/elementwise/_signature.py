"""The module by which pickles of kernels from release 0.1.0 name `Signature`."""

from cudrive._arrays.signature import Signature

__all__ = ["Signature"]
