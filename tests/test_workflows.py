"""The rehearsal keeps up with the release workflows, and the workflows call real sessions."""

import re
import runpy
from pathlib import Path

import pytest
import yaml
from packaging.requirements import Requirement

ROOT = Path(__file__).parent.parent
RELEASE = ROOT / ".github" / "workflows" / "release.yml"
PLAN = runpy.run_path(ROOT / "tools" / "release" / "rehearsal_plan.py")

pytestmark = pytest.mark.skipif(not RELEASE.exists(), reason="an sdist has no workflows")


def sessions_called_by(workflow):
    """The nox sessions of a workflow, and of the workflows and actions that it uses."""
    document = yaml.safe_load(workflow.read_text(encoding="utf-8"))
    names = set()
    for job in document["jobs"].values() if "jobs" in document else [document["runs"]]:
        rows = job.get("strategy", {}).get("matrix", {}).get("include")
        for row in rows if isinstance(rows, list) else ():
            names.update(row.get("sessions", "").partition(" -- ")[0].split())
        for step in [job, *job.get("steps", ())]:
            if step.get("uses", "").startswith("./"):
                used = ROOT / step["uses"]
                names |= sessions_called_by(used / "action.yml" if used.is_dir() else used)
            names |= sessions_in(step.get("run", ""))
    return {name.partition("(")[0] for name in names}


def sessions_in(script):
    plain = re.sub(r"""["']|\(cu\d+\)""", "", script)
    lists = re.findall(r"\bnox\b.*? (?:-[se]|--sessions?)((?:[ =]\w[\w-]*)+)", plain)
    return {name for names in lists for name in names.replace("=", " ").split()}


def rehearsed(with_tests):
    stages = PLAN["building"](["cp312-linux"], ["cp312-win"], with_tests=with_tests)
    stages += PLAN["checking"]("v1", [])
    return {step.session for stage in stages for lane in stage for step in lane}


def test_sessions_are_found_however_they_are_called():
    script = 'x=$(nox -s one)\nnox -v --session=two three -- four\nnox -s "five"'
    assert sessions_in(script) == {"one", "two", "three", "five"}


def test_each_session_of_a_release_is_rehearsed_or_has_a_reason():
    called = sessions_called_by(RELEASE)
    assert called - rehearsed(with_tests=False) == set(PLAN["NOT_RUN"])
    assert all(PLAN["NOT_RUN"].values())
    assert rehearsed(with_tests=True) - called == set(PLAN["EMULATED"])


def test_the_weekly_run_has_the_slow_sessions():
    called = sessions_called_by(RELEASE.with_name("weekly.yml"))
    assert called >= {"soak", "prereleases", "neighbours"}


def test_each_change_builds_a_wheel_for_each_system_as_the_release_does():
    tests, release = (
        yaml.safe_load(RELEASE.with_name(name).read_text("utf-8"))["jobs"]
        for name in ("tests.yml", "release.yml")
    )
    systems = {name.partition("-")[2] for name in tests["wheels"]["with"]["wheels"].split()}
    assert systems == {"manylinux_x86_64", "manylinux_aarch64", "win_amd64"}
    assert tests["wheels"]["uses"] == release["wheels"]["uses"]
    assert "wheels" in tests["pass"]["needs"]


def test_each_build_requirement_is_pinned_within_its_range():
    project = pytest.importorskip("tomllib").loads((ROOT / "pyproject.toml").read_text("utf-8"))
    lines = (ROOT / "tools" / "pinned-requirements.txt").read_text("utf-8").splitlines()
    pins = [Requirement(line) for line in lines if line and not line.startswith("#")]
    for needed in map(Requirement, project["build-system"]["requires"]):
        versions = [
            str(pin.specifier).removeprefix("==") for pin in pins if pin.name == needed.name
        ]
        assert versions, needed
        assert all(version in needed.specifier for version in versions), needed


@pytest.mark.parametrize(
    "workflow", sorted(RELEASE.parent.glob("*.yml")), ids=lambda path: path.name
)
def test_every_session_that_a_workflow_calls_exists(workflow):
    defined = re.findall(
        r"^def (\w+)\(session", (ROOT / "noxfile.py").read_text("utf-8"), re.MULTILINE
    )
    assert sessions_called_by(workflow) <= set(defined)
