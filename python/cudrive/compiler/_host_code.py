"""Take host-only functions out of a source, as nvcc does before it compiles for the device."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

_COMMENT_OR_LITERAL = re.compile(
    r"//(?:\\\n|[^\n])*|/\*.*?\*/"
    r"""|R"(\w*)\(.*?\)\1"|"(?:\\.|[^"\\\n])*"|'(?:\\.[^'\n]*|[^'\\\n])'""",
    re.DOTALL,
)
_DIRECTIVE = re.compile(r"^[ \t]*#(?:\\\n|[^\n])*", re.MULTILINE)
_MACRO = re.compile(r"^[ \t]*#[ \t]*define[ \t]+(\w+)((?:\\\n|[^\n])*)", re.MULTILINE)
_WORD = re.compile(r"[A-Za-z_]\w*")
_CALL = re.compile(r"\b(\w+)\s*[(<]")
_ACCESS = re.compile(r"\s*(?:(?:public|private|protected)\s*:\s*)*")
_TEMPLATE = re.compile(r"\btemplate\s*<(?:[^<>]|<[^<>]*>)*>")
_SCOPE = re.compile(r"\b(?:namespace|struct|class|union)\b(?:[^()=]|\(\d+\))*$|\bextern\s*$")
_ATTRIBUTE = re.compile(
    r"\b(?:alignas|__align__|__attribute__)\s*\((?:[^()]|\((?:[^()]|\([^()]*\))*\))*\)"
)
_FUNCTION = re.compile(
    r"(?P<before>[^()=]*?)(?P<name>\boperator\b\s*(?:\(\s*\)|[^(]+)|~?\b\w+)\s*\(.*\)[\w\s&*:<>-]*",
    re.DOTALL,
)
# Libraries hide the execution space in macros whose definitions are not at hand.
_LIBRARY_ANNOTATION = re.compile(r"[A-Z_]*(?:DEVICE|GLOBAL|KERNEL|QUALIFIERS|_API|_FUNC)[A-Z_]*")


class _Function(NamedTuple):
    file: str
    start: int
    end: int
    name: str
    is_certain: bool
    """Whether device code could not use it even if it named it."""


def without_host_functions(texts: Mapping[str, str], macros: Sequence[str]) -> dict[str, str]:
    """Blank the host functions that device code does not call. Lines keep their numbers."""
    bare = {file: _COMMENT_OR_LITERAL.sub(_blank_match, text) for file, text in texts.items()}
    definitions = [definition for text in bare.values() for definition in _MACRO.findall(text)]
    definitions += [macro[2:].partition("=")[::2] for macro in macros]
    device_words = _device_annotations(definitions)
    code = {file: _DIRECTIVE.sub(_blank_match, text) for file, text in bare.items()}
    if not any(device_words.intersection(_WORD.findall(text)) for text in code.values()):
        return dict(texts)  # Nothing is marked, so this is a mistake that an error should show.
    unused = [found for file in code for found in _host_functions(file, code[file], device_words)]
    while True:
        called = _called_in(" ".join(_without(code, unused).values()), definitions)
        still_unused = [each for each in unused if each.is_certain or each.name not in called]
        if len(still_unused) == len(unused):
            return _without(texts, unused)
        unused = still_unused


def _device_annotations(definitions: Sequence[tuple[str, str]]) -> set[str]:
    """Return the words that mark device code, and the macros that may expand to one."""
    words = {"__device__", "__global__"}
    while added := {
        name for name, body in definitions if name not in words and words & {*_WORD.findall(body)}
    }:
        words |= added
    return words


def _called_in(code: str, definitions: Sequence[tuple[str, str]]) -> set[str]:
    """Return the names that `code` may call, itself or through the macros that it uses."""
    called = set(_CALL.findall(code))
    words, expanded = set(_WORD.findall(code)), set[str]()
    while bodies := [body for name, body in definitions if name in words and name not in expanded]:
        expanded |= words
        words = set(_WORD.findall(" ".join(bodies)))
        called |= words
    return called


def _host_functions(file: str, code: str, device_words: set[str]) -> Iterator[_Function]:
    """Find the definitions and prototypes of host functions, outside other functions."""
    start = body_start = depth = 0
    for mark in re.finditer(r"[{};]", code):
        if depth:
            depth += {"{": 1, "}": -1, ";": 0}[mark[0]]
            # In `A() : x{1}, y{2} {}`, only the last braces are the body.
            if depth or code[mark.end() : mark.end() + 200].lstrip().startswith((",", "{")):
                continue
            head = code[start:body_start]
        else:
            head = code[start : mark.start()]
            if mark[0] == "{" and not _SCOPE.search(_ATTRIBUTE.sub("", _TEMPLATE.sub("", head))):
                body_start, depth = mark.start(), 1
                continue
        is_prototype = mark[0] == ";"
        # The parentheses in `struct __align__(16) Point {` belong to no function.
        opens_scope = mark[0] == "{"
        if (
            "(" in head
            and not opens_scope
            and (found := _classify(head, device_words, is_prototype))
        ):
            access = _ACCESS.match(head)
            yield _Function(file, start + (access.end() if access else 0), mark.end(), *found)
        start = mark.end()


def _classify(head: str, device_words: set[str], is_prototype: bool) -> tuple[str, bool] | None:
    words = set(_WORD.findall(head))
    if words & {*device_words, "constexpr", "typedef", "using", "__constant__", "__shared__"}:
        return None
    match = _FUNCTION.fullmatch(_TEMPLATE.sub("", head))
    if match is None or any(map(_LIBRARY_ANNOTATION.fullmatch, words)):
        return None
    if "__host__" in words or words & {"ostream", "istream"}:
        # Removing a virtual function would change its class's layout.
        return None if "virtual" in words else (match["name"], True)
    # Constructors and operators are used without being named; a macro call has no return type.
    has_return_type = _WORD.search(_ACCESS.sub("", match["before"], count=1))
    if not has_return_type or not _WORD.fullmatch(match["name"]) or "virtual" in words:
        return None
    if is_prototype and match["name"] in ("__attribute__", "__align__", "alignas", "decltype"):
        return None
    return match["name"], False


def _without(texts: Mapping[str, str], functions: Sequence[_Function]) -> dict[str, str]:
    result = dict(texts)
    for file, start, end, _, _ in functions:
        text = result[file]
        # Directives stay: a condition that opens inside the function may close outside it.
        parts = re.split(f"({_DIRECTIVE.pattern})", text[start:end], flags=re.MULTILINE)
        blanked = (part if index % 2 else _blank(part) for index, part in enumerate(parts))
        result[file] = text[:start] + "".join(blanked) + text[end:]
    return result


def _blank(text: str) -> str:
    return "\n".join(" " * len(line) for line in text.split("\n"))


def _blank_match(match: re.Match[str]) -> str:
    return _blank(match[0])
