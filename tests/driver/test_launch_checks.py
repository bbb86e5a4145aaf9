"""A launch refuses an array that its kernel would misread, and takes those that programs mean."""

import ml_dtypes
import numpy as np
import pytest
from driver.foreign_arrays import Foreign, Lent
from support import output_of

import cudrive.driver as cuda
from cudrive import gpuarray
from cudrive.compiler import SourceModule

pytestmark = pytest.mark.usefixtures("context")

BFLOAT16 = np.dtype(ml_dtypes.bfloat16)


def aligned(fields):
    return np.dtype(fields, align=True)


def placed(formats, offsets, itemsize):
    names = [f"f{n}" for n in range(len(offsets))]
    return np.dtype({"names": names, "formats": formats, "offsets": offsets, "itemsize": itemsize})


# What a parameter points to, the dtypes that suit it, and those that contradict it.
TARGETS = [
    ("float", ["f", "F", "B", "b", "f,f,f"], ["d", "D", "i", "e", "?", ">f4", "d,d", "f,i", "V2"]),
    ("const real", ["f"], ["d"]),
    ("double", ["d", "D"], ["f", "F", "q"]),
    ("int", ["i", "I"], ["q", "f", "h", "?", ">i4"]),
    ("unsigned", ["i", "I"], ["Q"]),
    ("long long", ["q", "Q", "M8[s]"], ["i", "d"]),
    ("bool", ["?", "B"], ["i", "f"]),
    ("void", ["d", "f,q", ">i4"], []),
    ("char", ["B", "S3"], ["q", "d"]),
    ("unsigned char", ["b", "?", "B,B,B"], ["f", "i"]),
    ("unsigned short", ["h", "e", BFLOAT16], ["f"]),
    ("float4", ["f", "F", "f,f", "f,f,f,f"], ["d", "i", "i,i,i,i", "f,f,f"]),
    ("float3", ["f", "f,f,f"], ["f,f,f,f"]),
    ("uchar4", ["B", "I"], ["f", "q"]),
    ("__half", ["e", "H"], ["f", "h", BFLOAT16, "V2"]),
    ("__half2", ["e", "I"], ["f"]),
    ("__nv_bfloat16", [BFLOAT16, "H", "V2"], ["e", "f"]),
    ("pycuda::complex<float>", ["F", "f", "f,f"], ["D", "d"]),
    ("Item", ["f,i", "f,I", "B", "V8"], ["i,f", "f,f", "f", "i", "f,q", "d", "f,i,i,i", ">f4,i"]),
    ("Point", ["f", "f,f,f", [("p", "f", 3)]], ["d", "i", "f,f", "f,f,f,f,f,f", "f,i,f"]),
    ("Padded", [aligned("b,d"), "b,7B,d", "b,V7,d"], ["b,d", "b,d,7B", aligned("d,b")]),
    ("Body", [placed(["f", "4f"], [0, 16], 32), "f,3f,4f", "f"], ["f,4f", "f,4f,3i"]),
    ("Nested", [aligned([("in", "h,b"), ("d", "d")]), placed(["h", "b", "d"], [0, 2, 8], 16)], []),
    ("Named", ["S8,f,i"], ["S8,i,f"]),
    ("Wave", ["F,i,f"], ["F,f,i"]),
    ("Node", [aligned("P,h,f")], [aligned("d,h,f"), aligned("P,f,h")]),
    ("Flags", ["I,f"], ["I,d"]),
    ("Table", ["i,(5000,)f"], ["f,(5000,)i"]),
    ("Holder", ["f,i,i"], ["i,i,i"]),
    ("Built", ["f", "f,f,f"], ["d", "f,f"]),
    ("Private", ["d", "D", "d,d", "B"], ["f", "F", "i", "e"]),
    ("Pair", ["F", "f,f"], ["e"]),
    ("Quad", ["f"], []),
    ("Halves", ["e"], ["d"]),
    ("Either", ["f", "i"], ["d", "h"]),
    ("Colour", ["h"], ["i"]),
    ("Hidden", ["d"], []),
    ("Row", ["f"], ["d"]),
    ("float *", [np.intp, np.uintp], ["f", "d"]),
]
POINTERS = [target for target, _, _ in TARGETS]
SOURCE = """
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <pycuda-complex.hpp>
typedef float real;
typedef float Row[4];
enum Colour : short { red };
union Either { float f; int i; };
struct Hidden;
struct Item { float weight; int tag; };
struct Point { float x, y, z; };
struct Padded { signed char small; double large; };
struct Body { float mass; float4 place; };
struct Nested { struct { short a; signed char b; } in; double d; };
struct Named { char name[8]; float x; const int n; };
struct Wave { pycuda::complex<float> z; int n; float x; };
struct Node { Node *next; Colour colour; float x; };
struct Flags { unsigned a : 1, b : 1, c : 1; float x; };
struct Table { int n; float x[5000]; };
extern "C++" {
struct Greedy { int z; template <class T> __device__ Greedy(T) {} __device__ Greedy() {} };
}
struct Holder { float x; Greedy g; int n; };
struct Built { float x, y, z; __device__ Built() : x(0), y(0), z(0) {} };
class Private { double x, y; };
class alignas(8) Pair { float re, im; };
class alignas(16) Quad { float x[4]; };
struct Halves { __half2 a, b; };
__global__ void two(float *a, float *b) { a[0] = 1, b[1] = 2; }
__global__ void count(float *x, long long n) { x[0] = n; }
__global__ void add(float *x) { x[threadIdx.x] += 7; }
__global__ void chars(int *out, const char *x, char y) { out[0] = x[0], out[1] = y; }
__global__ void fetch(float *out, cudaTextureObject_t real, cudaTextureObject_t whole) {
    out[0] = tex1Dfetch<float>(real, 0) + tex1Dfetch<int>(whole, 0);
}
__global__ void sample(float *out, cudaTextureObject_t image) {
    out[0] = tex2D<float>(image, 0.5f, 1.5f);
}
""" + "".join(f"__global__ void to_{i}({t} *) {{}}\n" for i, t in enumerate(POINTERS))


