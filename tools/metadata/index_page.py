"""Gives the build back end the long description and the project's URLs, as an index shows them.

The URLs are those of the repository whose workflow makes the sdist. Elsewhere there are none.
"""

import email
import os
import re
from collections.abc import Mapping
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]

RELATIVE_LINK = re.compile(r"(!?)\[([^\]\[]*)\]\((?![a-z]+:)([^)\s]+)\)")
NOT_ON_THE_INDEX = re.compile(r"not\s+(?:yet\s+)?on\s+PyPI", re.IGNORECASE)
_CODE_BLOCK = re.compile(r"(^```.*?^```)", re.MULTILINE | re.DOTALL)
_SENTENCE = re.compile(r"cudrive is not on PyPI\.\s*")


def prose(markdown: str) -> str:
    """The text outside code blocks, where `kernel[grid](x)` only looks like a link."""
    return "".join(_CODE_BLOCK.split(markdown)[::2])


def description(readme: str, repository: str | None, commit: str) -> str:
    """The README with its links led to the repository or, with no repository, made plain text."""

    def relink(match: re.Match[str]) -> str:
        image, text, target = match.groups()
        if repository is None:
            return text
        page = f"README.md{target}" if target.startswith("#") else target
        return f"{image}[{text}]({repository}/{'raw' if image else 'blob'}/{commit}/{page})"

    parts = _CODE_BLOCK.split(readme)
    parts[::2] = [RELATIVE_LINK.sub(relink, _SENTENCE.sub("", part)) for part in parts[::2]]
    return "".join(parts)


def _from_checkout() -> tuple[str, dict[str, str]]:
    readme = (ROOT / "README.md").read_text("utf-8")
    # In another project's workflow, which installs cudrive from git, the variables name that one.
    if Path(os.environ.get("GITHUB_WORKSPACE", os.devnull)).resolve() != ROOT:
        return description(readme, None, ""), {}
    repository = f"{os.environ['GITHUB_SERVER_URL']}/{os.environ['GITHUB_REPOSITORY']}"
    commit = os.environ["GITHUB_SHA"]
    return description(readme, repository, commit), {
        "Source": repository,
        "Documentation": f"{repository}/blob/{commit}/docs/index.md",
        "Changelog": f"{repository}/blob/{commit}/docs/changelog.md",
        "Issues": f"{repository}/issues",
    }


def _from_sdist() -> tuple[str, dict[str, str]]:
    record = email.message_from_string((ROOT / "PKG-INFO").read_text("utf-8"))
    urls = dict(line.split(", ", 1) for line in record.get_all("Project-URL", []))
    return str(record.get_payload()), urls


def dynamic_metadata(
    settings: Mapping[str, object], project: Mapping[str, object]
) -> dict[str, dict[str, str]]:
    # Wheels are built from the sdist, in containers that have none of the workflow's variables.
    text, urls = _from_sdist() if (ROOT / "PKG-INFO").exists() else _from_checkout()
    return {"readme": {"text": text, "content-type": "text/markdown"}, "urls": urls}
