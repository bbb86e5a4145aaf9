"""What PTX says of its kernels, in a short text that can be kept beside a cubin.

The text has each kernel's ``.entry`` header, and lines of ``.note``, the kernel, a key and a value,
with tabs between them.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from cudrive.driver._mangling import demangle

#: The template of compiler/signatures.cuh whose instances spell out the kernels' parameters.
SIGNATURE = "__cudrive_signature"

_COMMENT = re.compile(r'("[^"\n]*")|//[^\n]*|/\*.*?\*/', re.DOTALL)
_ENTRY = re.compile(r"\.entry\s+([\w$]+)\s*(?:\(([^)]*)\))?")
_NOTE = re.compile(r"^\.note\t(.*?)\t(.*?)\t(.*)$", re.MULTILINE)


class Declared(NamedTuple):
    """One kernel."""

    #: The text of its parameter list.
    header: str
    #: The lowered name of its instance of `SIGNATURE`, if there is one.
    signature: str = ""
    #: The C++ expressions that were compiled as names for it.
    names: tuple[str, ...] = ()
    #: How many of its last parameters it never reads.
    unread: int = 0
    synchronises_grid: bool = False
    #: The module's ``__device__`` and ``__constant__`` variables that it uses.
    variables: tuple[str, ...] = ()


def signature_expression(kernel: str) -> str:
    """The name expression whose lowered name spells out the parameters of `kernel`."""
    return f"&{SIGNATURE}<decltype(__cudrive::__describe({kernel}))>"


def read_declarations(text: str) -> dict[str, Declared]:
    """The kernels of what `declarations_in` returned, or of any PTX, by their names there."""
    notes: dict[tuple[str, str], list[str]] = {}
    for entry, key, value in _NOTE.findall(text):
        notes.setdefault((entry, key), []).append(value)
    return {
        entry: Declared(
            header,
            notes.get((entry, "signature"), [""])[0],
            tuple(notes.get((entry, "name"), ())),
            int(notes.get((entry, "unread"), [0])[0]),
            (entry, "synchronises") in notes,
            tuple(notes.get((entry, "variable"), ())),
        )
        for entry, header in _ENTRY.findall(_without_comments(text))
        if SIGNATURE not in entry
    }


def declarations_in(ptx: bytes, lowered_names: Mapping[str, str] | None = None) -> str:
    """Trim PTX to its declarations: a cubin knows its parameters' sizes, but not their types."""
    code = _Code(_without_comments(ptx.decode(errors="replace")))
    notes = [
        *(note for entry in code.headers for note in code.notes_on(entry)),
        *_notes_on_names(code.headers, lowered_names or {}),
    ]
    lines = [f".entry {entry}({header}) {{}}" for entry, header in code.headers.items()]
    return "\n".join(lines + ["\t".join([".note", *note]) for note in notes])


def _without_comments(ptx: str) -> str:
    return _COMMENT.sub(r"\1 ", ptx) if "/" in ptx else ptx


def _notes_on_names(
    entries: Mapping[str, str], lowered_names: Mapping[str, str]
) -> Iterator[tuple[str, str, str]]:
    before, after = signature_expression("\0").split("\0")
    by_name = {str(symbol.name): entry for entry in entries if (symbol := demangle(entry))}
    for expression, lowered in lowered_names.items():
        kernel = expression.removeprefix(before).removesuffix(after)
        if kernel == expression:
            yield lowered, "name", " ".join(expression.split())
            continue
        # An extern "C" kernel goes by the last part of its name.
        entry = lowered_names.get(kernel) or by_name.get(kernel) or kernel.rpartition(":")[2]
        yield entry, "signature", lowered
        yield entry, "name", " ".join(kernel.split())


class _Code:
    """The functions and variables of a PTX module that has no comments."""

    def __init__(self, ptx: str) -> None:
        variable = (
            r"^[ \t]*(?:\.\w+\s+)?\.(?:global|const)\s(?:\s*\.[\w.()]+(?:\s+\d+)?)*\s+([\w$]+)"
        )
        # The rest are the compiler's own: strings, and the tables of the maths library.
        self._variables = [
            name
            for name in re.findall(variable, ptx, re.MULTILINE)
            if not name.startswith(("$", "__cudart", "__T", "__unnamed", "_ZZ"))
        ]
        self.headers = dict(_ENTRY.findall(ptx))
        self._bodies: dict[str, str] = {}
        start = r"\.(?:entry|func)\s+(?:\([^)]*\)\s*)?([\w$]+)\s*(?:\([^)]*\))?"
        _, *parts = re.split(start, re.sub(variable, "", ptx, flags=re.MULTILINE))
        for name, body in zip(parts[::2], parts[1::2], strict=True):
            self._bodies[name] = self._bodies.get(name, "") + body

    def notes_on(self, entry: str) -> Iterator[tuple[str, str, str]]:
        body = self._bodies.get(entry, "")
        parameters = re.findall(r"([\w$]+)\s*(?:\[[^]]*\]\s*)?(?:,|$)", self.headers[entry])
        read = [place for place, name in enumerate(parameters, 1) if name in body]
        if unread := len(parameters) - max(read, default=0):
            yield entry, "unread", str(unread)
        reached = self._reached_from(entry)
        # A grid's barrier traps unless these registers hold the address of its workspace.
        if "%envreg1;" in reached and "trap;" in reached:
            yield entry, "synchronises", "grid"
        for name in self._variables:
            if name in reached and re.search(rf"[\s,\[]{re.escape(name)}\s*[];+]", reached):
                yield entry, "variable", name

    def _reached_from(self, entry: str) -> str:
        call = r"\bcall(?:\.uni)?\s+(?:\([^)]*\)\s*,\s*)?([\w$]+)"
        functions = [entry]
        for function in functions:
            called = re.findall(call, self._bodies.get(function, ""))
            functions += set(called).difference(functions)
        return "".join(self._bodies.get(function, "") for function in functions)