@pytest.fixture(scope="module")
def module(primary_context):
    with primary_context:
        return SourceModule(SOURCE)


def pointer_to(module, target):
    return module.get_function(f"to_{POINTERS.index(target)}")


HOLDERS = {
    "In": lambda *array: cuda.In(np.zeros(*array)),
    "Out": lambda *array: cuda.Out(np.zeros(*array)),
    "InOut": lambda *array: cuda.InOut(np.zeros(*array)),
    "memoryview": lambda *array: cuda.In(memoryview(np.zeros(*array))),
    "GPUArray": gpuarray.empty,
    "managed": cuda.managed_empty,
    "interface": lambda *array: Foreign(gpuarray.empty(*array)),
    "DLPack": lambda *array: Lent(gpuarray.empty(*array)),
}


@pytest.mark.parametrize("holder", HOLDERS.values(), ids=HOLDERS)
def test_every_kind_of_array_is_checked_at_every_launch(module, holder):
    kernel = pointer_to(module, "const real").prepare("P")
    words = r"Argument 1 of kernel 'to_1' \(const float \*\).*float64.*astype\('float32'\)"
    for _ in range(2):
        kernel(holder(4, "f"), block=1)
        kernel(holder(48, "B"), block=1)
        with pytest.raises(TypeError, match=words):
            kernel(holder(4, "d"), block=1)
        with pytest.raises(TypeError, match=words):
            kernel.prepared_call(1, 1, holder(4, "d"))
        with pytest.raises(TypeError, match="an array of uint8"):
            kernel(holder((4, 4, 3), "B"), block=1)
    cuda.Context.synchronize()


@pytest.mark.parametrize(("target", "suits", "contradicts"), TARGETS, ids=POINTERS)
def test_ordinary_puns_launch_and_the_rest_are_refused(module, target, suits, contradicts):
    kernel = pointer_to(module, target)
    for dtype in suits:
        kernel(cuda.managed_empty(4, dtype), block=1)
    for dtype in contradicts:
        with pytest.raises(TypeError, match=r"cannot take an array.*(view\(\)|astype)"):
            kernel(cuda.managed_empty(4, dtype), block=1)


