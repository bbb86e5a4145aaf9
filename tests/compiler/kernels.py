"""Compile a little source, run it, and return what it computed."""

import shutil

import numpy as np
import pytest

import cudrive.driver as cuda
from cudrive.compiler import SourceModule

needs_nvcc = pytest.mark.skipif(not shutil.which("nvcc"), reason="nvcc is not on the PATH")


def storing(*expressions, before="", inside=""):
    """Return a source whose kernel `store` writes the value of each expression."""
    stores = "".join(f"  out[{i}] = {text};\n" for i, text in enumerate(expressions))
    return f'{before}\nextern "C" __global__ void store(double *out) {{\n{inside}\n{stores}}}\n'


def stored_by(module, count=1, threads=1):
    out = np.full(count, -12345.0)
    module.get_function("store")(cuda.InOut(out), block=(threads, 1, 1))
    return out.tolist()


def values_of(*expressions, before="", inside="", **arguments):
    module = SourceModule(storing(*expressions, before=before, inside=inside), **arguments)
    return stored_by(module, len(expressions))


def value_of(expression, **arguments):
    return values_of(expression, **arguments)[0]
