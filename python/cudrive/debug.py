"""`python -m cudrive.debug script.py [args]` runs a script with kernels built for cuda-gdb."""

from __future__ import annotations

import sys

from cudrive import driver
from cudrive._cli import main

if __name__ == "__main__":
    driver.set_debugging()
    sys.exit(main(["run", *sys.argv[1:]]))
