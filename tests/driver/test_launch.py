"""Kernel arguments and launch shapes: converted where nothing is lost, and refused otherwise."""

import struct

import numpy as np
import pytest
from support import output_of

import cudrive.driver as cuda
from cudrive import compiler

SCALARS = {
    "int8": "signed char",
    "uint8": "unsigned char",
    "int16": "short",
    "int32": "int",
    "uint32": "unsigned",
    "int64": "long long",
    "uint64": "unsigned long long",
    "float32": "float",
    "float64": "double",
    "bool": "bool",
}
SOURCE = (
    "".join(
        f"__global__ void echo_{name}({c} *out, {c} value) {{ *out = value; }}\n"
        for name, c in SCALARS.items()
    )
    + r"""
struct Large { int items[1000]; };
__global__ void nothing() {}
__global__ void vectors(double *out, char c, float4 f, int i, double2 d) {
    double all[] = {(double)c, f.x, f.y, f.z, f.w, (double)i, d.x, d.y};
    for (int k = 0; k < 8; ++k) out[k] = all[k];
}
__global__ void pair(float *out, float2 value) { out[0] = value.x; out[1] = value.y; }
__global__ void large(int *out, Large value) { *out = value.items[0] + value.items[999]; }
__global__ void twice(float *data) { data[threadIdx.x] *= 2; }
__global__ void shape(unsigned *out) {
    if (threadIdx.x + threadIdx.y + threadIdx.z + blockIdx.x + blockIdx.y + blockIdx.z) return;
    unsigned all[] = {gridDim.x, gridDim.y, gridDim.z, blockDim.x, blockDim.y, blockDim.z};
    for (int k = 0; k < 6; ++k) out[k] = all[k];
}
__global__ void reverse(int *data) {
    extern __shared__ int copy[];
    copy[threadIdx.x] = data[threadIdx.x];
    __syncthreads();
    data[threadIdx.x] = copy[blockDim.x - 1 - threadIdx.x];
}
__global__ void __launch_bounds__(64) bounded() {}
"""
)
ONE = (1, 1, 1)


@pytest.fixture(scope="module")
def module(primary_context):
    with primary_context:
        return compiler.SourceModule(SOURCE)


@pytest.fixture
def kernel(module, context):
    return module.get_function


@pytest.fixture
def sizes_only(context):
    """Kernels from an image that does not state their types, as a cubin from elsewhere."""
    image = bytes(compiler.compile(SOURCE))
    return cuda.module_from_buffer(image, declarations="// none").get_function


def echo(kernel, dtype, value):
    out = np.zeros(1, dtype)
    kernel(f"echo_{dtype}")(cuda.Out(out), value, block=ONE)
    return out[0]


class Index:
    def __init__(self, value):
        self.value = value

    def __index__(self):
        return self.value


@pytest.mark.parametrize("dtype", [name for name in SCALARS if "int" in name])
def test_an_integer_arrives_at_both_ends_of_its_range(kernel, dtype):
    for value in (np.iinfo(dtype).min, np.iinfo(dtype).max):
        for given in (value, np.dtype(dtype).type(value), Index(value), np.array(value, dtype)):
            assert echo(kernel, dtype, given) == value


@pytest.mark.parametrize(
    ("dtype", "given", "expected"),
    [
        ("float32", np.int32(2), 2),
        ("float32", 2, 2),
        ("float32", 0.1, np.float32(0.1)),
        ("float32", np.float64(0.1), np.float32(0.1)),
        ("float32", np.float16(1.5), 1.5),
        ("float32", float("inf"), np.inf),
        ("float32", float(np.finfo("f").max), np.finfo("f").max),
        ("float32", np.array([3], "f"), 3),
        ("float64", np.float32(0.1), np.float32(0.1)),
        ("float64", 2**70, 2.0**70),
        ("int64", np.int8(-3), -3),
        ("int16", np.int64(-3), -3),
        ("int32", True, 1),
        ("bool", np.True_, True),
        ("int32", struct.pack("i", -7), -7),
    ],
)
def test_a_number_converts_to_the_parameters_type(kernel, dtype, given, expected):
    assert echo(kernel, dtype, given) == expected


