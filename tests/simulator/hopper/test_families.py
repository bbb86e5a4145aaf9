"""Each family of instructions after sm_75 against a reference, and the simulator against a GPU."""

from pathlib import Path

import numpy as np
import pytest
from support import output_of

from simulator.instructions import harness

pytest.importorskip("ml_dtypes")

from simulator.hopper.families import CASES, TRIALS


@pytest.mark.parametrize("family", CASES)
def test_instructions_match_the_reference(family):
    differences = harness.differences_from_reference(CASES[family], "sm_90")
    assert not differences, differences


@pytest.mark.parametrize("family", TRIALS)
def test_kernels_match_the_reference(family):
    known = [trial for trial in TRIALS[family]() if trial.expected is not None]
    differences = "".join(trial.differences(trial.run(), trial.expected) for trial in known)
    assert known
    assert not differences, differences


@pytest.fixture(scope="module")
def simulated(tmp_path_factory):
    """Each family's results, from a child process that runs on the simulator."""
    folder = tmp_path_factory.mktemp("simulated")
    code = """
        import sys
        import numpy as np
        import cudrive.autoinit
        tests, folder = sys.argv[1:]
        sys.path.insert(0, tests)
        from simulator.hopper.families import CASES, TRIALS
        from simulator.instructions import harness
        for name, family in CASES.items():
            results = harness.run(list(family()), harness.HARDWARE_THREADS, "sm_90")
            np.savez(f"{folder}/{name}", *results)
        for name, family in TRIALS.items():
            np.savez(f"{folder}/{name}", *(trial.run() for trial in family()))
    """
    card = {"CUDRIVE_DRIVER": "sim", "CUDRIVE_SIM_GPU": "sm_90"}
    output_of(code, Path(__file__).parents[2], folder, env=card)

    def results_of(family):
        with np.load(folder / f"{family}.npz") as arrays:
            return list(arrays.values())

    return results_of


@pytest.mark.gpu_only("compares the simulator with hardware")
@pytest.mark.parametrize("family", CASES)
def test_simulated_instructions_match_hardware(family, simulated):
    differences = harness.differences_from_hardware(CASES[family], simulated(family), "sm_90")
    assert not differences, differences


@pytest.mark.gpu_only("compares the simulator with hardware")
@pytest.mark.parametrize("family", TRIALS)
def test_simulated_kernels_match_hardware(family, simulated):
    pairs = zip(TRIALS[family](), simulated(family), strict=True)
    differences = "".join(trial.differences(got, trial.run()) for trial, got in pairs)
    assert not differences, differences
