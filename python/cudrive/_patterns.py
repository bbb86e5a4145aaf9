"""Regular expressions that are compiled on first use, which keeps them out of the import's time."""

from __future__ import annotations

import re
from typing import Any, AnyStr, cast


class _LazyPattern:
    def __init__(self, text: Any, flags: int) -> None:
        self._source = text, flags

    def __getattr__(self, name: str) -> Any:
        value = getattr(re.compile(*self._source), name)
        setattr(self, name, value)  # The next look-up finds it without this method.
        return value


def lazy_regex(text: AnyStr, flags: int = 0) -> re.Pattern[AnyStr]:
    """Stands for `re.compile(text, flags)`. Call its methods: `re`'s functions do not take it."""
    return cast("re.Pattern[AnyStr]", _LazyPattern(text, flags))
