"""Each family of instructions against a reference, and the simulator against a GPU."""

from pathlib import Path

import numpy as np
import pytest
from simulator.instructions.families import FAMILIES
from support import output_of

from simulator.instructions import harness

pytestmark = pytest.mark.usefixtures("context")

REFERENCE_THREADS = 512
HARDWARE_THREADS = 8192


@pytest.mark.parametrize("family", FAMILIES)
def test_instructions_match_the_reference(family):
    cases, count = list(FAMILIES[family]()), REFERENCE_THREADS
    differences = ""
    for case, got in zip(cases, harness.run(cases, count), strict=True):
        wanted, defined = harness.expected_bits(case, count)
        same = harness.agree(case, got, wanted, any_nan=True) | ~defined
        differences += harness.describe_differences(case, count, got, wanted, same)
    assert not differences, differences


@pytest.fixture(scope="module")
def simulated(tmp_path_factory):
    """Each family's results, from a child process that runs on the simulator."""
    folder = tmp_path_factory.mktemp("simulated")
    code = """
        import sys
        import numpy as np
        import cudrive.autoinit
        tests, folder, count = sys.argv[1:]
        sys.path.insert(0, tests)
        from simulator.instructions import families, harness
        for name, family in families.FAMILIES.items():
            np.save(f"{folder}/{name}.npy", harness.run(list(family()), int(count)))
    """
    output_of(
        code, Path(__file__).parents[2], folder, HARDWARE_THREADS, env={"CUDRIVE_DRIVER": "sim"}
    )
    return lambda family: np.load(folder / f"{family}.npy")


@pytest.mark.gpu_only("compares the simulator with hardware")
@pytest.mark.parametrize("family", FAMILIES)
def test_the_simulator_matches_hardware(family, simulated):
    cases, count = list(FAMILIES[family]()), HARDWARE_THREADS
    differences = ""
    for case, got, wanted in zip(cases, simulated(family), harness.run(cases, count), strict=True):
        same = harness.agree(case, got, wanted, any_nan=harness.has_rival_nans(case, count))
        differences += harness.describe_differences(case, count, got, wanted, same)
    assert not differences, differences
