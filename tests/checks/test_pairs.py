"""Every bug is reported at its lines, and its corrected twin is silent."""

import pytest
from checks.findings import findings_of, lines_in
from checks.host_pairs import HOST_PAIRS
from checks.kernel_pairs import KERNEL_PAIRS

pytestmark = pytest.mark.usefixtures("context")
each_pair = pytest.mark.parametrize("pair", KERNEL_PAIRS + HOST_PAIRS, ids=lambda pair: pair.name)


@each_pair
@pytest.mark.simulator_only("a GPU hides these bugs")
def test_the_bug_is_reported_at_its_lines(pair):
    findings = findings_of(lambda: pair.run(good=False))
    assert pair.lines
    assert any(
        finding.endswith(f"[{pair.check}]") and pair.lines <= lines_in(finding, pair.file)
        for finding in findings
    ), "\n".join(findings)


@each_pair
def test_the_twin_is_silent(pair):
    assert findings_of(lambda: pair.run(good=True)) == []
