"""What a compile error says and keeps."""

import pickle

import pytest
from compiler.kernels import storing

import cudrive.driver as cuda
from cudrive.compiler import DynamicSourceModule, SourceModule, compile

pytestmark = pytest.mark.usefixtures("context")

SOURCE = """
__global__ void fill(float *x) {
    int i = threadIdx.x;
    x[i] = None;
}
"""


@pytest.fixture(autouse=True)
def only_nvrtc(monkeypatch):
    monkeypatch.setenv("CUDRIVE_COMPILER", "nvrtc")


def error_from(source, module_class=SourceModule, **arguments):
    with pytest.raises(cuda.CompileError) as caught:
        module_class(source, **arguments)
    return caught.value


@pytest.mark.parametrize("no_extern_c", [False, True])
def test_the_line_is_quoted_with_the_users_numbering(no_extern_c):
    quote = (
        'kernel.cu(4): error: identifier "None" is undefined\n'
        "     3 |     int i = threadIdx.x;\n"
        ">    4 |     x[i] = None;\n"
        "       |            ^\n"
        "     5 | }\n"
    )
    assert quote in str(error_from(SOURCE, no_extern_c=no_extern_c))


def test_a_line_directive_is_honoured():
    message = str(error_from(SOURCE.replace("    x[i]", '#line 70 "fill.cu"\n    x[i]')))
    assert "fill.cu(70): error" in message
    assert ">   70 |     x[i] = None;" in message


def test_an_error_in_a_header_names_the_header(tmp_path):
    header = tmp_path / "dossier é" / "broken.h"
    header.parent.mkdir()
    header.write_bytes(b"// caf\xe9\r\n__device__ int x = oops;\r\n")
    message = str(error_from('#include "broken.h"', include_dirs=[header.parent]))
    assert f"{header.as_posix()}(2): error" in message
    assert ">    2 | __device__ int x = oops;" in message


def test_the_error_keeps_everything_and_pickles():
    original = error_from(SOURCE, options=["-DN=1"])
    error = pickle.loads(pickle.dumps(original))
    assert str(error) == str(original)
    assert (error.source, error.options, error.compiler.name) == (SOURCE, ["-DN=1"], "nvrtc")
    assert '"None" is undefined' in error.log
    assert error.stderr == error.log


def test_many_errors_are_counted_and_a_long_line_is_cut():
    padding = "0 + " * 500
    error = error_from(storing(*(f"{padding}missing{i} + {padding}0" for i in range(8))))
    assert "3 more errors" in str(error)
    assert "missing7" in error.log
    lines = str(error).splitlines()
    assert max(map(len, lines)) < 200
    quoted = next(index for index, line in enumerate(lines) if line.startswith(">"))
    assert lines[quoted + 1].index("^") == lines[quoted].index("missing0")


@pytest.mark.parametrize(
    ("source", "hint"),
    [
        (SOURCE, "None is Python"),
        (storing("True"), "True is Python"),
        (storing("(<class 'numpy.float32'>)1"), "dtype_to_ctype"),
        (storing("%(size)d"), "%(size)d looks like a template's placeholder"),
        (storing("1", inside='printf("done\n");'), "raw string"),
        ('\n#include "mine.h"', "Add its folder to include_dirs"),
        ("#include <curand_absent.h>", "extra curand-cu"),
        ("#include <cub/absent.cuh>", "cuda-toolkit[nvrtc"),
        (storing("v[0]", before="#include <vector>\nstd::vector<int> v;"), "without vector"),
        (storing("__shfl_down(1, 1)"), "__shfl_down_sync"),
        ("template <class T> __device__ T f(T x) { return x; }", "no_extern_c=True"),
        ("__global__ void a() {}\n__global__ void b() { a<<<1, 1>>>(); }", "DynamicSourceModule"),
        (storing("elsewhere()", before="__device__ int elsewhere();"), "DynamicModule"),
    ],
    ids=lambda value: value[-20:].strip(),
)
def test_a_likely_cause_is_given(source, hint):
    assert hint in str(error_from(source)).partition("Hint: ")[2]


def test_a_plain_mistake_gets_no_hint():
    assert "Hint" not in str(error_from(storing("1 +")))


def test_a_missing_header_is_quoted_where_it_was_included():
    assert '>    3 | #include "mine.h"' in str(error_from('\n\n#include "mine.h"'))


@pytest.mark.parametrize("module_class", [SourceModule, DynamicSourceModule])
def test_too_much_shared_memory_is_reported_in_the_words_that_autotuners_seek(module_class):
    # CUDA 12.6 allows a kernel as much as the architecture has, and later versions 48 KiB.
    size = 60_000 if compile("").compiler.release >= (12, 8) else 300_000
    inside = f"__shared__ volatile char big[{size}]; big[threadIdx.x] = 1;"
    error = error_from(storing("big[0]", inside=inside), module_class)
    assert "uses too much shared data" in error.stderr


def test_an_unknown_kernel_lists_the_others():
    module = SourceModule("__global__ void fill(float *) {}", no_extern_c=True)
    with pytest.raises(cuda.LogicError, match=r"(?s)absent.*fill"):
        module.get_function("absent")
