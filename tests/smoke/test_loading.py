"""Loading a binary must run no Python: Windows loads it without the GIL, and then fails."""

import pytest
from smoke.layout import BINARIES

LOAD = """
import ctypes, sys

events = []
sys.addaudithook(lambda event, arguments: events.append(event))
before = set(sys.modules)
ctypes.CDLL(sys.argv[1])
print("imported:", sorted(set(sys.modules) - before))
print("ran:", sorted(set(events) - {"ctypes.dlopen"}))
"""


@pytest.mark.parametrize("binary", BINARIES, ids=lambda path: path.name)
def test_loading_a_binary_runs_no_python(output, binary):
    assert output(LOAD, binary).splitlines() == ["imported: []", "ran: []"]
