"""Each family of instructions against a reference, and the simulator against a GPU."""

from pathlib import Path

import numpy as np
import pytest
from simulator.instructions.families import FAMILIES
from support import output_of

from simulator.instructions import harness

pytestmark = pytest.mark.usefixtures("context")


@pytest.mark.parametrize("family", FAMILIES)
def test_instructions_match_the_reference(family):
    differences = harness.differences_from_reference(FAMILIES[family])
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
        code,
        Path(__file__).parents[2],
        folder,
        harness.HARDWARE_THREADS,
        env={"CUDRIVE_DRIVER": "sim"},
    )
    return lambda family: np.load(folder / f"{family}.npy")


@pytest.mark.gpu_only("compares the simulator with hardware")
@pytest.mark.parametrize("family", FAMILIES)
def test_the_simulator_matches_hardware(family, simulated):
    differences = harness.differences_from_hardware(FAMILIES[family], simulated(family))
    assert not differences, differences
