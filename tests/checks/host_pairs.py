"""Programs with a bug on the host's side, each of which is its own corrected twin when `good`.

The lines that the report must name end in "# here". Each returns its result.
"""

import contextlib
import inspect
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np
from checks.kernel_pairs import marked_lines

import cudrive.driver as cuda
from cudrive import gpuarray
from cudrive.compiler import SourceModule

SOURCE = """
__global__ void add_one(int *y, const int *x) { y[threadIdx.x] = x[threadIdx.x] + 1; }
__global__ void fill_alternate(int *y, int first) { y[2 * threadIdx.x + first] = first + 1; }
__global__ void sample(int *y, cudaTextureObject_t x) {
  y[threadIdx.x] = tex1Dfetch<int>(x, threadIdx.x);
}
__global__ void paint(cudaSurfaceObject_t s, int row) {
  surf2Dwrite((int)(threadIdx.x + blockIdx.x), s, 4 * threadIdx.x, row * blockIdx.x);
}
"""
WARP = {"block": (32, 1, 1)}
NON_BLOCKING = 1
HOST_PAIRS = []


@dataclass
class HostPair:
    name: str
    check: str
    lines: set
    run: Callable
    file = "host_pairs.py"


def pair(check):
    def register(function):
        lines, first = inspect.getsourcelines(function)
        marked = marked_lines("".join(lines), first, "# here")
        HOST_PAIRS.append(HostPair(function.__name__, check, marked, function))

    return register


@cache
def module():
    return SourceModule(SOURCE)


def kernel(name):
    return module().get_function(name)


def zeros(count):
    return [cuda.to_device(np.zeros(32, np.int32)) for _ in range(count)]


def finish(memory):
    cuda.Context.synchronize()
    return cuda.from_device(memory, 32, np.int32)


@pair("streams")
def reading_another_streams_result(good):
    (a, b, c), first, second = zeros(3), cuda.Stream(), cuda.Stream()
    kernel("add_one")(b, a, stream=first, **WARP)  # here
    if good:
        second.wait_for_event(cuda.Event().record(first))
    kernel("add_one")(c, b, stream=second, **WARP)  # here
    return finish(c)


@pair("streams")
def overwriting_another_streams_input(good):
    (a, b), first, second = zeros(2), cuda.Stream(), cuda.Stream()
    kernel("add_one")(b, a, stream=first, **WARP)  # here
    if good:
        first.synchronize()
    cuda.memset_d32_async(a, 7, 32, second)  # here
    return finish(b)


@pair("streams")
def event_recorded_too_early(good):
    (a, b, c), first, second = zeros(3), cuda.Stream(), cuda.Stream()
    event = cuda.Event().record(first)
    kernel("add_one")(b, a, stream=first, **WARP)  # here
    second.wait_for_event(event.record(first) if good else event)
    cuda.memcpy_dtod_async(c, b, 128, second)  # here
    return finish(c)


@pair("streams")
def non_blocking_stream_after_the_default(good):
    (a, b), stream = zeros(2), cuda.Stream(0 if good else NON_BLOCKING)
    cuda.memset_d32(a, 7, 32)  # here
    kernel("add_one")(b, a, stream=stream, **WARP)  # here
    return finish(b)


@pair("streams")
def download_past_a_non_blocking_stream(good):
    (a, b), stream = zeros(2), cuda.Stream(0 if good else NON_BLOCKING)
    kernel("add_one")(b, a, stream=stream, **WARP)  # here
    return cuda.from_device(b, 32, np.int32)  # here


@pair("streams")
def interleaved_elements(good):
    (a,), first, second = zeros(1), cuda.Stream(), cuda.Stream()
    kernel("fill_alternate")(a, 0, block=(16, 1, 1), stream=first)  # here
    kernel("fill_alternate")(a, int(good), block=(16, 1, 1), stream=second)  # here
    return finish(a)


@pair("streams")
def branches_of_a_graph(good):
    (a, b, c), first, second = zeros(3), cuda.Stream(), cuda.Stream()
    add_one = kernel("add_one")
    with first.capture() as graph:
        second.wait_for_event(cuda.Event().record(first))
        add_one(b, a, stream=first, **WARP)  # here
        if good:
            second.wait_for_event(cuda.Event().record(first))
        add_one(c, b, stream=second, **WARP)  # here
        first.wait_for_event(cuda.Event().record(second))
    graph.launch(first)
    graph.launch(second)
    return finish(c)


