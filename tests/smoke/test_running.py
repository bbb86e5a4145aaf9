"""A kernel compiles and runs from wherever the wheel is installed, and the process ends cleanly."""

import os
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest
from smoke.layout import PACKAGE
from support import run_command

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


def test_a_kernel_compiles_and_runs(output):
    assert output(KERNEL) == "[0, 3, 6, 9]"


def test_the_command_is_installed(clean_environment):
    command = Path(sysconfig.get_path("scripts"), "cudrive")
    result = run_program(command, "doctor", variables=clean_environment)
    assert result.returncode == 0, result.stdout + result.stderr


def test_a_folder_with_spaces_and_other_letters(clean_environment, tmp_path):
    home = tmp_path / "Zoë's 程序 folder"
    assert run_command("-m", "venv", "--without-pip", home).returncode == 0
    packages = home / PACKAGE.parent.relative_to(sys.prefix)
    for name in ("cudrive", "nvidia"):
        shutil.copytree(PACKAGE.parent / name, packages / name)
    for path in PACKAGE.parent.glob("nvidia*.dist-info"):
        shutil.copytree(path, packages / path.name)
    shutil.copy(PACKAGE.parent / "cudrive.pth", packages)
    (packages / "others.pth").write_text(f"{PACKAGE.parent}\n")

    python = home / Path(sys.executable).relative_to(sys.prefix)
    code = KERNEL + "import sys; assert cuda.driver_path().startswith(sys.prefix)"
    variables = clean_environment | {"CUDRIVE_CACHE_DIR": home / "cache"}
    result = run_program(python, "-c", code, variables=variables)
    assert (result.returncode, result.stdout.strip()) == (0, "[0, 3, 6, 9]"), result.stderr


def run_program(*command, variables):
    env = {name: str(value) for name, value in (os.environ | variables).items() if value}
    return subprocess.run(
        command,
        env=env,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        errors="replace",
        check=False,
    )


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
