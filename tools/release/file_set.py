"""Decides whether a folder of distributions may be released under a tag."""

import argparse
import subprocess
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from packaging.utils import InvalidWheelFilename, parse_wheel_filename
from packaging.version import Version

from tools.metadata.package_version import read_version

ROOT = Path(__file__).resolve().parents[2]


def matrix() -> list[str]:
    """cibuildwheel's identifiers of all the wheels that pyproject.toml asks for."""
    command = [sys.executable, "-m", "cibuildwheel", "--print-build-identifiers", str(ROOT)]
    return [
        identifier
        for system in ("linux", "windows")
        for identifier in subprocess.check_output(
            [*command, "--platform", system], text=True
        ).split()
    ]


def identifier_of(wheel_name: str) -> str | None:
    """The identifier that a wheel serves, if its tags are those of a release."""
    for tag in parse_wheel_filename(wheel_name)[3]:
        if tag.platform.startswith(("manylinux_2_28_", "win_")):
            return f"{tag.abi}-{tag.platform.replace('manylinux_2_28', 'manylinux')}"
    return None


def tag_problems(tag: str, version: str) -> Iterator[str]:
    if tag != f"v{version}":
        yield f"the tag is {tag}, but the sources have version {version}"


def problems(tag: str, version: str, files: Sequence[str], wanted: Sequence[str]) -> Iterator[str]:
    """Every reason why `files` are not the release `tag`."""
    yield from tag_problems(tag, version)
    sdist = f"cudrive-{version}.tar.gz"
    if sdist not in files:
        yield f"{sdist} is missing"
    found: Counter[str] = Counter()
    for name in sorted(set(files) - {sdist}):
        try:
            project, built, _, _ = parse_wheel_filename(name)
        except InvalidWheelFilename:
            yield f"{name} is neither the sdist nor a wheel"
            continue
        identifier = identifier_of(name)
        if built.local:
            yield f"{name} is a +{built.local} build, which is never released"
        elif (project, built) != ("cudrive", Version(version)):
            yield f"{name} is not cudrive {version}"
        elif identifier is None or identifier not in wanted:
            yield f"{name} is not in the matrix"
        else:
            found[identifier] += 1
    for identifier in wanted:
        if found[identifier] != 1:
            yield f"there are {found[identifier]} wheels for {identifier}, and there must be one"


def main() -> int:
    parser = argparse.ArgumentParser(prog="nox -s release --", description=__doc__)
    parser.add_argument("tag", metavar="TAG", nargs="?", help="such as v1.2.0; none in a dry run")
    parser.add_argument("folder", metavar="FOLDER", type=Path, help="the wheels and the sdist")
    parser.add_argument(
        "--only", metavar="IDENTIFIER", nargs="+", help="expect only this part of the matrix"
    )
    options = parser.parse_args()
    if not options.folder.is_dir():
        parser.error(f"{options.folder} is not a folder")
    files = [path.name for path in options.folder.iterdir()]
    version = read_version()
    tag = f"v{version}" if options.tag is None else options.tag
    wanted = [name for name in matrix() if not options.only or name in options.only]
    refusals = list(problems(tag, version, files, wanted))
    for refusal in refusals:
        print(f"Refused: {refusal}")
    if not refusals:
        print(f"{tag} is complete: {len(files)} files")
    return 1 if refusals else 0


if __name__ == "__main__":
    sys.exit(main())
