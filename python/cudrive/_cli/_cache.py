"""`cudrive cache`: show or empty the compile cache."""

from __future__ import annotations

import argparse
import sys


def add_command(commands: argparse._SubParsersAction[argparse.ArgumentParser]) -> None:
    summary = "show or empty the compile cache"
    parser = commands.add_parser("cache", help=summary, description=summary)
    parser.add_argument("action", nargs="?", choices=["show", "clear"], default="show")
    parser.set_defaults(handler=_handle)


def _handle(arguments: argparse.Namespace) -> int:
    try:
        from cudrive.compiler import cache_info, clear_cache

        if arguments.action == "clear":
            print(f"Entries removed: {clear_cache()}")
        cache = cache_info()
    except (ImportError, OSError, ValueError) as error:
        print(f"cudrive cache: {error}", file=sys.stderr)
        return 1
    print(f"Folder:  {cache.path}")
    print(f"Entries: {cache.entries}")
    print(f"Size:    {cache.size_bytes / 2**20:.1f} of {cache.limit_bytes / 2**20:.0f} MiB")
    return 0
