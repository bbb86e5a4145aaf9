"""`cudrive stand-in`, as pip and uv see it. No test here reaches an index."""

import json
import os
import site
import sys
import zipfile
from dataclasses import dataclass
from pathlib import Path

import pytest
from support import run_command, run_program

VERSION = "2026.1+cudrive"
WHEEL = f"pycuda-{VERSION}-py3-none-any.whl"


@dataclass
class Environment:
    """An empty virtual environment that sees this one's cudrive, pip and uv."""

    python: Path
    packages: Path

    def run(self, *arguments):
        return run_program(self.python, *arguments, cwd=self.packages.parent)

    def stand_in(self):
        return self.run("-m", "cudrive", "stand-in")

    def installer(self, name, command, *arguments):
        if name == "uv":
            return run_command("-m", "uv", "pip", command, "--python", self.python, *arguments)
        confirmation = ["--yes"] * (command == "uninstall")
        return self.run("-m", "pip", "--isolated", command, *arguments, *confirmation)

    def add(self, name, version, *requirements):
        folder = self.packages / f"{name}-{version}.dist-info"
        folder.mkdir()
        (folder / "METADATA").write_text(metadata(name, version, *requirements))

    def diagnosis(self):
        return json.loads(self.run("-m", "cudrive", "doctor", "--json").stdout)["steps"]["pycuda"]


def metadata(name, version, *requirements):
    lines = [f"Requires-Dist: {requirement}\n" for requirement in requirements]
    return "".join([f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n", *lines])


@pytest.fixture
def environment(tmp_path):
    home = tmp_path / "environment"
    assert run_command("-m", "venv", "--without-pip", home).returncode == 0
    (packages,) = home.glob("[Ll]ib/**/site-packages")
    lines = [f"import site; site.addsitedir({folder!a})\n" for folder in site.getsitepackages()]
    (packages / "outer.pth").write_text("".join(lines))
    return Environment(home / ("Scripts/python.exe" if os.name == "nt" else "bin/python"), packages)


@pytest.fixture(params=["pip", "uv"])
def installer(request, environment):
    pytest.importorskip(request.param)
    if request.param == "uv":
        if sys.platform == "win32" and "WINEPREFIX" in os.environ:
            pytest.skip("uv needs a later Wine")
        environment.add("cudrive", "0.1.0")  # uv does not follow .pth files.
    return request.param


@pytest.fixture
def dependent(tmp_path):
    """The wheel of a package that requires PyCUDA."""
    wheel = tmp_path / "dependent-1-py3-none-any.whl"
    with zipfile.ZipFile(wheel, "w") as archive:
        for name, text in {
            "METADATA": metadata("dependent", "1", "pycuda>=2021.1"),
            "WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
            "RECORD": "",
        }.items():
            archive.writestr(f"dependent-1.dist-info/{name}", text)
    return wheel


def test_a_package_that_requires_pycuda_installs_and_the_stand_in_uninstalls(
    environment, installer, dependent
):
    refused = environment.installer(installer, "install", "--no-index", dependent)
    assert refused.returncode != 0
    assert "pycuda" in refused.stderr

    assert VERSION in environment.stand_in().stdout
    result = environment.installer(installer, "install", "--no-index", dependent)
    assert result.returncode == 0, result.stderr

    result = environment.installer(installer, "uninstall", "pycuda")
    assert result.returncode == 0, result.stderr
    assert not list(environment.packages.glob("*pycuda*"))
    assert environment.run("-c", "import pycuda").returncode == 0


def test_the_wheel_satisfies_the_requirement(environment, installer, dependent, tmp_path):
    folder = tmp_path / "new" / "wheels"
    written = run_command("-m", "cudrive", "stand-in", "--wheel", folder)
    assert written.stdout.strip() == str(folder / WHEEL)
    options = ("--no-index", "--find-links", folder)
    result = environment.installer(installer, "install", *options, dependent)
    assert result.returncode == 0, result.stderr
    assert "already" in environment.stand_in().stdout


def test_the_wheel_has_no_code_no_date_and_says_what_it_is(tmp_path):
    run_command("-m", "cudrive", "stand-in", "--wheel", tmp_path)
    with zipfile.ZipFile(tmp_path / WHEEL) as archive:
        names = {Path(entry.filename).name: entry.date_time[0] for entry in archive.infolist()}
        text = archive.read(f"pycuda-{VERSION}.dist-info/METADATA").decode()
    assert names == {"METADATA": 1980, "WHEEL": 1980, "RECORD": 1980}
    assert "Summary: Not PyCUDA" in text
    assert "Requires-Dist: cudrive\n" in text


@pytest.mark.parametrize("has_record", [True, False])
def test_a_real_pycuda_is_left_alone(environment, has_record):
    if has_record:
        environment.add("pycuda", "2025.1")
    else:
        (environment.packages / "pycuda.py").touch()
    before = sorted(environment.packages.iterdir())
    result = environment.stand_in()
    assert result.returncode == 1
    assert "does not replace it" in result.stderr
    assert ("PyCUDA 2025.1" if has_record else "pycuda.py") in result.stderr
    assert sorted(environment.packages.iterdir()) == before


def test_a_folder_that_cannot_be_made_is_an_error(tmp_path):
    (tmp_path / "taken").touch()
    result = run_command("-m", "cudrive", "stand-in", "--wheel", tmp_path / "taken")
    assert result.returncode == 1
    assert result.stderr.startswith("cudrive stand-in:")
    assert "taken" in result.stderr


def test_the_doctor_suggests_and_recognises_it(environment):
    environment.add("needy", "1", "PyCUDA (>=2016.1)")
    environment.add("optional", "1", 'pycuda; extra == "cuda"', "pycuda-extras")
    finding = environment.diagnosis()
    assert (finding["status"], finding["facts"]["required_by"]) == ("warning", ["needy"])
    assert "`cudrive stand-in`" in finding["remedy"]

    environment.stand_in()
    finding = environment.diagnosis()
    assert (finding["status"], finding["facts"]["stand_in"]) == ("ok", True)
