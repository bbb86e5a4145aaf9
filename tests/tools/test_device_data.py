"""Occupancy, alignment and the reporting pool."""

import io
import itertools

import pytest

from cudrive import driver, tools
from cudrive.compiler import SourceModule

HUNGRY = """
__global__ void hungry(float *data, int n) {
  float kept[COUNT];
#pragma unroll
  for (int i = 0; i < COUNT; ++i) kept[i] = data[i];
  for (int round = 0; round < n; ++round)
#pragma unroll
    for (int i = 0; i < COUNT; ++i) kept[i] = kept[i] * kept[(i + 1) % COUNT] + round;
#pragma unroll
  for (int i = 0; i < COUNT; ++i) data[i] = kept[i];
}
"""


@pytest.mark.parametrize("count", [2, 45, 100])
def test_occupancy_is_the_drivers(context, count):
    kernel = SourceModule(HUNGRY, options=[f"-DCOUNT={count}"]).get_function("hungry")
    data = tools.DeviceData()
    for threads, shared in itertools.product(
        (1, 33, 96, 160, 256, 416), (0, 1, 7000, 20001, 49152)
    ):
        record = tools.OccupancyRecord(data, threads, shared, kernel.num_regs)
        assert record.tb_per_mp == kernel.max_active_blocks_per_multiprocessor(threads, shared)


@pytest.mark.parametrize(
    ("request_", "blocks", "limit", "occupancy"),
    [
        ((32, 0, 0), 16, "device", 0.5),
        ((257, 0, 0), 3, "warps", 27 / 32),
        ((128, 0, 100), 4, "regs", 0.5),
        ((64, 21800, 0), 2, "smem", 0.125),
    ],
)
def test_each_limit_on_occupancy(context, request_, blocks, limit, occupancy):
    if context.get_device().compute_capability() != (7, 5):
        pytest.skip("the figures are those of compute capability 7.5")
    record = tools.OccupancyRecord(tools.DeviceData(), *request_)
    assert (record.tb_per_mp, record.limited_by, record.occupancy) == (blocks, limit, occupancy)
    assert (blocks, limit) in record.tb_per_mp_limits


@pytest.mark.parametrize(
    ("request_", "complaint"),
    [
        ((0,), "threads is 0"),
        ((2048,), "1 to 1024"),
        ((32, 2**20), "shared_mem"),
        ((1024, 0, 200), "does not fit"),
    ],
)
def test_an_impossible_block_is_refused(context, request_, complaint):
    with pytest.raises(ValueError, match=complaint):
        tools.OccupancyRecord(tools.DeviceData(driver.Device(0)), *request_)


def test_alignment(context):
    data = tools.DeviceData()
    assert [data.align_words(size) for size in (4, 8, 16)] == [16, 16, 8]
    assert [data.align(size) for size in (0, 1, 64, 65)] == [0, 64, 64, 128]
    assert (data.align_dtype(17, 8), data.coalesce(17)) == (32, 32)
    assert [data.make_valid_tex_channel_count(size) for size in (1, 2, 3, 4)] == [1, 2, 4, 4]
    with pytest.raises(ValueError, match="4, 8, 16"):
        data.align_bytes(3)


def test_the_debug_pool_names_the_line_that_allocates(context, monkeypatch):
    prompts, log = [], io.StringIO()
    monkeypatch.setattr("builtins.input", prompts.append)
    pool = tools.DebugMemoryPool(logfile=log)
    block = pool.allocate(1000)
    assert log.getvalue().startswith("1000 bytes for test_the_debug_pool_names_the_line")
    assert (len(prompts), pool.active_blocks) == (1, 1)
    block.free()
    assert pool.held_blocks == 1
