from pathlib import Path

import numpy as np
from support import run_command

EXAMPLE = Path(__file__).parents[2] / "examples" / "autotune_matmul.py"
BLUR = """
texture<float, 2, cudaReadModeElementType> image;
__global__ void blur(float *out) {
    int x = blockIdx.x * block_size_x + threadIdx.x, y = blockIdx.y;
    out[16 * y + x] = tex2D(image, x + 1.0f, y + 0.5f);
}
"""


def test_it_tunes_a_matrix_product_and_checks_each_variant():
    child = run_command(EXAMPLE, "--quick", timeout=600)
    assert child.returncode == 0, child.stdout + child.stderr


def test_it_binds_texture_references():
    import kernel_tuner

    image = np.arange(48, dtype=np.float32).reshape(3, 16) ** 2
    texture = {"array": image, "filter_mode": "linear", "address_mode": "clamp"}
    (out,) = kernel_tuner.run_kernel(
        *("blur", BLUR, (16, 3), [np.zeros_like(image)], {"block_size_x": 8, "block_size_y": 1}),
        texmem_args={"image": texture},
        lang="PYCUDA",
    )
    right = np.pad(image[:, 1:], [(0, 0), (0, 1)], "edge")
    assert out.tolist() == ((image + right) / 2).tolist()
