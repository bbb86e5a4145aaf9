"""What a back end is asked to do with a unit."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from cudrive import driver

from ._image import Ask
from ._options import Options
from ._target import Target


class Job(NamedTuple):
    options: Options
    target: Target
    keep_in: Path | None
    name_expressions: list[str]
    ask: Ask | None
    parts: Sequence[Target] = ()
    """For a fat binary, all its targets, of which `target` is one."""

    @property
    def is_simulated(self) -> bool:
        """A fat binary is for other machines, so it is the same whichever driver is chosen."""
        return driver.is_simulator() and not self.parts