@pytest.mark.parametrize(
    ("dtype", "given", "error", "words"),
    [
        ("int32", 2.0, TypeError, "a 32-bit integer, but got float"),
        ("int64", np.float32(2), TypeError, "numpy.float32"),
        ("int32", 2**32, OverflowError, "-2147483648 to 2147483647.*4294967296 does not fit"),
        ("int32", -(2**31) - 1, OverflowError, "does not fit"),
        ("int8", np.int32(300), OverflowError, "300 does not fit"),
        ("uint64", 2**64, OverflowError, "does not fit"),
        ("int64", -(2**63) - 1, OverflowError, "does not fit"),
        ("float32", 1e39, OverflowError, "1e.39 does not fit"),
        ("float64", 10**400, OverflowError, "does not fit"),
        ("float32", 1j, TypeError, "complex"),
        ("float64", np.complex64(1), TypeError, "complex64"),
        ("float32", "1", TypeError, "str"),
        ("float32", [1.0], TypeError, "list"),
        ("int64", None, TypeError, "null pointer"),
        ("int32", np.arange(2, dtype="i"), TypeError, "ndarray"),
        ("int32", b"ab", TypeError, "2 bytes"),
    ],
)
def test_a_value_that_would_change_is_refused(kernel, dtype, given, error, words):
    with pytest.raises(error, match=f"Argument 2 of kernel 'echo_{dtype}'.*{words}"):
        echo(kernel, dtype, given)


def test_device_memory_is_refused_for_a_number(kernel):
    for dtype in ("float64", "int32"):
        with pytest.raises(TypeError, match="device memory"):
            echo(kernel, dtype, cuda.mem_alloc(8))


@pytest.mark.parametrize("array", [np.zeros(2, "f"), np.zeros(1, "q"), np.zeros(400, "f")])
def test_a_host_array_is_refused_for_a_pointer(kernel, sizes_only, array):
    for twice in (kernel("twice"), sizes_only("twice")):
        with pytest.raises(TypeError, match=r"Argument 1 of kernel 'twice'.*In\(\)"):
            twice(array, block=ONE)


@pytest.mark.parametrize("count", [0, 1, 3])
def test_a_wrong_count_is_refused(kernel, count):
    with pytest.raises(TypeError, match=f"'echo_int32' takes 2 arguments, but got {count}"):
        kernel("echo_int32")(*[0] * count, block=ONE)


def test_a_kernel_may_have_no_parameters(kernel, context):
    kernel("nothing")(block=ONE)
    context.synchronize()
    with pytest.raises(TypeError, match="takes 0 arguments"):
        kernel("nothing")(1, block=ONE)


def test_vectors_lie_at_their_own_offsets(kernel, sizes_only):
    float4 = np.array((2, 3, 4, 5), "f,f,f,f")
    arguments = (np.int8(1), float4, np.int32(6), np.array([7.0, 8.0]))
    for vectors in (kernel("vectors"), sizes_only("vectors")):
        out = np.zeros(8)
        vectors(cuda.Out(out), *arguments, block=ONE)
        assert out.tolist() == list(range(1, 9))

    out = cuda.mem_alloc(64)
    kernel("vectors").prepare("Pb16si16s").prepared_call(ONE, ONE, out, *arguments)
    assert cuda.from_device(out, 8, "d").tolist() == list(range(1, 9))


def test_a_struct_takes_only_its_own_bytes(kernel):
    out = np.zeros(2, "f")
    kernel("pair")(cuda.Out(out), np.complex64(1 + 2j), block=ONE)
    assert out.tolist() == [1, 2]
    for wrong in (np.complex128(1), np.float64(1), 1.0, 1, 1j, np.zeros(3, "f")):
        with pytest.raises(TypeError, match="a struct of 8 bytes"):
            kernel("pair")(cuda.Out(out), wrong, block=ONE)


