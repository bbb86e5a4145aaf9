"""Import order never matters, and a bad NumPy is an ImportError."""

import sysconfig
from pathlib import Path

import pytest
from smoke.layout import ALIASES, MODULES, PUBLIC_MODULES
from support import run_command

IMPORT_IN_ORDER = """
import importlib, sys

for name in sys.argv[1:]:
    importlib.import_module(name)
"""

ROUND_TRIP = """
import numpy, cudrive.autoinit, cudrive.driver as cuda

sent = numpy.arange(5.0)
assert (cuda.from_device_like(cuda.to_device(sent), sent) == sent).all()
print(numpy.__file__)
"""


@pytest.fixture(scope="session", params=["newest", "oldest"])
def numpy_folder(request, tmp_path_factory):
    """What to put on PYTHONPATH for that NumPy: nothing for the newest, which is installed."""
    if request.param == "newest":
        return None
    folder = tmp_path_factory.mktemp("oldest-numpy")
    pip = run_command(
        *("-m", "pip", "install", "--no-compile", "--only-binary=:all:", "--target", folder),
        *("--requirement", Path(__file__).with_name("oldest-numpy.txt")),
        timeout=500,
    )
    assert pip.returncode == 0, pip.stderr
    return folder


@pytest.mark.parametrize("module", ["cudrive._core", *PUBLIC_MODULES])
def test_a_module_imports_alone_before_and_after_numpy(output, numpy_folder, module):
    for order in ([module, "numpy"], ["numpy", module]):
        assert output(IMPORT_IN_ORDER, *order, PYTHONPATH=numpy_folder) == ""


def test_every_module_imports_and_arrays_reach_the_device(output, numpy_folder):
    numpy_file = output(IMPORT_IN_ORDER + ROUND_TRIP, *MODULES, *ALIASES, PYTHONPATH=numpy_folder)
    assert ("oldest-numpy" in numpy_file) == (numpy_folder is not None)


def test_importing_needs_no_driver(output):
    modules = [name for name in PUBLIC_MODULES if ".auto" not in name]
    assert output(IMPORT_IN_ORDER, *modules, CUDRIVE_DRIVER="absent") == ""


def test_a_free_threaded_python_keeps_its_gil_off(output):
    code = """
        import sys
        gil = getattr(sys, "_is_gil_enabled", lambda: True)
        before = gil()
        import cudrive.driver
        print(gil() == before)
    """
    assert output(code) == "True"


@pytest.mark.parametrize(
    "numpy_source",
    [
        pytest.param("raise ModuleNotFoundError(\"No module named 'numpy'\")", id="missing"),
        pytest.param("raise OSError('numpy could not load its libraries')", id="failing"),
        pytest.param("", id="empty"),
    ],
)
@pytest.mark.parametrize("module", ["cudrive._core", "cudrive.driver"])
def test_a_bad_numpy_is_an_import_error(output, tmp_path, module, numpy_source):
    (tmp_path / "numpy.py").write_text(numpy_source)
    code = f"""
        try:
            import {module}
        except ImportError as error:
            print(error)
    """
    assert "numpy" in output(code, PYTHONPATH=tmp_path).lower()


@pytest.mark.parametrize("neighbour", ["pyopencl", "google.protobuf.descriptor_pb2"])
@pytest.mark.parametrize("first", ["cudrive", "neighbour"])
def test_it_imports_beside_other_compiled_packages(child, neighbour, first):
    if neighbour == "pyopencl" and sysconfig.get_platform() == "win-arm64":
        pytest.skip("PyOpenCL has no wheel for Windows on ARM")
    order = ["cudrive.autoinit", neighbour]
    result = child(IMPORT_IN_ORDER + ROUND_TRIP, *(order if first == "cudrive" else order[::-1]))
    if result.returncode != 0:
        # PyOpenCL needs the system's OpenCL.dll, which a Windows machine with no GPU may lack.
        alone = child(IMPORT_IN_ORDER, neighbour)
        if "DLL load failed" in alone.stderr:
            pytest.skip(f"{neighbour} cannot be imported even alone")
    assert result.returncode == 0, result.stderr
