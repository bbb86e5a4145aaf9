"""Each program's outcome under the real PyCUDA and under cudrive. `nox -s oracle` runs this."""

import json
import os
from pathlib import Path

import pytest
from oracle.differences import DIFFERENCES, kind_of_difference
from oracle.programs import PROGRAMS


def outcomes_under(name):
    report = json.loads(Path(os.environ["CUDRIVE_ORACLE_RESULTS"], f"{name}.json").read_text())
    assert report["driver"] == f"{name}.driver"
    assert list(report["outcomes"]) == PROGRAMS
    return report["outcomes"]


THEIRS, OURS = outcomes_under("pycuda"), outcomes_under("cudrive")
KINDS = {program: kind_of_difference(THEIRS[program], OURS[program]) for program in PROGRAMS}


@pytest.mark.parametrize("program", PROGRAMS)
def test_the_outcome_is_equal_or_the_manual_says_why(program):
    kind = KINDS[program]
    explained = any(difference.covers(program, kind) for difference in DIFFERENCES)
    assert kind is None or explained, f"PyCUDA: {THEIRS[program]}\ncudrive: {OURS[program]}"


@pytest.mark.parametrize("difference", DIFFERENCES, ids=lambda difference: difference.row)
def test_each_listed_difference_still_shows(difference):
    assert any(difference.covers(program, kind) for program, kind in KINDS.items())


def test_enough_programs_give_a_result_to_compare():
    equal = [program for program in PROGRAMS if KINDS[program] is None]
    results = sum("result" in THEIRS[program] for program in equal)
    print(f"{len(PROGRAMS)} programs: {results} equal results, {len(equal) - results} equal errors")
    assert results >= 500
