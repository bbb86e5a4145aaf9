"""Arrays from `pycuda.*` and from `cudrive.*` keep their own rules, side by side."""

import abc
import copy
import pickle
import pickletools

import numpy as np
import pytest
from support import output_of, pycuda_module

from cudrive import cumath, curandom, driver, gpuarray
from cudrive.reduction import ReductionKernel
from cudrive.scan import InclusiveScanKernel

pytestmark = pytest.mark.usefixtures("context")
old, old_random = pycuda_module("gpuarray"), pycuda_module("curandom")

HOST = np.float32([[1, 5], [3, 2]])
BOTH = pytest.mark.parametrize("ga", [gpuarray, old], ids=["cudrive", "pycuda"])


@pytest.mark.parametrize("order", ["pycuda cudrive", "cudrive pycuda"])
def test_each_name_has_its_rules_in_either_order_of_import(order):
    code = """
        import importlib, sys, cudrive, cudrive.autoinit
        cudrive.install_as_pycuda()
        modules = {name: importlib.import_module(f"{name}.gpuarray") for name in sys.argv[1:]}
        for name, ga in sorted(modules.items()):
            print(name, (ga.full(1, 7) / ga.full(1, 2)).item())
    """
    assert output_of(code, *order.split()).split() == ["cudrive", "3.5", "pycuda", "3"]


@BOTH
@pytest.mark.parametrize(
    "programs",
    [
        "a[0]; a[0, 1]; a.T; a.reshape(4); a.T.ravel(); a.view('i4'); a[[1]]; a[a > 2]",
        "a.copy(); a.astype('f8'); a.reverse(); copy.copy(a); copy.deepcopy(a); np.flip(a)",
        "a + 1; 1 - a; -a; a > 1; a @ a; a[0] @ a[0]; a.imag; cumath.sqrt(a); ga.where(a, 1, 2)",
        "a.sum(); a.mean(0); a.argmax(); a.cumsum(); ga.sort(a, 0); a.nonzero()[0]; ga.dot(a, a)",
        "ga.stack([a, a]); ga.take(a, k); ga.multi_put([a], k, 2)[0]; ga.subset_dot(k, a, a)",
        "ga.zeros(1); ga.ones_like(other); ga.asarray(other); ga.asarray(HOST); ga.to_gpu(other)",
        "ga.from_dlpack(other); ga.from_cuda_array_interface(other); ga.logical_not(0)",
        "ga.fuse(lambda x: x + 1)(a); ga.fuse(lambda x: x.sum())(a); random.rand(2)",
        "Total('f4', '0', 'a + b', 'x[i]', 'float *x')(a); Scan('f4', 'a + b')(a[0], 'new')",
    ],
)
def test_what_is_made_from_an_array_keeps_its_class(ga, programs):
    names = {
        "np": np,
        "copy": copy,
        "cumath": cumath,
        "HOST": HOST,
        "ga": ga,
        "Total": ReductionKernel,
        "Scan": InclusiveScanKernel,
        "a": ga.to_gpu(HOST),
        "k": ga.arange(2),
        "other": (gpuarray if ga is old else old).to_gpu(HOST),
        "random": old_random if ga is old else curandom,
    }
    results = {program: type(eval(program, names)) for program in programs.split("; ")}
    assert results == dict.fromkeys(results, ga.GPUArray)


def test_a_generator_gives_the_class_of_its_name():
    for module, ga in ((curandom, gpuarray), (old_random, old)):
        generator = module.Sobol32RandomNumberGenerator(module.generate_direction_vectors(2))
        assert isinstance(generator, curandom.Sobol32RandomNumberGenerator)
        assert type(generator.gen_uniform(2, "f4")) is ga.GPUArray


def test_one_operand_with_pycudas_rules_decides():
    seven, two = gpuarray.full(2, 7, "i4"), old.full(2, 2, "i4")
    divide = gpuarray.fuse(lambda x, y: x / y)
    for _ in range(2):  # The second round finds its plans.
        assert (seven / gpuarray.asarray(two)).get().tolist() == [3.5, 3.5]
        assert divide(seven, gpuarray.asarray(two)).get().tolist() == [3.5, 3.5]
        for result in (seven / two, old.asarray(seven) / two, divide(seven, two)):
            assert (type(result), result.get().tolist()) == (old.GPUArray, [3, 3])
    for result in (seven @ two, gpuarray.concatenate([seven, two]), gpuarray.dot(seven, two)):
        assert type(result) is old.GPUArray


def test_asarray_changes_the_rules_and_shares_the_memory():
    array = old.zeros(2, "f4")
    assert old.asarray(array) is array
    old.asarray(gpuarray.asarray(array)).fill(3)
    assert array.get().tolist() == [3, 3]


