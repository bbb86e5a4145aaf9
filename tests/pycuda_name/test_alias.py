"""Who answers `import pycuda`."""

import importlib.metadata
import json
from pathlib import Path

import pytest
from support import output_of, run_command, run_python

import cudrive

# Leaves Python as `pip install --target` would, which reads no .pth file.
FORGET_PTH = "import sys; sys.path[:] = [p for p in sys.path if not p.endswith('_alias')]"


@pytest.fixture
def other_pycuda(tmp_path):
    """A folder that holds a stand-in for an installed PyCUDA."""
    package = tmp_path / "site" / "pycuda"
    package.mkdir(parents=True)
    (package / "__init__.py").write_text("VERSION_TEXT = 'the other'")
    (package / "driver.py").write_text("from pycuda import VERSION_TEXT as WHO")
    return package.parent


@pytest.mark.parametrize(
    "order", ["pycuda.driver, cudrive.driver", "cudrive.driver, pycuda.driver"]
)
def test_both_import_orders_give_one_set_of_classes(order):
    output = output_of(f"""
        import {order}
        from pycuda._driver import LogicError
        print(pycuda.driver is cudrive.driver, LogicError is cudrive.driver.LogicError)
        print(cudrive.driver.__name__, cudrive.driver.__spec__.name)
    """)
    assert output.split() == ["True", "True", "cudrive.driver", "cudrive.driver"]


def test_submodules_are_attributes_but_none_makes_a_context_unasked():
    output = output_of("""
        import pycuda
        print(pycuda._driver.LogicError is pycuda.driver.LogicError, pycuda.tools.__name__)
        print(hasattr(pycuda, "autoinit"), hasattr(pycuda, "gl"))
        from pycuda import autoinit
        print(autoinit.context == pycuda.driver.Context.get_current())
    """)
    assert output.split() == ["True", "cudrive.tools", "False", "False", "True"]


@pytest.mark.parametrize("statement", ["import pycuda.sparse.cg", "from pycuda import sparse"])
def test_what_is_not_provided_says_so(statement):
    last_line = run_python(statement).stderr.splitlines()[-1]
    assert last_line.startswith("ImportError: pycuda.")
    assert "is not provided" in last_line


@pytest.mark.parametrize(
    "arrange",
    [
        "sys.path.insert(0, folder)",
        "sys.path.append(folder)",
        "sys.meta_path.append(Editable())",
    ],
)
def test_an_installed_pycuda_wins_wherever_it_is(other_pycuda, arrange):
    code = f"""
        import sys
        from importlib.machinery import PathFinder
        folder = sys.argv[1]

        class Editable:
            def find_spec(self, name, path, target=None):
                return PathFinder.find_spec(name, [folder]) if name == "pycuda" else None

        {arrange}
        import pycuda.driver
        print(pycuda.VERSION_TEXT, "and", pycuda.driver.WHO)
    """
    assert output_of(code, other_pycuda) == "the other and the other"


def test_a_folder_left_by_an_uninstall_does_not_win(tmp_path):
    (tmp_path / "pycuda" / "__pycache__").mkdir(parents=True)
    code = "import pycuda; print(pycuda.VERSION_TEXT)"
    assert output_of(code, cwd=tmp_path) == cudrive.VERSION_TEXT


@pytest.mark.parametrize(
    "arrange", ["sys.path.insert(0, sys.argv[1])", "sys.path.append(sys.argv[1])", FORGET_PTH]
)
def test_install_as_pycuda_chooses_cudrive_regardless(other_pycuda, arrange):
    code = f"""
        import sys, cudrive
        {arrange}
        first = sys.path[0]
        cudrive.install_as_pycuda()
        cudrive.install_as_pycuda()
        import pycuda
        print(pycuda.VERSION_TEXT, sys.path[0] == first)
    """
    assert output_of(code, other_pycuda) == f"{cudrive.VERSION_TEXT} True"


def test_install_as_pycuda_refuses_once_it_is_too_late(other_pycuda):
    child = run_python("import pycuda, cudrive; cudrive.install_as_pycuda()", cwd=other_pycuda)
    assert "RuntimeError: another pycuda is already imported" in child.stderr


def test_run_chooses_cudrive_in_spawned_workers_too(other_pycuda, tmp_path):
    script = tmp_path / "script.py"
    script.write_text(
        "import multiprocessing, pycuda\n"
        "def who():\n"
        "    print(pycuda.VERSION_TEXT, flush=True)\n"
        "if __name__ == '__main__':\n"
        "    who()\n"
        "    multiprocessing.get_context('spawn').Process(target=who).start()\n"
    )
    environment = {"PYTHONPATH": other_pycuda}
    assert run_command(script, env=environment).stdout.splitlines() == ["the other"] * 2
    chosen = run_command("-m", "cudrive", "run", script, env=environment)
    assert chosen.stdout.splitlines() == [cudrive.VERSION_TEXT] * 2


def test_the_doctor_names_the_other_provider(other_pycuda):
    environment = {"PYTHONPATH": other_pycuda, "CUDRIVE_DRIVER": other_pycuda / "absent"}
    report = json.loads(run_command("-m", "cudrive", "doctor", "--json", env=environment).stdout)
    finding = report["steps"]["pycuda"]
    assert finding["status"] == "warning"
    # The folders above these have the user's name in them, which the report hides.
    assert Path(finding["facts"]["path"]).parts[-3:] == (other_pycuda.name, "pycuda", "__init__.py")
    assert "cudrive run" in finding["remedy"]


def test_python_starts_without_running_cudrive_and_no_metadata_is_faked():
    assert output_of("import sys; print('cudrive' in sys.modules)") == "False"
    with pytest.raises(importlib.metadata.PackageNotFoundError):
        importlib.metadata.distribution("pycuda")


def test_debug_runs_a_script_with_debugging_on(tmp_path):
    script = tmp_path / "script.py"
    script.write_text("import sys, pycuda.driver as d; print(d.CUDA_DEBUGGING, *sys.argv[1:])")
    child = run_command("-m", "pycuda.debug", script, "--flag")
    assert child.stdout.split() == ["True", "--flag"], child.stderr
