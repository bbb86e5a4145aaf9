"""Spread work over every device, with one Dask worker each. It needs `distributed`.

The workers share one compile cache, so the kernel is compiled once. To go beyond one machine, start
a worker for each device on each of them, and connect the `Client` to their scheduler:

    CUDA_DEVICE=0 CUDRIVE_CACHE_DIR=/a/shared/folder dask worker SCHEDULER --nthreads 1
"""

import numpy as np
import pycuda.driver as cuda
from distributed import Client, Nanny, Scheduler, SpecCluster
from pycuda.compiler import SourceModule

CHUNKS, CHUNK_SIZE, THREADS = 8, 1000, 128

SOURCE = """
__global__ void collatz_steps(int *steps, const long long *starts, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  int count = 0;
  for (long long x = starts[i]; x != 1; ++count) x = x % 2 ? 3 * x + 1 : x / 2;
  steps[i] = count;
}
"""


def count_steps(starts):
    # Imported here, so that each worker makes its own context, on the device in its CUDA_DEVICE.
    import pycuda.autoinit

    # Dask chooses the thread, so the task makes the context current for itself.
    with pycuda.autoinit.context:
        kernel = SourceModule(SOURCE).get_function("collatz_steps")
        steps = np.empty(len(starts), np.int32)
        grid = (-(-len(starts) // THREADS), 1)
        kernel(cuda.Out(steps), cuda.In(starts), len(starts), block=(THREADS, 1, 1), grid=grid)
    return pycuda.autoinit.device.pci_bus_id(), steps


def count_steps_with_numpy(starts):
    values, steps = starts.copy(), np.zeros(len(starts), np.int32)
    while (going := values != 1).any():
        values[going] = np.where(values % 2, 3 * values + 1, values // 2)[going]
        steps += going
    return steps


def local_cluster(devices):
    local = {"host": "127.0.0.1", "dashboard": False, "dashboard_address": "127.0.0.1:0"}
    workers = {
        number: {"cls": Nanny, "options": {**local, "nthreads": 1, "env": {"CUDA_DEVICE": number}}}
        for number in range(devices)
    }
    return SpecCluster(workers, {"cls": Scheduler, "options": {**local, "port": 0}})


def main():
    cuda.init()
    devices = cuda.Device.count()
    starts = np.arange(1, CHUNKS * CHUNK_SIZE + 1, dtype=np.int64)
    with local_cluster(devices) as cluster, Client(cluster) as client:
        client.wait_for_workers(devices)
        # The first task fills the cache, and the other workers then need no compiler.
        client.submit(count_steps, starts[:1]).result()
        tasks = [
            client.submit(count_steps, chunk, workers=[number % devices])
            for number, chunk in enumerate(np.split(starts, CHUNKS))
        ]
        used, steps = zip(*client.gather(tasks), strict=True)
    np.testing.assert_array_equal(np.concatenate(steps), count_steps_with_numpy(starts))
    print(f"{len(set(used))} of {devices} devices did the work, and every count matches NumPy")


if __name__ == "__main__":
    main()
