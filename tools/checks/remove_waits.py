"""Removes each fence, warp barrier and stream wait from the array code, and expects a test to fail.

Usage: nox -s waits -- [FILE...]. It works on a copy of the installed package, on the
simulator with findings as errors. FILE narrows it to files whose names contain that text.
"""

import ast
import importlib.util
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
# The first is quick. The second is tried only for the removals that the first does not notice.
SUITES = ("tests/checks/test_own_waits.py", "tests/arrays")
ARRAY_CODE = re.compile(r"_arrays|gpuarray|curandom|cumath|elementwise|reduction|scan")
DEVICE_WAIT = re.compile(r"\b(__threadfence\w*|__syncwarp)\([^;]*\);")
HOST_WAIT = re.compile(r"\b(synchronize|finish|\w*wait_for\w*)$")
TESTS_FAILED = 1


@dataclass(frozen=True)
class Wait:
    """A statement, by its file within the package and its place in the text."""

    file: Path
    line: int
    start: int
    text: str

    def __str__(self) -> str:
        return f"{self.file.as_posix()}:{self.line}"

    def replace(self, package: Path, replacement: str) -> None:
        source = (package / self.file).read_text(encoding="utf-8")
        changed = source[: self.start] + replacement + source[self.start + len(self.text) :]
        (package / self.file).write_text(changed, encoding="utf-8")


def waits_in(file: Path, source: str) -> Iterator[Wait]:
    if file.suffix == ".py":
        for node in ast.walk(ast.parse(source)):
            if (
                isinstance(node, ast.Expr)
                and isinstance(node.value, ast.Call)
                and HOST_WAIT.search(ast.unparse(node.value.func))
            ):
                text = ast.get_source_segment(source, node) or ""
                before = sum(map(len, source.splitlines(keepends=True)[: node.lineno - 1]))
                yield Wait(file, node.lineno, source.index(text, before), text)
    for match in DEVICE_WAIT.finditer(source):
        yield Wait(file, source.count("\n", 0, match.start()) + 1, match.start(), match[0])


def find_waits(package: Path) -> list[Wait]:
    files = [
        path.relative_to(package) for path in package.rglob("*") if path.suffix in (".py", ".cuh")
    ]
    return [
        wait
        for file in sorted(files)
        if ARRAY_CODE.match(file.parts[0])
        for wait in sorted(
            waits_in(file, (package / file).read_text(encoding="utf-8")), key=lambda w: w.start
        )
    ]


def run_tests(
    package: Path, change: Callable[[Path], None], arguments: list[str]
) -> subprocess.CompletedProcess[str]:
    with tempfile.TemporaryDirectory() as folder:
        change(shutil.copytree(package, Path(folder, "cudrive")))
        settings = {"PYTHONPATH": folder, "CUDRIVE_DRIVER": "sim", "CUDRIVE_SIM_CHECK": "error"}
        command = [sys.executable, "-m", "pytest", "-qx", "-rfE", "-p", "no:cacheprovider"]
        return subprocess.run(
            [*command, *arguments],
            env={**os.environ, **settings},
            cwd=ROOT,
            capture_output=True,
            text=True,
            check=False,
        )


def tests_that_reach(package: Path, waits: list[Wait], suite: str) -> dict[str, set[str]]:
    """Run the tests with every wait in place, as the control, noting which come by each."""
    with tempfile.TemporaryDirectory() as folder:
        log = Path(folder, "reached")
        log.touch()

        def add_notes(copy: Path) -> None:
            (copy / "_note.py").write_text(
                "import os\n"
                "def note(wait):\n"
                f"    with open({str(log)!r}, 'a', encoding='utf-8') as log:\n"
                "        log.write(f\"{wait} {os.environ.get('PYTEST_CURRENT_TEST', '')}\\n\")\n",
                encoding="utf-8",
            )
            for wait in reversed(waits):
                if not DEVICE_WAIT.match(wait.text):
                    note = f"__import__('cudrive._note')._note.note('{wait}')"
                    wait.replace(copy, f"{note}; {wait.text}")

        control = run_tests(package, add_notes, [suite])
        if control.returncode != 0:
            sys.exit(f"{control.stdout}{control.stderr}\nThe tests fail with nothing removed.")
        reached: dict[str, set[str]] = {}
        for place, test in re.findall(r"^(\S+) (\S+::\w+)", log.read_text("utf-8"), re.MULTILINE):
            reached.setdefault(place, set()).add(test)
        return reached


def first_failure(
    package: Path, wait: Wait, suite: str, reached: dict[str, set[str]]
) -> str | None:
    if DEVICE_WAIT.match(wait.text):
        # The tests of reduce.cuh are in files whose names have "reduc", and so on.
        replacement, arguments = ";", [suite, "-k", wait.file.stem[:5]]
    elif str(wait) in reached:
        replacement, arguments = "pass", sorted(reached[str(wait)])
    else:
        return None
    run = run_tests(package, lambda copy: wait.replace(copy, replacement), arguments)
    failure = re.search(r"^(?:FAILED|ERROR) (\S+::\S+)", run.stdout, re.MULTILINE)
    return failure[1] if failure and run.returncode == TESTS_FAILED else None


def remove_each(package: Path, waits: list[Wait], suite: str) -> list[Wait]:
    """Return the waits whose removal `suite` does not notice."""
    reached = tests_that_reach(package, waits, suite)
    unnoticed = []
    for wait in waits:
        failure = first_failure(package, wait, suite, reached)
        print(f"{wait}  {wait.text}\n    {failure or f'unnoticed by {suite}'}", flush=True)
        if not failure:
            unnoticed.append(wait)
    return unnoticed


def main() -> None:
    spec = importlib.util.find_spec("cudrive")
    if not spec or not spec.origin:
        sys.exit("cudrive is not installed.")
    package = Path(spec.origin).parent
    chosen = sys.argv[1:] or [""]
    waits = [wait for wait in find_waits(package) if any(part in str(wait) for part in chosen)]
    if not waits:
        sys.exit("No fence, warp barrier or stream wait was found.")
    unnoticed = waits
    for suite in SUITES:
        if unnoticed:
            unnoticed = remove_each(package, unnoticed, suite)
    print(f"{len(waits) - len(unnoticed)} of {len(waits)} removals make a test fail.")
    if unnoticed:
        places = ", ".join(map(str, unnoticed))
        sys.exit(f"No test needs {places}. Write one, or take the line out.")


if __name__ == "__main__":
    main()