def test_a_large_struct_goes_by_value(kernel):
    out = np.zeros(1, "i")
    kernel("large")(cuda.Out(out), np.arange(5, 1005, dtype="i"), block=ONE)
    assert out[0] == 5 + 1004


def test_with_sizes_alone_nothing_is_guessed(sizes_only):
    assert echo(sizes_only, "float32", np.float32(1.5)) == 1.5
    for given in (2, 2.0, np.float64(2)):
        with pytest.raises(TypeError, match="4 bytes of unknown type"):
            echo(sizes_only, "float32", given)
    out = cuda.mem_alloc(4)
    sizes_only("echo_float32").prepare("Pf").prepared_call(ONE, ONE, int(out), 2)
    assert cuda.from_device(out, 1, "f") == 2
    with pytest.raises(ValueError, match=r"argument 2 .* as a 64-bit float"):
        sizes_only("echo_float32").prepare("Pd")


def test_every_form_of_pointer_is_taken(kernel):
    memory = cuda.to_device(np.ones(1, "f"))

    class Holder(cuda.PointerHolderBase):
        def get_pointer(self):
            return memory

    class WithGpudata(cuda.PointerHolderBase):
        gpudata = memory

        def get_pointer(self):
            raise AssertionError("gpudata comes first")

    class OnlyInt:
        def __int__(self):
            return int(memory)

    forms = [memory, int(memory), np.intp(memory), np.uintp(memory)]
    forms += [Holder(), WithGpudata(), OnlyInt()]
    for pointer in forms:
        kernel("twice")(pointer, block=ONE)
    assert cuda.from_device(memory, 1, "f") == 2 ** len(forms)


def test_a_managed_array_and_its_views_are_pointers(kernel, context):
    data = cuda.managed_zeros(4, "f")
    data[:] = 1
    kernel("twice")(data, block=(4, 1, 1))
    kernel("twice")(data[2:], block=(2, 1, 1))
    context.synchronize()
    assert data.tolist() == [2, 2, 4, 4]


@pytest.mark.parametrize("on_stream", [False, True])
def test_inout_copies_both_ways(kernel, on_stream):
    data = np.arange(8, dtype="f")
    stream = cuda.Stream() if on_stream else None
    kernel("twice")(cuda.InOut(data), block=(8, 1, 1), stream=stream)
    cuda.Context.synchronize()
    assert data.tolist() == list(range(0, 16, 2))


@pytest.mark.parametrize("count", [8, 2047, 2048, 2049])  # Up to 8 KiB take another way back.
def test_the_copy_back_fills_its_array_and_nothing_beside_it(kernel, count):
    whole = np.arange(count + 2, dtype="f")
    expected = whole.copy()
    for _ in range(2):
        kernel("twice")(cuda.InOut(whole[1:-1]), block=(8, 1, 1))
        expected[1:9] *= 2
        np.testing.assert_array_equal(whole, expected)


def test_a_handler_of_the_users_sees_the_finished_kernel(kernel):
    data = cuda.pagelocked_zeros(1, "f", mem_flags=cuda.host_alloc_flags.DEVICEMAP)

    class Mapped(cuda.ArgumentHandler):
        def get_device_alloc(self):
            return self.array.base.get_device_pointer()

        def pre_call(self, stream):
            self.array[0] = 21

        def post_call(self, stream):
            self.seen = self.array[0]

    handler = Mapped(data)
    kernel("twice")(handler, block=ONE)
    assert handler.seen == 42


def test_in_refuses_what_it_cannot_copy(kernel):
    with pytest.raises(ValueError, match="not contiguous"):
        kernel("twice")(cuda.In(np.zeros(8, "f")[::2]), block=ONE)
    with pytest.raises(TypeError, match="In takes a NumPy array, not list"):
        kernel("twice")(cuda.In([1.0]), block=ONE)


