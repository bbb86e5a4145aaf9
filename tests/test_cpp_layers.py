"""The check of the C++ layers, on small trees of sources."""

import runpy
from pathlib import Path

import pytest

CHECKER = runpy.run_path(Path(__file__).parents[1] / "tools" / "checks" / "cpp_layers.py")
LAYERS = {".": ["top", "left right", "bottom"], "bottom": [".", "inner"]}


def problems(root, source, header, spelling=None):
    for name, text in {header: "", source: f'#include "{spelling or header}"\n'}.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    return list(CHECKER["problems"](root, LAYERS))


@pytest.mark.parametrize(
    ("source", "header"),
    [
        ("top/a.cpp", "bottom/inner/b.hpp"),
        ("left/one/a.cpp", "left/other/b.hpp"),
        ("bottom/a.hpp", "bottom/inner/b.hpp"),
    ],
)
def test_an_include_may_point_down_or_stay_in_its_layer(tmp_path, source, header):
    assert problems(tmp_path, source, header) == []


@pytest.mark.parametrize(
    ("source", "header", "reason"),
    [
        ("left/deep/a.cpp", "top/b.hpp", "top is not below left"),
        ("left/a.cpp", "right/b.hpp", "right is not below left"),
        ("bottom/inner/a.hpp", "bottom/b.hpp", "bottom is not below bottom/inner"),
        ("new/a.cpp", "bottom/b.hpp", "give new a layer in tools/checks/cpp_layers.py"),
    ],
)
def test_any_other_include_is_refused(tmp_path, source, header, reason):
    assert problems(tmp_path, source, header) == [f"{source} includes {header}: {reason}"]


def test_a_relative_path_does_not_get_round_the_check(tmp_path):
    (problem,) = problems(tmp_path, "left/a.cpp", "top/b.hpp", "left/../top/b.hpp")
    assert "write the file's path from src/" in problem
