import numpy as np
import pytest

SOURCE = """
KERNEL void combine(GLOBAL_MEM ${record} *records, GLOBAL_MEM double *out) {
    const SIZE_T i = get_global_id(0);
    out[i] = ${multiply}(records[i].small, records[i].large);
    records[i].last = i;
}
"""


@pytest.fixture(scope="module")
def queue():
    import grunnur

    device = grunnur.API.from_api_id(grunnur.cuda_api_id()).platforms[0].devices[0]
    context = grunnur.Context.from_devices([device])
    yield grunnur.Queue(context.device)
    context.deactivate()


@pytest.mark.parametrize("itemsize", [24, 32])
def test_a_kernel_over_aligned_records(queue, itemsize):
    from grunnur import Array, Program, dtypes, functions

    fields = {"names": ["small", "large", "last"], "formats": ["i1", "f8", "i2"]}
    dtype = np.dtype({**fields, "offsets": [0, 8, 16], "itemsize": itemsize, "aligned": True})
    host = np.zeros(10, dtype)
    host["small"], host["large"] = np.arange(10) - 3, np.linspace(1, 2, 10)
    words = {"record": dtypes.ctype(dtype), "multiply": functions.mul(np.int8, np.float64)}
    program = Program([queue.device], SOURCE, render_globals=words)
    records, out = Array.from_host(queue, host), Array.empty(queue.device, [10], np.float64)
    program.kernel.combine(queue, [10], None, records, out)
    assert out.get(queue).tolist() == (host["small"] * host["large"]).tolist()
    assert records.get(queue)["last"].tolist() == list(range(10))
