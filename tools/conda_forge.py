"""Installs what PyPI does not have (compilers, other Pythons) from conda-forge, once."""

import re
import shutil
from collections.abc import Sequence
from pathlib import Path

import nox

from tools.project import TOOLCHAINS, require_program


def environment(
    session: nox.Session, prefix: Path, packages: Sequence[str], options: Sequence[str] = ()
) -> Path:
    """Make sure that `prefix` holds exactly `packages`, and return it."""
    receipt = prefix / "cudrive-packages.txt"
    wanted = "\n".join([*packages, *options])
    if receipt.exists() and receipt.read_text() == wanted:
        return prefix
    micromamba = require_program(
        session, "micromamba", f"It installs {packages[0]}; see https://mamba.readthedocs.io."
    )
    shutil.rmtree(prefix, ignore_errors=True)
    session.run(
        *(micromamba, "create", "--quiet", "--yes", "--prefix", prefix),
        *("--override-channels", "--channel=conda-forge", *options, *packages),
        external=True,
    )
    receipt.write_text(wanted)
    return prefix


def without_rpath(gcc: Path) -> Path:
    """Stop the GCC in this environment from giving every binary an RPATH to its own folder."""
    for specs in gcc.glob("lib/gcc/*/*/specs"):
        text, count = re.subn(r"%\{!static:-rpath [^}]*\}", "", specs.read_text())
        if count:
            specs.unlink()  # It may be a hard link into micromamba's cache.
            specs.write_text(text)
    return gcc


def python_package(version: str) -> str:
    """The package for a version such as 3.12 or 3.14t."""
    number = version.removesuffix("t")
    build = "cpython" if int(number.split(".")[1]) < 13 else f"cp{version.replace('.', '')}"
    return f"python={number}.*=*_{build}"


def program(session: nox.Session, name: str) -> Path:
    """The path of `name`, taken from conda-forge unless it is on the PATH."""
    if installed := shutil.which(name):
        return Path(installed)
    return environment(session, TOOLCHAINS / name, [name]) / "bin" / name
