"""Find where each declaration starts and ends, what it names, and whether it is device code."""

import bisect
import functools
from collections import defaultdict
from collections.abc import Iterator

from . import limits
from .lexer import is_name, word_set
from .macros import UnreadableError
from .preprocessor import Reading

CLASS_KEYS = frozenset(["struct", "class", "union", "enum"])
TYPE_WORDS = CLASS_KEYS | word_set("""
    void bool char wchar_t char16_t char32_t short int long float double signed unsigned auto const
    volatile typename __int128
""")
_SPECIFIERS = word_set("""
    static extern inline constexpr consteval constinit typedef friend virtual explicit mutable
    thread_local register template using const volatile __host__ __forceinline__ __inline__ __inline
    __noinline__ __restrict__ __restrict __cdecl __stdcall __device_builtin__
""")
_DEVICE_MARKS = frozenset(["__device__", "__global__", "__constant__", "__shared__", "__managed__"])
_ATTRIBUTES = word_set("""
    __attribute__ __attribute __declspec alignas __align__ __builtin_align__ __CUDA_ALIGN__
    __launch_bounds__ __maxnreg__ __cluster_dims__ __block_size__ __location__ __annotate__
""")
# A parenthesis after one of these holds no parameters.
_OPERATORS = word_set("""
    decltype typeof __typeof __typeof__ noexcept throw requires static_assert asm __asm__
""")
_KEYWORDS = TYPE_WORDS | _SPECIFIERS | _DEVICE_MARKS | _OPERATORS | {"namespace"}
_CLOSERS = {")": "(", "]": "[", "}": "{"}
_BRACKETS = frozenset("()[]{}")
_ANGLE_CLOSERS = frozenset([">", ">>", ">>>"])


class Declaration:
    """Each position is an index into the program's words."""

    def __init__(self, start: int, scope: tuple[str, ...], parent: "Declaration | None") -> None:
        self.start = self.end = start
        self.scope = scope
        """The namespaces around it."""
        self.parent = parent
        """The class that it is a member of."""
        self.head: set[str] = set()
        """Its words, but for those in brackets, template arguments and initializers."""
        self.names: list[int] = []
        """The name of each variable, function or alias that it declares."""
        self.name = ""
        """The first of those, or the whole name of an operator."""
        self.parameters: int | None = None
        """The parenthesis that opens a function's parameters."""
        self.body: int | None = None
        """Where a function's body starts, with a constructor's initializers."""
        self.key: int | None = None
        """The `struct`, `class`, `union` or `enum` of a type that it defines."""
        self.members: list[Declaration] = []
        self.template: int | None = None
        """The end of its template parameters."""

    @property
    def is_device(self) -> bool:
        return not _DEVICE_MARKS.isdisjoint(self.head)

    @property
    def is_function(self) -> bool:
        return self.body is not None or (self.parameters is not None and "typedef" not in self.head)

    @property
    def is_variable(self) -> bool:
        is_other = self.head & {"typedef", "using", "friend", "namespace"} or self.is_function
        return bool(self.names) and not is_other


