"""A package index on this machine's loopback address, for the rehearsal's upload."""

import contextlib
import socket
import subprocess
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

import nox

from tools.project import empty_folder

HOST = "127.0.0.1"
SECONDS_TO_START = 60


@contextlib.contextmanager
def serving(session: nox.Session, folder: Path) -> Iterator[str]:
    """Run an empty pypiserver that keeps its packages in `folder`, and give its URL."""
    with socket.create_server((HOST, 0)) as reserved:
        port = reserved.getsockname()[1]
    command = [
        *(f"{session.bin}/pypi-server", "run", f"--interface={HOST}", f"--port={port}"),
        *("--disable-fallback", "--authenticate=.", "--passwords=.", str(empty_folder(folder))),
    ]
    with subprocess.Popen(command, stdin=subprocess.DEVNULL) as server:
        try:
            deadline = time.monotonic() + SECONDS_TO_START
            while not _is_listening(port):
                if server.poll() is not None or time.monotonic() > deadline:
                    session.error("pypiserver did not start")
                time.sleep(0.1)
            yield f"http://{HOST}:{port}"
        finally:
            server.terminate()


def _is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((HOST, port)) == 0


def upload(session: nox.Session, index: str, files: Sequence[Path]) -> None:
    session.run(
        *("twine", "upload", "--non-interactive", "--disable-progress-bar"),
        # The index checks no password, but twine insists on one.
        *(f"--repository-url={index}", "--username=none", "--password=none"),
        *files,
    )
