"""The doctor's report is safe to paste into a public issue, as text and as JSON."""

import json

import pytest
from failures.programs import SIMULATED
from support import run_command


def report(*options, **variables):
    child = run_command("-m", "cudrive", "doctor", *options, env=SIMULATED | variables, timeout=300)
    assert child.stderr == ""
    return child.stdout


def dying_with(folder, text):
    """The variables with which the doctor's child says `text` as its last words."""
    code = f"import os; print({text!r}, flush=True); os._exit(1)"
    (folder / "numpy.py").write_text(code, encoding="utf-8")
    return {"PYTHONPATH": folder}


@pytest.mark.parametrize("options", [[], ["--json"]], ids=["text", "json"])
def test_it_names_no_user_and_no_private_value(tmp_path, options):
    home = tmp_path / "Jane Dö"
    text = report(
        *options,
        HOME=home,
        USERPROFILE=home,
        USER="jdoe",
        CUDRIVE_CACHE_DIR=home / "cache",
        CUDA_HOME=tmp_path / "scratch-jdoe" / "cuda",
        CUDRIVE_LICENCE="swordfish",
        PYCUDA_DEFAULT_NVCC_FLAGS="-use_fast_math -DKEY=hunter2 -D PIN=opensesame -Iskunkworks",
    )
    for private in ("Jane", "jdoe", "swordfish", "hunter2", "opensesame", "skunkworks"):
        assert private not in text
    for useful in ("scratch-<user>", "CUDRIVE_LICENCE", "-use_fast_math -D<hidden> -D <hidden>"):
        assert useful in text
    assert "~/cache" in text.replace("\\\\", "/").replace("\\", "/")


QUOTED = {
    r"C:\Profiles\Zoë Doe\env": r"~\env",
    r"'c:\\profiles\\zo\xeb doe\\env'": r"'~\\env'",
    "C:/Profiles/Zo%C3%AB Doe/k.h(3)": "~/k.h(3)",
    r"D:\Users\ZOEDOE~1\AppData": r"D:\Users\<user>\AppData",
    "/mnt/c/Users/Pat O'Brien/lib:/home/other/lib": "/mnt/c/Users/<user>/lib:/home/<user>/lib",
    "/scratch/nvidia_2/lib, from nvidia": "/scratch/<user>_2/lib, from nvidia",
    "it had sword fish and -DKEY=hunter2.": "it had <hidden> and -D<hidden>.",
}


def test_what_a_dying_process_said_is_cleaned_too(tmp_path):
    text = report(
        "--json",
        **dying_with(tmp_path, "\n".join(QUOTED)),
        USERPROFILE="C:\\Profiles\\Zoë Doe",
        USERNAME="nvidia",
        PYCUDA_TOKEN="sword fish",
        NVCC_APPEND_FLAGS="-DKEY=hunter2",
        HOME="/",
    )
    assert json.loads(text)["steps"]["numpy"]["summary"].splitlines()[1:] == list(QUOTED.values())


@pytest.mark.parametrize(
    ("flags", "step", "said"),
    [
        ("-DthreadIdx=hunter2", "compile", "not with the options in PYCUDA_DEFAULT_NVCC_FLAGS"),
        ("--hunter2", "compile", "not with the options in PYCUDA_DEFAULT_NVCC_FLAGS"),
        ("-DA=1,affine=hunter2", "launch", "The module has: <hidden>."),
    ],
)
def test_an_error_does_not_quote_the_options(flags, step, said):
    text = report("--json", PYCUDA_DEFAULT_NVCC_FLAGS=flags)
    assert "hunter2" not in text
    assert said in json.loads(text)["steps"][step]["summary"]
