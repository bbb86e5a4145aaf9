"""A kernel compiles and runs from wherever the wheel is installed, and the process ends cleanly."""

import shutil
import sys
import sysconfig
from pathlib import Path

import pytest
from smoke.layout import PACKAGE
from support import run_command, run_program

# One header is NVIDIA's and one is cudrive's, so that both folders must be found.
KERNEL = '''
import numpy as np
import pycuda.autoinit
import pycuda.driver as cuda
from pycuda.compiler import SourceModule

triple = SourceModule("""
    #include <cuda_fp16.h>
    #include <stdint.h>
    extern "C" __global__ void triple(int32_t *values) { values[threadIdx.x] *= 3; }
""", no_extern_c=True).get_function("triple")
values = np.arange(4, dtype=np.int32)
triple(cuda.InOut(values), block=(4, 1, 1))
print(values.tolist())
'''
# What Windows answers on a volume that keeps no 8.3 names. Wine always makes one up.
NO_SHORT_NAMES = """
import ctypes

def long_name(name, buffer, size):
    buffer.value = name
    return len(name)

ctypes.windll.kernel32.GetShortPathNameW = long_name
"""

only_on_windows = pytest.mark.skipif(sys.platform != "win32", reason="only Windows has code pages")


def test_a_kernel_compiles_and_runs(output):
    assert output(KERNEL) == "[0, 3, 6, 9]"


def test_the_command_is_installed(clean_environment):
    command = Path(sysconfig.get_path("scripts"), "cudrive")
    result = run_program(command, "doctor", env=clean_environment)
    assert result.returncode == 0, result.stdout + result.stderr


@pytest.fixture(scope="module")
def foreign_home(tmp_path_factory):
    """A copy of this environment under an awkward name, which sees nothing of the original."""
    home = tmp_path_factory.mktemp("homes") / "Zoë's 程序 folder"
    assert run_command("-m", "venv", "--without-pip", home).returncode == 0
    unused = ("pip", "pyopencl*", "google", "_pytest", "pygments", "tests")
    unused += ("*.alt.*", "*JitLink*", "cub", "thrust")
    shutil.copytree(
        PACKAGE.parent,
        home / PACKAGE.parent.relative_to(sys.prefix),
        ignore=shutil.ignore_patterns(*unused),
        dirs_exist_ok=True,
    )
    yield home
    shutil.rmtree(home, ignore_errors=True)


@pytest.fixture
def in_foreign_home(foreign_home, clean_environment, tmp_path):
    """Run code there, with the cache and the temporary folder under such a name too."""
    own = tmp_path / "临时"
    own.mkdir()
    env = clean_environment | dict.fromkeys(("CUDRIVE_CACHE_DIR", "TEMP", "TMP"), own)
    python = foreign_home / Path(sys.executable).relative_to(sys.prefix)
    return lambda code, **more: run_program(python, "-c", code, env=env | more, timeout=400)


def test_a_folder_with_spaces_and_other_letters(in_foreign_home):
    result = in_foreign_home(
        KERNEL + "import sys; assert cuda.driver_path().startswith(sys.prefix)"
    )
    assert (result.returncode, result.stdout.strip()) == (0, "[0, 3, 6, 9]"), result.stderr


@only_on_windows
def test_such_a_folder_with_no_short_name(in_foreign_home, tmp_path):
    (tmp_path / "data").mkdir()
    result = in_foreign_home(NO_SHORT_NAMES + KERNEL, PROGRAMDATA=tmp_path / "data")
    assert (result.returncode, result.stdout.strip()) == (0, "[0, 3, 6, 9]"), result.stderr
    assert not list((tmp_path / "data").iterdir())


@only_on_windows
def test_headers_out_of_reach_are_explained(in_foreign_home):
    nowhere = "import os; os.environ.update(PROGRAMDATA='', PUBLIC='')"
    result = in_foreign_home(NO_SHORT_NAMES + nowhere + KERNEL)
    assert "letters outside Windows' code page" in result.stderr


@pytest.mark.parametrize(
    "leftovers",
    [
        pytest.param(
            "kept = [cuda.mem_alloc(64), cuda.pagelocked_empty(8, 'f'), cuda.Stream()]",
            id="resources",
        ),
        pytest.param(
            "cuda.Device(0).make_context(); kept = cuda.mem_alloc(64)", id="pushed context"
        ),
        pytest.param(
            "threading.Thread(target=allocate_forever, daemon=True).start(); started.wait()",
            id="daemon thread",
        ),
    ],
)
def test_the_exit_code_is_the_programs_own(child, leftovers):
    result = child(f"""
        import sys, threading
        import cudrive.autoinit, cudrive.driver as cuda

        started = threading.Event()

        def allocate_forever():
            cudrive.autoinit.context.push()
            while True:
                cuda.mem_alloc(64)
                started.set()

        {leftovers}
        sys.exit(7)
    """)
    assert result.returncode == 7, result.stderr
