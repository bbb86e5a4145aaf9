"""What PTX says of its kernels, in a short text that can be kept beside a cubin.

The text has each kernel's ``.entry`` header. In place of the body stand notes of the form
``key=value``, each after a tab.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from cudrive._image.mangling import demangle

#: The template of compiler/signatures.cuh whose instances spell out the kernels' parameters.
SIGNATURE = "__cudrive_signature"

# No pattern here passes the start of its own next match and then fails, so each takes linear time.
_COMMENT = re.compile(r'("[^"\n]*"?)|//[^\n]*|/\*.*?(?:\*/|\Z)', re.DOTALL)
_ENTRY = re.compile(r"\.entry\s+([\w$]+)\s*(?:\(([^()]*)\))?(?: \{\t(.*))?")
_FUNCTION = re.compile(r"\.(?:entry|func)\s+(?:\([^()]*\)\s*)?([\w$]+)\s*(?:\([^()]*\))?")
_VARIABLE = re.compile(r"^[ \t]*(?:\.\w+[ \t]+)?\.(?:global|const)\s([^;]*)", re.MULTILINE)
_NAME = re.compile(r"(?<![\w$.%])(?!\d)[\w$]+")
# Strings, the tables of the maths library, and the initial values of local arrays.
_COMPILERS_OWN = ("$", "__cudart", "__T", "__unnamed", "__const")
_LONGEST_NAME = 1000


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
    #: One of the ``__device__`` and ``__constant__`` variables that it could share, if it uses any.
    variables: tuple[str, ...] = ()
    #: The position of each parameter that it reads as a texture, with f or i for what it reads.
    textures: tuple[tuple[int, str], ...] = ()


def signature_expression(kernel: str) -> str:
    """The name expression whose lowered name spells out the parameters of `kernel`."""
    return f"&{SIGNATURE}<decltype(__cudrive::__describe({kernel}))>"


def read_declarations(text: str) -> dict[str, Declared]:
    """The kernels of what `declarations_in` returned, or of any PTX, by their names there."""
    kernels = _ENTRY.findall(_without_comments(text))
    return {
        entry: _declared(header, notes.rpartition("}")[0])
        for entry, header, notes in kernels
        if SIGNATURE not in entry
    }


def _declared(header: str, notes: str) -> Declared:
    def values(key: str, value: str = r"[^\t]*") -> tuple[str, ...]:
        return tuple(re.findall(rf"(?:^|\t){key}=({value})", notes))

    return Declared(
        header,
        signature=next(iter(values("signature")), ""),
        names=values("name"),
        unread=sum(map(int, values("unread", r"\d{1,9}"))),
        synchronises_grid="grid" in values("synchronises"),
        variables=values("variable"),
        textures=tuple((int(value[:-1]), value[-1]) for value in values("texture", r"\d{1,9}[fi]")),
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
    places = {name: place for place, name in enumerate(parameters)}
    for type, register in sorted(set(reads)):
        if loaded.get(register) in places:
            yield f"texture={places[loaded[register]]}{'f' if type == 'f' else 'i'}"


class _Code:
    """The functions and variables of a PTX module that has no comments."""

    def __init__(self, ptx: str) -> None:
        self.headers = {entry: header for entry, header, _ in _ENTRY.findall(ptx)}
        pieces: dict[str, list[str]] = {}
        _, *parts = _FUNCTION.split(_VARIABLE.sub("", ptx))
        for name, body in zip(parts[::2], parts[1::2], strict=True):
            pieces.setdefault(name, []).append(body)
        self._bodies = {name: "".join(pieces[name]) for name in pieces}
        self._names = {name: set(_NAME.findall(body)) for name, body in self._bodies.items()}
        self._users: dict[str, list[str]] = {}
        for function, names in self._names.items():
            for name in names:
                self._users.setdefault(name, []).append(function)

        found = (_NAME.search(declaration) for declaration in _VARIABLE.findall(ptx))
        self._variable_of = self._reaching(
            name[0] for name in found if name and self._could_be_shared(name[0])
        )
        # A grid's barrier traps unless these registers hold the address of its workspace.
        reads, traps = (
            self._reaching(name for name, body in self._bodies.items() if text in body)
            for text in ("%envreg1;", "trap;")
        )
        self._with_grid_barrier = reads.keys() & traps.keys()

    def notes_on(self, entry: str) -> Iterator[str]:
        declarations = (_NAME.findall(each) for each in self.headers[entry].split(","))
        parameters = [names[-1] for names in declarations if names]
        names = self._names.get(entry, ())
        read = [place for place, name in enumerate(parameters, 1) if name in names]
        if unread := len(parameters) - max(read, default=0):
            yield f"unread={unread}"
        yield from _notes_on_textures(self._bodies.get(entry, ""), parameters)
        if entry in self._with_grid_barrier:
            yield "synchronises=grid"
        if entry in self._variable_of:
            yield f"variable={self._variable_of[entry][:_LONGEST_NAME]}"

    def _could_be_shared(self, variable: str) -> bool:
        """A kernel's static variable is its own, but any other function's may have many users."""
        users = self._users.get(variable, ())
        kernel = users[0] if len(users) == 1 and users[0] in self.headers else None
        is_own = kernel and variable.startswith(f"_ZZ{kernel[2 : len(variable)]}E")
        return not is_own and not variable.startswith(_COMPILERS_OWN)

    def _reaching(self, names: Iterable[str]) -> dict[str, str]:
        """Give these names, and each function that leads to one of them, with that one."""
        reached = {name: name for name in names}
        pending = list(reached)
        for name in pending:
            for user in self._users.get(name, ()):
                if user not in reached:
                    reached[user] = reached[name]
                    pending.append(user)
        return reached


def byte_arrays(ptx: bytes, size: int | None = None) -> dict[str, bytes]:
    """The initial value of each array of bytes, or of each that has `size` of them."""
    count = rb"\d+" if size is None else b"%d" % size
    arrays = re.findall(rb"\.b8\s+([\w$]+)\[%s\]\s*=\s*\{([\d,\s]+)\}" % count, ptx)
    return {
        name.decode(): bytes(int(n) % 256 for n in re.findall(rb"\d{1,9}", numbers))
        for name, numbers in arrays
    }
