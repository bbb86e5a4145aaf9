"""CCCL's headers are found in each place where a conda package or a toolkit puts them."""

import pytest
from support import output_of

from cudrive.compiler import describe_compiler


@pytest.mark.parametrize(
    "place", ["include/targets/x64", "include/targets/x64/cccl", "include/cccl"]
)
def test_a_header_of_cccl_is_found(place, tmp_path):
    major = describe_compiler((7, 5), None).version.partition(".")[0]
    root = tmp_path / "Library"
    (root / place / "cuda" / "std").mkdir(parents=True)
    (root / place / "cuda" / "std" / "from_conda").write_text("__device__ int from_conda;\n")
    (root / "include" / "cuda_runtime_api.h").write_text(f"#define CUDART_VERSION {major}000\n")
    code = """
        from cudrive.compiler import compile
        print(b"from_conda" in compile("#include <cuda/std/from_conda>", no_extern_c=True))
    """
    env = {"CUDA_HOME": root, "CUDRIVE_CACHE_DIR": tmp_path / "cache", "CUDRIVE_DRIVER": "sim"}
    assert output_of(code, env=env | {"CUDRIVE_COMPILER": "nvrtc"}) == "True"