@pytest.mark.parametrize(
    ("grid", "block", "expected"),
    [
        ((2,), (3,), [2, 1, 1, 3, 1, 1]),
        ((2, 3), [4, 5, 2], [2, 3, 1, 4, 5, 2]),
        (np.array([2, 1, 3]), (np.int64(2), Index(3), np.uint8(1)), [2, 1, 3, 2, 3, 1]),
    ],
)
def test_dimensions_take_anything_with_index(kernel, grid, block, expected):
    out = np.zeros(6, "I")
    kernel("shape")(cuda.Out(out), grid=grid, block=block)
    assert out.tolist() == expected


@pytest.mark.parametrize(
    ("options", "error", "words"),
    [
        ({}, ValueError, "needs a block size"),
        ({"block": 4.0}, TypeError, "block of kernel 'nothing' must be an integer or a tuple"),
        ({"block": (1, 1, 1, 1)}, TypeError, "one to three"),
        ({"block": ONE, "grid": (1, 2.0)}, TypeError, r"grid\[1\] of kernel 'nothing'.*float"),
        ({"block": ONE, "grid": (-1,)}, OverflowError, r"grid\[0\].*not -1"),
        ({"block": ONE, "grid": (2**32 + 1,)}, OverflowError, "2147483647"),
        ({"block": ONE, "grid": (0, 1)}, cuda.LogicError, r"grid\[0\] must be from 1 to"),
        ({"block": ONE, "grid": (1, 65536)}, cuda.LogicError, r"'nothing'.*from 1 to 65535"),
        ({"block": (1, 1, 65)}, cuda.LogicError, r"block\[2\] must be from 1 to 64"),
        ({"block": (64, 32, 1)}, cuda.LogicError, "2048 threads; the device's limit is 1024"),
        ({"block": ONE, "shared": 2**20}, cuda.LogicError, "shared=1048576.*limit is 49152"),
        ({"block": ONE, "blocks": ONE}, TypeError, "unknown keyword 'blocks'"),
        ({"block": ONE, "stream": 0}, TypeError, "from_handle"),
        ({"block": ONE, "texrefs": [1]}, TypeError, "texrefs takes texture references"),
    ],
)
def test_a_bad_launch_names_the_kernel_and_the_limit(kernel, options, error, words):
    with pytest.raises(error, match=words):
        kernel("nothing")(**options)


def test_a_kernels_own_limit_is_named(kernel):
    with pytest.raises(cuda.Error, match="128 threads; this kernel's limit is 64") as caught:
        kernel("bounded")(block=(128, 1, 1))
    assert caught.value.call == "cuLaunchKernel"


def test_dynamic_shared_memory(kernel):
    data = cuda.to_device(np.arange(64, dtype="i"))
    reverse = kernel("reverse").prepare("P")
    reverse(data, block=(64, 1, 1), shared=np.int64(256), texrefs=[])
    assert cuda.from_device(data, 64, "i").tolist() == list(range(64))[::-1]
    reverse.prepared_async_call(ONE, (64, 1, 1), cuda.Stream(), data, shared_size=256)
    assert cuda.from_device(data, 64, "i").tolist() == list(range(64))


@pytest.mark.parametrize("types", ["Pf", "Pi", "Pd", [np.intp, np.float32], [None, np.dtype("f")]])
def test_the_kernels_own_type_stands_in_a_prepared_call(kernel, types):
    out = cuda.mem_alloc(4)
    kernel("echo_float32").prepare(types).prepared_call(ONE, ONE, out, 3)
    assert cuda.from_device(out, 1, "f") == 3


def test_a_format_adds_what_ptx_does_not_say(kernel):
    out = cuda.mem_alloc(8)
    with pytest.raises(OverflowError, match="signed integer"):
        kernel("echo_int32").prepare("Pi").prepared_call(ONE, ONE, out, 2**31)
    with pytest.raises(OverflowError, match="unsigned integer"):
        kernel("echo_uint32").prepare("PI").prepared_call(ONE, ONE, out, -1)
    kernel("pair").prepare("PF").prepared_call(ONE, ONE, out, 3 - 4j)
    assert cuda.from_device(out, 2, "f").tolist() == [3, -4]


