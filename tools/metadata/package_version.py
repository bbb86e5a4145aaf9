"""Gives the build back end the version, whose one source is `cudrive.__version__`."""

import re
from collections.abc import Mapping
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]


def read_version(root: Path = ROOT) -> str:
    source = (root / "python" / "cudrive" / "__init__.py").read_text("utf-8")
    (version,) = re.findall(r'^__version__ = "(.+)"', source, re.MULTILINE)
    return str(version)


def dynamic_metadata(
    settings: Mapping[str, object], project: Mapping[str, object]
) -> dict[str, str]:
    return {"version": read_version() + ("+trace" if settings.get("trace") else "")}
