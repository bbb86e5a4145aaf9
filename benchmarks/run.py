"""Measure cudrive beside PyCUDA, CuPy, cuda.core and a C loop, each in its own process.

Every result is checked against NumPy's. The exit status is 1 if a check or a process fails;
a missed speed target is only reported.
"""

import argparse
import json
import os
import platform
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import asdict
from importlib import metadata
from pathlib import Path
from time import perf_counter
from typing import Any

import report
import startup
from rows import LIBRARIES, PEERS, ROWS, in_binary_units

HERE = Path(__file__).resolve().parent
STARTED = perf_counter()
# Found by their metadata, which cudrive's `pycuda` alias does not have.
DISTRIBUTIONS = {
    "pycuda": ["pycuda"],
    "cupy": ["cupy", "cupy-cuda12x", "cupy-cuda13x"],
    "cuda.core": ["cuda-core"],
}


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add, rows = parser.add_argument, [*ROWS, "copies"]
    add("--rows", nargs="+", choices=rows, default=rows, metavar="ROW", help=", ".join(rows))
    add("--libraries", nargs="+", choices=LIBRARIES, help="default: all that are installed")
    add("--peer-path", type=Path, help="a folder of packages that only the peers' processes see")
    add("--output", type=Path, default=Path("build/benchmark"), help="default: %(default)s")
    add("--quick", action="store_true", help="tiny sizes: tests the benchmark, measures nothing")
    options = parser.parse_args()
    if options.peer_path and not options.peer_path.is_dir():
        parser.error(f"--peer-path: {options.peer_path} is not a folder")
    installed = [name for name in LIBRARIES if is_installed(name, options.peer_path)]
    if missing := [name for name in options.libraries or [] if name not in installed]:
        parser.error(f"not installed: {', '.join(missing)} (the floor needs `cc` on PATH)")
    options.libraries = options.libraries or installed
    return options


def is_installed(library: str, peer_path: Path | None) -> bool:
    if library == "floor":
        return shutil.which("cc") is not None
    path = [str(peer_path), *sys.path] if peer_path else sys.path
    return library == "cudrive" or any(
        list(metadata.distributions(name=name, path=path)) for name in DISTRIBUTIONS[library]
    )


def environment(library: str, peer_path: Path | None) -> dict[str, str]:
    folders = [peer_path] if peer_path and library in PEERS else []
    folders += map(Path, filter(None, os.environ.get("PYTHONPATH", "").split(os.pathsep)))
    env = {**os.environ, "PYTHONPATH": os.pathsep.join(str(path.resolve()) for path in folders)}
    env.pop("PYTHONDONTWRITEBYTECODE", None)  # Or the import rows would time Python's compiler.
    return env


def progress(library: str, text: str) -> None:
    print(f"[{perf_counter() - STARTED:3.0f} s] {LIBRARIES[library]:9} {text}", file=sys.stderr)


def lines_from(
    script: str, arguments: list[str], library: str, options: argparse.Namespace
) -> Iterator[dict[str, Any]]:
    """Run a script of this folder, and yield the JSON that it prints as it goes."""
    command = [sys.executable, str(HERE / script), *arguments, *["--quick"] * options.quick]
    env = environment(library, options.peer_path)
    with (
        tempfile.TemporaryDirectory() as folder,
        subprocess.Popen(command, stdout=subprocess.PIPE, env=env, cwd=folder) as child,
    ):
        yield from map(json.loads, child.stdout or ())
    if child.returncode != 0:
        raise subprocess.CalledProcessError(child.returncode, script)


def run_rows(library: str, options: argparse.Namespace, results: report.Results) -> None:
    rows = [name for name, row in ROWS.items() if name in options.rows and not row.whole_process]
    if not rows:
        return
    for line in lines_from("worker.py", [library, *rows], library, options):
        if "version" in line:
            results.versions[library] = line["version"]
            results.machine["Device"] = line["device"]
        elif "error" in line:
            results.failures.append(f"{LIBRARIES[library]}, {line['row']}: {line['error']}")
        else:
            unit = ROWS[line["row"]].unit
            results.add(line["row"], library, line["seconds"])
            progress(library, f"{line['row']}: {report.with_spread(line['seconds'], unit)} {unit}")


def run_startup(library: str, options: argparse.Namespace, results: report.Results) -> None:
    env = environment(library, options.peer_path)
    for row, seconds in startup.sample(library, options.rows, env):
        if row in options.rows:
            results.add(row, library, [seconds])
            progress(library, f"{row}: {seconds * 1e3:.0f} ms")


def run_copies(library: str, options: argparse.Namespace, results: report.Results) -> None:
    limits: dict[str, list[str]] = {"all cores": []}
    if hasattr(os, "sched_setaffinity") and len(os.sched_getaffinity(0)) > 2:
        limits["2 cores"] = ["--cores", "2"]
    for cores, arguments in limits.items():
        for line in lines_from("copies.py", arguments, library, options):
            results.copies.append(line | {"cores": cores})
            progress(library, f"{in_binary_units(line['bytes'])} {line['direction']}, {cores}")


def main() -> int:
    options = parse_options()
    options.output.mkdir(parents=True, exist_ok=True)
    machine = {"System": platform.system(), "Cores": str(os.cpu_count())}
    results = report.Results(options.quick, machine | {"Python": platform.python_version()})

    steps = [(run_rows, library) for library in options.libraries]
    # The libraries take turns, so that a slow moment of the machine is shared among them.
    rounds = 1 if options.quick else ROWS["import"].samples
    steps += [(run_startup, library) for library in options.libraries] * rounds
    if "copies" in options.rows and "cudrive" in options.libraries:
        steps.append((run_copies, "cudrive"))
    for step, library in steps:
        try:
            step(library, options, results)
        except subprocess.CalledProcessError as error:
            status = error.returncode
            results.failures.append(f"{LIBRARIES[library]}: a process ended with status {status}")

    tables = report.markdown(results)
    files = {"md": tables, "json": json.dumps(asdict(results)), "svg": report.chart(results)}
    for suffix, text in files.items():
        (options.output / f"results.{suffix}").write_text(text, encoding="utf-8")
    print(f"\n{tables}\nWrote results.md, results.json and results.svg to {options.output}")
    return 1 if results.failures else 0


if __name__ == "__main__":
    sys.exit(main())
