"""Measure cudrive beside PyCUDA, CuPy, PyTorch, cuda.core and a C loop, each in its own process.

Every result is checked against NumPy's. The exit status is 1 if a check or a process fails;
a missed speed target is only reported. The libraries are loaded at the same time, and each that
has arrays needs about 8 GiB of device memory.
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
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import asdict
from importlib import metadata
from pathlib import Path
from time import perf_counter
from typing import Any

import chart
import report
import startup
from rows import LIBRARIES, PEERS, ROWS, Samples, in_binary_units

HERE = Path(__file__).resolve().parent
STARTED = perf_counter()
# Found by their metadata, which cudrive's `pycuda` alias does not have.
DISTRIBUTIONS = {
    "pycuda": ["pycuda"],
    "cupy": ["cupy", "cupy-cuda12x", "cupy-cuda13x"],
    "torch": ["torch"],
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


@contextmanager
def child_process(
    script: str, arguments: list[str], library: str, options: argparse.Namespace
) -> Iterator[subprocess.Popen[str]]:
    """Run a script of this folder, with pipes to and from it."""
    command = [sys.executable, str(HERE / script), *arguments, *["--quick"] * options.quick]
    env, pipe = environment(library, options.peer_path), subprocess.PIPE
    with (
        tempfile.TemporaryDirectory() as folder,
        subprocess.Popen(command, stdin=pipe, stdout=pipe, env=env, cwd=folder, text=True) as child,
    ):
        yield child


def ask(worker: subprocess.Popen[str], request: str) -> dict[str, Any]:
    """Send worker.py one request, and return its reply."""
    assert worker.stdin
    assert worker.stdout
    with suppress(OSError):  # A worker that has died shows in the missing reply.
        os.write(worker.stdin.fileno(), f"{request}\n".encode())
    line = worker.stdout.readline()
    return json.loads(line) if line else {"error": f"its process ended with status {worker.wait()}"}


def run_rows(options: argparse.Namespace, results: report.Results) -> None:
    rows = [name for name, row in ROWS.items() if name in options.rows and not row.whole_process]
    with ExitStack() as stack:
        workers = {
            library: stack.enter_context(child_process("worker.py", [library], library, options))
            for library in (options.libraries if rows else [])
        }
        cases = {}
        for library, worker in workers.items():
            reply = ask(worker, "describe")
            if "error" in reply:
                results.fail(library, "starting", reply["error"])
            else:
                results.versions[library] = reply["version"]
                results.machine["Device"] = reply["device"]
                cases[library] = reply["rows"]
        for row in rows:
            able = {library: workers[library] for library in cases if row in cases[library]}
            run_row(row, able, options.quick, results)


def run_row(
    row: str, workers: dict[str, subprocess.Popen[str]], quick: bool, results: report.Results
) -> None:
    """A host's speed drifts by tens of percent, so the libraries take many short turns."""
    seconds: Samples = {library: [] for library in workers}
    for verb in ["start", *["time"] * (1 if quick else ROWS[row].turns), "check"]:
        asked = [workers[library] for library in seconds]
        # Compiling and checking are slow, and are not timed, so those go side by side.
        with ThreadPoolExecutor() as threads:
            each = map if verb == "time" else threads.map
            replies = list(each(ask, asked, [f"{verb} {row}"] * len(asked)))
        for library, reply in zip(list(seconds), replies, strict=True):
            seconds[library] += reply.get("seconds", [])
            if "error" in reply:
                results.fail(library, row, reply["error"])
                del seconds[library]
    for library, samples in seconds.items():
        results.add(row, library, samples)
        progress(library, f"{row}: {report.with_spread(samples, ROWS[row].unit)} {ROWS[row].unit}")


def run_startup(options: argparse.Namespace, results: report.Results) -> None:
    for library in options.libraries * (1 if options.quick else ROWS["import"].turns):
        env = environment(library, options.peer_path)
        try:
            for row, seconds in startup.sample(library, options.rows, env):
                if row in options.rows:
                    results.add(row, library, [seconds])
                    progress(library, f"{row}: {seconds * 1e3:.0f} ms")
        except subprocess.CalledProcessError as error:
            results.fail(library, "start-up", f"its process ended with status {error.returncode}")


def run_copies(options: argparse.Namespace, results: report.Results) -> None:
    limits: dict[str, list[str]] = {"all cores": []}
    if hasattr(os, "sched_setaffinity") and len(os.sched_getaffinity(0)) > 2:
        limits["2 cores"] = ["--cores", "2"]
    for cores, arguments in limits.items():
        with child_process("copies.py", arguments, "cudrive", options) as child:
            for line in map(json.loads, child.stdout or ()):
                results.copies.append(line | {"cores": cores})
                progress(
                    "cudrive", f"{in_binary_units(line['bytes'])} {line['direction']}, {cores}"
                )
        if child.returncode != 0:
            results.fail("cudrive", "copies", f"its process ended with status {child.returncode}")


def main() -> int:
    options = parse_options()
    options.output.mkdir(parents=True, exist_ok=True)
    machine = {"System": platform.system(), "Cores": str(os.cpu_count())}
    results = report.Results(options.quick, machine | {"Python": platform.python_version()})

    run_rows(options, results)
    run_startup(options, results)
    if "copies" in options.rows and "cudrive" in options.libraries:
        run_copies(options, results)

    tables = report.markdown(results)
    files = {"md": tables, "json": json.dumps(asdict(results))}
    for suffix, text in files.items():
        (options.output / f"results.{suffix}").write_text(text, encoding="utf-8")
    chart.draw(results, options.output / "results.svg")
    print(f"\n{tables}\nWrote results.md, results.json and results.svg to {options.output}")
    return 1 if results.failures else 0


if __name__ == "__main__":
    sys.exit(main())
