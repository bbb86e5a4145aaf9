"""Files that released versions wrote, each in the folder of its version, still open whole."""

import lzma
import pickle
import pickletools
from pathlib import Path

import numpy as np
import pytest
from arrays.cases import assert_same

import cudrive.driver as cuda
from cudrive import compiler, gpuarray

FIRST = Path(__file__).parent / "0.1.0"

pytestmark = pytest.mark.usefixtures("context")


def stored(name):
    data = (FIRST / name).read_bytes()
    return pickle.loads(lzma.decompress(data) if name.endswith(".xz") else data)


@pytest.mark.skipif(np.__version__ == "1.26.0", reason="NumPy 2's pickles need NumPy 1.26.1")
def test_arrays():
    arrays = stored("arrays.pickle")
    assert_same(arrays["array"], np.arange(6, dtype="f4").reshape(2, 3))
    assert_same(arrays["fortran"], np.arange(6, dtype="i8").reshape(2, 3))
    assert_same(arrays["records"], np.array([(1, 2.5)], "i4,f4"))
    assert (arrays["scalar"].shape, arrays["scalar"].item()) == ((), 15)
    assert (arrays["array"].label, arrays["fortran"].flags.f_contiguous) == ("kept", True)


def test_a_compile_error():
    error = stored("error.pickle")
    assert isinstance(error, cuda.CompileError)
    assert (error.source, error.compiler.name) == ("__global__ void k() { None; }", "nvrtc")
    assert 'identifier "None" is undefined' in error.log
    assert "Hint: None is Python" in str(error)


def test_compiled_code():
    result = np.zeros(1, np.int32)
    kernel = cuda.module_from_buffer(stored("image.pickle")).get_function("k")
    kernel(cuda.Out(result), block=(1, 1, 1))
    assert result[0] == 7


def test_compiled_code_keeps_its_signatures():
    # From `template <class T, int N> __global__ void fill(T *out, bool on, int) { *out = on * N; }`
    image = pickle.loads(pickle.dumps(stored("template.pickle")))
    fill, result = (
        cuda.module_from_buffer(image).get_function("fill<float, 2 + 2>"),
        np.zeros(1, "f"),
    )
    fill(cuda.Out(result), 256, block=1)
    assert result[0] == 4
    with pytest.raises(TypeError, match="int32"):
        fill(cuda.Out(np.zeros(1, "i")), True, block=1)


def test_a_fat_binary_keeps_its_signatures():
    # It was built from `__global__ void scale(float *x, float by) { *x *= by; }`, for sm_75.
    scale = cuda.module_from_file(FIRST.with_name("0.2.0") / "scale.fatbin").get_function("scale")
    result = np.float32([3])
    scale(cuda.InOut(result), 2, block=(1, 1, 1))
    assert result[0] == 6
    with pytest.raises(TypeError, match="float64"):
        scale(cuda.InOut(np.zeros(1)), 2, block=(1, 1, 1))


def test_generated_kernels():
    kernels, host = stored("kernels.pickle.xz"), np.int32([2, 1, 4, 3])
    array = gpuarray.to_gpu(host)
    assert kernels["inclusive"](array, "new").get().tolist() == [2, 2, 4, 4]
    assert kernels["exclusive"](array, "new").get().tolist() == [1, 2, 2, 8]
    assert kernels["reduction"](array).item() == 20
    kernels["elementwise"](array)
    assert_same(array, host + 1)


@pytest.mark.skipif(np.__version__ == "1.26.0", reason="NumPy 2's pickles need NumPy 1.26.1")
@pytest.mark.parametrize("is_stored_again", [False, True])
def test_objects_of_each_kind(is_stored_again):
    objects = stored("objects.pickle")
    if is_stored_again:
        data = pickle.dumps((objects, compiler.compile("__global__ void k(int) {}")))
        texts = [text for _, text, _ in pickletools.genops(data) if isinstance(text, str)]
        assert [text for text in texts if text.startswith("cudrive.") and "._" in text] == []
        objects, _ = pickle.loads(data)
    assert objects["view"].get().tolist() == [5, 3, 1]
    assert objects["mask"].get().tolist() == [False, True, True]
    array = objects["array"].ravel()
    objects["double"](array)
    assert objects["total"](array).item() == 30
    assert objects["running"](array).get().tolist() == [0, 2, 6, 12, 20, 30]
    assert "None" in str(objects["error"])
    assert objects["flag"] is cuda.event_flags.DISABLE_TIMING
