"""`python -m cudrive` is the `cudrive` command."""

import sys

from cudrive._cli import main

if __name__ == "__main__":
    sys.exit(main())