def test_records_are_told_what_the_struct_has(module):
    with pytest.raises(TypeError, match=r"have 9 bytes, where each Padded has 16.*align=True"):
        pointer_to(module, "Padded")(Foreign(gpuarray.empty(2, "b,d")), block=1)
    with pytest.raises(TypeError, match=r"fields of Item, in the same order.*: float32, int32"):
        pointer_to(module, "Item")(Foreign(gpuarray.empty(2, "i,f")), block=1)
    pointer_to(module, "Padded")(Foreign(gpuarray.empty(2, aligned("b,d"))), block=1)


@pytest.mark.parametrize("wrap", [None, "managed", Foreign, Lent])
def test_a_view_must_be_contiguous_in_c_or_fortran_order(module, wrap):
    whole = (cuda.managed_empty if wrap == "managed" else gpuarray.empty)((2, 3, 4), "f")
    faults = [(whole[..., 0], "with gaps"), (whole[:, :2], "with gaps")]
    faults.append((whole.transpose((1, 0, 2)), "neither C nor Fortran order"))
    if wrap is not Lent:
        faults.append((whole[::-1], "runs backwards"))
    wrap = wrap if callable(wrap) else lambda view: view
    for kernel in (pointer_to(module, "float"), pointer_to(module, "void")):
        for view in (whole, whole[1], whole.T, whole[:1, :1, :2], whole[:0, ::2]):
            kernel(wrap(view), block=1)
        for view, words in faults * 2:
            with pytest.raises(ValueError, match=rf"{words}.*copy\(\)"):
                kernel(wrap(view), block=1)
    cuda.Context.synchronize()


def test_an_array_is_checked_again_when_it_changes_and_its_address_never(module):
    kernel, array = pointer_to(module, "float"), gpuarray.empty(4, "f")
    kernel(array, block=1)
    array.dtype = np.int32
    kernel(array.gpudata, block=1)
    kernel(array.view("f"), block=1)
    with pytest.raises(TypeError, match="int32"):
        kernel(array, block=1)


def test_an_array_with_a_mask_is_refused(module):
    add, data = module.get_function("add"), gpuarray.zeros(2, "f")
    unmasked = np.ma.array(np.float32([1, 2]), mask=False)
    add(Foreign(data), block=2)
    add(cuda.InOut(unmasked), block=2)
    assert unmasked.tolist() == [8, 9]
    masked = np.ma.masked_equal(np.float32([1, 2]), 2)
    managed = np.ma.array(cuda.managed_zeros(2, "f"), mask=[0, 1])
    wrapped = [wrapper(masked) for wrapper in (cuda.In, cuda.Out, cuda.InOut)]
    for array in [*wrapped, managed, Foreign(data, mask=gpuarray.zeros(2, "?"))]:
        with pytest.raises(TypeError, match="has a mask"):
            add(array, block=2)
    assert data.get().tolist() == [7, 7]


def test_two_wrappers_may_not_write_back_to_one_array(module):
    two, x = module.get_function("two"), np.zeros(4, "f")
    for first, second in [(x, x), (x[:3], x[2:]), (x, memoryview(x))]:
        with pytest.raises(ValueError, match=r"Argument 2 .* shares memory .* pass it twice"):
            two(cuda.InOut(first), cuda.Out(second), block=1)
    two(cuda.Out(x[:2]), cuda.Out(x[2:]), block=1)
    assert x.tolist() == [1, 0, 0, 2]
    two(cuda.In(x), cuda.Out(x), block=1)
    assert x.tolist() == [0, 2, 0, 0]
    both = cuda.Out(x)
    two(both, both, block=1)
    assert x.tolist() == [1, 2, 0, 0]


def test_what_cannot_be_copied_back_is_refused_before_the_kernel_runs(module):
    data = gpuarray.zeros(2, "f")
    for host in (np.zeros(4, "f")[::2], np.frombuffer(bytes(8), "f")):
        with pytest.raises(ValueError, match=r"not contiguous|read-only"):
            module.get_function("two")(data, cuda.Out(host), block=1)
    assert not data.get().any()


def test_a_handler_of_the_users_may_convert_its_array(module):
    class Narrowed(cuda.ArgumentHandler):
        def pre_call(self, stream):
            cuda.memcpy_htod(self.get_device_alloc(), self.array.astype("f"))

    handler = Narrowed(np.float64([1]))
    module.get_function("add")(handler, block=1)
    assert cuda.from_device(handler.dev_alloc, 1, "f") == 8


