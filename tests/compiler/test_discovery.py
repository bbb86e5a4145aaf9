"""Finding a compiler in a Python that has none of NVIDIA's wheels."""

import sys
from pathlib import Path

import pytest
from compiler.kernels import needs_nvcc
from support import run_command

import cudrive
from cudrive import _core
from cudrive.compiler import describe_compiler

pytestmark = [
    pytest.mark.skipif(sys.platform == "win32", reason="builds a Python path from symbolic links"),
    pytest.mark.skipif(
        any(Path("/usr/local/cuda").glob("lib*/libnvrtc.so.*")), reason="the toolkit has an NVRTC"
    ),
]

PROGRAM = """
import site, sys
site.PREFIXES.clear()
site.ENABLE_USER_SITE = False
from cudrive.compiler import compile
print(compile("").compiler.name, "cuda.pathfinder" in sys.modules)
"""


@pytest.fixture
def compile_in_bare_python(tmp_path):
    """Run with a path that holds links to every installed package but `nvidia`."""
    packages = tmp_path / "packages"
    (packages / "cudrive").mkdir(parents=True)
    # An editable install keeps the extension apart from the Python files.
    for folder in {Path(cudrive.__file__).parent, Path(_core.__file__).parent}:
        link_contents(folder, packages / "cudrive")
    for entry in filter(lambda entry: entry.endswith("-packages"), sys.path):
        link_contents(Path(entry), packages)

    def run(**settings):
        unset = ("CUDA_HOME", "CUDA_PATH", "CONDA_PREFIX", "CUDRIVE_NVRTC", "CUDRIVE_COMPILER")
        env = {
            **dict.fromkeys((*unset, "LD_LIBRARY_PATH")),
            "PYTHONPATH": packages,
            "CUDRIVE_DRIVER": "sim",
            "CUDRIVE_CACHE_DIR": tmp_path / "cache",
        }
        child = run_command("-S", "-c", PROGRAM, env=env | settings)
        return (child.stdout + child.stderr).strip()

    return run


def link_contents(folder, links):
    for path in folder.glob("*"):
        if path.name != "nvidia" and not (links / path.name).exists():
            (links / path.name).symlink_to(path)


def test_with_no_compiler_the_error_says_what_to_install(compile_in_bare_python):
    report = compile_in_bare_python(CUDRIVE_COMPILER="nvrtc")
    assert "CompilerNotFoundError: NVRTC, the CUDA compiler, was not found" in report
    assert "extra cu12" in report


@needs_nvcc
def test_nvcc_steps_in_when_there_is_no_nvrtc(compile_in_bare_python):
    assert compile_in_bare_python() == "nvcc True"


def test_an_nvrtc_on_the_library_path_is_found_and_remembered(compile_in_bare_python):
    folder = Path(describe_compiler((7, 5), 13000).path).parent
    assert compile_in_bare_python(LD_LIBRARY_PATH=folder) == "nvrtc True"
    assert compile_in_bare_python(LD_LIBRARY_PATH=folder) == "nvrtc False"
