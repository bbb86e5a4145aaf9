"""A release is refused unless it is exactly the matrix, at the tag's version."""

import pytest

from tools.release.file_set import problems

MATRIX = ["cp312-manylinux_x86_64", "cp314t-manylinux_aarch64", "cp312-win_amd64"]
SDIST = "cudrive-1.2.0.tar.gz"
X86 = "cudrive-1.2.0-cp312-cp312-manylinux_2_27_x86_64.manylinux_2_28_x86_64.whl"
ARM = "cudrive-1.2.0-cp314-cp314t-manylinux_2_28_aarch64.whl"
WINDOWS = "cudrive-1.2.0-cp312-cp312-win_amd64.whl"
COMPLETE = [SDIST, X86, ARM, WINDOWS]


def refusals(files, tag="v1.2.0"):
    return list(problems(tag, "1.2.0", files, MATRIX))


def test_a_complete_set_is_accepted():
    assert refusals(COMPLETE) == []


@pytest.mark.parametrize("tag", ["v1.2.1", "1.2.0", "main"])
def test_the_tag_must_be_the_version(tag):
    assert refusals(COMPLETE, tag) == [f"the tag is {tag}, but the sources have version 1.2.0"]


def test_every_file_must_be_there():
    assert refusals([X86, WINDOWS]) == [
        "cudrive-1.2.0.tar.gz is missing",
        "there are 0 wheels for cp314t-manylinux_aarch64, and there must be one",
    ]


@pytest.mark.parametrize(
    ("extra", "reason"),
    [
        (WINDOWS.replace("1.2.0", "1.2.0+trace"), "is a +trace build, which is never released"),
        (WINDOWS.replace("1.2.0", "1.1.0"), "is not cudrive 1.2.0"),
        (WINDOWS.replace("win_amd64", "win32"), "is not in the matrix"),
        (WINDOWS.replace("win_amd64", "linux_x86_64"), "is not in the matrix"),
        (X86.replace("manylinux_2_27_x86_64.", ""), "2 wheels for cp312-manylinux_x86_64"),
        ("notes.txt", "is neither the sdist nor a wheel"),
    ],
)
def test_nothing_else_may_be_there(extra, reason):
    (refusal,) = refusals([*COMPLETE, extra])
    assert reason in refusal
