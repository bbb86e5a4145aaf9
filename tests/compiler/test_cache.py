"""The compile cache."""

import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest
from compiler.kernels import stored_by, storing
from support import output_of

import cudrive.driver as cuda
from cudrive.compiler import CompilerNotFoundError, SourceModule, cache_info, clear_cache, compile

pytestmark = pytest.mark.usefixtures("context")

SOURCE = storing("11")
PROGRAM = """
    import sys
    import cudrive.autoinit
    from cudrive.compiler import compile

    opened = []
    sys.addaudithook(lambda event, details: event == "ctypes.dlopen" and opened.append(details[0]))
    image = compile(sys.argv[1])
    print(image.from_cache, "nvrtc" in str(opened), "cuda.pathfinder" in sys.modules, end=" ")
    print("cudrive._reader" in sys.modules)
"""


@pytest.fixture(autouse=True)
def folder(monkeypatch, tmp_path):
    monkeypatch.setenv("CUDRIVE_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.delenv("PYCUDA_DISABLE_CACHE", raising=False)
    return tmp_path / "cache"


def entries_in(folder):
    return [path for path in folder.rglob("*") if path.is_file()]


def test_processes_share_the_cache_and_a_warm_one_loads_no_compiler(folder):
    with ThreadPoolExecutor() as pool:
        racers = list(pool.map(lambda _: output_of(PROGRAM, SOURCE), range(2)))
    assert any(report.startswith("False True") for report in racers)
    assert output_of(PROGRAM, SOURCE) == "True False False False"
    assert len(entries_in(folder)) == 1
    assert stored_by(SourceModule(SOURCE)) == [11]


def test_a_hit_is_the_same_image():
    cold, warm = compile(SOURCE), compile(SOURCE)
    assert (cold.from_cache, warm.from_cache) == (False, True)
    assert (warm, warm.compiler, warm.declarations) == (cold, cold.compiler, cold.declarations)


def test_whatever_changes_the_code_is_in_the_key():
    compile(SOURCE)
    assert not compile(storing("12")).from_cache
    assert not compile(SOURCE, options=["-DN=1"]).from_cache
    assert not compile(SOURCE, options=["-use_fast_math"]).from_cache
    assert not compile(SOURCE, no_extern_c=True).from_cache
    assert compile(SOURCE.replace("\n", "\r\n")).from_cache


@pytest.mark.parametrize(
    "damage",
    [lambda data: b"", lambda data: data[:-1], lambda data: data[:-9] + b"?" + data[-8:]],
    ids=["empty", "cut short", "one byte"],
)
def test_a_damaged_entry_is_rebuilt(damage, folder):
    good = compile(SOURCE)
    (entry,) = entries_in(folder)
    entry.write_bytes(damage(entry.read_bytes()))
    rebuilt = compile(SOURCE)
    assert not rebuilt.from_cache
    assert rebuilt == good
    assert compile(SOURCE).from_cache


def test_an_unusable_folder_costs_only_speed(folder):
    folder.write_text("a file is in the way")
    assert stored_by(SourceModule(SOURCE)) == [11]
    assert cache_info().entries == 0


def test_the_cache_can_be_moved_or_switched_off(folder, monkeypatch, tmp_path):
    compile(SOURCE, cache_dir=False)
    compile(SOURCE, cache_dir=tmp_path / "argument")
    assert not folder.exists()
    assert len(entries_in(tmp_path / "argument")) == 1

    monkeypatch.delenv("CUDRIVE_CACHE_DIR")
    monkeypatch.setenv("PYCUDA_CACHE_DIR", str(tmp_path / "argument"))
    assert compile(SOURCE).from_cache
    monkeypatch.setenv("PYCUDA_DISABLE_CACHE", "1")
    assert not compile(SOURCE, cache_dir=tmp_path / "argument").from_cache


def test_the_size_is_bounded(monkeypatch):
    monkeypatch.setenv("CUDRIVE_CACHE_LIMIT", "1")
    # The names of a kernel's parameters repeat its own, so each entry nearly fills a 64 KiB shard.
    sources = [f"__global__ void {'k' * 6000}{i}(int, int) {{}}" for i in range(36)]
    images = [compile(source, target="ptx") for source in sources]
    info = cache_info()
    assert sum(len(image) + len(image.declarations) for image in images) > info.limit_bytes
    assert 0 < info.size_bytes <= info.limit_bytes == 2**20


def test_a_limit_that_means_nothing_is_an_error(monkeypatch):
    monkeypatch.setenv("CUDRIVE_CACHE_LIMIT", "lots")
    with pytest.raises(ValueError, match=r"'lots'.*MiB"):
        compile(SOURCE)


def test_clearing_removes_only_the_caches_own_files(folder):
    compile(SOURCE)
    (entry,) = entries_in(folder)
    assert cache_info()[:3] == (str(folder), 1, entry.stat().st_size)
    others = {folder / "notes.txt", entry.with_name("notes.txt")}
    for path in others:
        path.write_text("mine")
    assert clear_cache() == 1
    assert set(entries_in(folder)) == others


def test_a_failure_is_not_cached(folder):
    with pytest.raises(cuda.CompileError):
        compile("__global__ void broken(")
    assert not folder.exists()


@pytest.mark.parametrize("way", ["working folder", "CPATH", "-Xcompiler", "macro"])
def test_a_header_counts_however_it_was_found(way, monkeypatch, tmp_path):
    include = '#define NAME "n.h"\n#include NAME' if way == "macro" else '#include "n.h"'
    source, hits = storing("N", before=include), []
    for project, number in (("a", 1), ("a", 2), ("b", 3), ("a", 1)):
        (home := tmp_path / project).mkdir(exist_ok=True)
        (home / "n.h").write_text(f"#define N {number}\n")
        options = ["-Xcompiler", f'-I"{home}"'] if way == "-Xcompiler" else []
        if way == "CPATH":
            monkeypatch.setenv("CPATH", str(home))
        elif way != "-Xcompiler":
            monkeypatch.chdir(home)
        hits.append(compile(source, options=options).from_cache)
        assert stored_by(SourceModule(source, options=options)) == [number]
    assert hits == [False, False, False, True]


def test_a_header_that_appears_or_hides_another_counts(tmp_path):
    before = '#if __has_include("n.h")\n#include "n.h"\n#else\n#define N 0\n#endif'
    folders = [tmp_path / "first", tmp_path / "second"]
    for number, home in enumerate([None, *reversed(folders)]):
        if home:
            home.mkdir()
            (home / "n.h").write_text(f"#define N {number}\n")
        assert stored_by(SourceModule(storing("N", before=before), include_dirs=folders)) == [
            number
        ]


def test_a_copied_cache_works_with_no_compiler_and_a_miss_says_why(folder, monkeypatch, tmp_path):
    source = storing("N", before='#include "n.h"\n#include <cuComplex.h>')
    (tmp_path / "project").mkdir()
    (tmp_path / "project" / "n.h").write_text("#define N 7\n")
    SourceModule(source, include_dirs=[tmp_path / "project"])
    moved = (tmp_path / "project").rename(tmp_path / "moved")
    monkeypatch.setenv("CUDRIVE_CACHE_DIR", str(shutil.copytree(folder, tmp_path / "copy")))

    def no_nvrtc(*_, **__):
        raise CompilerNotFoundError("NVRTC was not found")

    monkeypatch.setattr("cudrive.compiler._back_ends.choice.choose_nvrtc", no_nvrtc)
    monkeypatch.setenv("CUDRIVE_COMPILER", "nvrtc")
    monkeypatch.delenv("CUDRIVE_NVRTC", raising=False)
    assert stored_by(SourceModule(source, include_dirs=[moved])) == [7]

    def miss(source, **arguments):
        with pytest.raises(CompilerNotFoundError, match="NVRTC was not found") as caught:
            SourceModule(source, **arguments)
        return str(caught.value)

    assert "this one is not among them" in miss(SOURCE)
    assert 'its header "n.h" was not found' in miss(source)
    assert "-DX'." in miss(source, include_dirs=[moved], options=["-DX"])
    (moved / "n.h").write_text("#define N 8\n")
    assert "n.h has changed" in miss(source, include_dirs=[moved])
