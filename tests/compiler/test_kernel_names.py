"""Kernels by their C++ names, and templates that are instantiated on demand."""

import numpy as np
import pytest

import cudrive.driver as cuda
from cudrive import gpuarray
from cudrive.compiler import CompileError, DynamicModule, DynamicSourceModule, SourceModule

pytestmark = [pytest.mark.usefixtures("context"), pytest.mark.filterwarnings("error")]

SOURCE = """
__constant__ int offset;
struct Pair { float first, second; };
__global__ void plain(int *out) { *out = 1; }
namespace outer { namespace inner { __global__ void plain(int *out) { *out = 2; } } }
namespace outer { extern "C" __global__ void with_c_linkage(int *out) { *out = 3; } }
namespace { __global__ __attribute__((used)) void unnamed(int *out) { *out = 4; } }
__global__ void twin(int *out) { *out = 5; }
__global__ void twin(float *out, const Pair *) { *out = 6; }
template <class T, int N = 7> __global__ void fill(T *out, const T *) { *out = N; }
template <class T> __global__ void shifted(T *out) { *out = offset; }
template <class... T> __global__ void many(T *...) {}
template __global__ void shifted<long long>(long long *);
"""


@pytest.fixture(scope="module")
def module(primary_context):
    with primary_context:
        return SourceModule(SOURCE, no_extern_c=True, options=["-w"])


def result_of(kernel, dtype="i"):
    out = gpuarray.zeros(1, dtype)
    kernel(out, block=1)
    return out.get()[0]


def set_offset(module, value):
    cuda.memcpy_htod(module.get_global("offset")[0], np.int32(value))


def test_a_kernel_goes_by_its_cpp_name_or_its_symbol(module):
    names = ["plain", "::plain", "_Z5plainPi", "outer::inner::plain", "outer::with_c_linkage"]
    names += ["with_c_linkage", "unnamed"]
    assert [result_of(module.get_function(name)) for name in names] == [1, 1, 1, 2, 3, 3, 4]


def test_overloads_are_listed_and_keep_their_types(module):
    with pytest.raises(cuda.LogicError, match=r"_Z4twinPfPK4Pair is twin\(float \*, const Pair"):
        module.get_function("twin")
    assert result_of(module.get_function("_Z4twinPi")) == 5


def test_a_template_is_instantiated_on_demand_and_only_once(module):
    kernel = module.get_function("fill<float, 2 + 2>")
    assert result_of(kernel, "f") == 4
    assert repr(kernel) == "<kernel fill<float, 2 + 2>(float *, const float *)>"
    assert module.get_function("fill<float, 2 + 2>").handle == kernel.handle
    assert result_of(module.get_function("fill<short>"), "h") == 7
    with pytest.raises(TypeError, match="records have 16 bytes, where each Pair has 8"):
        module.get_function("many<Pair, int>")(gpuarray.empty(1, "d,d"), block=1)


def test_an_instance_is_loaded_in_the_context_of_its_module(module):
    other = cuda.Device(0).make_context()
    try:
        kernel = module.get_function("fill<int, 9>")
    finally:
        other.detach()
    assert result_of(kernel) == 9


def test_a_bad_name_says_what_is_wrong(module):
    with pytest.raises(cuda.LogicError, match=r"no kernel named 'fill'.*needs its arguments"):
        module.get_function("fill")
    with pytest.raises(CompileError, match="flaot"):
        module.get_function("fill<flaot>")
    with pytest.raises(TypeError, match="must be a string"):
        module.get_function(None)
    with pytest.raises(TypeError, match="must be a list"):
        SourceModule(SOURCE, name_expressions="fill<int>")


def test_an_instance_that_the_module_has_shares_its_variables(module):
    set_offset(module, 11)
    for name in ("shifted<long long>", "shifted<long long int>"):
        assert result_of(module.get_function(name), "q") == 11


@pytest.mark.parametrize(
    ("helper", "variable"),
    [
        ("__constant__ int c; __device__ int f() { return c; }", "c"),
        ("__device__ int n[2]; __device__ __noinline__ int f() { return n[1]++; }", "n"),
        ("__device__ int f() { static int calls; return ++calls; }", r"\w*calls\w*"),
    ],
)
def test_an_instance_that_would_have_variables_of_its_own_is_refused(helper, variable):
    source = helper + "template <class T> __global__ void k(T *out) { *out = f(); }"
    with pytest.raises(cuda.LogicError, match=rf"variable {variable},.*name_expressions=\['k<int>"):
        SourceModule(source, no_extern_c=True).get_function("k<int>")


def test_an_instance_keeps_its_static_variable_under_any_spelling():
    source = "template <class T> __global__ void k(T *out) { static int calls; *out = ++calls; }"
    module = SourceModule(source, no_extern_c=True)
    assert [result_of(module.get_function(name)) for name in ("k<int>", "k<signed>")] == [1, 2]


@pytest.mark.parametrize(
    "build",
    [
        lambda **names: SourceModule(SOURCE, options=["-w"], no_extern_c=True, **names),
        lambda **names: DynamicSourceModule(SOURCE, options=["-w"], no_extern_c=True, **names),
        lambda **names: DynamicModule(no_extern_c=True).add_source(SOURCE, ["-w"], **names).link(),
    ],
)
def test_name_expressions_share_the_variables_of_their_module(build):
    module = build(name_expressions=["shifted<int>", "shifted<float>"])
    set_offset(module, 12)
    assert result_of(module.get_function("shifted<int>")) == 12
    assert result_of(module.get_function("shifted< float >"), "f") == 12
