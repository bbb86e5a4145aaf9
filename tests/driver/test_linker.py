"""Loading images, and linking several into one module."""

import gc

import numpy as np
import pytest

import cudrive.driver as cuda

pytestmark = pytest.mark.usefixtures("context")
PTX = cuda.jit_input_type.PTX

HEADER = b".version 7.0\n.target sm_50\n.address_size 64\n"
LIBRARY = (
    HEADER
    + b"""
.visible .global .u32 offset = 40;
.visible .func (.param .u32 result) shift(.param .u32 value) {
    .reg .u32 %r<3>;
    ld.param.u32 %r0, [value];
    ld.global.u32 %r1, [offset];
    add.u32 %r2, %r0, %r1;
    st.param.u32 [result], %r2;
    ret;
}
"""
)
KERNEL = b"""
.visible .entry apply(.param .u64 out, .param .u32 number) {
    .reg .u32 %r<2>;
    .reg .u64 %rd<1>;
    ld.param.u32 %r0, [number];
    {
        .param .u32 argument;
        .param .u32 returned;
        st.param.u32 [argument], %r0;
        call (returned), shift, (argument);
        ld.param.u32 %r1, [returned];
    }
    ld.param.u64 %rd0, [out];
    st.u32 [%rd0], %r1;
    ret;
}
"""
CALLER = HEADER + b".extern .func (.param .u32 result) shift(.param .u32 value);" + KERNEL
WHOLE = LIBRARY + KERNEL


def apply(module, number):
    result = np.zeros(1, np.uint32)
    module.get_function("apply")(cuda.Out(result), np.uint32(number), block=(1, 1, 1))
    return result[0]


def link(*inputs, **options):
    linker = cuda.Linker(**options)
    for data in inputs:
        linker.add_data(data, PTX)
    return linker.link_module()


@pytest.mark.parametrize("image", [WHOLE, WHOLE + b"\0", bytearray(WHOLE), memoryview(WHOLE)])
def test_a_module_from_a_buffer(image):
    assert apply(cuda.module_from_buffer(image), 2) == 42


@pytest.mark.parametrize("as_given", [str, lambda path: path])
def test_a_module_from_a_file(tmp_path, as_given):
    path = tmp_path / "noyau é 核.ptx"
    path.write_bytes(WHOLE.replace(b"\n", b"\r\n"))
    assert apply(cuda.module_from_file(as_given(path)), 2) == 42


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises((cuda.Error, FileNotFoundError), match=r"absent\.ptx"):
        cuda.module_from_file(tmp_path / "absent.ptx")
    with pytest.raises((cuda.Error, FileNotFoundError), match=r"absent\.ptx"):
        cuda.Linker().add_file(tmp_path / "absent.ptx", PTX)


def test_each_module_has_its_own_variables():
    first, second = cuda.module_from_buffer(WHOLE), cuda.module_from_buffer(WHOLE)
    address, size = first.get_global("offset")
    cuda.memcpy_htod(address, np.uint32(100))
    assert (size, apply(first, 2), apply(second, 2)) == (4, 102, 42)
    with pytest.raises(cuda.LogicError, match="'absent'"):
        first.get_global("absent")


def test_a_function_keeps_its_module_alive():
    function, result = cuda.module_from_buffer(WHOLE).get_function("apply"), np.zeros(1, np.uint32)
    gc.collect()
    function(cuda.Out(result), 2, block=(1, 1, 1))
    assert result[0] == 42


def test_options_and_the_message_handler():
    messages = []
    settings = {
        "options": [(cuda.jit_option.MAX_REGISTERS, 32), (cuda.jit_option.OPTIMIZATION_LEVEL, 1)],
        "message_handler": lambda *message: messages.append(message),
    }
    assert apply(cuda.module_from_buffer(WHOLE, **settings), 2) == 42
    with pytest.raises(cuda.LogicError, match="frobnicate"):
        cuda.module_from_buffer(WHOLE.replace(b"add.u32", b"frobnicate.u32"), **settings)
    (succeeded, _, no_errors), (failed, _, errors) = messages
    assert (succeeded, no_errors, failed) == (True, "", False)
    assert "frobnicate" in errors


@pytest.mark.parametrize("image", [b"", b"hello", WHOLE[:-9], b"\x7fELF"])
def test_a_bad_image_is_an_error(image):
    with pytest.raises((cuda.Error, ValueError)):
        cuda.module_from_buffer(image)


def test_an_option_that_is_a_pointer_is_refused():
    with pytest.raises(ValueError, match="message_handler"):
        cuda.module_from_buffer(WHOLE, [(cuda.jit_option.ERROR_LOG_BUFFER, 1234)])


def test_linking_data_and_files(tmp_path):
    (tmp_path / "library.ptx").write_bytes(LIBRARY)
    linker = cuda.Linker()
    linker.add_data(CALLER, PTX, "caller.ptx")
    linker.add_file(str(tmp_path / "library.ptx"), PTX)
    module = linker.link_module()
    del linker
    cuda.memcpy_htod(module.get_global("offset")[0], np.uint32(10))
    assert apply(module, 2) == 12


@pytest.mark.parametrize("inputs", [[CALLER], [CALLER, LIBRARY, LIBRARY]], ids=["none", "two"])
def test_a_function_needs_exactly_one_definition(inputs):
    outcomes = []
    with pytest.raises(cuda.Error, match=r"shift|offset"):
        link(*inputs, message_handler=lambda succeeded, *_: outcomes.append(succeeded))
    assert outcomes[-1] is False


def test_a_bad_input_is_quoted():
    with pytest.raises(cuda.LogicError, match="frobnicate"):
        link(CALLER, LIBRARY.replace(b"add.u32", b"frobnicate.u32"))


@pytest.mark.simulator_only("a GPU runs machine code")
def test_the_simulator_refuses_machine_code():
    linker = cuda.Linker()
    with pytest.raises(cuda.Error, match="PTX only"):  # noqa: PT012
        linker.add_data(b"\x7fELF" + bytes(60), cuda.jit_input_type.CUBIN)
        linker.link_module()
