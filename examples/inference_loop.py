"""Serve requests from worker threads, as TensorRT programs do. No compiler is needed.

Each worker has a stream and pinned buffers of its own, and pushes the shared context around its
work. `Engine` stands in for the inference runtime, which sees only integers: device addresses and
a stream's handle.
"""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pycuda.autoinit
import pycuda.driver as cuda

FEATURES, WORKERS, REQUESTS = 256, 3, 8

# out[i] = max(2 * in[i] - 1, 0), built ahead of time as an engine's kernels are.
LAYER_PTX = b"""
.version 7.0
.target sm_50
.address_size 64

.visible .entry layer(.param .u64 layer_in, .param .u64 layer_out)
{
    .reg .b32 %r<2>;
    .reg .f32 %f<2>;
    .reg .b64 %rd<4>;
    ld.param.u64 %rd1, [layer_in];
    ld.param.u64 %rd2, [layer_out];
    mov.u32 %r1, %tid.x;
    mul.wide.u32 %rd3, %r1, 4;
    add.s64 %rd1, %rd1, %rd3;
    add.s64 %rd2, %rd2, %rd3;
    ld.f32 %f1, [%rd1];
    fma.rn.f32 %f1, %f1, 0f40000000, 0fBF800000;
    max.f32 %f1, %f1, 0f00000000;
    st.f32 [%rd2], %f1;
    ret;
}
"""


class Engine:
    def __init__(self):
        self.layer = cuda.module_from_buffer(LAYER_PTX).get_function("layer")

    def execute_async(self, bindings, stream_handle):
        stream = cuda.Stream.from_handle(stream_handle)
        self.layer(*bindings, block=(FEATURES, 1, 1), stream=stream)


def serve(engine, requests):
    # Each thread has its own current context. `with context:` does the same as this pair.
    pycuda.autoinit.context.push()
    try:
        stream = cuda.Stream()
        host_in, host_out = (cuda.pagelocked_empty(FEATURES, np.float32) for _ in range(2))
        device_in, device_out = cuda.mem_alloc(host_in.nbytes), cuda.mem_alloc(host_out.nbytes)
        answers = []
        for request in requests:
            np.copyto(host_in, request)
            cuda.memcpy_htod_async(device_in, host_in, stream)
            engine.execute_async([int(device_in), int(device_out)], stream.handle)
            cuda.memcpy_dtoh_async(host_out, device_out, stream)
            stream.synchronize()
            answers.append(host_out.copy())
        return answers
    finally:
        pycuda.autoinit.context.pop()


def main():
    engine = Engine()
    requests = np.random.default_rng(0).random((WORKERS, REQUESTS, FEATURES), np.float32)
    with ThreadPoolExecutor(WORKERS) as pool:
        answers = list(pool.map(serve, [engine] * WORKERS, requests))
    np.testing.assert_array_equal(answers, np.maximum(2 * requests - 1, 0))
    print(f"{WORKERS} threads served {WORKERS * REQUESTS} requests, and every answer matches NumPy")


if __name__ == "__main__":
    main()