class Program:
    """A reading with its declarations. Function bodies are not parsed."""

    def __init__(self, reading: Reading) -> None:
        self.reading = reading
        self.words = [*reading.words, "", "", ""]
        self.closer = _match_brackets(reading.words)
        self._angle_ends = _match_angles(reading.words)
        self._class_heads: dict[int, tuple[int | None, int] | None] = {}
        self._depth = 0
        self._variables: set[str] = set()
        self.declarations = list(self._scope(0, len(reading.words), ()))
        """Those at file or namespace scope."""

    def every_declaration(self) -> Iterator[Declaration]:
        pending = self.declarations[::-1]
        while pending:
            yield (declaration := pending.pop())
            pending += reversed(declaration.members)

    def positions(self, *words: str) -> list[int]:
        return sorted(index for word in set(words) for index in self._positions.get(word, ()))

    @functools.cached_property
    def _positions(self) -> dict[str, list[int]]:
        found = defaultdict(list)
        for index, word in enumerate(self.words):
            found[word].append(index)
        return found

    def spelling(self, start: int, end: int) -> str:
        return " ".join(self.words[start:end])

    def attribute_end(self, index: int) -> int | None:
        word, following = self.words[index : index + 2]
        if word in _ATTRIBUTES and following == "(":
            return self.closer[index + 1] + 1
        return self.closer[index] + 1 if word == following == "[" else None

    def angle_end(self, index: int) -> int | None:
        """Skip template arguments. Return None if the `<` at `index` opens none."""
        return self._angle_ends.get(index)

    def items(self, opener: int, *, with_templates: bool = True) -> list[range]:
        """Split what a bracket holds at its own commas, taking `a<b, c>` as one item or as two."""
        start = index = opener + 1
        found = []
        while index < self.closer[opener]:
            if self.words[index] == ",":
                found.append(range(start, index))
                start = index + 1
            index = self.after(index) if with_templates else self.closer.get(index, index) + 1
        return [*found, range(start, index)] if found or start < index else []

    def class_head(self, key: int) -> tuple[int | None, int] | None:
        """If a definition starts at `key`, return the places of its name and its opening brace."""
        if key not in self._class_heads:
            self._class_heads[key] = self._find_class_head(key)
        return self._class_heads[key]

    def _find_class_head(self, key: int) -> tuple[int | None, int] | None:
        words, name = self.words, None
        if words[key - 1] in ("enum", "->", "new"):
            return None
        index = key + 1 + (words[key] == "enum" and words[key + 1] in CLASS_KEYS)
        while (word := words[index]) not in ("{", ":"):
            if is_name(word) and word not in (*_ATTRIBUTES, "final", "__device_builtin__"):
                if name is not None and words[index - 1] != "::":
                    return None
                name = index
            elif not (self.attribute_end(index) or word in ("::", "final", "__device_builtin__")):
                return None
            index = self.attribute_end(index) or self.after(index)
        while words[index] not in ("{", ";", ")", "]", "}", "", *CLASS_KEYS):
            index = self.after(index)
        return (name, index) if words[index] == "{" else None

    def members(self, key: int, brace: int, parent: Declaration | None = None) -> list[Declaration]:
        """Parse the body of the class at `key`, which may be local to a function."""
        parent = parent or Declaration(key, (), None)
        parent.key = key
        if self.words[key] == "enum":
            return []
        return list(self._scope(brace + 1, self.closer[brace], parent.scope, parent))

    def after(self, index: int) -> int:
        """Step over one word, a bracket with its contents, or a name with template arguments."""
        if self.words[index + 1] == "<" and is_name(self.words[index]):
            return self.angle_end(index + 1) or index + 1
        return self.closer.get(index, index) + 1

    def _scope(
        self, index: int, limit: int, scope: tuple[str, ...], parent: Declaration | None = None
    ) -> Iterator[Declaration]:
        words = self.words
        self._depth += 1
        limits.SCOPE_DEPTH.check(self._depth - 1)
        while index < limit:
            word = words[index]
            if word == ";" or word.startswith("_Pragma("):
                index += 1
            elif word in ("public", "private", "protected") and words[index + 1] == ":":
                index += 2
            else:
                declaration = Declaration(index, scope, parent)
                index = declaration.end = self._parse(declaration, limit)
                if words[index - 1] != "{":
                    yield declaration
                    continue
                inner = scope + tuple(words[name] for name in declaration.names)
                yield from self._scope(index, self.closer[index - 1], inner)
                index = self.closer[index - 1] + 1
        self._depth -= 1

    def _parse(self, found: Declaration, limit: int) -> int:
        """Fill `found` in, and return its end. For a namespace, that is just after the brace."""
        words, index = self.words, found.start
        name: int | None = None  # The latest word that could be the declared name.
        is_named = in_initializer = False
        while index < limit and (word := words[index]) != ";":
            following = self.after(index)
            if word == "," and found.body is None:
                found.names += [] if name is None else [name]
                name, is_named, in_initializer = None, False, False
            elif in_initializer or word == "=":
                in_initializer = True
                if words[index + 1] == "<" and self._has_assignment(index, following):
                    following = index + 1  # As in `a = b < c, d = e > f`.
            elif end := self.attribute_end(index):
                marks = {f"__{each}__" for each in words[index:end]} & _DEVICE_MARKS
                found.head |= marks
                following = end
            elif word == "{":
                if found.is_function or words[index - 1] == ")":
                    is_initializer = found.body is not None and words[following] in (",", "{")
                    if not is_initializer and "namespace" not in found.head:
                        return self._end_of_function(found, name, index)
                if "namespace" in found.head or words[index - 1].startswith('"'):
                    return index + 1
            elif word == "(":
                if not is_named:
                    name, is_named = self._parenthesis(found, name, index)
            elif word in ("[", ":", "try"):
                is_named = True
                if found.is_function and word != "[" and found.body is None:
                    found.body = index
            elif word == "operator" and not is_named:
                following = index + 2
                while words[following] not in ("(", ";", "{", "}", ""):
                    following += 1
                name, found.name = index, "".join(words[index:following])
            elif word in CLASS_KEYS and not is_named and (head := self.class_head(index)):
                found.members = self.members(index, head[1], found)
                following = self.closer[head[1]] + 1
            else:
                found.head.add(word)
                if word == "template" and following > index + 1:
                    found.template = following
                elif word in _OPERATORS and words[following] == "(":
                    following = self.closer[following] + 1
                elif is_name(word) and word not in _KEYWORDS and not is_named:
                    if "namespace" in found.head:
                        found.names.append(index)
                    else:
                        name = index
            index = following
        self._finish(found, name)
        return min(index + 1, limit)

    def _has_assignment(self, start: int, end: int) -> bool:
        signs = self._positions.get("=", [])
        return bisect.bisect(signs, start) < bisect.bisect_left(signs, end)

    def _parenthesis(
        self, found: Declaration, name: int | None, index: int
    ) -> tuple[int | None, bool]:
        """Take a declarator's first parenthesis. Return the name, and whether that is settled."""
        words, end = self.words, self.closer[index]
        inside = words[index + 1 : end]
        is_pointer = inside[:1] in (["*"], ["&"]) or inside[1:3] == ["::", "*"]
        if is_pointer or name is None or not self._can_name_a_function(found, name):
            names = (at for at in range(index, end) if is_name(words[at]) and words[at + 1] != "::")
            return next((at for at in names if words[at] not in _KEYWORDS), name), True
        first = inside[0] if inside else "void"
        is_value = first in self._variables or not (is_name(first) or first in ("::", "[", "..."))
        if not found.names and not (is_value and words[end + 1] in (";", ",")):
            found.parameters = index
        return name, True

    def _can_name_a_function(self, found: Declaration, name: int) -> bool:
        """In `T (x);` and `const T (x);`, the word before the parenthesis is a type."""
        words = self.words
        if found.name or found.names or found.key is not None or words[name - 1] == "~":
            return True
        if found.parent is not None and found.parent.key is not None:
            own_name = (self.class_head(found.parent.key) or (None,))[0]
            if own_name is not None and words[own_name] == words[name]:
                return True
        if words[name - 1] == "::":
            return found.parent is None or "friend" in found.head
        type_words = found.head - _SPECIFIERS - _DEVICE_MARKS - {words[name]}
        return bool(type_words) or words[name - 1] == words[name]

    def _end_of_function(self, found: Declaration, name: int | None, brace: int) -> int:
        if found.body is None:
            found.body = brace
        end = self.closer[brace] + 1
        while self.words[end] == "catch" and self.words[end + 1] == "(":
            end = self.after(self.after(end + 1))
        self._finish(found, name)
        return end

    def _finish(self, found: Declaration, name: int | None) -> None:
        if name is not None and self.words[name - 1] not in CLASS_KEYS:
            found.names.append(name)
        if found.names and not found.name:
            found.name = self.words[found.names[0]]
        if found.is_variable and found.parent is None:
            self._variables.update(self.words[each] for each in found.names)


def _match_angles(words: list[str]) -> dict[int, int]:
    """Pair each `<` with the word after a `>` of the same statement and the same brackets."""
    ends: dict[int, int] = {}
    opened: list[list[int]] = [[]]
    for index, word in enumerate(words):
        if word == "<":
            opened[-1].append(index)
        elif word in _ANGLE_CLOSERS:
            for _ in range(min(len(word), len(opened[-1]))):
                ends[opened[-1].pop()] = index + 1
        elif word == ";":
            opened[-1].clear()
        elif word in _CLOSERS:
            opened.pop()
        elif word in _BRACKETS:
            opened.append([])
    return ends


def _match_brackets(words: list[str]) -> dict[int, int]:
    closer: dict[int, int] = {}
    opened: list[int] = []
    for index, word in enumerate(words):
        if word in _BRACKETS:
            if word not in _CLOSERS:
                opened.append(index)
            elif opened and words[opened[-1]] == _CLOSERS[word]:
                closer[opened.pop()] = index
            else:
                raise UnreadableError
    if opened:
        raise UnreadableError
    return closer
