"""Chooses the back end for sessions that run a program on whatever this machine has."""

import os

import nox

PROBE = """
import cudrive.driver as cuda
try:
    cuda.init()
    print("device", cuda.Device(0).name())
except cuda.Error as error:
    print(error)
"""


def choose(session: nox.Session) -> dict[str, str]:
    """The variables that select the GPU if there is one, otherwise the simulator. Says which."""
    if "CUDRIVE_DRIVER" in os.environ:
        session.log(f"Running with CUDRIVE_DRIVER={os.environ['CUDRIVE_DRIVER']}")
        return {}
    answer = str(session.run("python", "-c", PROBE, silent=True, log=False, stderr=None)).strip()
    if answer.startswith("device "):
        session.log(f"Running on the GPU: {answer.removeprefix('device ')}")
        return {}
    session.log("No usable GPU was found (`cudrive doctor` says why): running on the CPU simulator")
    return {"CUDRIVE_DRIVER": "sim"}
