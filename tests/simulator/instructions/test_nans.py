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


def results(instruction, operands):
    """The bits that the instruction gives for each tuple of operands."""
    count = len(operands[0])
    case = harness.simple(instruction, f"{instruction[-3:]} " * (count + 1), None)
    rows = np.resize(np.array(operands, np.uint64), (harness.WARP, count)).T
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
    assert results(f"{name}.{mode}.{kind}", operands) == [hex(NEW_NAN[kind])] * 2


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
    assert results(f"{name}.{mode}.{kind}", operands) == list(map(hex, wanted))


@pytest.mark.parametrize("name", ["rcp", "rsqrt"])
def test_the_quick_forms_for_doubles_have_their_own(name):
    operands = [(NEW_NAN["f64"],), (INFINITY["f64"] | 1 << 40,)]
    assert results(f"{name}.approx.ftz.f64", operands) == ["0x7fffffff00000000"] * 2


@pytest.mark.simulator_only("these are an H100's choices, but NVIDIA's assembler may swap operands")
@pytest.mark.parametrize(
    ("instruction", "preferred"),
    [
        *((f"{name}.{mode}", "ba") for name in ("add", "sub", "mul") for mode in ("rn", "rz")),
        *[("min", "ba"), ("max", "ba"), ("div.rn", "ab"), ("div.rz", "ab")],
        *[("fma.rn", "bca"), ("fma.rz", "bca")],
    ],
)
def test_the_choice_among_several_double_nans(instruction, preferred):
    nans = {"a": INFINITY["f64"] | 1, "b": NEW_NAN["f64"] | 2, "c": INFINITY["f64"] | 3}
    contests = [preferred[start:] for start in range(len(preferred) - 1)]
    operands = [
        [nans[name] if name in rivals else ONE["f64"] for name in sorted(preferred)]
        for rivals in contests
    ]
    wanted = [hex(nans[rivals[0]] | QUIET) for rivals in contests]
    assert results(f"{instruction}.f64", operands) == wanted
