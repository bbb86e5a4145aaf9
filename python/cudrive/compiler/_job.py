"""What a back end is asked to do with a unit."""

from pathlib import Path
from typing import NamedTuple

from ._image import Ask
from ._options import Options
from ._target import Target


class Job(NamedTuple):
    options: Options
    target: Target
    keep_in: Path | None
    name_expressions: list[str]
    ask: Ask | None
