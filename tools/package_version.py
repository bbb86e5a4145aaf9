"""Gives the build back end the version, whose one source is `cudrive.__version__`."""

import re
from collections.abc import Mapping
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[1] / "python" / "cudrive" / "__init__.py"


def read_version() -> str:
    (version,) = re.findall(r'^__version__ = "(.+)"', SOURCE.read_text("utf-8"), re.MULTILINE)
    return str(version)


def dynamic_metadata(
    settings: Mapping[str, object], project: Mapping[str, object]
) -> dict[str, str]:
    return {"version": read_version() + ("+trace" if settings.get("trace") else "")}