def test_bad_preparation_is_refused(kernel):
    with pytest.raises(cuda.LogicError, match=r"needs prepare\(\)"):
        kernel("twice").prepared_call(ONE, ONE, 0)
    with pytest.raises(ValueError, match=r"2 argument types, but kernel 'twice' takes 1"):
        kernel("twice").prepare("Pi")
    with pytest.raises(ValueError, match="format 'z'"):
        kernel("twice").prepare("z")
    with pytest.raises(TypeError, match="starts with the grid"):
        kernel("twice").prepare("P").prepared_async_call(ONE, ONE)


def test_timed_calls_run_the_kernel_and_give_seconds(kernel):
    data = cuda.to_device(np.ones(1, "f"))
    twice = kernel("twice").prepare("P")
    times = [twice(data, block=ONE, time_kernel=True), twice.prepared_timed_call(ONE, ONE, data)()]
    assert all(isinstance(seconds, float) and seconds >= 0 for seconds in times)
    assert cuda.from_device(data, 1, "f") == 4
    with pytest.raises(ValueError, match="time_kernel"):
        twice(data, block=ONE, time_kernel=True, stream=cuda.Stream())


def test_a_kernel_has_attributes_and_takes_new_ones(kernel):
    bounded = kernel("bounded")
    assert bounded.max_threads_per_block == 64
    assert bounded.num_regs == bounded.get_attribute(cuda.function_attribute.NUM_REGS)
    bounded.set_attribute(cuda.function_attribute.MAX_DYNAMIC_SHARED_SIZE_BYTES, 60000)
    assert bounded.max_dynamic_shared_size_bytes == 60000
    bounded.note = "mine"
    assert bounded.note == "mine"


def test_an_unknown_kernel_lists_those_that_exist(kernel, sizes_only):
    with pytest.raises(cuda.LogicError, match=r"no kernel named 'thrice'.*twice"):
        kernel("thrice")


FLAT = """
    import numpy as np, cudrive.autoinit, cudrive.driver as cuda
    from cudrive.compiler import SourceModule
    source = "__global__ void pair(float *out, float2 v) { out[0] = v.x; out[1] = v.y; }"
    out = np.zeros(2, "f")
    try:
        pair = SourceModule(source).get_function("pair")
        pair(cuda.Out(out), np.float32([1, 2]).view("d")[0], block=(1, 1, 1))
        print(out.tolist())
    except (TypeError, cuda.LogicError) as error:
        print(error)
"""


@pytest.mark.parametrize(
    ("env", "words"),
    [
        ({"CUDRIVE_CHECK_ARGS": "0"}, "[1.0, 2.0]"),
        ({"CUDRIVE_CHECK_ARGS": "1"}, "a struct of 8 bytes"),
        ({"CUDRIVE_CHECK_ARGS": "off"}, "Valid values are 1"),
        ({"CUDRIVE_DRIVER": "sim", "CUDRIVE_SIM_VERSION": "12000"}, "a struct of 8 bytes"),
    ],
)
def test_the_checks_can_be_switched_off_and_need_no_new_driver(env, words):
    assert words in output_of(FLAT, env=env)


def test_python_numbers_and_the_array_layer_work_with_the_checks_off():
    code = """
        import numpy as np, cudrive.autoinit
        from cudrive import curandom, gpuarray, scan
        ones = gpuarray.to_gpu(np.ones(3, np.int32))
        print(scan.InclusiveScanKernel(np.int32, "a + b")(ones).get(), curandom.rand(2).get() <= 1)
    """
    assert output_of(code, env={"CUDRIVE_CHECK_ARGS": "0"}) == "[1 2 3] [ True  True]"
