"""What the reader refuses, so that its time and memory grow no faster than the source.

docs/compiling.md states these limits. The length of a source has none.
"""

from typing import NamedTuple

from cudrive.driver import CompileError


class Limit(NamedTuple):
    most: int
    what: str

    def check(self, count: int) -> None:
        if count > self.most:
            raise CompileError(
                f"the source is beyond a limit of cudrive's: more than {self.most:,} {self.what}"
            )


TOKENS_OF_ONE_MACRO = Limit(250_000, "tokens in the expansion of one macro call")
TOKENS_MADE = Limit(2_000_000, "tokens made by macros, or read again from a header")
MACRO_DEPTH = Limit(200, "macro calls inside one another")
INCLUDE_DEPTH = Limit(200, "headers that include one another")
SCOPE_DEPTH = Limit(100, "classes and namespaces inside one another")
CALL_DEPTH = Limit(32, "calls of pow, isnan and their like inside one another")
COMPILATIONS = Limit(100, "compilations, to settle its conditions and leave out its host code")
