"""`cudrive profile`: run a program, say where the device's time went, and write a timeline."""

from __future__ import annotations

import argparse
from pathlib import Path


def add_command(commands: argparse._SubParsersAction[argparse.ArgumentParser]) -> None:
    summary = "run a program, time its kernels and copies, and write a timeline"
    parser = commands.add_parser(
        "profile",
        help=summary,
        description=summary,
        usage="cudrive profile [options] (script.py | -m module) [args ...]",
    )
    add = parser.add_argument
    add(
        "--output",
        type=Path,
        default=Path("cudrive-profile"),
        metavar="FOLDER",
        help="where the logs and the timeline go (default: %(default)s)",
    )
    add("--timeout", type=float, metavar="SECONDS", help="stop the program after this long")
    add("-m", dest="is_module", action="store_true", help="run a module")
    add("program", nargs=argparse.REMAINDER, help="the program and its arguments")
    parser.set_defaults(handler=_handle, refuse=parser.error)


def _handle(arguments: argparse.Namespace) -> int:
    # `cudrive run` starts through this package too, and should not pay for these.
    from cudrive._trace import call_report, device_report, recording, timeline

    program = arguments.program[1:] if arguments.program[:1] == ["--"] else arguments.program
    if not program:
        arguments.refuse("name the program to run")
    if not arguments.is_module and not Path(program[0]).is_file():
        arguments.refuse(f"{program[0]} is not a file")
    if arguments.timeout is not None and not 0 < arguments.timeout < float("inf"):
        arguments.refuse("--timeout is a number of seconds above zero")

    command = [*["-m"] * arguments.is_module, "--", *program]
    try:
        recorded = recording.record(command, arguments.output, arguments.timeout)
        timeline_file = timeline.write_timeline(recorded)
    except OSError as error:
        arguments.refuse(f"cannot write to {error.filename or arguments.output}: {error.strerror}")
    print(
        "",
        *call_report.report_ending(recorded.trace, recorded.exit_code),
        *call_report.report_host_time(recorded.trace),
        *device_report.report_device_time(recorded),
        f"Log: {recorded.folder / 'trace.log'}",
        f"Timeline, for Perfetto: {timeline_file}",
        sep="\n",
    )
    return recorded.status
