"""Spoils a good wheel, to show that the checks can fail. Run by `nox -s controls -- WHEEL`."""

import base64
import hashlib
import shlex
import subprocess
import sys
import zipfile
from dataclasses import dataclass
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
sys.path.insert(0, str(ROOT))


def pytest_addoption(parser):
    parser.addoption("--wheel", required=True, help="a wheel that passes the checks")
    parser.addoption("--target-python", required=True, help="the command of the wheel's Python")
    parser.addoption("--compiler", required=True, help="a GCC command that finds its headers")
    parser.addoption("--libraries", default="", help="what an extension for it is linked with")


@dataclass
class Control:
    """A wheel's name and files, to be changed and then put through a check."""

    name: str
    files: dict[str, bytes]
    folder: Path
    config: pytest.Config

    @property
    def for_windows(self):
        return "win_amd64" in self.name

    @property
    def extension(self):
        (name,) = (name for name in self.files if name.startswith("cudrive/_core.cp"))
        return name

    def command(self, option):
        return shlex.split(self.config.getoption(option))

    def compile(self, source, output, *options):
        command = [*self.command("compiler"), "-shared", "-fPIC", source, "-o", output, *options]
        subprocess.run(command, cwd=self.folder, check=True)
        return self.folder / output

    def rebuild_extension(self, *options):
        source = Path(__file__).with_name("control.cpp")
        options = ["-fvisibility=hidden", *options, *self.command("libraries")]
        self.files[self.extension] = self.compile(source, "control.bin", *options).read_bytes()

    def audit(self, *, record=True):
        """Audit the files as a wheel, whose RECORD is brought up to date unless told otherwise."""
        (record_name,) = (name for name in self.files if name.endswith("/RECORD"))
        if record:
            rows = (
                f"{name},sha256={digest(data)},{len(data)}\n" for name, data in self.files.items()
            )
            self.files[record_name] = "".join(rows).encode()
        with zipfile.ZipFile(self.folder / self.name, "w", zipfile.ZIP_DEFLATED) as archive:
            for name, data in self.files.items():
                archive.writestr(name, data)
        return run(sys.executable, "-m", "tools.wheels.audit", self.folder / self.name)

    def smoke(self):
        site = self.folder / "site"
        for name, data in self.files.items():
            if not name.endswith("/"):
                (site / name).parent.mkdir(parents=True, exist_ok=True)
                (site / name).write_bytes(data)
        return run(
            *(*self.command("target_python"), "-m", "pytest", "tests/smoke/test_loading.py"),
            *("--confcutdir=tests/smoke", "-o", f"pythonpath=tests {shlex.quote(str(site))}"),
            *("-p", "no:cacheprovider", f"--basetemp={self.folder / 'temporary'}"),
        )


def digest(data):
    return base64.urlsafe_b64encode(hashlib.sha256(data).digest()).decode().rstrip("=")


def run(*command):
    return subprocess.run(
        command,
        cwd=ROOT,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        errors="replace",
        check=False,
    )


@pytest.fixture
def control(pytestconfig, tmp_path):
    wheel = Path(pytestconfig.getoption("wheel"))
    with zipfile.ZipFile(wheel) as archive:
        files = {name: archive.read(name) for name in archive.namelist()}
    return Control(wheel.name, files, tmp_path, pytestconfig)
