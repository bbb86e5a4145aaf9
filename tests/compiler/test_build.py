"""Fat binaries: `cudrive build`, the same from Python, and loading what they write."""

import codecs
import ctypes
import shutil

import numpy as np
import pytest
from support import output_of, run_command, run_program, run_python

import cudrive.driver as cuda
from cudrive.compiler import CompileError, DynamicModule, SourceModule, build, compile

SOURCE = """
#include "factor.h"

__device__ int launches;

extern "C" __global__ void architecture(int *out) { *out = __CUDA_ARCH__; ++launches; }

namespace maths {
__global__ void scale(float *x, float by, unsigned char n) {
  if (threadIdx.x < n) x[threadIdx.x] *= by * FACTOR;
}
}  // namespace maths

template <class T>
__global__ void fill(T *x, T value) { x[threadIdx.x] = value; }
"""
PLAIN = "__global__ void k(int *x) { *x = 7; }"
ONE = {"block": (1, 1, 1)}
NO_DRIVER = {"CUDRIVE_DRIVER": "absent.bin"}


def write(folder, text, name="kernels.cu"):
    (folder / name).write_text(text, encoding="utf-8")
    return folder / name


def cudrive_build(*arguments, **options):
    return run_command("-m", "cudrive", "build", *arguments, **options)


def result_of(kernel):
    out = np.zeros(1, np.int32)
    kernel(cuda.Out(out), **ONE)
    return out[0]


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """Built by the command, with no driver, from files as Windows saves them."""
    folder = tmp_path_factory.mktemp("größe und form")
    (folder / "kernels.cu").write_bytes(codecs.BOM_UTF8 + SOURCE.replace("\n", "\r\n").encode())
    write(folder, "#define FACTOR (HALF * 2)\n", "factor.h")
    options = ["--arch", "sm_75,sm_90", "-DHALF=5", "--name", "fill<double>", "-std=c++17"]
    output = folder / "kernels.fatbin"
    child = cudrive_build(folder / "kernels.cu", *options, "-o", output, env=NO_DRIVER)
    assert (child.returncode, child.stderr) == (0, "")
    assert "for sm_75,sm_90" in child.stdout
    return output


@pytest.fixture
def small(tmp_path):
    """Builds a source for one architecture, and returns the bytes."""

    def build_it(text=PLAIN, arch="sm_75", **arguments):
        return build(write(tmp_path, text), tmp_path / "out.fatbin", arch=arch, **arguments)

    return build_it


def module_from_padded_buffer(path):
    return cuda.module_from_buffer(memoryview(path.read_bytes() + bytes(9)))


@pytest.mark.parametrize("load", [cuda.module_from_file, module_from_padded_buffer])
def test_it_loads_and_runs(context, built, load):
    module = load(built)
    major = context.get_device().compute_capability()[0]
    assert result_of(module.get_function("architecture")) == (900 if major >= 9 else 750)
    assert cuda.from_device(module.get_global("launches")[0], 1, np.int32) == 1


def test_launches_are_typed(context, built):
    module = cuda.module_from_file(built)
    scale, x = module.get_function("maths::scale"), np.float32([1, 2, 3])
    scale(cuda.InOut(x), 2, 2, block=(3, 1, 1))
    assert x.tolist() == [20, 40, 3]
    with pytest.raises(OverflowError, match="256"):
        scale(cuda.InOut(x), 2, 256, **ONE)
    with pytest.raises(TypeError, match="takes 3"):
        scale(cuda.InOut(x), 2, **ONE)
    with pytest.raises(TypeError, match="float64"):
        module.get_function("architecture")(cuda.Out(np.zeros(1)), **ONE)

    y = np.zeros(2)
    module.get_function("fill<double>")(cuda.Out(y), 3, block=(2, 1, 1))
    assert y.tolist() == [3, 3]


@pytest.mark.parametrize(("card", "expected"), [("sm_80", 750), ("sm_90", 900)])
def test_each_simulated_card_gets_its_code_with_no_compiler(built, card, expected):
    program = """
        import sys
        sys.modules["cudrive.compiler"] = sys.modules["cuda"] = None
        import numpy as np, cudrive.autoinit, cudrive.driver as cuda
        out = np.zeros(1, np.int32)
        kernel = cuda.module_from_file(sys.argv[1]).get_function("architecture")
        kernel(cuda.Out(out), block=(1, 1, 1))
        print(out[0])
    """
    env = {"CUDRIVE_DRIVER": "sim", "CUDRIVE_SIM_GPU": card}
    assert output_of(program, built, env=env) == str(expected)


