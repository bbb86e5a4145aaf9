"""nvcc's options, under NVRTC."""

import numpy as np
import pytest
from compiler.kernels import value_of, values_of
from support import output_of

import cudrive.driver as cuda
from cudrive import compiler

pytestmark = pytest.mark.usefixtures("context")


def test_macros_in_every_spelling():
    options = [
        *("-DA=1", "-D", "B=2", "--define-macro=C=3", "-D D=4", "-DE=5,F=6", "-DG"),
        *("-DSUM(x,y)=((x)+(y))", r"-DPAIR=7\,8", '-DTEXT="a, $b"', "-DGONE", "-UGONE"),
    ]
    expressions = (*"ABCDEFG", "SUM(4, 5)", "max(PAIR)", "sizeof TEXT")
    found = values_of(*expressions, before="#ifdef GONE\n#error\n#endif", options=options)
    assert found == [1, 2, 3, 4, 5, 6, 1, 9, 8, 6]


def test_options_that_real_projects_pass_are_taken():
    options = [
        *("-O3", "-m64", "-g", "-w", "-lineinfo", "-std=c++14", "-Xcompiler", "-fPIC"),
        *("-Xcompiler=-Wall", "--compiler-options", "-O2,-Wall", "-ccbin", "g++", "-e", "store"),
        *("-lcudadevrt", "-L/nowhere", "--expt-relaxed-constexpr", "-Wno-deprecated-gpu-targets"),
        *("-maxrregcount", "32", "-Xptxas", "-O2", "--default-stream", "per-thread", ""),
    ]
    assert value_of("__cplusplus", options=options) == 201402


def test_ndebug_switches_assertions_off():
    assert value_of("1", inside="assert(out == NULL);", options=["-DNDEBUG"]) == 1


def test_options_change_the_arithmetic():
    before = "__device__ float tiny = 1e-39f, one = 1;"
    assert value_of("tiny * one", before=before) == np.float32(1e-39)
    assert value_of("tiny * one", before=before, options=["-use_fast_math"]) == 0


def test_folders_and_first_headers(tmp_path):
    (tmp_path / "one.h").write_text("#define ONE 1\n")
    (tmp_path / "two.h").write_text("#define TWO 2\n")
    options = ["-I", tmp_path, "-include", "two.h"]
    assert value_of("ONE + TWO", before='#include "one.h"', options=options) == 3


def test_default_flags_apply_only_when_no_options_are_given(monkeypatch):
    before = "#ifndef N\n#define N 1\n#endif"
    monkeypatch.setattr(compiler, "DEFAULT_NVCC_FLAGS", ["-DN=2"])
    assert value_of("N", before=before) == 2
    assert value_of("N", before=before, options=[]) == 1


def test_default_flags_come_from_the_environment():
    code = "from cudrive.compiler import DEFAULT_NVCC_FLAGS as flags; print(flags)"
    assert output_of(code, env={"PYCUDA_DEFAULT_NVCC_FLAGS": "-w  -DN=2"}) == "['-w', '-DN=2']"


def test_warnings_can_be_errors():
    with pytest.raises(cuda.CompileError, match="idle"):
        value_of("1", inside="int idle;", options=["-Werror", "all-warnings"])


def test_a_cached_warning_is_still_an_error_when_asked(tmp_path):
    with pytest.warns(UserWarning, match="idle"):
        value_of("1", inside="int idle;", cache_dir=tmp_path)
    with pytest.raises(cuda.CompileError, match="idle"):
        value_of("1", inside="int idle;", cache_dir=tmp_path, options=["-Werror=all-warnings"])


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ("--use-fast-math", "unknown .*'--use-fast-math'.*Did you mean '--use_fast_math'"),
        ("-linenfo", "unknown .*'-linenfo'.*Did you mean '-lineinfo'"),
        ("--frobnicate", "unknown compiler option '--frobnicate'"),
        ("-I", "'-I' needs a value"),
        ("-w -lineinfo", "list item of its own"),
        ("-O3 -DN=2", "list item of its own"),
        ("-DN=2 -DM=3", "list item of its own"),
        ("-std=c++98", "c\\+\\+98"),
    ],
)
def test_a_bad_option_is_named(option, message):
    with pytest.raises(cuda.CompileError, match=message):
        value_of("1", options=[option])


@pytest.mark.parametrize(
    "options",
    [["-Xptxas", "-O3,-v"], ['-Xptxas="-O3 -v"'], ["--ptxas-options=-v,-maxrregcount,32"]],
)
def test_the_assembler_takes_a_list(options, monkeypatch):
    monkeypatch.setenv("CUDRIVE_COMPILER", "nvrtc")
    with pytest.warns(UserWarning, match=r"Used \d+ registers"):
        assert value_of("1", options=options, cache_dir=False) == 1


def test_the_last_value_of_an_option_counts():
    assert value_of("__cplusplus", options=["-std=c++14", "-std=c++17", "-std=c++14"]) == 201402


def test_the_host_compilers_options_reach_device_code_as_under_nvcc(tmp_path, monkeypatch):
    monkeypatch.setenv("CUDRIVE_COMPILER", "nvrtc")
    (tmp_path / "one.h").write_text("#define ONE 1\n")
    options = ["-Xcompiler", "-Wall,-DTWO=2", "-isystem", tmp_path, "-Xcompiler=-include,one.h"]
    assert value_of("ONE + TWO", options=options) == 3
    assert value_of("1", options=["-Xcompiler", "-fPIC,-O3,-fopenmp,/wd4819", "-ccbin=g++"]) == 1
    assert value_of("1", options=["-Xcompiler", "/wd 4819"]) == 1


@pytest.mark.parametrize(
    "option",
    [
        "-Xcompiler=-funsigned-char",
        "-Xcompiler=-Wp,-DA",
        "-Xcompiler=/J",
        "-Xcudafe=--unsigned_chars",
    ],
)
def test_an_option_that_only_nvcc_can_follow_is_refused_without_it(option, monkeypatch):
    monkeypatch.setenv("CUDRIVE_COMPILER", "nvrtc")
    with pytest.raises(cuda.CompileError, match=f"cannot follow {option[:8]}"):
        value_of("(char)200", options=[option])


def test_a_macro_that_an_option_defines_under_nvcc_is_not_taken_for_undefined(monkeypatch):
    monkeypatch.setenv("CUDRIVE_COMPILER", "nvrtc")
    before = "#ifdef _OPENMP\n#define V 1\n#else\n#define V 2\n#endif"
    assert value_of("V", before=before) == 2
    with pytest.raises(cuda.CompileError, match="-Xcompiler may define _OPENMP"):
        value_of("V", before=before, options=["-Xcompiler=-fopenmp"])


def test_nvccs_variables_are_not_passed_over_even_for_a_cached_result(monkeypatch):
    monkeypatch.setenv("CUDRIVE_COMPILER", "nvrtc")
    monkeypatch.setenv("NVCC_PREPEND_FLAGS", " -ccbin=/opt/conda/bin/c++")
    assert value_of("1") == 1
    monkeypatch.setenv("NVCC_APPEND_FLAGS", "-DSCALE=2")
    with pytest.raises(cuda.CompileError, match="cannot follow NVCC_APPEND_FLAGS=-DSCALE=2"):
        value_of("1")
