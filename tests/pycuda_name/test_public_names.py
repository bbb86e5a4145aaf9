"""Holds the package against the list of PyCUDA's public names, under both import names."""

import functools
import importlib
import inspect
import re
from pathlib import Path

import numpy as np
import pytest
from support import output_of

import cudrive
from cudrive import driver


def read_list():
    owners = {}
    for line in Path(__file__).with_name("public_names.txt").read_text("utf-8").splitlines():
        if line.startswith(" "):
            owners[next(reversed(owners))] += line.split()
        elif line and not line.startswith("#"):
            owners[line] = []
    return owners


NAMES = read_list()
CONTEXT_MODULES = ("autoinit", "autoprimaryctx")

# Classes whose attributes may be set on each instance, and how to make one.
INSTANCES = {
    "driver.Device": lambda cls: cls(0),
    "gpuarray.GPUArray": lambda cls: cls(4, np.float32),
    "tools.ScalarArg": lambda cls: cls(np.float32, "x"),
    **{f"driver.{name}": lambda cls: cls() for name in ("Memcpy2D", "Memcpy3D", "Memcpy3DPeer")},
}


def python_signature(function):
    """The signature, also of a binding, whose docstring begins with it; None if there is none."""
    try:
        return inspect.signature(function)
    except ValueError:
        pass
    is_class = inspect.isclass(function)
    text = (function.__init__ if is_class else function).__doc__ or ""
    header = re.match(r"\w+\((.*)\) -> ", text)
    if header is None or "Overloaded function" in text:
        return None
    bare = header[1]
    while (simpler := re.sub(r"\[[^][]*\]|\([^()]*\)|<[^<>]*>", "", bare)) != bare:
        bare = simpler
    parameters = [
        re.match(r"[*/\w]*", part)[0] + ("=None" if "=" in part else "")
        for part in bare.split(", ")
    ]
    return inspect.signature(eval(f"lambda {', '.join(parameters[is_class:])}: None"))


def call_problems(function, wanted):
    """Try the calls that PyCUDA's signature allows: by position, by keyword, and the shortest."""
    signature = python_signature(function)
    if signature is None:
        return
    ours = [parameter for parameter in signature.parameters.values() if parameter.name != "self"]
    signature = signature.replace(parameters=ours)
    star = next((n for n, name in enumerate(wanted) if name.startswith("*")), len(wanted))
    positional = [name.rstrip("=") for name in wanted[:star]]
    keywords = {name.rstrip("="): 0 for name in wanted[star:] if not name.startswith("*")}
    required = [name for name in wanted[:star] if not name.endswith("=")]
    required_keywords = {name: 0 for name in keywords if name in wanted}

    for arguments, named in ((positional, keywords), (required, required_keywords)):
        try:
            signature.bind(*arguments, **named)
        except TypeError as error:
            yield f"{error} in {signature}"
    for name, parameter in zip(positional, ours, strict=False):
        if parameter.kind == parameter.VAR_POSITIONAL:
            break
        if name not in ("_", parameter.name):
            yield f"parameter {name} is called {parameter.name}"


def problems(owner, module, entry):
    name, parameters, bases = re.fullmatch(r"(\w+)(?:\((.*)\))?(.*)", entry).groups()
    if not hasattr(owner, name):
        yield "missing"
        return
    member = getattr(owner, name)
    for base in bases.split("<")[1:]:
        if not issubclass(member, getattr(module, base)):
            yield f"not a subclass of {base}"
    if parameters is not None:
        yield from call_problems(member, parameters.split(",") if parameters else [])


@pytest.mark.parametrize("package", ["cudrive", "pycuda"])
@pytest.mark.parametrize("path", [path for path in NAMES if path not in CONTEXT_MODULES])
def test_names_bases_and_parameters(package, path, context):
    cudrive.install_as_pycuda()
    module_name, *attributes = path.split(".")
    module = importlib.import_module(f"{package}.{module_name}")
    owner = functools.reduce(getattr, attributes, module)
    if path in INSTANCES:
        owner = INSTANCES[path](owner)
    found = [
        f"{entry}: {problem}" for entry in NAMES[path] for problem in problems(owner, module, entry)
    ]
    assert not found, "\n".join(found)


@pytest.mark.parametrize(
    ("entry", "complaint"),
    [
        ("absent", "missing"),
        ("function(a,c=)", "parameter c is called b"),
        ("function(a,b,c)", "too many"),
        ("function(a=,b=)", "missing a required"),
    ],
)
def test_the_check_can_fail(entry, complaint):
    class Owner:
        @staticmethod
        def function(a, b=1):
            pass

    assert complaint in " ".join(problems(Owner, None, entry))


def test_a_bindings_signature_is_seen():
    assert list(python_signature(driver.memcpy_htod_async).parameters) == ["dest", "src", "stream"]


def test_a_module_that_makes_no_arrays_is_the_same_object_under_both_names():
    modules = [path for path in NAMES if "." not in path]
    output = output_of(
        """
        import importlib, sys, cudrive
        cudrive.install_as_pycuda()
        for name in sys.argv[1:]:
            alias = importlib.import_module(f"pycuda.{name}")
            print(name if alias is sys.modules[f"cudrive.{name}"] else "differs")
        import pycuda
        for module in (pycuda.autoinit, pycuda.autoprimaryctx):
            assert module.context == pycuda.driver.Context.get_current()
            assert module.device == module.context.get_device()
        print(pycuda.VERSION, pycuda.VERSION_TEXT, repr(pycuda.VERSION_STATUS))
        """,
        *modules,
    )
    own = ("curandom", "gpuarray", "reduction")
    version = f"{cudrive.VERSION} {cudrive.VERSION_TEXT} {cudrive.VERSION_STATUS!r}"
    assert output.splitlines() == [
        *("differs" if name in own else name for name in modules),
        version,
    ]
