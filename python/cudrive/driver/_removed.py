"""What PyCUDA has a name for, CUDA itself has removed, and cudrive cannot bring back."""

from __future__ import annotations

from typing import NoReturn

from cudrive._core import LogicError


def initialize_profiler(config_file: str, output_file: str, output_mode: int) -> NoReturn:
    """Raises: CUDA 12 removed the command-line profiler."""
    raise LogicError(
        "CUDA 12 removed the command-line profiler. Run the program under Nsight Systems or "
        "Nsight Compute; start_profiler() and stop_profiler() work with both."
    )
