"""What ordinary CUDA C++ does, optimised and under -G, on the simulator and on a GPU alike."""

import functools
import math
import struct
import sys

import numpy as np
import pytest
from simulator.kernel_files import FOLDER, load, output
from support import output_of

# For a GPU, the assembler remarks on recursion under -G.
pytestmark = pytest.mark.filterwarnings("ignore:[\\s\\S]*Stack size for entry function")

THREADS = 70  # Two warps and part of a third.
T = np.arange(THREADS)
FIBONACCI = np.array([0, 1, 1, 2, 3, 5, 8, 13, 21, 34, 55, 89])
PRIMES = np.array([2, 3, 5, 7, 11, 0, 0, 0])


def collatz_steps(n):
    return 0 if n == 1 else 1 + collatz_steps(3 * n + 1 if n % 2 else n // 2)


def votes_in_own_warp(votes):
    return np.bincount(T // 32, votes)[T // 32]


def integer_mixture(x):
    bit_counts = x.bit_count() + 32 - x.bit_length()
    return sum(divmod(1000, x)) + bit_counts + int(f"{x:08b}"[::-1], 2) + 7 * x + abs(x - 5)


def float_mixture(x):
    return math.isqrt(x) + math.ceil(x / 4) + x * x + round(2 * math.log2(x)) + 1 + min(x, 9)


EXPECTED = {
    "arithmetic": {
        "integers": [integer_mixture(n + 1) for n in range(THREADS)],
        "floats": [float_mixture(n + 1) for n in range(THREADS)],
    },
    "control": {
        "collatz": [collatz_steps(n + 1) for n in T],
        "recursion": FIBONACCI[T % 11],
        "structs_by_value": 2 ** (T % 7) + 2 * (T % 7),
        "function_pointers": np.choose(T % 3, [2 * (T % 10), -(T % 10), FIBONACCI[T % 10]]),
        "virtual_calls": T * T // (1 + T % 2),
        "barrier_after_exits": np.maximum(49 - T, -1),
        "barrier_counts": np.full(THREADS, 2401),
        "named_barriers": (T < 32) * 10 * (T + 32),
        "shuffles_in_two_branches": (T < 64) * np.where(T & 16, (T ^ 16) + 1000, 3 * (T ^ 16)),
        "ballot_in_a_partial_warp": np.where(T < 64, 0x55555555, 0b010101),
        "vote_after_uneven_work": (T % 4 == 1) * votes_in_own_warp((T % 4 == 1) & (T % 12 >= 5)),
    },
    "memory": {
        "initial_values": PRIMES[T % 8] + 20500 + (T % 4) ** 2,
        "generic_addresses": np.choose(T % 4, [42, T, 7, 9]),
        "address_spaces": 2 ** (T % 4),
        "local_arrays": T * 7 % 40 * T,
        "three_kinds_of_shared": 10101 * T[::-1],
        "vectors": (T < 68) * (PRIMES[3 - T % 4] + T // 4),
        "heap": T * (T + 1) // 2,
    },
}


@pytest.fixture(scope="module", params=[(), ("-G",)], ids=["optimised", "debug"])
def modules(request):
    return functools.cache(lambda name: load(name, request.param))


@pytest.fixture
def control(modules, context):
    return modules("control")


@pytest.mark.parametrize(
    ("source", "kernel"), [(source, kernel) for source in EXPECTED for kernel in EXPECTED[source]]
)
def test_one_block(modules, context, source, kernel):
    got = output(modules(source), kernel, size=THREADS, block=(THREADS,), shared=4 * THREADS)
    np.testing.assert_array_equal(got, EXPECTED[source][kernel])


def test_three_dimensional_grids_and_blocks(control):
    grid, block = (2, 3, 4), (5, 3, 7)
    expected = np.array(list(np.ndindex(*grid[::-1], *block[::-1])))
    got = output(control, "coordinates", size=expected.shape, block=block, grid=grid)
    np.testing.assert_array_equal(got, expected)


@pytest.mark.simulator_only("a GPU need not bring lanes together again")
def test_lanes_meet_again_after_a_branch(control):
    got = output(control, "reconvergence", size=THREADS, block=(THREADS,))
    np.testing.assert_array_equal(got, np.where(T < 64, 32, 6))


def test_a_lock_makes_progress_within_a_warp(control):
    assert list(output(control, "lock_within_a_warp", size=2, block=(70,), grid=(3,))) == [0, 210]


def test_threads_can_wait_for_later_lanes_and_warps(control):
    got = output(control, "turns_in_reverse", size=THREADS + 1, block=(THREADS,))
    np.testing.assert_array_equal(got, [*T[::-1], THREADS])


def test_a_block_can_look_back_at_earlier_blocks(control):
    got = output(control, "look_back", size=THREADS, block=(THREADS,), grid=(THREADS,))
    np.testing.assert_array_equal(got % 2**28, np.cumsum(T))


def test_a_block_can_wait_for_later_blocks(control):
    assert (
        list(output(control, "wait_for_every_block", size=10, block=(40,), grid=(9,))) == [9] * 10
    )


def test_a_struct_parameter_can_be_indexed_and_pointed_to(modules, context):
    table = struct.pack("h5i", -3, 10, 20, 30, 40, 50)
    got = output(
        modules("memory"), "indexed_parameter", table, np.int8(-7), size=THREADS, block=(THREADS,)
    )
    np.testing.assert_array_equal(got, -30 * (T % 5 + 1) + 13)


def test_printf_formats_as_c_does():
    code = """
        import sys
        import cudrive.autoinit
        sys.path.insert(0, sys.argv[1])
        from simulator.kernel_files import load, output
        sys.exit(int(output(load("memory"), "print", size=1, block=(1,))[0]) - 2)
    """
    assert output_of(code, FOLDER.parents[1]).splitlines() == [
        "-1     7|ff  |-1099511627776 z text cut +2.50 1.000000e-03 1e+02 % -2",
        "1 and 2",
    ]


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak memory from /proc")
def test_the_simulators_memory_does_not_grow_with_the_grid():
    code = """
        import re, sys
        from pathlib import Path
        import cudrive.autoinit
        sys.path.insert(0, sys.argv[1])
        from simulator.kernel_files import load, output
        module = load("memory")
        for blocks in (1, 10_000):
            output(module, "local_arrays", size=32, block=(1,), grid=(blocks,), shared=40_000)
            print(re.search(r"VmHWM:\\s*(\\d+)", Path("/proc/self/status").read_text())[1])
    """
    # The blocks race for their output. That is found and ignored, with every check's memory in use.
    env = {"CUDRIVE_DRIVER": "sim", "CUDRIVE_SIM_CHECK": "warn"}
    one, many = map(int, output_of(code, FOLDER.parents[1], env=env).split())
    assert many - one < 10_000  # Kibibytes; the blocks' shared memory adds up to 400,000.
