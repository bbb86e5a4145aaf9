"""Under WSL, only WSL's own driver library reaches the GPU. Copies of the simulator play both."""

import shutil
import sys

import pytest
from failures.programs import with_fault
from support import output_of, run_command, run_program, run_python

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="WSL is Linux")

OWN = "/usr/lib/wsl/lib/libcuda.so.1"
SHOW_DRIVER = "import cudrive.driver as cuda; print(cuda.driver_path(), flush=True); cuda.init()"


@pytest.fixture
def stray(tmp_path):
    """A driver library that comes first on the search path."""
    simulator = output_of(SHOW_DRIVER, env={"CUDRIVE_DRIVER": "sim"})
    return shutil.copy(simulator, tmp_path / "libcuda.so.1")


def test_with_no_device_the_error_and_the_doctor_name_both_files(stray):
    env = with_fault("cuInit:100") | {"CUDRIVE_DRIVER": stray, "WSL_DISTRO_NAME": "Ubuntu"}
    error = run_python("import pycuda.autoinit", env=env).stderr
    assert f"The driver library is {stray}, but under WSL only {OWN}" in error
    doctor = run_command("-m", "cudrive", "doctor", env=env).stdout
    assert f"{stray.parent.name}/libcuda.so.1, but under WSL only {OWN}" in doctor


def test_wsls_library_wins_over_the_search_path(stray, tmp_path):
    layer = tmp_path / "layer"
    (layer / "wsl" / "lib").mkdir(parents=True)
    shutil.copy(stray, layer / "wsl" / "lib")
    # The folder appears in /usr/lib for this child alone.
    mount = 'mount -t overlay overlay -o "lowerdir=$0:/usr/lib" /usr/lib && exec "$@"'
    in_wsl = ("unshare", "--map-root-user", "--mount", "sh", "-c", mount, layer)
    if not shutil.which("unshare") or run_program(*in_wsl, "true").returncode:
        pytest.skip("this user may not make a private mount")

    env = with_fault("cuInit:100") | {"CUDRIVE_DRIVER": None, "LD_LIBRARY_PATH": tmp_path}
    child = run_program(*in_wsl, sys.executable, "-c", SHOW_DRIVER, env=env)
    assert child.stdout.strip() == OWN
    assert f"WSL's own driver library, {OWN}, was loaded" in child.stderr
