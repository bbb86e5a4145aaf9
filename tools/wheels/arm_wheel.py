"""Builds and proves the aarch64 wheel on x86_64 Linux."""

import nox

from tools.platforms import qemu
from tools.project import groups, option_parser, parse_with_pytest_arguments
from tools.wheels.installed import installed

PYTHON = "3.12"
# Emulation is slow, so only the tests run in which the processor can make a difference.
TESTS = (
    "tests/smoke",
    "--deselect=tests/smoke/test_imports.py::test_a_module_imports_alone_before_and_after_numpy",
    "tests/test_threads.py",
    "--deselect=tests/test_threads.py::test_array_expressions_and_reductions",
    "tests/compiler/test_build.py::test_it_loads_and_runs",
    "tests/compiler/test_build.py::test_launches_are_typed",
    "tests/compiler/test_host.py",
    "tests/driver/test_launch.py",
    "tests/driver/test_launch_checks.py",
    "tests/driver/test_textures.py::test_filtering_gives_one_nan_whatever_went_in",
    "tests/driver/test_typed_launches.py",
    "tests/simulator/test_kernel_faults.py",
    "tests/simulator/test_kernel_features.py",
    "tests/simulator/hopper/test_same_bits.py",
    "tests/simulator/instructions/test_nans.py",
    "tests/tools/test_c_types.py",
)
VARIABLES = {
    "CUDRIVE_DRIVER": "sim",
    "CUDRIVE_SIM_GPU": "sm_90",
    # The emulated Python could start this machine's nvcc, which compiles for x86_64.
    "CUDRIVE_COMPILER": "nvrtc",
}


def build_and_test(session: nox.Session) -> None:
    parser = option_parser(session)
    parser.add_argument("--build-only", action="store_true", help="stop after the audit")
    options, for_pytest = parse_with_pytest_arguments(session, parser)
    qemu.require(session)
    wheel = qemu.build_wheel(session, PYTHON)
    session.install(*groups("audit"))
    session.run("python", "-m", "tools.wheels.audit", wheel)
    if not options.build_only:
        with installed(session, wheel) as target:
            target.run_suite(*(for_pytest or TESTS), env=VARIABLES)
    session.log(f"Made {wheel}")