@pair("streams")
def graph_beside_a_stream(good):
    (a, b, c), first, second = zeros(3), cuda.Stream(), cuda.Stream()
    add_one = kernel("add_one")
    with first.capture() as graph:
        add_one(b, a, stream=first, **WARP)  # here
    graph.launch(second)
    add_one(c, b, stream=second if good else first, **WARP)  # here
    return finish(c)


@pair("streams")
def own_copies_of_an_array_on_two_streams(good):
    first, second = cuda.Stream(), cuda.Stream()
    a = gpuarray.zeros(32, np.int32)
    b = gpuarray.empty_like(a)
    cuda.memset_d32_async(a, 3, 32, first)  # here
    if good:
        second.wait_for_event(cuda.Event().record(first))
    cuda.memcpy_dtod_async(b, a, a.nbytes, second)  # here
    return b.get()


@pair("streams")
def texture_over_memory_being_written(good):
    (b,), first, second = zeros(1), cuda.Stream(), cuda.Stream()
    a = gpuarray.zeros(32, np.int32)
    texture = cuda.TextureObject(a)
    cuda.memset_d32_async(a.gpudata, 7, 32, first)  # here
    kernel("sample")(b, texture, stream=first if good else second, **WARP)  # here
    return finish(b)


@pair("streams")
def timing_without_waiting(good):
    (a, b), start = zeros(2), cuda.Event().record()
    kernel("add_one")(b, a, **WARP)
    end = cuda.Event().record()
    if good:
        end.synchronize()
    with contextlib.suppress(cuda.Error):  # As a GPU may raise.
        return start.time_till(end)  # here


@pair("races")
def blocks_on_one_row_of_a_surface(good):
    array = cuda.np_to_array(np.zeros((2, 32), np.int32), "C", allowSurfaceBind=True)
    surface = cuda.SurfaceObject(array)
    kernel("paint")(surface, int(good), grid=(2, 1), **WARP)  # here
    cuda.Context.synchronize()


@pair("pinned")
def buffer_refilled_during_its_upload(good):
    (a,), stream, host = zeros(1), cuda.Stream(), cuda.pagelocked_zeros(32, np.int32)
    host[:] = 7
    cuda.memcpy_htod_async(a, host, stream)  # here
    if good:
        stream.synchronize()
    host[:] = 9
    return finish(a)


@pair("pinned")
def waiting_for_the_wrong_stream(good):
    (a,), first, second = zeros(1), cuda.Stream(), cuda.Stream()
    host = cuda.pagelocked_zeros(32, np.int32)
    for batch in range(3):
        host[:] = batch
        cuda.memcpy_htod_async(a, host, first)  # here
        (first if good else second).synchronize()
    return finish(a)


@pair("pinned")
def buffer_changed_during_its_download(good):
    (a,), stream, host = zeros(1), cuda.Stream(), cuda.pagelocked_zeros(64, np.int32)
    cuda.memcpy_dtoh_async(host[:32], a, stream)  # here
    host[32 if good else 31] = 5
    stream.synchronize()
    return host.copy()


@pair("unwritten")
def arithmetic_on_an_empty_array(good):
    gpuarray.zeros(32, np.int32).get()  # The next array may get this one's memory.
    a = (gpuarray.zeros if good else gpuarray.empty)(32, np.int32)
    return (a + 1).get()  # here


@pair("unwritten")
def downloading_an_empty_array(good):
    a = gpuarray.empty(32, np.int32)
    if good:
        a.fill(3)
    return a.get()  # here


@pair("unwritten")
def elements_uploaded_as_bytes(good):
    a, (b,) = cuda.mem_alloc(128), zeros(1)
    cuda.memcpy_htod(a, np.zeros(128 if good else 32, np.int8))
    kernel("add_one")(b, a, **WARP)  # here
    return finish(b)


@pair("dropped")
def address_of_a_dropped_array(good):
    (b,), a = zeros(1), gpuarray.zeros(32, np.int32)
    address = np.uintp(a.ptr)
    if not good:
        del a
    kernel("add_one")(b, address, **WARP)  # here
    return finish(b)
