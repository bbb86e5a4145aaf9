"""The error of `fuse`, which can be imported without the tracer."""


class FusionError(TypeError):
    """A function given to `fuse` does something that one kernel cannot."""
