"""Builds the simulator with ASan and UBSan, and feeds it real kernels and damaged PTX.

`nox -s sanitize` runs it, on Linux, with cudrive, NVRTC, pytest, CMake and Ninja installed.
"""

import argparse
import importlib.util
import os
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
LIBRARY = "libcudrive_simulator.so"
FLAGS = (
    "-Og -g1 -fsanitize=address,undefined,float-cast-overflow -fno-sanitize=vptr "
    "-fno-sanitize-recover=all -D_GLIBCXX_ASSERTIONS"
)
TESTS = (
    "checks/test_pairs.py",
    "checks/test_reports.py",
    "checks/test_silence.py",
    "simulator/hopper",
    "simulator/instructions",
    "simulator/test_kernel_faults.py",
    "simulator/test_kernel_features.py",
    "simulator/test_kernel_loading.py",
    "simulator/test_entry_points.py",
    "driver/test_textures.py",
)


def run(*command: str | Path, env: dict[str, str] | None = None) -> None:
    print("+", *command, flush=True)
    status = subprocess.run(command, env=env, cwd=ROOT, check=False).returncode
    if status != 0:
        sys.exit(f"sanitize: that command failed with status {status}")


def build(folder: Path) -> Path:
    settings = {
        "CMAKE_BUILD_TYPE": "",
        "CMAKE_CXX_FLAGS": FLAGS,
        "CUDRIVE_EXTENSION": "OFF",
        "Python_EXECUTABLE": sys.executable,
    }
    definitions = (f"-D{name}={value}" for name, value in settings.items())
    run("cmake", "-S", ROOT, "-B", folder, "-G", "Ninja", *definitions)
    run("cmake", "--build", folder, "--parallel", str(os.cpu_count() or 1))
    return folder / "src" / "simulator" / LIBRARY


def copy_package_with(simulator: Path, folder: Path) -> None:
    """Copy the installed cudrive into `folder`, with `simulator` in place of its own."""
    installed = importlib.util.find_spec("cudrive")
    if installed is None or installed.origin is None:
        sys.exit("sanitize: install cudrive first")
    shutil.rmtree(folder, ignore_errors=True)
    shutil.copytree(Path(installed.origin).parent, folder / "cudrive")
    shutil.copy(simulator, folder / "cudrive" / LIBRARY)


def runtime_library(name: str) -> str:
    command = [os.environ.get("CXX", "c++"), f"-print-file-name={name}"]
    return subprocess.check_output(command, text=True).strip()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--folder", type=Path, default=ROOT / "build" / "sanitize")
    parser.add_argument("--mutants", type=int, default=3000, help="how many damaged inputs")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    folder = arguments.folder.resolve()
    copy_package_with(build(folder / "cmake"), folder / "site")
    env = {
        **os.environ,
        "PYTHONPATH": str(folder / "site"),
        "CUDRIVE_DRIVER": "sim",
        "CUDRIVE_SIM_GPU": "sm_90",
        "CUDRIVE_CACHE_DIR": str(folder / "kernels"),
        # Python is not instrumented, and ASan must find the C++ runtime when it starts.
        "LD_PRELOAD": " ".join(map(runtime_library, ("libasan.so", "libstdc++.so"))),
        # Python and the simulator leave their global state allocated on purpose.
        "ASAN_OPTIONS": "detect_leaks=0:allocator_may_return_null=1:malloc_context_size=2",
        "UBSAN_OPTIONS": "print_stacktrace=1",
    }
    tests = (ROOT / "tests" / name for name in TESTS)
    run(sys.executable, "-m", "pytest", "--quiet", "--capture=sys", *tests, env=env)
    mutation = (str(arguments.mutants), str(arguments.seed), folder / "last-input.ptx")
    run(sys.executable, "-m", "tools.checks.sanitize_mutants", *mutation, env=env)


if __name__ == "__main__":
    main()
