"""`cudrive doctor`, on this machine and on simulated broken ones."""

import json
import sys

import pytest
from failures.programs import SIMULATED, with_fault
from support import run_command

STEPS = "python numpy extension pycuda driver devices context compiler cache compile launch"
SEGMENTATION_FAULT = "0xC0000005 (access violation)" if sys.platform == "win32" else "SIGSEGV"


def examine(*options, env=None):
    """Return the steps of the JSON report, having checked what holds for every report."""
    child = run_command("-m", "cudrive", "doctor", "--json", *options, env=env, timeout=300)
    assert child.stderr == ""
    report = json.loads(child.stdout)
    steps = report["steps"]
    assert list(steps)[:11] == STEPS.split()
    healthy = steps["launch"]["status"] == "ok" and not having("failed", steps)
    assert (report["healthy"], child.returncode) == (healthy, 0 if healthy else 1)
    assert all(steps[step]["remedy"] for step in having("failed", steps) + having("warning", steps))
    return steps


def having(status, steps):
    return [step for step, finding in steps.items() if finding["status"] == status]


def at_start_up(folder, code):
    """The environment in which the doctor and its child run `code` first."""
    (folder / "sitecustomize.py").write_text(code)
    return {**SIMULATED, "PYTHONPATH": folder}


def test_this_machine_is_healthy():
    steps = examine()
    assert having("ok", steps) == STEPS.split()
    assert steps["launch"]["facts"]["kernels"] == ["built-in", "compiled"]
    assert steps["pycuda"]["facts"]["provider"] == "cudrive"


@pytest.mark.parametrize(
    ("environment", "step", "advice"),
    [
        (with_fault("load:34"), "driver", "stub"),
        (with_fault("cuInit:803"), "devices", "Restart after a driver update"),
        ({"CUDRIVE_SIM_VERSION": 11080}, "driver", "too old"),
        ({"CUDRIVE_SIM_DEVICES": 0, "CUDA_VISIBLE_DEVICES": None}, "devices", "nvidia-smi -L"),
        ({"CUDA_DEVICE": "first"}, "context", "CUDA_DEVICE"),
        (with_fault("cuDevicePrimaryCtxRetain:46"), "context", "exclusive"),
        ({"CUDRIVE_DRIVER": "absent.bin"}, "driver", "Unset CUDRIVE_DRIVER"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_broken_machine_gets_its_remedy(environment, step, advice):
    steps = examine(env={**SIMULATED, **environment})
    assert having("failed", steps) == [step]
    assert advice in steps[step]["remedy"]


def test_a_hidden_device_is_recognised():
    steps = examine(env={"CUDA_VISIBLE_DEVICES": "-1"})
    assert having("failed", steps) == ["devices"]
    assert "CUDA_VISIBLE_DEVICES is '-1'" in steps["devices"]["remedy"]


@pytest.mark.parametrize(
    ("fault", "step", "call", "ending"),
    [
        ("load:crash", "driver", "loadDriver", SEGMENTATION_FAULT),
        ("cuInit:exit", "devices", "cuInit", "exited with code"),
        (
            "cuDevicePrimaryCtxRetain:crash",
            "context",
            "cuDevicePrimaryCtxRetain",
            SEGMENTATION_FAULT,
        ),
    ],
)
def test_a_death_names_the_step_the_call_and_the_signal(fault, step, call, ending):
    steps = examine(env=with_fault(fault))
    assert having("failed", steps) == [step]
    assert steps[step]["facts"]["call"] == call
    assert ending in steps[step]["summary"]
    assert steps["cache"]["status"] == "ok"


def test_a_hang_is_cut_short():
    steps = examine("--timeout", 10, env=with_fault("cuInit:hang"))
    assert steps["devices"]["summary"].startswith(
        "the process hung for 10 s in the driver call cuInit"
    )


def test_a_quiet_exit_is_not_taken_for_health(tmp_path):
    (tmp_path / "numpy.py").write_text("import os; print('last words', flush=True); os._exit(0)")
    steps = examine(env={"PYTHONPATH": tmp_path})
    assert having("failed", steps) == ["numpy"]
    assert steps["numpy"]["summary"].splitlines() == [
        "the process exited with code 0 outside any driver call",
        "last words",
    ]


def test_it_runs_without_the_extension(tmp_path):
    steps = examine(env=at_start_up(tmp_path, "import sys; sys.modules['cudrive._core'] = None"))
    assert having("failed", steps) == ["extension"]
    assert "cudrive._core" in steps["extension"]["summary"]


def test_a_wrong_result_is_caught():
    steps = examine(env={"PYCUDA_DEFAULT_NVCC_FLAGS": "-DblockDim=gridDim"})
    assert (
        "the compiled kernel ran, but 180 of its 256 results are wrong"
        in steps["launch"]["summary"]
    )


def test_a_missing_compiler_is_only_a_warning(tmp_path):
    steps = examine(env={"CUDRIVE_COMPILER": "nvrtc", "CUDRIVE_NVRTC": tmp_path})
    assert (having("warning", steps), having("failed", steps)) == (["compiler"], [])
    assert steps["launch"]["facts"]["kernels"] == ["built-in"]


def test_an_unsuitable_compiler_is_a_failure(tmp_path):
    posix_names = ["libnvrtc.so.11", "libnvrtc-builtins.so.11.8"]
    for name in [*posix_names, "nvrtc64_112_0.dll", "nvrtc-builtins64_118.dll"]:
        (tmp_path / name).touch()
    steps = examine(env={"CUDRIVE_COMPILER": "nvrtc", "CUDRIVE_NVRTC": tmp_path})
    assert having("failed", steps) == ["compiler"]
    assert "NVRTC 11.8" in steps["compiler"]["summary"]
    assert steps["launch"]["status"] == "ok"


def test_the_text_report_shows_an_unusable_cache_on_any_console(tmp_path):
    (tmp_path / "file").touch()
    environment = {
        **SIMULATED,
        "CUDRIVE_CACHE_DIR": tmp_path / "file" / "größe",
        "PYTHONIOENCODING": "ascii",
    }
    child = run_command("-m", "cudrive", "doctor", env=environment)
    assert child.returncode == 0, child.stdout + child.stderr
    assert "\nwarning  cache       cannot write in " in child.stdout
    assert "Remedy: Kernels still run" in child.stdout
    assert child.stdout.endswith("on the simulator. No GPU was checked.\n")
