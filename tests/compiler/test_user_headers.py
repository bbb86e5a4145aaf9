"""The user's own headers, and text as people save it."""

import pytest
from compiler.kernels import needs_nvcc, stored_by, storing, value_of, values_of

import cudrive.driver as cuda
from cudrive.compiler import SourceModule

pytestmark = pytest.mark.usefixtures("context")

HEADER = "#pragma once\n// café\n#define TWICE(x) \\\n  (2 * (x))\n__device__ int seven = 7;\n"
SOURCE = storing("TWICE(seven)", before='// naïve\n#include "seven.h"\n#include <seven.h>')
STYLES = {
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "byte-order mark": lambda text: text.encode("utf-8-sig"),
    "latin-1": lambda text: text.encode("latin-1"),
    "no last line end": lambda text: text.rstrip().encode() + b" // the end",
}


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


@pytest.mark.parametrize("style", STYLES)
def test_the_way_a_file_was_saved_does_not_matter(style, tmp_path):
    folder = tmp_path / "données 数据 100%"
    folder.mkdir()
    (folder / "seven.h").write_bytes(STYLES[style](HEADER))
    module = SourceModule(STYLES[style](SOURCE), include_dirs=[folder], options=["-lineinfo"])
    assert stored_by(module) == [14]


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_a_byte_order_mark_that_was_read_as_text(encoding):
    assert stored_by(SourceModule(storing("5").encode("utf-8-sig").decode(encoding))) == [5]


@needs_nvcc
def test_nvcc_gets_the_same_treatment(monkeypatch, tmp_path):
    monkeypatch.setenv("CUDRIVE_COMPILER", "nvcc")
    folder = tmp_path / "données $(x) `y`"
    folder.mkdir()
    (folder / "seven.h").write_bytes(HEADER.replace("\n", "\r\n").encode("utf-8-sig"))
    source = storing("TWICE(seven)", "sizeof TEXT", before='#include "seven.h"')
    module = SourceModule(source, include_dirs=[folder], options=['-DTEXT="$(x) `y`"'])
    assert module.compiler.name == "nvcc"
    assert stored_by(module, 2) == [14, 9]


def test_utf_16_is_refused_by_name(tmp_path):
    (tmp_path / "seven.h").write_bytes(HEADER.encode("utf-16"))
    with pytest.raises(cuda.CompileError, match=r"seven\.h.*UTF-16"):
        SourceModule(SOURCE, include_dirs=[tmp_path])


def test_headers_are_found_as_a_compiler_finds_them(tmp_path):
    files = {
        "first/a/top.h": '#include "value.h"\n#include "../b/top.h"',
        "first/a/value.h": "#define A 1",
        "first/b/top.h": '#pragma once\n#include "value.h"\n#include "top.h"',
        "first/b/value.h": "#define B 2",
        "first/math.h": "#define C 3",
        "second/math.h": "#error the first folder comes first",
        "second/optional.h": "#define D 4",
    }
    write(tmp_path, files)
    before = """
        #include <a/top.h>
        /* ours */ #  include "math.h"
        #if __has_include("optional.h") && !__has_include("absent.h")
        #include "optional.h"
        #else
        #include "absent.h"
        #endif
    """
    folders = [tmp_path / "first", tmp_path / "second"]
    assert values_of(*"ABCD", before=before, include_dirs=folders) == [1, 2, 3, 4]


def test_a_header_may_be_part_of_a_function(tmp_path):
    write(tmp_path, {"body.inc": "int local = 8;"})
    assert value_of("local", inside=f'#include "{tmp_path / "body.inc"}"') == 8


def test_a_macro_may_name_a_header_in_a_non_ascii_folder(tmp_path):
    write(tmp_path, {"données/n.h": "#define N 6\n"})
    before = '#define NAME "n.h"\n#include NAME'
    assert value_of("N", before=before, include_dirs=[tmp_path / "données"]) == 6


def test_strings_are_utf_8():
    assert values_of('sizeof "é"', '(unsigned char)"é"[1]') == [3, 0xA9]


@pytest.mark.parametrize("include", ['#include "outer.h"', '#define NAME "outer.h"\n#include NAME'])
def test_an_edited_header_is_never_stale(include, tmp_path):
    for number in (1, 2):
        write(tmp_path, {"outer.h": '#include "inner.h"\n', "inner.h": f"#define N {number}\n"})
        assert value_of("N", before=include, include_dirs=[tmp_path]) == number
