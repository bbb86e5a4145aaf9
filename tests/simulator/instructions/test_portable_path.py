"""The AVX2 handlers and the portable ones give the same bits, NaNs included.

On a host without AVX2, both runs take the portable path.
"""

import dataclasses
from pathlib import Path

import numpy as np
import pytest
from simulator.instructions.families import FAMILIES
from simulator.instructions.harness import simple
from support import output_of

from simulator.instructions import harness

THREADS = 1024


def further_cases():
    """Forms with handlers of their own that the families lack. None needs a reference here."""
    for relation in ["eq", "ne", "lt", "le", "gt", "ge", "equ", "neu", "ltu", "leu", "gtu", "geu"]:
        yield simple(f"setp.{relation}.ftz.f32", "pred f32 f32", None)
    for name in ("rcp", "sqrt", "rsqrt", "ex2", "lg2"):
        yield simple(f"{name}.approx.ftz.f32", "f32 f32", None)
    yield simple("div.approx.ftz.f32", "f32 f32 f32", None)
    yield simple("cvt.f32.bf16", "f32 bf16", None)


def in_some_lanes(case):
    """The other lanes must keep what they had."""
    start = "mov.u32 t, %tid.x; shr.b32 t, 0x9d0000f6, t; and.b32 t, t, 1; setp.eq.b32 p, t, 0;"
    preset = f"mov.{harness.register_type(case.result)} d, {1 if case.result == 'pred' else -77};"
    return dataclasses.replace(case, code=f"{start} {preset} @p bra skip; {case.code} skip:")


def all_cases():
    cases = [case for family in (*FAMILIES.values(), further_cases) for case in family()]
    return cases + [in_some_lanes(case) for case in cases if not case.across_warp]


def results(path, avx2):
    code = """
        import sys
        import numpy as np
        import cudrive.autoinit
        sys.path.insert(0, sys.argv[1])
        from simulator.instructions import harness, test_portable_path as test
        np.save(sys.argv[2], harness.run(test.all_cases(), test.THREADS, "sm_90"))
    """
    switches = {"CUDRIVE_SIM_AVX2": avx2, "CUDRIVE_SIM_GPU": "sm_90", "CUDRIVE_SIM_CHECK": "off"}
    output_of(code, Path(__file__).parents[2], path, env=switches)
    return np.load(path)


@pytest.mark.simulator_only("compares two ways of simulating")
def test_both_paths_give_the_same_bits(tmp_path):
    fast, portable = (results(tmp_path / f"{avx2}.npy", avx2) for avx2 in "10")
    differences = "".join(
        harness.describe_differences(case, THREADS, got, wanted, got == wanted)
        for case, got, wanted in zip(all_cases(), fast, portable, strict=True)
        if (got != wanted).any()
    )
    assert not differences, differences
