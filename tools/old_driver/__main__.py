"""Run a command with the GPU's driver posing as an older one, on Linux.

    python tools/old_driver 12.0 pytest -n 8

cudrive then uses no entry point that is newer than that version. All else is the real driver's, so
this tests cudrive's paths for old drivers, and not the old drivers themselves.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from cudrive import driver

HERE = Path(__file__).parent


def version_number(text: str) -> int:
    major, minor = map(int, text.split("."))
    return 1000 * major + 10 * minor


def build_shim(version: int, folder: Path) -> Path:
    """The loader finds every symbol that the shim lacks in the driver, which it is linked to."""
    real, shim = Path(driver.driver_path()), folder / "libcuda_shim.so"
    compile_only = ["cc", "-shared", "-fPIC", f"-DVERSION={version}", str(HERE / "shim.c")]
    link = ["-Wl,--no-as-needed", str(real), "-Xlinker", f"-rpath={real.parent}", "-o", str(shim)]
    subprocess.run([*compile_only, *link], check=True)
    return shim


def main() -> int:
    parser = argparse.ArgumentParser(prog="old_driver", description=__doc__.partition("\n")[0])
    parser.add_argument(
        "--any-compiler",
        action="store_true",
        help="tell the compiler the true version, for a machine that has only CUDA 13's",
    )
    parser.add_argument("version", type=version_number, help="such as 12.0")
    parser.add_argument("command", nargs=argparse.REMAINDER)
    options = parser.parse_args()
    if not options.command:
        parser.error("give a command to run")

    with tempfile.TemporaryDirectory() as folder:
        shim = build_shim(options.version, Path(folder))
        environment = dict(os.environ, CUDRIVE_DRIVER=str(shim))
        if options.any_compiler:
            paths = [str(HERE / "any_compiler"), os.environ.get("PYTHONPATH")]
            environment["PYTHONPATH"] = os.pathsep.join(filter(None, paths))
            environment["TRUE_DRIVER_VERSION"] = str(driver.get_driver_version())
        return subprocess.run(options.command, env=environment, check=False).returncode


if __name__ == "__main__":
    sys.exit(main())
