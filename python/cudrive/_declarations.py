"""What PTX says of its kernels, in a short text that can be kept beside a cubin.

The text has each kernel's ``.entry`` header. In place of the body stand notes of the form
``key=value``, each after a tab.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from cudrive._mangling import demangle

#: The template of compiler/signatures.cuh whose instances spell out the kernels' parameters.
SIGNATURE = "__cudrive_signature"

_COMMENT = re.compile(r'("[^"\n]*")|//[^\n]*|/\*.*?\*/', re.DOTALL)
_ENTRY = re.compile(r"\.entry\s+([\w$]+)\s*(?:\(([^)]*)\))?(?: \{\t(.*)\})?")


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
    #: The position of each parameter that it reads as a texture, with f or i for what it reads.
    textures: tuple[tuple[int, str], ...] = ()


def signature_expression(kernel: str) -> str:
    """The name expression whose lowered name spells out the parameters of `kernel`."""
    return f"&{SIGNATURE}<decltype(__cudrive::__describe({kernel}))>"


def read_declarations(text: str) -> dict[str, Declared]:
    """The kernels of what `declarations_in` returned, or of any PTX, by their names there."""
    kernels = _ENTRY.findall(_without_comments(text))
    return {entry: _declared(*rest) for entry, *rest in kernels if SIGNATURE not in entry}


def _declared(header: str, notes: str) -> Declared:
    def values(key: str) -> tuple[str, ...]:
        return tuple(re.findall(rf"(?:^|\t){key}=([^\t]*)", notes))

    return Declared(
        header,
        signature=next(iter(values("signature")), ""),
        names=values("name"),
        unread=sum(map(int, values("unread"))),
        synchronises_grid="grid" in values("synchronises"),
        variables=values("variable"),
        textures=tuple((int(value[:-1]), value[-1]) for value in values("texture")),
    )


def declarations_in(ptx: bytes, lowered_names: Mapping[str, str] | None = None) -> str:
    """Trim PTX to its declarations: a cubin knows its parameters' sizes, but not their types."""
    code = _Code(_without_comments(ptx.decode(errors="replace")))
    notes = {entry: list(code.notes_on(entry)) for entry in code.headers}
    for entry, note in _notes_on_names(code.headers, lowered_names or {}):
        if entry in notes and note != f"name={entry}":
            notes[entry].append(note)
    bodies = {entry: "".join(f"\t{note}" for note in notes[entry]) for entry in notes}
    return "\n".join(
        f".entry {entry}({code.headers[entry]}) {{{bodies[entry]}}}" for entry in notes
    )


def _without_comments(ptx: str) -> str:
    return _COMMENT.sub(r"\1 ", ptx) if "/" in ptx else ptx


def _notes_on_names(
    entries: Mapping[str, str], lowered_names: Mapping[str, str]
) -> Iterator[tuple[str, str]]:
    before, after = signature_expression("\0").split("\0")
    by_name = {str(symbol.name): entry for entry in entries if (symbol := demangle(entry))}
    for expression, lowered in lowered_names.items():
        kernel = expression.removeprefix(before).removesuffix(after)
        if kernel == expression:
            yield lowered, "name=" + " ".join(expression.split())
            continue
        # An extern "C" kernel goes by the last part of its name.
        entry = lowered_names.get(kernel) or by_name.get(kernel) or kernel.rpartition(":")[2]
        yield entry, f"signature={lowered}"
        yield entry, "name=" + " ".join(kernel.split())


def _notes_on_textures(body: str, parameters: list[str]) -> Iterator[str]:
    """Which parameters go straight to an instruction that reads a texture."""
    if "tex." not in body and "tld4." not in body:
        return
    loaded = dict(re.findall(r"\bld\.param\.\w+\s+(%\w+),\s*\[([\w$]+)\]", body))
    reads = re.findall(r"\b(?:tex|tld4)(?:\.\w+){1,3}\.v[24]\.([usf])[^;\[]{1,200}\[(%\w+),", body)
    for type, register in sorted(set(reads)):
        if loaded.get(register) in parameters:
            yield f"texture={parameters.index(loaded[register])}{'f' if type == 'f' else 'i'}"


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
        self.headers = {entry: header for entry, header, _ in _ENTRY.findall(ptx)}
        self._bodies: dict[str, str] = {}
        start = r"\.(?:entry|func)\s+(?:\([^)]*\)\s*)?([\w$]+)\s*(?:\([^)]*\))?"
        _, *parts = re.split(start, re.sub(variable, "", ptx, flags=re.MULTILINE))
        for name, body in zip(parts[::2], parts[1::2], strict=True):
            self._bodies[name] = self._bodies.get(name, "") + body

    def notes_on(self, entry: str) -> Iterator[str]:
        body = self._bodies.get(entry, "")
        parameters = re.findall(r"([\w$]+)\s*(?:\[[^]]*\]\s*)?(?:,|$)", self.headers[entry])
        read = [place for place, name in enumerate(parameters, 1) if name in body]
        if unread := len(parameters) - max(read, default=0):
            yield f"unread={unread}"
        yield from _notes_on_textures(body, parameters)
        reached = self._reached_from(entry)
        # A grid's barrier traps unless these registers hold the address of its workspace.
        if "%envreg1;" in reached and "trap;" in reached:
            yield "synchronises=grid"
        for name in self._variables:
            if name in reached and re.search(rf"[\s,\[]{re.escape(name)}\s*[];+]", reached):
                yield f"variable={name}"

    def _reached_from(self, entry: str) -> str:
        call = r"\bcall(?:\.uni)?\s+(?:\([^)]*\)\s*,\s*)?([\w$]+)"
        functions = [entry]
        for function in functions:
            called = re.findall(call, self._bodies.get(function, ""))
            functions += set(called).difference(functions)
        return "".join(self._bodies.get(function, "") for function in functions)
