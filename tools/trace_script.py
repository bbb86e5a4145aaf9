"""`cudrive profile`, under the name that `nox -s trace` gave it."""

import sys

from cudrive._cli import main

if __name__ == "__main__":
    sys.exit(main(["profile", *sys.argv[1:]]))
