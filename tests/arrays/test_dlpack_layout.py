"""cudrive declares DLPack's structures itself, so NumPy must read each field as it was written."""

import numpy as np
import pytest

from cudrive import _core

pytestmark = pytest.mark.skipif(
    np.lib.NumpyVersion(np.__version__) < "2.1.0", reason="NumPy has versioned capsules from 2.1"
)
HOST, FLOAT = (1, 0), 2
# Arrays on a device never reach NumPy, so these capsules describe host memory.
VIEW = np.arange(24, dtype=np.float32).reshape(4, 6)[1:, ::2]
FORMS = [(False, False), (True, False), (True, True)]


@pytest.mark.parametrize(("versioned", "read_only"), FORMS)
def test_numpy_reads_our_capsules(versioned, read_only):
    class Producer:
        def __dlpack__(self, **_):
            layout = (FLOAT, 32), VIEW.shape, (6, 2)
            return _core.to_dlpack(
                VIEW, VIEW.ctypes.data, HOST, *layout, versioned, read_only, False
            )

    seen = np.from_dlpack(Producer())
    np.testing.assert_array_equal(seen, VIEW, strict=True)
    assert seen.ctypes.data == VIEW.ctypes.data
    assert not (read_only and seen.flags.writeable)


@pytest.mark.parametrize(("versioned", "read_only"), FORMS)
def test_we_read_numpys_capsules(versioned, read_only):
    view = VIEW.view()
    view.flags.writeable = not read_only
    _, *fields = _core.from_dlpack(view.__dlpack__(max_version=(1, 0) if versioned else None))
    assert fields == [view.ctypes.data, HOST, (FLOAT, 32, 1), [3, 3], [6, 2], read_only]
