"""Builds and proves the Windows wheels on Linux."""

import shutil

import nox

from tools import wine
from tools.installed import installed
from tools.project import WHEELHOUSE, groups, option_parser


def build_and_test(session: nox.Session) -> None:
    parser = option_parser(session)
    parser.add_argument(
        "pythons",
        metavar="PYTHON",
        nargs="*",
        default=["3.12"],
        help=f"any of {', '.join(wine.PYTHONS)}, or all; by default 3.12",
    )
    extent = parser.add_mutually_exclusive_group()
    extent.add_argument(
        "--smoke-only", action="store_true", help="leave out the controls and the test suite"
    )
    extent.add_argument("--trace", action="store_true", help="make and test the trace build")
    options = parser.parse_args(session.posargs)

    wine.require(session)
    session.install(*groups("audit"))
    for version in wine.PYTHONS if options.pythons == ["all"] else options.pythons:
        wheel = wine.build_wheel(session, version, trace=options.trace)
        session.run("python", "-m", "tools.audit", wheel)
        with installed(session, wheel) as target:
            if options.trace:
                target.run("-m", "pytest", "tests/trace", env={"CUDRIVE_EXPECT_TRACE_BUILD": "1"})
                continue
            target.smoke_test()
            if not options.smoke_only:
                target.check_controls()
                target.run_suite()
        WHEELHOUSE.mkdir(exist_ok=True)
        session.log(f"Made {shutil.copy(wheel, WHEELHOUSE)}")
