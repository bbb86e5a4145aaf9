"""Ask the compiler for each kernel's C++ signature, in the compilation that makes its code."""

from collections.abc import Sequence
from pathlib import Path

from cudrive._frozen import own_files
from cudrive._image.ptx import signature_expression

from ._image import DeclaredKernel, Questions


def ask_for_signatures(
    kernels: Sequence[DeclaredKernel], name_expressions: Sequence[str]
) -> Questions:
    """An overloaded kernel has no name of its own to ask by, but its symbol gives its types."""
    names = [
        kernel.name
        for kernel in kernels
        if kernel.parameters and not kernel.is_template and not kernel.is_overloaded
    ]
    names += name_expressions
    if not names:
        return Questions()
    text = own_files.read(Path(__file__).with_name("signatures.cuh"))
    return Questions(text, [signature_expression(name) for name in names])
