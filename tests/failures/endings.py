"""Programs that end in an untidy state. Each must leave with its own exit code."""

import textwrap

from failures.programs import run

EXIT_CODE = 7

_DAEMON = """
    import cudrive.autoinit
    started = threading.Semaphore(0)

    def work():
        cudrive.autoinit.context.push()
        store, memory, stream = load_store(), cuda.mem_alloc(4), cuda.Stream()
        while True:
            {step}
            started.release()

    for _ in range(3):
        threading.Thread(target=work, daemon=True).start()
    for _ in range(30):
        started.acquire()
"""

ENDINGS = {
    "contexts left pushed": """
        cuda.init()
        first, second = cuda.Device(0).make_context(), cuda.Device(0).make_context()
        first.push()
    """,
    "context left pushed in a finished thread": """
        cuda.init()
        in_thread(lambda: bool(cuda.Device(0).make_context()))
        memory = in_thread(lambda: (cuda.Device(0).make_context(), cuda.mem_alloc(64))[1])
    """,
    "context left pushed in a waiting thread": """
        cuda.init()
        pushed = threading.Event()

        def wait():
            cuda.Device(0).make_context()
            memory = cuda.mem_alloc(64)
            pushed.set()
            threading.Event().wait()

        threading.Thread(target=wait, daemon=True).start()
        pushed.wait()
    """,
    "live resources": """
        import cudrive.autoinit
        pool, pinned_pool = cuda.DeviceMemoryPool(), cuda.PageLockedMemoryPool()
        pool.allocate(64).free()
        cycle = [
            cuda.mem_alloc(64), cuda.cached_alloc(64), pool.allocate(256), cuda.Stream(),
            cuda.Event(), load_store(), cuda.pagelocked_empty(8, np.int32),
            pinned_pool.allocate(8, np.int32),
            cuda.register_host_memory(cuda.aligned_zeros(4096, "b")),
            cuda.managed_zeros(8, np.int32, mem_flags=cuda.mem_attach_flags.GLOBAL),
            cuda.matrix_to_array(np.ones((4, 4), np.float32), "C"),
        ]
        cycle.append(cycle)
        cycle[5](cycle[0], 1, block=ONE, stream=cycle[3])
    """,
    "resources that outlive their context": """
        cuda.init()
        context = cuda.Device(0).make_context()
        pool = cuda.DeviceMemoryPool()
        pool.allocate(64).free()
        kept = cuda.mem_alloc(64), cuda.Stream(), load_store(), cuda.pagelocked_empty(8, np.int32)
        context.detach()
    """,
    "autoinit's context popped": """
        import cudrive.autoinit
        memory = cuda.mem_alloc(64)
        while cuda.Context.get_current() is not None:
            cuda.Context.pop()
    """,
    "daemon threads launching": _DAEMON.format(step="store(memory, 1, block=ONE, stream=stream)"),
    "daemon threads allocating and freeing": _DAEMON.format(
        step="cuda.mem_alloc(64), cuda.Event(), cuda.cached_alloc(8), cuda.pagelocked_empty(8, 'b')"
    ),
    "contexts detached under running threads": """
        cuda.init()
        context = cuda.Device(0).make_context()
        started = threading.Semaphore(0)

        def work():
            try:
                context.push()
                store, host = load_store(), np.zeros(16, np.int32)
                while True:
                    memory = cuda.mem_alloc(64)
                    store(memory, 1, block=ONE)
                    cuda.memcpy_dtoh(host, memory)
                    started.release()
            except cuda.LogicError:
                pass

        threads = [threading.Thread(target=work) for _ in range(3)]
        for thread in threads:
            thread.start()
        for _ in range(30):
            started.acquire()
        context.detach()
    """,
}


def run_ending(name):
    return run(f"{textwrap.dedent(ENDINGS[name])}\nsys.exit({EXIT_CODE})")
