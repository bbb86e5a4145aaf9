"""Static checks of cudrive wheels, for either system: `python -m tools.audit WHEEL...`."""

import argparse
import email
import re
import sys
import zipfile
from collections.abc import Callable, Iterable, Iterator
from fnmatch import fnmatchcase
from pathlib import Path

from packaging.tags import parse_tag
from packaging.utils import parse_wheel_filename

from tools.binaries import Binary, is_binary, read_binary

SIZE_LIMIT = 3_000_000
PACKAGE_SOURCES = Path(__file__).resolve().parents[1] / "python"

SIMULATOR = {"linux": "cudrive/libcudrive_simulator.so", "win": "cudrive/cudrive_simulator.dll"}
EXTENSION_EXPORTS = r"PyInit__core"
SIMULATOR_EXPORTS = r"cu[A-Z]\w+|cudriveSimulator"
SYSTEM_LIBRARIES = {
    "linux": r"lib(c|dl|gcc_s|m|pthread|rt)\.so\.\d|ld-linux-[\w-]+\.so\.\d",
    "win": r"kernel32\.dll|api-ms-win-(core|crt)-[\w-]+\.dll",
}
REQUIRED_FILES = ("*.dist-info/licenses/LICENSE", "*.pth", "cudrive/py.typed", "cudrive/_core*.pyi")
LEGACY_GLIBC = {"manylinux1": (2, 5), "manylinux2010": (2, 12), "manylinux2014": (2, 17)}


class Wheel:
    """A wheel's files and binaries, and what its name promises."""

    def __init__(self, path: Path) -> None:
        _, self.version, _, self.tags = parse_wheel_filename(path.name)
        self.size = path.stat().st_size
        with zipfile.ZipFile(path) as archive:
            self.files = {name: archive.read(name) for name in archive.namelist()}
        tag = min(self.tags, key=str)
        self.abi = tag.abi
        self.system = "win" if tag.platform.startswith("win") else "linux"
        self.binaries: dict[str, Binary] = {}
        for name, data in self.files.items():
            if is_binary(data) or name.endswith((".so", ".pyd", ".dll")):
                try:
                    self.binaries[name] = read_binary(data)
                except ValueError as error:
                    raise ValueError(f"{name} is not a shared library: {error}") from error

    def is_extension(self, name: str) -> bool:
        if self.system == "win":
            return name == f"cudrive/_core.{self.abi}-win_amd64.pyd"
        return fnmatchcase(name, f"cudrive/_core.cpython-{self.abi[2:]}-*-linux-gnu.so")


def _listed(names: Iterable[str], most: int = 5) -> str:
    names = sorted(names)
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")


def check_binaries(wheel: Wheel) -> Iterator[str]:
    if not any(map(wheel.is_extension, wheel.binaries)):
        yield f"there is no extension for {wheel.abi}"
    if SIMULATOR[wheel.system] not in wheel.binaries:
        yield f"{SIMULATOR[wheel.system]} is missing"
    for name in wheel.binaries:
        if not wheel.is_extension(name) and name != SIMULATOR[wheel.system]:
            yield f"{name} does not belong in this wheel"


def _promised_glibc(platform: str) -> tuple[int, ...] | None:
    if match := re.match(r"manylinux_(\d+)_(\d+)_", platform):
        return int(match[1]), int(match[2])
    return LEGACY_GLIBC.get(platform.partition("_")[0])


def check_tags(wheel: Wheel) -> Iterator[str]:
    declared = {
        tag
        for name, data in wheel.files.items()
        if name.endswith(".dist-info/WHEEL")
        for text in email.message_from_bytes(data).get_all("Tag", [])
        for tag in parse_tag(text)
    }
    if declared != wheel.tags:
        yield f"the file name's tags differ from the metadata's ({_listed(map(str, declared))})"
    for name, binary in wheel.binaries.items():
        for platform in sorted({tag.platform for tag in wheel.tags}):
            if binary.system != wheel.system or not platform.endswith(binary.machine):
                yield f"{name} is built for {binary.system} {binary.machine}, not {platform}"
            promised = _promised_glibc(platform)
            if promised and binary.glibc > promised:
                needed = ".".join(map(str, binary.glibc))
                yield f"{name} needs glibc {needed}, which is too new for {platform}"