@BOTH
def test_a_pickle_keeps_the_class_and_names_public_modules(ga):
    data = pickle.dumps(ga.to_gpu(HOST)[0, 1])
    texts = [text for _, text, _ in pickletools.genops(data) if isinstance(text, str)]
    assert [text for text in texts if "cud" in text] == [ga.GPUArray.__module__]
    assert ga.GPUArray.__module__ in ("cudrive.gpuarray", "pycuda.gpuarray")
    assert (type(pickle.loads(data)), pickle.loads(data).item()) == (ga.GPUArray, 5)
    assert pickle.loads(pickle.dumps(ga.to_gpu)) is ga.to_gpu


def test_isinstance_works_across_the_names():
    class Mine(old.GPUArray, abc.ABC):
        pass

    arrays = [gpuarray.empty(1), old.empty(1), Mine(1, "f4").fill(0)]
    assert all(isinstance(a, cls) for a in arrays for cls in (gpuarray.GPUArray, old.GPUArray))
    assert [isinstance(a, Mine) for a in arrays] == [False, False, True]
    assert not isinstance(HOST, old.GPUArray)
    assert (type(arrays[2] + 1), type(arrays[2][:])) == (Mine, old.GPUArray)


@pytest.mark.parametrize("dtype", ["i4", "f4"])
def test_a_comparison_as_an_index_is_a_mask(dtype):
    a = old.to_gpu(np.array([10, 20, 30, 40], dtype))
    assert a[a > 20].get().tolist() == [30, 40]
    assert a[(a > 10) & (a < 40)].get().tolist() == [20, 30]
    assert a[a.argsort()[::-1]].get().tolist() == [40, 30, 20, 10]
    assert (a[a.argmin()].item(), a[a.sum() > 0].shape) == (10, (1, 4))
    a.reshape(2, 2)[..., a[:2] > 10] = 0
    assert a.get().tolist() == [10, 0, 30, 0]


@pytest.mark.parametrize("index", ["~(a > 20)", "1 - (a > 20)", "a % 2"])
def test_integers_that_may_be_a_mask_or_positions_are_refused(index):
    a = old.to_gpu(np.int32([10, 21, 30, 40]))
    with pytest.raises(IndexError, match="a mask or a list of positions"):
        a[eval(index)]


def test_an_inverted_comparison_of_bytes_does_not_pick_the_last_two_of_256():
    a = old.arange(256, dtype="u1")
    with pytest.raises(IndexError, match="a mask or a list of positions"):
        a[~(a > 20)]


@pytest.mark.parametrize("dtype", ["i4", "f4"])
def test_a_comparison_of_another_shape_is_refused_as_a_mask_is(dtype):
    a = old.arange(4, dtype=dtype)
    with pytest.raises(IndexError, match="the mask does not match"):
        a[a[1:] > 1] = 9
    assert a.get().tolist() == [0, 1, 2, 3]


@pytest.mark.parametrize(
    "index", ["m[1:]", "m[1:].copy()", "m[:0:-1].ravel()", "m[[1, 2, 3]]", "m[1:] & m[:-1]"]
)
def test_views_and_copies_of_a_comparison_are_masks_too(index):
    a = old.to_gpu(np.int32([10, 20, 30, 40]))
    mask, expected = eval(index, {"m": a > 20}), eval(index, {"m": a.get() > 20})
    assert a[1:][mask].get().tolist() == a.get()[1:][expected].tolist()
    with pytest.raises(IndexError, match="the mask does not match"):
        a[mask]


def test_the_array_interface_names_the_stream_and_the_fields():
    with driver.Stream() as stream:
        records = old.zeros(2, "i4,f4")
        assert records.__cuda_array_interface__["stream"] == stream.handle
        assert gpuarray.from_cuda_array_interface(records).dtype == records.dtype


@pytest.mark.parametrize(
    ("method", "arguments", "expected"),
    [
        ("_axpbz", (np.complex64(2j), 1), lambda x, y: 2j * x + 1),
        ("_axpbyz", (2, "y", 3j), lambda x, y: 2 * x + 3j * y),
        ("_elwise_multiply", ("y",), lambda x, y: x * y),
        ("_div", ("y",), lambda x, y: x / y),
        ("_rdiv_scalar", (4,), lambda x, y: 4 / x),
    ],
)
def test_the_private_methods_that_compute_into_an_output(method, arguments, expected):
    x, y, stream = np.complex64([1, 2j, 4]), np.complex64([2, 4, 1j]), driver.Stream()
    out = old.empty(3, x.dtype)
    values = [old.to_gpu(y) if isinstance(each, str) else each for each in arguments]
    assert getattr(old.to_gpu(x), method)(*values, out, stream=stream) is out
    stream.synchronize()
    assert out.get().tolist() == expected(x, y).tolist()


def test_integers_that_are_divided_into_floats_keep_their_fractions():
    assert old.full(1, 7, "i4")._div(old.full(1, 2, "i4"), old.empty(1, "f4")).item() == 3.5
