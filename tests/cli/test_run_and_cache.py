"""`cudrive run` and `cudrive cache`."""

import importlib.metadata

import pytest
from support import run_command

import cudrive
from cudrive.compiler import SourceModule

SOUND_SCRIPT = """
import atexit, pickle, sys
import neighbour

def größe(x: int):
    print(pickle.dumps(größe))

atexit.register(größe, 0)
print(__name__, __file__, sys.argv, sys.path[0], größe.__annotations__)
sys.exit(neighbour.CODE)
"""


@pytest.fixture(scope="module")
def main():
    """What the installed `cudrive` program calls."""
    (script,) = importlib.metadata.entry_points(group="console_scripts", name="cudrive")
    return script.load()


def command(*arguments, **options):
    return run_command("-m", "cudrive", *arguments, **options)


@pytest.mark.parametrize(
    "source",
    [
        SOUND_SCRIPT.replace("\n", "\r\n").encode("utf-8-sig"),
        b"def fail():\n    raise KeyError(3)\nfail()",
        b"x = = 1",
    ],
    ids=["sound", "traceback", "syntax"],
)
def test_a_script_runs_as_under_python(tmp_path, source):
    folder = tmp_path / "my größe"
    folder.mkdir()
    (folder / "neighbour.py").write_text("CODE = 5")
    (folder / "script.py").write_bytes(source)
    program = [folder / "script.py", "-h", "--", "two words", "-m"]
    ours, pythons = command("run", *program), run_command(*program)
    assert (ours.returncode, ours.stdout, ours.stderr) == (
        pythons.returncode,
        pythons.stdout,
        pythons.stderr,
    )


def test_a_module_runs(tmp_path):
    (tmp_path / "program.py").write_text("import sys; print(__name__, *sys.argv[1:])")
    assert command("run", "-m", "program", "-x", cwd=tmp_path).stdout.split() == ["__main__", "-x"]


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ([], "required"),
        (["docter"], "doctor"),
        (["run"], "name the program"),
        (["run", "absent.py"], "cannot open absent.py"),
        (["cache", "wipe"], "clear"),
        (["doctor", "--timeout", "nan"], "above 0"),
    ],
)
def test_a_bad_command_line_is_explained(main, capsys, arguments, complaint):
    with pytest.raises(SystemExit, match="2"):
        main(arguments)
    assert complaint in capsys.readouterr().err.splitlines()[-1]


def test_the_version(main, capsys):
    with pytest.raises(SystemExit, match="0"):
        main(["--version"])
    assert capsys.readouterr().out == f"cudrive {cudrive.__version__}\n"


def test_the_cache_is_shown_and_cleared_and_other_files_stay(
    main, capsys, context, tmp_path, monkeypatch
):
    monkeypatch.setenv("CUDRIVE_CACHE_DIR", str(tmp_path))
    (tmp_path / "notes.txt").write_text("mine")
    SourceModule("__global__ void shown_in_the_cache() {}")

    assert main(["cache"]) == 0
    assert capsys.readouterr().out.startswith(f"Folder:  {tmp_path}\nEntries: 1\n")
    assert main(["cache", "clear"]) == 0
    assert capsys.readouterr().out.startswith(
        f"Entries removed: 1\nFolder:  {tmp_path}\nEntries: 0\n"
    )
    assert (tmp_path / "notes.txt").read_text() == "mine"

    monkeypatch.setenv("CUDRIVE_CACHE_LIMIT", "plenty")
    assert main(["cache"]) == 1
    assert "CUDRIVE_CACHE_LIMIT" in capsys.readouterr().err
