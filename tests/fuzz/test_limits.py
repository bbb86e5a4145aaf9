"""Any input is read in linear time, or refused at a stated limit, and never crashes a reader."""

from pathlib import Path

import pytest
from compiler.kernels import value_of
from fuzz.inputs import KERNEL, PTX_KERNEL, PTX_START
from support import run_command

import cudrive.driver as cuda
from cudrive.compiler import compile


def chain(first, step, count):
    return first + "".join(step.format(index, index + 1) for index in range(count))


BEYOND = {
    "expansion of one macro": chain("#define A0 1+\n", "#define A{1} A{0} A{0}\n", 30) + "A30",
    "one macro call": "#define D(a) E(a)\n#define E(a) a##a\n" + "D(" * 40 + "a" + ")" * 40,
    "200 macro calls inside": "#define F(a) a\n" + "F(" * 250 + ")" * 250,
    "macro calls inside one": chain("#define A0 1\n", "#define A{1} A{0}\n", 5000) + "A5000",
    "classes and namespaces": "struct a {" * 200 + "};" * 200,
    "calls of pow": "float f(int n) { return " + "pow(" * 200 + "1.f" + ", n)" * 200 + "; }",
}


@pytest.mark.parametrize("limit", BEYOND)
def test_a_source_beyond_a_limit_is_refused_by_its_name(limit):
    with pytest.raises(cuda.CompileError, match=f"beyond a limit.*{limit}"):
        compile(BEYOND[limit] + KERNEL, arch="sm_80")


def test_a_header_that_includes_itself_is_refused(tmp_path):
    (tmp_path / "self.h").write_text('#include "self.h"\n#include "self.h"\n')
    with pytest.raises(cuda.CompileError, match="200 headers that include one another"):
        compile('#include "self.h"' + KERNEL, arch="sm_80", include_dirs=[tmp_path])


@pytest.mark.usefixtures("context")
def test_long_sources_are_within_the_limits(tmp_path):
    """The header is named 500 times, but its guard keeps it from counting more than once."""
    numbers = ",".join(["1"] * 10_000)
    (tmp_path / "a.h").write_text(
        f"#ifndef A\n#define A\n__device__ char t[] = {{{numbers}}};\n#endif"
    )
    before = '#include "a.h"\n' * 500 + '#if 0\n"' + '\\"' * 40_000 + "\n#endif\n"
    before += chain("#define A0 1+\n", "#define A{1} A{0} A{0}\n", 10)
    assert value_of("A10 sizeof t", before=before, include_dirs=[tmp_path]) == 11_024


@pytest.mark.simulator_only("the limits are the simulator's")
@pytest.mark.usefixtures("context")
class TestPtx:
    CALLS = 20_000

    def test_a_long_chain_of_calls_from_many_kernels(self):
        text = chain(
            PTX_START + ".shared .b8 s[12];\n.func f0() { .reg .b32 r; mov.u32 r, s; }\n",
            ".func f{1}() {{ call f{0}; }}\n.entry k{1}() {{ call f{1}; }}\n",
            self.CALLS,
        )
        kernel = cuda.module_from_buffer(text).get_function(f"k{self.CALLS}")
        assert kernel.shared_size_bytes == 12

    def test_odd_numbers_and_names_do_not_stop_a_module_from_loading(self):
        name = "_Z1k" + "P" * 10_000 + "i"
        text = "".join(f"// .b8 a[{size}] = {{1 2,,}}\n" for size in range(200))
        text += f".entry {name}(.param .b8 p[{'0' * 5000}1]) {{}}"
        assert cuda.module_from_buffer(PTX_START + text).get_function(name).shared_size_bytes == 0

    @pytest.mark.parametrize(
        ("reason", "text"),
        [
            ("comment is never closed", "/* " * 200_000),
            (
                "too many calls lead to shared variables",
                chain(
                    ".func f0() {}",
                    ".func f{1}() {{ .shared .b8 s; .reg .b32 r; mov.u32 r, s; call f{0}; }}\n",
                    5000,
                ),
            ),
            (
                "share a list of targets",
                PTX_KERNEL + "L: T: .branchtargets L, L;" + "brx.idx r0, T;" * 65 + "}",
            ),
            ("PTX line 6: 'r111", PTX_KERNEL + f"mov.b32 r{'1' * 500_000}, 0; }}"),
        ],
        ids=["comments", "calls", "branches", "digits"],
    )
    def test_a_refusal(self, reason, text):
        with pytest.raises(cuda.Error, match=reason):
            cuda.module_from_buffer(PTX_START + text)


@pytest.mark.parametrize(("kind", "count"), [("source", 60), ("ptx", 400), ("cubin", 100)])
def test_fuzzing(kind, count):
    tests = Path(__file__).parent.parent
    env = {"CUDRIVE_DRIVER": "sim", "PYTHONPATH": tests}
    child = run_command("-m", "fuzz.run", kind, 0, count, env=env, timeout=600)
    assert child.returncode == 0, child.stderr
