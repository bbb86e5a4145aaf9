"""A device's resources, and how many blocks of a kernel they hold at once."""

from __future__ import annotations

from cudrive import driver

_REGISTERS_PER_ALLOCATION = 256
_MAX_REGISTERS_PER_THREAD = 255


def _round_up(value: int, multiple: int) -> int:
    return -(-value // multiple) * multiple


class DeviceData:
    """The limits of `dev`, by default the current context's device.

    Attributes:
        max_threads: threads in a block.
        warp_size: threads in a warp.
        warps_per_mp: warps that a multiprocessor holds.
        thread_blocks_per_mp: blocks that a multiprocessor holds.
        registers: registers for a block.
        registers_per_mp: registers in a multiprocessor.
        shared_memory: bytes of shared memory for a block.
        shared_memory_per_mp: bytes of shared memory in a multiprocessor.
        smem_granularity: threads that access shared memory together.
        smem_alloc_granularity: bytes in which shared memory is handed out.
        register_allocation_unit: what registers are handed out to: "warp".
    """

    register_allocation_unit = "warp"

    def __init__(self, dev: driver.Device | None = None) -> None:
        device = driver.Context.get_device() if dev is None else dev
        read, attribute = device.get_attribute, driver.device_attribute
        capability = device.compute_capability()

        self.max_threads: int = read(attribute.MAX_THREADS_PER_BLOCK)
        self.warp_size: int = read(attribute.WARP_SIZE)
        self.warps_per_mp: int = read(attribute.MAX_THREADS_PER_MULTIPROCESSOR) // self.warp_size
        self.thread_blocks_per_mp: int = read(attribute.MAX_BLOCKS_PER_MULTIPROCESSOR)
        self.registers: int = read(attribute.MAX_REGISTERS_PER_BLOCK)
        self.registers_per_mp: int = read(attribute.MAX_REGISTERS_PER_MULTIPROCESSOR)
        self.shared_memory: int = read(attribute.MAX_SHARED_MEMORY_PER_BLOCK)
        self.shared_memory_per_mp: int = read(attribute.MAX_SHARED_MEMORY_PER_MULTIPROCESSOR)
        self.smem_granularity = self.warp_size
        self.smem_alloc_granularity = 128 if capability >= (8, 0) else 256
        self._reserved_shared_memory: int = read(attribute.RESERVED_SHARED_MEMORY_PER_BLOCK)
        self._register_files = 2 if capability == (6, 0) else 4

    def align_bytes(self, word_size: int = 4) -> int:
        """Return the alignment, in bytes, at which accesses of `word_size` bytes coalesce."""
        if word_size not in (4, 8, 16):
            raise ValueError(f"word_size is {word_size!r}; valid sizes: 4, 8, 16")
        return min(16 * word_size, 128)

    def align(self, bytes: int, word_size: int = 4) -> int:
        """Round `bytes` up to a multiple of `align_bytes(word_size)`."""
        return _round_up(bytes, self.align_bytes(word_size))

    def align_words(self, word_size: int) -> int:
        """Return `align_bytes(word_size)` as a number of words."""
        return self.align_bytes(word_size) // word_size

    def align_dtype(self, elements: int, dtype_size: int) -> int:
        """Round a number of elements, each of `dtype_size` bytes, up to the alignment."""
        return _round_up(elements, self.align_words(dtype_size))

    def coalesce(self, thread_count: int) -> int:
        """Round `thread_count` up to whole half-warps."""
        return _round_up(thread_count, self.warp_size // 2)

    @staticmethod
    def make_valid_tex_channel_count(size: int) -> int:
        """Round `size` up to a number of channels that a texture can have."""
        if size > 4:
            raise ValueError(f"a texture has at most 4 channels, not {size}")
        return min(count for count in (1, 2, 4) if count >= size)


class OccupancyRecord:
    """How many blocks of a kernel a multiprocessor holds at once.

    A block has `threads` threads and `shared_mem` bytes of shared memory, and each thread has
    `registers` registers.

    Attributes:
        tb_per_mp: blocks on a multiprocessor.
        tb_per_mp_limits: pairs of the blocks that a limit allows, and that limit's name.
        limited_by: what stops one more: "device", "warps", "regs" or "smem".
        warps_per_mp: warps on a multiprocessor.
        occupancy: that number as a fraction of what the device holds.
    """

    def __init__(
        self, devdata: DeviceData, threads: int, shared_mem: int = 0, registers: int = 0
    ) -> None:
        for name, value, least, most in (
            ("threads", threads, 1, devdata.max_threads),
            ("shared_mem", shared_mem, 0, devdata.shared_memory_per_mp),
            ("registers", registers, 0, _MAX_REGISTERS_PER_THREAD),
        ):
            if not least <= value <= most:
                raise ValueError(f"{name} is {value}; this device allows {least} to {most}")

        warps = _round_up(threads, devdata.warp_size) // devdata.warp_size
        blocks = {"device": devdata.thread_blocks_per_mp, "warps": devdata.warps_per_mp // warps}
        if registers:
            # A warp takes all its registers from one of the multiprocessor's register files.
            files = devdata._register_files
            per_warp = _round_up(registers * devdata.warp_size, _REGISTERS_PER_ALLOCATION)
            blocks["regs"] = devdata.registers_per_mp // files // per_warp * files // warps
        if shared := shared_mem + devdata._reserved_shared_memory:
            per_block = _round_up(shared, devdata.smem_alloc_granularity)
            blocks["smem"] = devdata.shared_memory_per_mp // per_block

        self.tb_per_mp_limits = [(count, limit) for limit, count in blocks.items()]
        self.limited_by = min(blocks, key=blocks.__getitem__)
        self.tb_per_mp = blocks[self.limited_by]
        if self.tb_per_mp == 0:
            raise ValueError(
                f"a block of {threads} threads, with {registers} registers each and {shared_mem} "
                f"bytes of shared memory, does not fit a multiprocessor ({self.limited_by})"
            )
        self.warps_per_mp = self.tb_per_mp * warps
        self.occupancy = self.warps_per_mp / devdata.warps_per_mp
