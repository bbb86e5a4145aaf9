"""Which NaN an operation gives. Processors differ in that, and the simulator must not."""

import numpy as np
import pytest

from simulator.instructions import harness

pytestmark = pytest.mark.usefixtures("context")

INFINITY = {"f16": 0x7C00, "f32": 0x7F80_0000, "f64": 0x7FF0 << 48}
ONE = {"f16": 0x3C00, "f32": 0x3F80_0000, "f64": 0x3FF0 << 48}
NEW_NAN = {"f16": 0x7FFF, "f32": 0x7FFF_FFFF, "f64": 0xFFF8 << 48}
QUIET = 1 << 51
INPUT_COUNTS = {"add": 2, "sub": 2, "mul": 2, "fma": 3, "div": 2, "rcp": 1, "sqrt": 1}
FORMS = [
    (name, mode, kind)
    for kind in NEW_NAN
    for mode in (("rn",) if kind == "f16" else ("rn", "rz"))
    for name in (("add", "sub", "mul", "fma") if kind == "f16" else INPUT_COUNTS)
]


def results(name, mode, kind, operands):
    """The bits that the instruction gives for each tuple of operands."""
    case = harness.simple(f"{name}.{mode}.{kind}", f"{kind} " * (INPUT_COUNTS[name] + 1), None)
    rows = np.resize(np.array(operands, np.uint64), (harness.WARP, INPUT_COUNTS[name])).T
    (bits,) = harness.run([case], harness.WARP, inputs=lambda *_: rows)
    return list(map(hex, bits[: len(operands)].tolist()))


def sign_of(kind):
    return 1 << harness.width(kind) - 1


@pytest.mark.parametrize(("name", "mode", "kind"), [form for form in FORMS if form[0] != "rcp"])
def test_an_invalid_operation(name, mode, kind):
    infinity, one, sign = INFINITY[kind], ONE[kind], sign_of(kind)
    operands = {
        "add": [(infinity, sign | infinity), (sign | infinity, infinity)],
        "sub": [(infinity, infinity), (sign | infinity, sign | infinity)],
        "mul": [(0, infinity), (sign | infinity, 0)],
        "fma": [(0, infinity, one), (infinity, one, sign | infinity)],
        "div": [(0, 0), (sign | infinity, infinity)],
        "sqrt": [(sign | one,), (sign | infinity,)],
    }[name]
    assert results(name, mode, kind, operands) == [hex(NEW_NAN[kind])] * 2


@pytest.mark.parametrize(("name", "mode", "kind"), FORMS)
def test_only_a_double_keeps_the_sign_and_payload_of_a_nan(name, mode, kind):
    count, signalling = INPUT_COUNTS[name], INFINITY[kind] | 5
    nans = [signalling, sign_of(kind) | signalling, signalling | signalling >> 1]
    operands = [
        [nan if each == place else ONE[kind] for each in range(count)]
        for nan in nans
        for place in range(count)
    ]
    wanted = [nan | QUIET if kind == "f64" else NEW_NAN[kind] for nan in nans for _ in range(count)]
    assert results(name, mode, kind, operands) == list(map(hex, wanted))
