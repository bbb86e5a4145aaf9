"""`cudrive run` and `cudrive cache`."""

import importlib.metadata

import pytest
from support import output_of, run_command

import cudrive


def command(*arguments, **options):
    return run_command("-m", "cudrive", *arguments, **options)


@pytest.mark.parametrize(
    "source",
    [
        b"import sys; print(__name__, __file__, sys.argv, sys.path[0])",
        b"import neighbour; raise SystemExit(neighbour.CODE)",
        b"def fail():\n    raise KeyError(3)\nfail()",
        b"x = = 1",
        b"\xef\xbb\xbfprint('gr\xc3\xbc\xc3\x9fe')\r\n",
        b"import atexit, pickle\ndef f(): pass\natexit.register(lambda: print(pickle.dumps(f)))",
        b"def f(x: int): pass\nprint(f.__annotations__)",
    ],
    ids=["identity", "exit code", "traceback", "syntax", "BOM", "exit handler", "annotations"],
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
def test_a_bad_command_line_is_explained(arguments, complaint):
    child = command(*arguments)
    assert child.returncode == 2
    assert complaint in child.stderr.splitlines()[-1]


def test_the_console_script_gives_the_version(capsys):
    (script,) = importlib.metadata.entry_points(group="console_scripts", name="cudrive")
    with pytest.raises(SystemExit):
        script.load()(["--version"])
    assert capsys.readouterr().out == f"cudrive {cudrive.__version__}\n"


def test_the_cache_is_shown_and_cleared_and_other_files_stay(tmp_path):
    environment = {"CUDRIVE_CACHE_DIR": tmp_path}
    (tmp_path / "notes.txt").write_text("mine")
    compile_one = (
        "from cudrive.compiler import compile; compile('__global__ void k() {}', arch='sm_75')"
    )
    output_of(compile_one, env=environment)

    shown = command("cache", env=environment).stdout
    assert str(tmp_path) in shown
    assert "Entries: 1\n" in shown
    cleared = command("cache", "clear", env=environment).stdout
    assert "Entries removed: 1\n" in cleared
    assert "Entries: 0\n" in cleared
    assert (tmp_path / "notes.txt").read_text() == "mine"
