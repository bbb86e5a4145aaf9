import numpy as np
import pytest
from support import output_of

PROGRAM = """
import sys, numpy as np, cutde.backend, cutde.halfspace
random = np.random.default_rng(0)
points, triangles = random.random((6, 3)) - 1, random.random((4, 3, 3)) - 2
np.save(sys.argv[1], cutde.halfspace.disp_matrix(points, triangles, 0.25))
print(cutde.backend.which_backend)
"""


def test_displacements_are_those_of_its_cpp_back_end(tmp_path):
    for backend in "cuda", "cpp":
        env = {"CUTDE_USE_BACKEND": backend}
        assert output_of(PROGRAM, tmp_path / backend, env=env, timeout=600) == backend
    expected = np.load(tmp_path / "cpp.npy")
    assert abs(expected).max() > 1e-3
    assert np.load(tmp_path / "cuda.npy") == pytest.approx(expected, abs=1e-9)
