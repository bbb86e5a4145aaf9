"""Memory and events shared with another process."""

import sys

import numpy as np
import pytest
from support import output_of

import cudrive.driver as cuda

pytestmark = pytest.mark.usefixtures("context")
SHAREABLE = cuda.event_flags.INTERPROCESS | cuda.event_flags.DISABLE_TIMING


@pytest.mark.gpu_only("each process has a simulated device of its own")
@pytest.mark.skipif(sys.platform == "win32", reason="IPC depends on the driver model there")
def test_another_process_waits_for_an_event_and_changes_the_memory():
    memory = cuda.to_device(np.arange(4, dtype=np.int32))
    event = cuda.Event(SHAREABLE).record()
    script = """
        import sys, numpy as np, cudrive.autoinit, cudrive.driver as cuda
        cuda.Event.from_ipc_handle(bytes.fromhex(sys.argv[2])).synchronize()
        shared = cuda.IPCMemoryHandle(bytearray.fromhex(sys.argv[1]))
        print(cuda.from_device(shared, 4, np.int32))
        cuda.memset_d32(int(shared) + 4, 9, 2)
        cuda.Context.synchronize()
        shared.close()
        try:
            cuda.memset_d32(shared, 0, 1)
        except cuda.LogicError:
            print("closed")
    """
    printed = output_of(script, cuda.mem_get_ipc_handle(memory).hex(), event.ipc_handle().hex())
    assert printed.splitlines() == ["[0 1 2 3]", "closed"]
    assert cuda.from_device(memory, 4, np.int32).tolist() == [0, 9, 9, 3]


@pytest.mark.simulator_only("a GPU supports IPC")
@pytest.mark.parametrize(
    ("call", "attempt"),
    [
        ("cuIpcGetMemHandle", lambda: cuda.mem_get_ipc_handle(cuda.mem_alloc(4))),
        ("cuIpcOpenMemHandle", lambda: cuda.IPCMemoryHandle(bytes(64))),
        ("cuIpcGetEventHandle", lambda: cuda.Event(SHAREABLE).ipc_handle()),
        ("cuIpcOpenEventHandle", lambda: cuda.Event.from_ipc_handle(bytes(64))),
    ],
)
def test_the_simulator_refuses_by_name(call, attempt):
    with pytest.raises(cuda.LogicError, match=f"{call}: the simulator has no IPC"):
        attempt()


@pytest.mark.parametrize("opener", [cuda.IPCMemoryHandle, cuda.Event.from_ipc_handle])
def test_a_handle_is_64_bytes(opener):
    with pytest.raises((cuda.LogicError, ValueError), match="64"):
        opener(bytes(63))
    with pytest.raises(TypeError):
        opener("x" * 64)


def test_an_ordinary_event_cannot_be_shared():
    with pytest.raises(cuda.LogicError, match="INTERPROCESS"):
        cuda.Event().ipc_handle()