def check_exports(wheel: Wheel) -> Iterator[str]:
    for name, binary in wheel.binaries.items():
        extension = wheel.is_extension(name)
        allowed = EXTENSION_EXPORTS if extension else SIMULATOR_EXPORTS
        if leaked := [symbol for symbol in binary.exports if not re.fullmatch(allowed, symbol)]:
            yield f"{name} exports {_listed(leaked)}"
        if (entry := "PyInit__core" if extension else "cuInit") not in binary.exports:
            yield f"{name} does not export {entry}"


def check_libraries(wheel: Wheel) -> Iterator[str]:
    for name, binary in wheel.binaries.items():
        allowed = SYSTEM_LIBRARIES[binary.system]
        if wheel.is_extension(name):
            allowed += rf"|python{wheel.abi[2:]}\.dll"
        if others := [each for each in binary.libraries if not re.fullmatch(allowed, each)]:
            yield f"{name} needs {_listed(others)}"


def check_search_paths(wheel: Wheel) -> Iterator[str]:
    for name, binary in wheel.binaries.items():
        if binary.search_paths:
            yield f"{name} has the RPATH {_listed(binary.search_paths)}"


def check_contents(wheel: Wheel) -> Iterator[str]:
    # Stubs, headers and device code: whatever the package's folder holds must be shipped.
    sources = [
        path.relative_to(PACKAGE_SOURCES).as_posix()
        for suffix in ("pyi", "h", "hpp", "cuh", "ptx")
        for path in PACKAGE_SOURCES.rglob(f"*.{suffix}")
    ]
    for pattern in (*REQUIRED_FILES, *sources):
        if not any(fnmatchcase(name, pattern) for name in wheel.files):
            yield f"{pattern} is missing"
    owned = r"cudrive/.*|cudrive-[^/]+\.dist-info/.*|[^/]+\.pth|.*/"
    if strays := [name for name in wheel.files if not re.fullmatch(owned, name)]:
        yield f"it installs {_listed(strays)} outside the package"


def check_size(wheel: Wheel) -> Iterator[str]:
    # Debug symbols make the trace build large, and it is never released.
    if wheel.size >= SIZE_LIMIT and wheel.version.local != "trace":
        yield f"it has {wheel.size:,} bytes, and the limit is {SIZE_LIMIT:,}"


CHECKS: dict[str, Callable[[Wheel], Iterator[str]]] = {
    "binaries": check_binaries,
    "tags": check_tags,
    "exports": check_exports,
    "libraries": check_libraries,
    "rpath": check_search_paths,
    "contents": check_contents,
    "size": check_size,
}


def audit(path: Path) -> bool:
    """Print the table for one wheel, and return whether it passed."""
    print(path.name)
    try:
        wheel = Wheel(path)
    except (OSError, ValueError, zipfile.BadZipFile) as error:
        print(f"  {'readable':<10} FAILED  {error}")
        return False
    binaries = wheel.binaries.values()
    findings = {
        "binaries": _listed(wheel.binaries),
        "tags": _listed(map(str, wheel.tags)),
        "exports": " and ".join(str(len(binary.exports)) for binary in binaries),
        "libraries": _listed({name for binary in binaries for name in binary.libraries}),
        "rpath": "none",
        "contents": f"{len(wheel.files)} files",
        "size": f"{wheel.size:,} bytes",
    }
    problems = {name: list(check(wheel)) for name, check in CHECKS.items()}
    for name, found in problems.items():
        for text in found or [findings[name]]:
            print(f"  {name:<10} {'FAILED' if found else 'ok':<7} {text}")
    return not any(problems.values())


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("wheels", metavar="WHEEL", nargs="+", type=Path)
    results = [audit(path) for path in parser.parse_args().wheels]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
