"""A driver that cannot be used gives an error that names the file and the cause."""

import struct
import sys

import pytest
from smoke.layout import SIMULATOR

INIT = """
import cudrive.driver as cuda

try:
    cuda.init()
except cuda.Error as error:
    print(error)
"""


def for_another_architecture(library):
    if library.startswith(b"MZ"):
        offset, machine = struct.unpack_from("<I", library, 60)[0] + 4, 0x14C
    else:
        offset, machine = 18, 3
    return library[:offset] + struct.pack("<H", machine) + library[offset + 2 :]


DAMAGE = {
    "text": (lambda library: b"not a library\n" * 100, "corrupt"),
    "truncated": (lambda library: library[: len(library) // 3], "corrupt"),
    "architecture": (for_another_architecture, "another architecture"),
    "symbol": (
        lambda library: library.replace(b"cuMemAlloc_v2\0", b"cuMemAlloc_v0\0"),
        "lacks the symbol cuMemAlloc_v2",
    ),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_driver(output, tmp_path, damage):
    spoil, cause = DAMAGE[damage]
    driver = tmp_path / f"drïver 驱动{SIMULATOR.suffix}"
    driver.write_bytes(spoil(SIMULATOR.read_bytes()))
    message = output(INIT, CUDRIVE_DRIVER=driver)
    assert str(driver) in message
    assert cause in message


def test_an_absent_driver_file(output, tmp_path):
    driver = tmp_path / f"absent{SIMULATOR.suffix}"
    message = output(INIT, CUDRIVE_DRIVER=driver)
    assert str(driver) in message
    assert "could not be loaded" in message


def test_a_system_with_no_driver(child, output):
    name = "nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1"
    if child(f"import ctypes; ctypes.CDLL({name!r})").returncode == 0:
        pytest.skip("this machine has a driver")
    message = output(INIT, CUDRIVE_DRIVER=None)
    assert name in message
    assert "Install the NVIDIA driver" in message
