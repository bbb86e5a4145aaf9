"""A distribution named `pycuda` that holds no code, so that installers take cudrive for PyCUDA."""

from __future__ import annotations

import base64
import hashlib
import os
import re
import shutil
import sys
import sysconfig
import zipfile
from collections.abc import Mapping
from importlib import metadata
from pathlib import Path

from cudrive import VERSION_TEXT
from cudrive._pycuda import alias

VERSION = f"{VERSION_TEXT}+cudrive"

_INFO_FOLDER = f"pycuda-{VERSION}.dist-info"
_FILES = {
    "METADATA": f"""\
Metadata-Version: 2.1
Name: pycuda
Version: {VERSION}
Summary: Not PyCUDA: an empty stand-in that lets cudrive satisfy a requirement for pycuda
Requires-Dist: cudrive

This is not PyCUDA, and it holds no code. It tells installers that `pycuda` is present, and cudrive
answers `import pycuda`. To remove it, run `pip uninstall pycuda`.
""",
    "WHEEL": "Wheel-Version: 1.0\nGenerator: cudrive\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
}
_REQUIRES_PYCUDA = re.compile(r"pycuda(?![\w.-])(?!.*\bextra\b)", re.IGNORECASE)


class RealPycudaError(RuntimeError):
    """The environment has PyCUDA itself."""


def _with_record(files: Mapping[str, str]) -> dict[str, bytes]:
    """The files by their paths, with the list of them by which installers uninstall."""
    contents = {f"{_INFO_FOLDER}/{name}": text.encode() for name, text in files.items()}
    record = f"{_INFO_FOLDER}/RECORD"
    rows = []
    for path, data in contents.items():
        digest = base64.urlsafe_b64encode(hashlib.sha256(data).digest()).decode().rstrip("=")
        rows.append(f"{path},sha256={digest},{len(data)}\n")
    return contents | {record: "".join([*rows, f"{record},,\n"]).encode()}


def write_wheel(folder: Path) -> Path:
    """Write the wheel, whose bytes are the same on every machine, as lock files require."""
    folder.mkdir(parents=True, exist_ok=True)
    wheel = folder / f"pycuda-{VERSION}-py3-none-any.whl"
    with zipfile.ZipFile(wheel, "w") as archive:
        for path, data in _with_record(_FILES).items():
            entry = zipfile.ZipInfo(path)
            entry.create_system, entry.external_attr = 3, 0o100644 << 16
            archive.writestr(entry, data)
    return wheel


def _is_stand_in(distribution: metadata.Distribution) -> bool:
    return str(distribution.version).endswith("+cudrive")


def is_installed() -> bool:
    return any(map(_is_stand_in, metadata.distributions(name="pycuda")))


def packages_that_require_pycuda() -> list[str]:
    """The installed packages that require `pycuda`, other than through an extra."""
    return sorted(
        {
            package.name
            for package in metadata.distributions()
            if any(map(_REQUIRES_PYCUDA.match, package.requires or ()))
        }
    )


def _real_pycuda() -> str | None:
    for distribution in metadata.distributions(name="pycuda"):
        if not _is_stand_in(distribution):
            return f"PyCUDA {distribution.version} is installed in {distribution.locate_file('')}"
    provider = alias.find_provider()
    if provider and provider.origin and not alias.is_alias(provider):
        return f"`import pycuda` gives {provider.origin}"
    return None


def _package_folder() -> Path:
    if sys.prefix != sys.base_prefix:
        return Path(sysconfig.get_path("purelib"))
    # Outside a virtual environment, cudrive may be in the user's folder and not the system's.
    return Path(str(metadata.distribution("cudrive").locate_file("")))


def install() -> Path | None:
    """Install the stand-in and return where, or return None if it is installed already.

    No installer is called, as uv's environments have none, and there are only records to write.
    """
    if real := _real_pycuda():
        raise RealPycudaError(
            f"{real}, and the stand-in does not replace it. Remove it first (`pip uninstall "
            "pycuda`), or keep it and start programs with `cudrive run`."
        )
    if is_installed():
        return None
    packages = _package_folder()
    # Renaming the finished folder leaves nothing half installed. `tempfile` would make it private.
    staging = packages / f".cudrive-stand-in-{os.getpid()}"
    staging.mkdir()
    try:
        for path, data in _with_record(
            _FILES | {"INSTALLER": "cudrive\n", "REQUESTED": ""}
        ).items():
            (staging / Path(path).name).write_bytes(data)
        staging.rename(packages / _INFO_FOLDER)
    finally:
        shutil.rmtree(staging, ignore_errors=True)
    return packages
