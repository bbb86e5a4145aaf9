"""`cudrive doctor`: check this machine and print the report."""

from __future__ import annotations

import argparse

_LONGEST_TIMEOUT = 86400


def add_command(commands: argparse._SubParsersAction[argparse.ArgumentParser]) -> None:
    summary = "check the driver, the devices and the compiler, and run a kernel"
    parser = commands.add_parser("doctor", help=summary, description=summary)
    parser.add_argument("--json", action="store_true", help="print the report as JSON")
    parser.add_argument(
        "--timeout",
        type=seconds,
        default=60.0,
        metavar="SECONDS",
        help="how long one step may take before it counts as hung (default: 60)",
    )
    parser.set_defaults(handler=_handle)


def seconds(text: str) -> float:
    value = float(text)
    if not 0 < value <= _LONGEST_TIMEOUT:
        raise argparse.ArgumentTypeError(f"{text} is not above 0 and at most {_LONGEST_TIMEOUT}")
    return value


def _handle(arguments: argparse.Namespace) -> int:
    from cudrive._doctor.examination import examine

    report = examine(arguments.timeout)
    print(report.as_json() if arguments.json else report.as_text())
    return 0 if report.healthy else 1
