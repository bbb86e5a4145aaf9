"""Memory that another library has, or lends: who keeps it alive, and who waits for whom."""

import ctypes
import gc
import pickle
import weakref

import numpy as np
import pytest
from driver.slow_work import ONE, Kernels, UnknownStream, child_output, cycles

import cudrive.driver as cuda
from cudrive import gpuarray

pytestmark = pytest.mark.usefixtures("context")


@pytest.fixture(scope="module")
def kernels(primary_context):
    with primary_context:
        gpuarray.zeros(4, np.int32).fill(1)
        return Kernels()


class TheirArray:
    """An array of a library that does all its work on one stream, which it names."""

    def __init__(self, kernels):
        self.kernels, self.stream, self.memory = kernels, UnknownStream(), cuda.mem_alloc(4)
        self.seen = cuda.pagelocked_zeros(1, np.int32)
        self.write_late(0)

    @property
    def __cuda_array_interface__(self):
        data, stream = (int(self.memory), False), self.stream.__cuda_stream__()[1]
        return {"version": 3, "shape": (1,), "typestr": "<i4", "data": data, "stream": stream}

    def write_late(self, value):
        self.stream.launch(self.kernels.write_late, self.memory, value, cycles(0.02))

    def read(self):
        seen = self.seen.base.get_device_pointer()
        self.stream.launch(self.kernels.copy_late, seen, self.memory, 0)
        self.stream.synchronize()
        return self.seen[0]


class TheirTensor(TheirArray):
    """The same with DLPack too, which is preferred."""

    def __dlpack_device__(self):
        return 2, 0

    def __dlpack__(self, stream, **_):
        cuda.wait_for_stream(self.stream.__cuda_stream__()[1], cuda.Stream.from_handle(stream))
        return gpuarray.GPUArray(1, np.int32, gpudata=self.memory).__dlpack__(stream=-1)


def by_a_graph(kernels, theirs, stream):
    other = cuda.Stream(cuda.stream_flags.NON_BLOCKING)
    with other.capture() as graph:
        kernels.write_late(theirs, 7, 0, block=ONE, stream=other)
    graph.launch(stream)


WRITES = {
    "launch": lambda k, theirs, s: k.write_late(theirs, 7, 0, block=ONE, stream=s),
    "fill": lambda k, theirs, s: cuda.memset_d32_async(theirs, 7, 1, s),
    "view": lambda k, theirs, s: gpuarray.asarray(theirs)[:1].fill(7, stream=s),
    "views-copy": lambda k, theirs, s: gpuarray.asarray(theirs).set_async(np.int32([7]), s),
    "graph": by_a_graph,
}


@pytest.mark.parametrize("write", WRITES)
@pytest.mark.parametrize("kind", [TheirArray, TheirTensor])
@pytest.mark.parametrize("flags", [None, cuda.stream_flags.NON_BLOCKING])
def test_the_owners_stream_waits_for_our_work(kernels, kind, write, flags):
    theirs, stream = kind(kernels), flags and cuda.Stream(flags)
    kernels.pause_for(cycles(0.05), block=ONE, stream=stream)
    WRITES[write](kernels, theirs, stream)
    assert theirs.read() == 7


def test_a_view_follows_its_owner_to_another_stream(kernels):
    theirs = TheirArray(kernels)
    view = gpuarray.asarray(theirs)
    theirs.stream.synchronize()
    theirs.stream, old = UnknownStream(), theirs.stream
    old.destroy()
    theirs.write_late(5)
    assert view.get()[0] == 5


def test_an_exported_array_keeps_the_stream_that_it_names(kernels):
    array = gpuarray.zeros(1, np.int32)
    with cuda.Stream():
        named = array.__cuda_array_interface__["stream"]
    array.fill(1)
    cuda.Context.synchronize()
    array.fill(2)
    cuda.Stream.from_handle(named).synchronize()
    assert pickle.loads(pickle.dumps(array)).get()[0] == 2


@pytest.mark.parametrize("address", ["array.ptr", "int(array.gpudata)", "array[:1].ptr"])
def test_memory_whose_address_was_taken_is_not_reused_under_its_borrower(address):
    code = f"""
        import cudrive.autoinit
        kernels, theirs = Kernels(), UnknownStream()
        array = gpuarray.empty(1, np.int32)
        theirs.launch(kernels.write_late, {address}, -1, cycles(0.05))
        del array
        following = gpuarray.zeros(1, np.int32)
        cuda.Context.synchronize()
        print(following.get())
    """
    assert child_output(code, env={"CUDRIVE_SIM_CHECK": "error"}) == "[0]"


def test_the_gpudata_of_a_temporary_view_keeps_its_memory():
    address = gpuarray.to_gpu(np.arange(8, dtype=np.int32))[2:][1:].gpudata
    others = [gpuarray.zeros(8, np.int32) for _ in range(40)]
    assert cuda.from_device(address, 2, np.int32).tolist() == [3, 4]
    view = gpuarray.GPUArray(2, np.int32, gpudata=address)
    del address, others
    assert view.get().tolist() == [3, 4]


def test_the_gpudata_of_a_view_is_an_integer():
    array = gpuarray.zeros(8, np.int32)
    address = array[2:].gpudata
    assert isinstance(address, int)
    assert address == array.ptr + 8 == ctypes.c_void_p(address).value == int(repr(address))
    assert {address: 1}[address + 0]
    assert type(pickle.loads(pickle.dumps(address))) is int


def test_an_owner_that_holds_its_own_view_is_collected(kernels):
    theirs = TheirArray(kernels)
    theirs.view = gpuarray.asarray(theirs)[:]
    alive = weakref.ref(theirs)
    del theirs
    gc.collect()
    assert alive() is None


@pytest.mark.parametrize(
    ("name", "code"), [("float8_e4m3fn", 10), ("float8_e5m2", 12), ("float8_e5m2fnuz", 13)]
)
def test_dlpack_has_a_code_for_each_float8(name, code):
    host = np.array([1, -2], getattr(pytest.importorskip("ml_dtypes"), name))
    capsule = gpuarray.to_gpu(host).__dlpack__()
    pointer_of = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
        ("PyCapsule_GetPointer", ctypes.pythonapi)
    )
    assert tuple(ctypes.string_at(pointer_of(capsule, b"dltensor") + 20, 2)) == (code, 8)
    back = gpuarray.from_dlpack(capsule).get()
    assert (back.dtype, back.tobytes()) == (host.dtype, host.tobytes())


@pytest.mark.parametrize("name", ["int4", "float4_e2m1fn", "float6_e2m3fn"])
def test_dlpack_refuses_types_that_it_packs_more_tightly(name):
    array = gpuarray.empty(2, getattr(pytest.importorskip("ml_dtypes"), name))
    with pytest.raises(BufferError, match=name):
        array.__dlpack__()