def test_python_builds_the_same_bytes_whichever_driver_is_chosen(built, tmp_path):
    image = build(
        built.with_suffix(".cu"),
        tmp_path / "again",
        arch=["sm_90", "sm_75"],
        options=["-DHALF=5", "-std=c++17"],
        name_expressions=["fill<double>"],
    )
    assert image == (tmp_path / "again").read_bytes() == built.read_bytes()
    assert b"und form" not in image


def test_cuobjdump_lists_its_code(built):
    if (cuobjdump := shutil.which("cuobjdump")) is None:
        pytest.skip("cuobjdump is not on the PATH")
    listed = run_program(cuobjdump, "--list-elf", "--list-ptx", built).stdout
    for name in ("sm_75.cubin", "sm_90.cubin", "sm_75.ptx", "sm_90.ptx"):
        assert name in listed


@pytest.mark.gpu_only("the simulator's library takes PTX alone")
def test_the_driver_takes_the_file_without_cudrive(context, built):
    driver, module = ctypes.CDLL(cuda.driver_path()), ctypes.c_void_p()
    assert driver.cuModuleLoadData(ctypes.byref(module), built.read_bytes()) == 0
    assert driver.cuModuleGetFunction(ctypes.byref(ctypes.c_void_p()), module, b"architecture") == 0
    assert driver.cuModuleUnload(module) == 0


def test_ptx_alone_runs(context, small):
    image = small(arch="compute_75")
    assert b"\x7fELF" not in image
    assert result_of(cuda.module_from_buffer(bytes(image)).get_function("k")) == 7


def test_registers_are_those_of_the_machine_code(context, small):
    arch = "sm_{}{}".format(*context.get_device().compute_capability())
    shipped = cuda.module_from_buffer(bytes(small(arch=arch))).get_function("k")
    assert shipped.num_regs == SourceModule(PLAIN).get_function("k").num_regs


def test_texture_references_are_found(context, small):
    source = "texture<int> t; __global__ void k(int *x) { *x = tex1Dfetch(t, 1); }"
    module = cuda.module_from_buffer(bytes(small(source)))
    data = cuda.to_device(np.int32([4, 5]))
    module.get_texref("t").set_address(data, 8)
    assert result_of(module.get_function("k")) == 5


@pytest.mark.simulator_only("a fault ends a GPU's context")
def test_with_line_information_a_fault_names_the_line(small, tmp_path):
    small("__global__ void k(int *x) {\n  x[9] = 1;\n}", options=["-lineinfo"])
    program = """
        import cudrive.autoinit, cudrive.driver as cuda
        cuda.module_from_file("out.fatbin").get_function("k")(cuda.mem_alloc(4), block=(1, 1, 1))
        cuda.Context.synchronize()
    """
    assert "kernels.cu:2" in run_python(program, cwd=tmp_path).stderr


def test_relocatable_code_links(context, small):
    library = small("__device__ int seven() { return 7; }", options=["-rdc=true"])
    module = DynamicModule(no_extern_c=True)
    module.add_data(bytes(library), cuda.jit_input_type.FATBINARY)
    module.add_source("__device__ int seven(); __global__ void k(int *x) { *x = seven(); }")
    assert result_of(module.link().get_function("k")) == 7


def test_compile_makes_one_for_several_cards_with_no_driver():
    program = f"""
        from cudrive.compiler import compile
        options = ["-gencode=arch=compute_75,code=sm_75", "-gencode=arch=compute_90,code=sm_90"]
        image = compile({PLAIN!r}, arch="compute_75", target="fatbin", options=options)
        print(image[:4].hex(), image.count(b"\\x7fELF"), image.compiler.target)
    """
    assert output_of(program, env=NO_DRIVER) == "50ed55ba 2 sm_75,sm_90"


def test_compile_makes_one_for_this_device_and_caches_it(context, tmp_path):
    first, second = (compile(PLAIN, target="fatbin", cache_dir=tmp_path) for _ in range(2))
    assert (first.from_cache, second.from_cache) == (False, True)
    assert result_of(cuda.module_from_buffer(second).get_function("k")) == 7


def test_a_card_that_no_code_fits_is_told_so(context, small):
    major, minor = context.get_device().compute_capability()
    other = "sm_100a" if major == 9 else "sm_90a"
    with pytest.raises(cuda.RuntimeError, match=f"{other}, which .* sm_{major}{minor}") as caught:
        cuda.module_from_buffer(small(arch=other))
    assert caught.value.code == 209


