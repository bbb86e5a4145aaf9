"""The simulator gives the same bits on every host, also where PTX or the references allow several.

The digests say nothing of what is right; the other tests do. After a change to a family's cases,
or one to its results that is meant, copy the new digest from the failure.
"""

import hashlib

import numpy as np
import pytest
from simulator.instructions.families import FAMILIES

from simulator.instructions import harness

pytest.importorskip("ml_dtypes")

from simulator.hopper.families import CASES

pytestmark = pytest.mark.simulator_only("a GPU's approximations are its own")

THREADS = 4096
DIGESTS = {
    "integer": "0e6e4828bda3167c",
    "carry": "9328c9661cd57391",
    "video": "7769a047810a7ccd",
    "bits": "57bf68722fde273a",
    "moves": "bb4cba60a6e7edd6",
    "half": "3ae804087d7cd94e",
    "single": "62100c109055cadc",
    "double": "82143251dc4731ab",
    "approximate": "584a25a3cbaececb",
    "conversions": "f6b0b5993c5f092d",
    "comparisons": "f18f7ebca4e5a7ff",
    "memory": "fdfc518c59576167",
    "atomics": "e70d0a7c8c7c2e41",
    "warp": "808eb69d309e1949",
    "bfloats": "6af4554e8fe8bab7",
    "narrow_conversions": "e104d0d84a8800c8",
    "packed_integers": "eb15e1c599d59e43",
    "warp_reductions": "d658942175cadb94",
    "vector_atomics": "d12413666fc3581b",
    "wide_words": "0c281fa4f1e642e4",
}


def same_inputs(case, count):
    """Half edge values and half arbitrary bits, which depend on no host and no NumPy."""
    stream = hashlib.shake_128(case.code.encode()).digest(16 * count * len(case.inputs))
    rows = []
    for kind, (bits, choice) in zip(
        case.inputs, np.frombuffer(stream, "<u8").reshape(-1, 2, count), strict=True
    ):
        edges = harness.edge_values(kind)
        arbitrary = bits >> np.uint64(64 - harness.width(kind))
        rows.append(np.where(choice < 2**63, edges[choice % np.uint64(len(edges))], arbitrary))
    return np.array(rows)


@pytest.mark.parametrize("family", FAMILIES | CASES)
def test_a_family_gives_its_recorded_bits(family):
    results = harness.run(list((FAMILIES | CASES)[family]()), THREADS, "sm_90", same_inputs)
    assert hashlib.sha256(results.tobytes()).hexdigest()[:16] == DIGESTS.get(family)
