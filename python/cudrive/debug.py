"""`python -m cudrive.debug script.py [args]` runs a script with kernels built for cuda-gdb."""

from __future__ import annotations

import sys

from cudrive import _cli, driver


def main() -> int:
    """Switch device debugging on, and run the script that `sys.argv` names."""
    driver.set_debugging()
    return _cli.main(["run", *sys.argv[1:]])


if __name__ == "__main__":
    sys.exit(main())
