"""Kernel parameters, read from their C declarations."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from cudrive.tools._dtypes import INTEGER_WORDS, dtype_to_ctype, get_or_register_dtype

if TYPE_CHECKING:
    from numpy.typing import DTypeLike

_QUALIFIERS = ("const", "volatile", "restrict", "__restrict", "__restrict__", "struct")


class Argument:
    """A kernel parameter, with a `dtype` and a `name`."""

    def __init__(self, dtype: DTypeLike, name: str) -> None:
        self.dtype: np.dtype[Any] = np.dtype(dtype)
        self.name = name

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.name!r}, {self.dtype})"


class VectorArg(Argument):
    """A parameter that points to an array of `dtype`."""

    struct_char = "P"

    def declarator(self) -> str:
        """Return the parameter's C declaration."""
        return f"{dtype_to_ctype(self.dtype)} *{self.name}"


class ScalarArg(Argument):
    """A parameter that holds one value of `dtype`."""

    def declarator(self) -> str:
        """Return the parameter's C declaration."""
        return f"{dtype_to_ctype(self.dtype)} {self.name}"

    @property
    def struct_char(self) -> str:
        """The parameter's code for `Function.prepare`."""
        return f"{self.dtype.itemsize}s" if self.dtype.kind == "V" else self.dtype.char


def parse_c_arg(c_arg: str) -> VectorArg | ScalarArg:
    """Read one declaration, such as `"const float *x"` or `"int n"`."""
    from cudrive._reader.lexer import is_name, tokens_of  # Importing cudrive loads no reader.

    words = [word for word in tokens_of(c_arg) if word not in _QUALIFIERS]
    end = words.index("[") if "[" in words else len(words)
    *type_words, name = words[:end] or [""]
    brackets = [word for word in words[end:] if not word.isdigit()]
    is_pointer = not brackets and type_words[-1:] == ["*"]
    type_words = type_words[:-1] if is_pointer else type_words
    has_type = type_words and {"*", "&", "&&", "]"}.isdisjoint(type_words)
    if (
        not has_type
        or brackets not in ([], ["[", "]"])
        or not is_name(name)
        or name in INTEGER_WORDS
    ):
        raise ValueError(
            f"cannot read the C declaration {c_arg!r}; expected 'type name' or 'type *name'"
        )
    kind = VectorArg if is_pointer or brackets else ScalarArg
    return kind(get_or_register_dtype(" ".join(type_words)), name)


def get_arg_type(c_arg: str) -> str:
    """Return the code for `Function.prepare` of one C declaration."""
    return parse_c_arg(c_arg).struct_char
