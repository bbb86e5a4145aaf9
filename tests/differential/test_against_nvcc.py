"""Each generated source computes under NVRTC what it does under nvcc, or cudrive refuses it.

`nox -s differential` installs nvcc and runs this. Without nvcc it fails.
"""

import os
import re
import subprocess

import numpy as np
import pytest
from differential.sources import generate

import cudrive.driver as cuda
from cudrive.compiler import SourceModule

SEEDS = range(2400 if os.environ.get("CUDRIVE_SOAK") else 240)
BATCH = 120


@pytest.fixture(scope="module")
def reference(tmp_path_factory):
    """Give a source's header folder, and the PTX that nvcc itself made of the source's batch.

    Each source has names of its own and restores what it changes, so its neighbours are harmless.
    """
    batches = {}

    def batch_of(seed):
        if (number := seed // BATCH) not in batches:
            folder, text = tmp_path_factory.mktemp("nvcc"), ""
            for source in map(generate, SEEDS[number * BATCH :][:BATCH]):
                text += f"#undef main\n#define main main_{source.kernel}\n#line 1\n{source.text}"
                for name, header in source.headers.items():
                    (folder / name).write_text(header, encoding="utf-8")
            (folder / "all.cu").write_text(text, encoding="utf-8")
            command = ["nvcc", "-ptx", "-arch=compute_75", "-w", "-I.", "all.cu"]
            batches[number] = folder, subprocess.run(command, cwd=folder, check=False).returncode
        folder, status = batches[number]
        assert status == 0, "nvcc refuses a generated source"
        return folder, (folder / "all.ptx").read_bytes()

    return batch_of


@pytest.fixture(scope="module")
def loaded():
    return {}


def values_from(module, source):
    out = np.full(source.count, -1.0)
    module.get_function(source.kernel)(cuda.InOut(out), block=(1, 1, 1))
    return out.tolist()


@pytest.mark.usefixtures("context")
@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("seed", SEEDS)
def test_nvrtc_agrees_or_refuses(seed, reference, loaded, monkeypatch):
    monkeypatch.setenv("CUDRIVE_COMPILER", "nvrtc")
    source, (folder, ptx) = generate(seed), reference(seed)
    if folder not in loaded:
        loaded[folder] = cuda.module_from_buffer(ptx)
    print(source.text, *source.headers.values(), sep="\n----\n")
    arguments = {"options": ["-w"], "no_extern_c": True, "include_dirs": [folder]}
    if source.is_doubtful:
        with pytest.raises(cuda.CompileError, match=r"(another meaning than|differ from) nvcc"):
            SourceModule(source.text, cache_dir=False, **arguments)
    else:
        module = SourceModule(source.text, cache_dir=False, **arguments)
        assert values_from(module, source) == values_from(loaded[folder], source)


@pytest.mark.usefixtures("context")
def test_no_macro_that_nvcc_shows_unasked_is_taken_for_undefined(tmp_path, monkeypatch):
    """Names that start with an underscore are mostly the C library's private ones."""
    from cudrive.compiler._host.conditions import _HOST_MACRO

    monkeypatch.setenv("CUDRIVE_COMPILER", "nvrtc")
    (tmp_path / "empty.cu").touch()
    command = ["nvcc", "-E", "-arch=compute_75", "-Xcompiler", "-dM", "empty.cu"]
    listed = subprocess.run(
        command, cwd=tmp_path, check=True, capture_output=True, text=True
    ).stdout
    names = re.findall(r"(?m)^#define (?!_|cuda)(\w+)", listed)
    trusted = [name for name in names if not re.fullmatch(_HOST_MACRO, name)]
    assert "M_PI" in trusted
    SourceModule("".join(f"#ifndef {name}\n#error {name}\n#endif\n" for name in trusted))