@pytest.mark.parametrize("on_stream", [False, True])
def test_out_starts_as_zeros_at_every_launch(module, on_stream):
    add, stream = module.get_function("add"), cuda.Stream() if on_stream else None
    add(cuda.InOut(np.ones(8, "f")), block=8)
    counts = np.full(8, -1, "f")
    out = cuda.Out(counts)
    for threads in (3, 2):
        add(out, block=threads, stream=stream)
        cuda.Context.synchronize()
        assert counts.tolist() == [7] * threads + [0] * (8 - threads)


def test_a_number_on_the_device_is_not_taken_for_its_address(module):
    count, x = module.get_function("count"), gpuarray.zeros(1, "f")
    count(x, gpuarray.zeros(1, "q"), block=1)
    with pytest.raises(TypeError, match=r"\(long long\) is a number.*item\(\)"):
        count(x, gpuarray.zeros((), "q"), block=1)


def test_a_negative_number_for_a_plain_char_arrives_or_is_refused(module):
    """A plain char is unsigned on Linux for ARM."""
    chars, out = module.get_function("chars").prepare("PPb"), np.zeros(2, "i")
    chars(cuda.Out(out), cuda.In(np.uint8([255])), np.uint8(255), block=1)
    if out.tolist() == [-1, -1]:
        chars(cuda.Out(out), cuda.In(np.int8([-3])), -4, block=1)
        assert out.tolist() == [-3, -4]
        return
    assert out.tolist() == [255, 255]
    with pytest.raises(TypeError, match=r"int8.*signed char"):
        chars(cuda.Out(out), cuda.In(np.int8([-3])), 4, block=1)
    for number in (-1, np.int8(-4)):
        with pytest.raises(OverflowError, match="signed char"):
            chars(cuda.Out(out), cuda.In(np.uint8([3])), number, block=1)
        with pytest.raises(OverflowError, match="signed char"):
            chars.prepared_call(1, 1, cuda.Out(out), cuda.In(np.uint8([3])), number)


def test_a_texture_must_give_what_the_kernel_reads(module):
    def fetch(real, whole, **options):
        out = np.zeros(1, "f")
        textures = [cuda.TextureObject(gpuarray.to_gpu(x), **options) for x in (real, whole)]
        module.get_function("fetch")(cuda.Out(out), *textures, block=1)
        return out[0]

    assert fetch(np.float32([0.5]), np.int32([2])) == 2.5
    for real in (np.float64([1]), np.int32([1]), np.uint8([1])):
        with pytest.raises(TypeError, match=f"Argument 2 .* read as floats.* holds {real.dtype}"):
            fetch(real, np.int32([2]))
    with pytest.raises(TypeError, match=r"Argument 3 .* read as integers"):
        fetch(np.float32([1]), np.float32([2]))
    with pytest.raises(TypeError, match=r"Argument 3 .* read as integers"):
        fetch(np.uint8([1]), np.uint8([2]), normalized_values=True)


def test_a_texture_over_a_gpu_array_is_not_read_with_coordinates(module):
    sample, out = module.get_function("sample"), np.zeros(1, "f")
    image = gpuarray.to_gpu(np.float32([[1, 2], [3, 4]]))
    sample(cuda.Out(out), cuda.TextureObject(cuda.gpuarray_to_array(image, "C")), block=1)
    assert out[0] == 3
    with pytest.raises(TypeError, match=r"Argument 2 .* only tex1Dfetch.* gpuarray_to_array"):
        sample(cuda.Out(out), cuda.TextureObject(image), block=1)


def test_with_the_checks_off_any_array_is_passed():
    code = """
        import numpy as np, cudrive.autoinit, cudrive.driver as cuda
        from cudrive import gpuarray
        from cudrive.compiler import SourceModule
        kernel = SourceModule("__global__ void k(int *x, int n) { x[1] = n; }").get_function("k")
        x = gpuarray.zeros(4, "f")
        kernel(x[::2], np.float32(1.5), block=(1, 1, 1))
        print(x.get().tolist())
    """
    assert output_of(code, env={"CUDRIVE_CHECK_ARGS": "0"}) == "[0.0, 1.5, 0.0, 0.0]"