def test_a_damaged_file_is_refused(context, built, tmp_path):
    whole, path = built.read_bytes(), tmp_path / "damaged.fatbin"
    places = np.random.default_rng(0).integers(16, len(whole), 40)
    flipped = [whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :] for at in places]
    cut = [whole[:size] for size in (0, 5, 16, len(whole) // 2, len(whole) - 1)]
    for content in [*flipped, *cut, whole.replace(b"\n", b"\r\n")]:
        path.write_bytes(content)
        with pytest.raises(cuda.LogicError, match=r"(?s)is (damaged|truncated).*damaged\.fatbin"):
            cuda.module_from_file(path)


DEPENDS_ON_THE_CARD = """
#if __CUDA_ARCH__ >= 800
extern "C" __global__ void k(float *x) {}
#else
extern "C" __global__ void k(int *x) {}
#endif
"""


@pytest.mark.parametrize(
    ("text", "arch", "error", "message"),
    [
        ("\n__global__ void k() { oops; }", "sm_75", CompileError, r"kernels\.cu\(2\).*oops"),
        ('#include "absent.h"', "sm_75", CompileError, "absent.h"),
        ("", "sm_75", CompileError, "has no kernel"),
        ("template <class T> __global__ void k(T) {}", "sm_75", CompileError, "must be named"),
        ("\0".join(PLAIN), "sm_75", CompileError, "kernels.cu holds a NUL.*UTF-16"),
        (DEPENDS_ON_THE_CARD, "sm_75,sm_80", CompileError, "other parameters for sm_80"),
        (PLAIN, "sm_75,sm_85", CompileError, "does not know sm_85"),
        (PLAIN, "sm_35", CompileError, "sm_35"),
        (PLAIN, "7.5", CompileError, "'7.5' is not an architecture"),
        (PLAIN, "native", ValueError, "name each architecture"),
        (PLAIN, [], ValueError, "name each architecture"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) and value.isprintable() else "",
)
def test_a_failed_build_says_why_and_leaves_the_output(small, tmp_path, text, arch, error, message):
    earlier = write(tmp_path, "earlier", "out.fatbin")
    with pytest.raises(error, match=message):
        small(text, arch)
    assert earlier.read_text() == "earlier"
    assert sorted(path.name for path in tmp_path.iterdir()) == ["kernels.cu", "out.fatbin"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["absent.cu", "-o", "out"], "absent.cu"),
        (["kernels.cu", "-o", "absent/out"], "absent"),
        (["kernels.cu", "-o", "out", "-opt-info=inline"], "give -o once"),
        (["kernels.cu", "more.cu", "-o", "out"], "name one source file"),
        (["kernels.cu", "-o", "kernels.cu"], "is the source itself"),
        (["kernels.cu", "-o", "out", "-lineinfoo"], "Did you mean '-lineinfo'"),
    ],
)
def test_the_command_fails_in_one_line(tmp_path, arguments, message):
    write(tmp_path, PLAIN)
    child = cudrive_build(*arguments, "--arch=sm_75", cwd=tmp_path)
    (line,) = child.stderr.splitlines()
    assert child.returncode == 1
    assert line.startswith("cudrive build: ")
    assert message in line
    assert [path.read_text() for path in tmp_path.iterdir()] == [PLAIN]


def test_the_command_keeps_options_in_order_and_with_their_values(context, tmp_path):
    write(tmp_path, "__global__ void k(int *x) { *x = 10 * TENS + ONES; }")
    before = ["-std", "c++17", "-UTENS", "-D", "TENS=4", "-Xcompiler", "-DONES=2"]
    child = cudrive_build(*before, "kernels.cu", "--arch=sm_75", "-o", "k.fatbin", cwd=tmp_path)
    assert (child.returncode, child.stderr) == (0, "")
    assert result_of(cuda.module_from_file(tmp_path / "k.fatbin").get_function("k")) == 42


def test_only_compiled_code_is_overwritten(tmp_path):
    header = write(tmp_path, PLAIN, "k.cuh")
    source, output = write(tmp_path, '#include "k.cuh"'), write(tmp_path, "", "out.fatbin")
    with pytest.raises(ValueError, match="may be a header"):
        build(source, header, arch="sm_75")
    assert header.read_text() == PLAIN
    for arch in ("compute_75", "sm_75"):
        assert build(source, output, arch=arch) == output.read_bytes()
