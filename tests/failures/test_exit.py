"""However a program leaves things, it ends with its own exit code."""

import os

import pytest
from failures.endings import ENDINGS, EXIT_CODE, run_ending
from failures.programs import printed, run, with_fault

needs_fork = pytest.mark.skipif(not hasattr(os, "fork"), reason="Windows cannot fork")


@pytest.mark.parametrize("name", ENDINGS)
def test_the_exit_code_is_the_programs_own(name):
    child = run_ending(name)
    assert child.returncode == EXIT_CODE, child.stderr
    assert "Traceback" not in child.stderr
    assert child.stderr.count("Warning") <= 1, child.stderr


def test_the_programs_exception_is_the_last_thing_seen():
    child = run("""
        cuda.init()
        cuda.Device(0).make_context()
        memory = cuda.mem_alloc(64)
        raise KeyError("the real problem")
    """)
    assert child.returncode == 1
    assert child.stderr.splitlines()[-1] == "KeyError: 'the real problem'"


def test_an_exit_handler_can_still_launch():
    output = printed("""
        import atexit, cudrive.autoinit

        @atexit.register
        def finish():
            result = np.zeros(1, np.int32)
            load_store()(cuda.Out(result), 41, block=ONE)
            print(result[0])
    """)
    assert output == "41"


def test_a_failed_clean_up_warns_and_keeps_the_pending_exception():
    child = run(
        """
        import cudrive.autoinit
        try:
            [cuda.mem_alloc(64), 1 / 0]
        except ZeroDivisionError:
            print("kept")
        """,
        env=with_fault("cuMemFree:999"),
    )
    assert (child.returncode, child.stdout.strip()) == (0, "kept")
    assert "cuMemFree" in child.stderr


@needs_fork
def test_a_forked_child_is_told_to_spawn_and_harms_nothing():
    output = printed("""
        import warnings, cudrive.autoinit
        warnings.simplefilter("ignore", DeprecationWarning)
        store, memory, stream = load_store(), cuda.mem_alloc(4), cuda.Stream()
        store(memory, 5, block=ONE)
        if (child := os.fork()) == 0:
            launch = lambda: store(memory, 6, block=ONE)
            for attempt in (cuda.init, lambda: cuda.mem_alloc(4), launch):
                try:
                    attempt()
                except cuda.Error as error:
                    print("fork" in str(error) and "spawn" in str(error))
            del memory
            sys.exit(9)
        print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
        print(cuda.from_device(memory, 1, np.int32)[0])
    """)
    assert output.split() == ["True", "True", "True", "9", "5"]


@needs_fork
def test_a_fork_beside_busy_threads_ends():
    output = printed("""
        import warnings, cudrive.autoinit
        warnings.simplefilter("ignore", DeprecationWarning)
        pool, stop = cuda.DeviceMemoryPool(), threading.Event()
        kept = [cuda.cached_alloc(64), pool.allocate(64), cuda.mem_alloc(64)]

        def work():
            with cudrive.autoinit.context:
                while not stop.is_set():
                    cuda.mem_alloc(64), cuda.cached_alloc(64), pool.allocate(64)

        threading.Thread(target=work).start()
        for _ in range(5):
            if (child := os.fork()) == 0:
                kept.clear()
                sys.exit(9)
            print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)
        stop.set()
    """)
    assert output.split() == ["9"] * 5


@needs_fork
def test_children_forked_beside_large_copies_raise_and_exit():
    output = printed("""
        import signal, time, warnings, cudrive.autoinit
        warnings.simplefilter("ignore", DeprecationWarning)
        host, stop = np.zeros(32 << 20, "B"), threading.Event()
        memory = cuda.to_device(host)

        def copy():
            with cudrive.autoinit.context:
                while not stop.is_set():
                    cuda.memcpy_htod(memory, host)

        threading.Thread(target=copy).start()
        children = []
        # On a GPU, about one child in sixty is forked at the wrong moment.
        for _ in range(3 if cuda.is_simulator() else 300):
            if (child := os.fork()) == 0:
                signal.alarm(30)
                try:
                    cuda.memcpy_htod(memory, host)
                except cuda.LogicError:
                    sys.exit(9)
                os._exit(1)
            children.append(child)
            time.sleep(0.002)
        stop.set()
        print({os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) for child in children})
    """)
    assert output == "{9}"


@needs_fork
def test_a_child_forked_before_init_can_use_the_device():
    output = printed("""
        import warnings
        import cudrive.compiler, cudrive.gpuarray, cudrive.tools
        warnings.simplefilter("ignore", DeprecationWarning)
        if (child := os.fork()) == 0:
            import cudrive.autoinit
            result = np.zeros(1, np.int32)
            load_store()(cuda.Out(result), 12, block=ONE)
            sys.exit(int(result[0]))
        print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
    """)
    assert output == "12"
