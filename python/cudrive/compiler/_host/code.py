"""Leave out the host code that NVRTC has rejected, as nvcc does before it compiles for the device.

What device code does not name, even by way of other declarations, goes first. After that the
compiler's errors say what else must go. A name that is left out stays taken, by something that no
code can use: leaving out too much is then an error, and never another meaning.
"""

import bisect
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from collections.abc import Set as AbstractSet

from cudrive._reader.declarations import Declaration, Program
from cudrive._reader.edits import LABEL, Edits
from cudrive._reader.lexer import is_name
from cudrive.compiler._diagnostics import Problem
from cudrive.compiler._rules.language import TYPEOF, take_type_in_typeof

_LABELLED = re.compile(rf"{LABEL}(\d{{1,9}})")
_UNEVALUATED = ("sizeof", "decltype", "noexcept", "alignof", "requires", "typeof", "__typeof__")
_DEVICE_OR_CHECKED = frozenset(["__device__", "__global__", "static_assert"])
_CALLED_UNNAMED = frozenset(["begin", "end", "get"])
# A virtual function is referred to by its class's table, so it needs a body.
_NO_BODY = "{ for (;;) __trap(); }"
_MOST_ERRORS = 100  # NVRTC stops there.
_NO_MEMBER = re.compile(r'namespace "(std)" has no member "(\w+)"')
_TYPE_FOR_EXPRESSION = re.compile(
    r'type name is not allowed|expected an expression|expected a "\("'
)
_MISUSE = re.compile(r"namespace name|incomplete type|__left_out|not (been )?defined|is undefined")


class HostCode:
    def __init__(self, program: Program, edits: Edits, spared: AbstractSet[str]) -> None:
        """Changes go to `edits`. No declaration with a name in `spared` is touched."""
        self.left_out: set[str] = set()
        self._program, self._edits, self._spared = program, edits, spared
        self._all = list(program.every_declaration())
        self._starts = [each.start for each in self._all]
        self._virtual = {each.name for each in self._all if each.head & {"virtual", "override"}}
        self._constants: dict[str, list[Declaration]] = defaultdict(list)
        for each in filter(_is_constant, self._all):
            for name in each.names:
                self._constants[program.words[name]].append(each)
        self._without_body: set[Declaration] = set()
        self._replaced: set[Declaration] = set()
        self._removed: set[Declaration] = set()
        self._promoted: set[Declaration] = set()
        self._lost_overloads: list[Declaration] = []
        self._typeofs = {at for at in program.positions(*TYPEOF) if program.words[at + 1] == "("}

    def labels(self) -> Iterator[int]:
        """Give the words that start a part of the source, so that an error names its part."""
        yield from self._edits.alignments
        for index in self._typeofs:
            yield from (index, self._program.closer[index + 1] + 1)
        for each in self._all:
            yield each.start
            if each.body:
                yield each.body
            if each.members:
                yield each.members[-1].end

    def leave_out_unnamed(self, roots: Iterable[str], *, only_functions: bool) -> None:
        words = self._program.words
        candidates: dict[str, list[Declaration]] = defaultdict(list)
        remaining = list(words)
        named_by: dict[Declaration, set[str]] = {}
        for each in reversed(self._all):  # Members come before their class.
            if self._is_reached_only_by_name(each) and (each.is_function or not only_functions):
                start = each.start if each.parent is None else each.body or each.end
                named_by[each] = set(remaining[start : each.end])
                remaining[start : each.end] = [""] * (each.end - start)
                for place in each.names:
                    remaining[place] = ""
                for name in {*(words[place] for place in each.names), *self._class_names(each)}:
                    candidates[name].append(each)
        named = {*remaining, *roots, *self._spared}
        while named:
            for each in candidates.pop(named.pop(), ()):
                named |= named_by.pop(each, set())
        for each in reversed(named_by):
            self.left_out.update([each.name, *self._class_names(each)])
            if each.parent is None:
                self._remove(each)
            elif each.body and each not in self._removed:
                self._drop_body(each, each.body)

    def repair(self, problems: list[Problem]) -> bool:
        """Answer the errors of a labelled compilation, and say whether anything changed."""
        if self._finds_types_in_typeof(problems):
            return True
        before = self._edits.copy()
        faults: dict[Declaration, list[tuple[int, Problem]]] = defaultdict(list)
        for problem in problems:
            places = _LABELLED.findall(" ".join([problem.file, *problem.details]))
            for word in map(int, places):
                if word in self._edits.alignments and "alignment cannot be" in problem.text:
                    self._withdraw_alignment(word, problem)
                    break
                owner = self._owner_of(word)
                faults[owner].append((word, problem))
                if not owner.is_device and not owner.template:
                    break  # Otherwise, the fault may lie with whatever instantiated it.
        words = self._program.words
        if len(problems) >= _MOST_ERRORS:
            for word, problem in self._repeats_of(problems):
                faults[self._owner_of(word)].append((word, problem))
        promoted = {name for owner in faults for name in self._promote_constants_of(owner)}
        for owner, found in faults.items():
            if not owner.is_device and promoted.isdisjoint(words[owner.start : owner.end]):
                self._leave_out(owner, found)
        return self._edits != before

    def missed_in(self, problems: list[Problem]) -> set[str]:
        """Name what was left out and, by these errors, is needed after all."""
        texts = (" ".join([p.text, *p.details]) for p in problems if _MISUSE.search(p.text))
        return self.left_out.intersection(re.findall(r"\w+", " ".join(texts)))

    def missed_among(self, symbols: Iterable[str], *, may_be_external: bool) -> set[str]:
        """Name the functions that were left out, and that these undefined symbols may be."""
        names = self.left_out
        if may_be_external:
            names = names - {each.name for each in self._all if each.is_device}
        missed: set[str] = set()
        for symbol in symbols:
            found = {name for name in names if name == symbol or f"{len(name)}{name}" in symbol}
            missed |= found
            if symbol.startswith("_Z") and not found and not may_be_external:
                missed |= {name for name in names if name.startswith("operator")}
        return missed

    def doubts(self) -> Iterator[str]:
        """Calling a function that was left out is an error, but `sizeof` may find another."""
        words, edits = self._program.words, self._edits
        asked: set[str] = set()
        done = 0
        for index in self._program.positions(*_UNEVALUATED, "&") if self._lost_overloads else ():
            if not edits.text_of(index):
                continue
            if words[index] == "&":
                asked.update(words[index + 3 : index + 4] if words[index + 2] == "::" else ())
            elif index >= done:
                done = self._program.closer.get(index + 1, index)
                asked.update(words[at] for at in range(index, done) if _may_be_called(words, at))
        for each in self._lost_overloads:
            name = each.name.removeprefix("operator")
            is_constant = "constexpr" in each.head and any(
                edits.text_of(index) for index in self._program.positions(name)
            )
            if name in asked or is_constant:
                place = self._program.reading.places[each.start]
                yield f"{place}: NVRTC cannot read this {each.name}, which device code asks about"

    def _finds_types_in_typeof(self, problems: list[Problem]) -> bool:
        files = " ".join(each.file for each in problems if _TYPE_FOR_EXPRESSION.match(each.text))
        found = self._typeofs.intersection(map(int, _LABELLED.findall(files)))
        for index in found:
            take_type_in_typeof(self._program, self._edits, index)
        self._typeofs -= found
        return bool(found)

    def _repeats_of(self, problems: list[Problem]) -> Iterator[tuple[int, Problem]]:
        """NVRTC stops at 100 errors, so look for later uses of the same missing names."""
        words = self._program.words
        found = ((_NO_MEMBER.match(problem.text), problem) for problem in problems)
        missing = {match.groups(): problem for match, problem in found if match}
        for index in self._program.positions("::"):
            problem = missing.get((words[index - 1], words[index + 1]))
            if problem and self._edits.text_of(index):
                yield index, problem

    def _owner_of(self, word: int) -> Declaration:
        owner = self._all[max(bisect.bisect_right(self._starts, word) - 1, 0)]
        while owner.parent and word >= owner.end:
            owner = owner.parent
        return owner

    def _is_reached_only_by_name(self, each: Declaration) -> bool:
        words = self._program.words
        is_instance = "template" in each.head and each.template in (None, each.start + 3)
        if each.is_device or is_instance or each.head & {"constexpr", "friend", "using"}:
            return False
        if each.key is not None:
            name, brace = self._program.class_head(each.key) or (None, 0)
            is_own = name is None or (words[name - 1] != "::" and words[name + 1] != "<")
            is_host = _DEVICE_OR_CHECKED.isdisjoint(words[brace : each.end])
            return each.parent is None and is_own and is_host and words[each.key] != "enum"
        if not each.is_function:
            is_mutable = each.is_variable and not each.head & {"const", "template"}
            return (
                each.parent is None and (is_mutable or "typedef" in each.head) and bool(each.names)
            )
        # Outside its class, a constructor or a destructor goes by the class's name.
        is_special = each.parent is not None and each.name in self._class_names(each.parent)[:1]
        is_implied = each.name in self._virtual or each.name in _CALLED_UNNAMED
        return bool(each.names) and not (
            is_special or is_implied or each.name.startswith("operator")
        )

    def _withdraw_alignment(self, word: int, problem: Problem) -> None:
        alignment = self._edits.alignments.pop(word)
        if any("instantiation" in line for line in problem.details):
            self._edits.prepend(word, f"__attribute__((aligned({alignment})))")
            self._edits.doubt(
                word, "NVRTC lowers an alignment here, and GCC would not. Raise it to the members'"
            )

    def _promote_constants_of(self, owner: Declaration) -> Iterator[str]:
        """GCC folds `const float b = 2 * a;`. NVRTC does only if both are constexpr."""
        words = self._program.words
        pending = [owner]
        while pending:
            user = pending.pop()
            for name in self._constants.keys() & {*words[user.start : user.end]}:
                for each in self._constants.pop(name):
                    if not any(
                        each in done for done in (self._promoted, self._replaced, self._removed)
                    ):
                        self._promoted.add(each)
                        self._edits.replace(words.index("const", each.start), "constexpr")
                        pending.append(each)
                        yield name

    def _leave_out(self, each: Declaration, faults: list[tuple[int, Problem]]) -> None:
        words = self._program.words
        is_type_member = each.parent and not each.is_function and "friend" not in each.head
        if each in self._removed or self._spared & {each.name, *self._class_names(each)}:
            return
        if "static_assert" in each.head:
            if not any("static assertion failed" in problem.text for _, problem in faults):
                self._remove(each)
        elif is_type_member and each.parent and "typedef" not in each.head:
            self._leave_out(each.parent, [])
        elif each in self._replaced:
            self._remove(each)
            if not each.template:
                self._lost_overloads.append(each)
        elif (
            each.body
            and each not in self._without_body
            and all(at >= each.body for at, _ in faults)
        ):
            self._drop_body(each, each.body)
        elif {"using", "namespace"} <= each.head:
            if any("namespace" in problem.text for _, problem in faults):
                self._remove(each)
        elif each.is_function:
            self._lost_overloads.append(each)
            self._replace(each, self._unusable_function(each), [each.name])
        else:
            names = [words[name] for name in each.names if words[name - 1] != "::"]
            if "using" in each.head:
                names = [each.name]
            self._replace_type_or_variable(each, names)

    def _replace_type_or_variable(self, each: Declaration, names: list[str]) -> None:
        program, words = self._program, self._program.words
        own_names, text = self._class_names(each), ""
        head = None if each.key is None else program.class_head(each.key)
        if each.key is not None and words[each.key] == "enum":
            names = [*names, *own_names]
        elif each.key is not None and head and head[0] and words[head[0] - 1] != "::":
            end = program.angle_end(head[0] + 1) if words[head[0] + 1] == "<" else None
            template = program.spelling(each.start, each.template or each.start)
            text = f"{template} {words[each.key]} {program.spelling(head[0], end or head[0] + 1)};"
        for name in names:
            if "typedef" in each.head or (
                "using" in each.head and "=" in words[each.start : each.end]
            ):
                template = program.spelling(each.start, each.template or each.start)
                text += "" if name in own_names else f"{template} using {name} = {_tag(each)};"
            else:
                text += f"namespace {name} {{}}"
        self._replace(each, text, [*names, *own_names])

    def _unusable_function(self, each: Declaration) -> str:
        """Declare something that hides the same names, and gives a class the same layout."""
        words = self._program.words
        if not each.names or each.name.startswith("operator") or "friend" in each.head:
            return ""
        if words[each.names[0] - 1] in ("::", "~") or each.template == each.start + 3:
            return ""
        declarator = f"{each.name}({_tag(each)} *)"
        if each.parent is None:
            return f'extern "C++" void {declarator};'
        if each.name in self._class_names(each.parent)[:1]:
            return f"{declarator};"
        return (
            f"virtual void {declarator} {{}}" if "virtual" in each.head else f"void {declarator};"
        )

    def _class_names(self, each: Declaration) -> list[str]:
        """The name of the type that a declaration defines, then its enumerators."""
        head = None if each.key is None else self._program.class_head(each.key)
        if each.key is None or head is None:
            return []
        words, places = self._program.words, [head[0]] if head[0] else []
        if words[each.key] == "enum" and words[each.key + 1] not in ("class", "struct"):
            places += [item.start for item in self._program.items(head[1]) if item]
        return [words[place] for place in places if is_name(words[place])]

    def _drop_body(self, each: Declaration, body: int) -> None:
        self._without_body.add(each)
        self.left_out.add(each.name)
        is_qualified = each.names and self._program.words[each.names[0] - 1] == "::"
        if each.name in self._virtual or "~" in each.head:
            self._edits.remove(body, each.end, _NO_BODY)
        elif is_qualified and each.template != each.start + 3:
            self._remove(each)  # Its class or its namespace has declared it.
        else:
            self._edits.remove(body, each.end, ";")

    def _replace(self, each: Declaration, text: str, names: list[str]) -> None:
        self._replaced.add(each)
        self.left_out.update(names)
        self._edits.remove(each.start, each.end, text)
        self._mark_members_removed(each)

    def _remove(self, each: Declaration) -> None:
        self._removed.add(each)
        self._edits.remove(each.start, each.end)
        self._mark_members_removed(each)

    def _mark_members_removed(self, each: Declaration) -> None:
        for member in each.members:
            self._removed.add(member)
            self._mark_members_removed(member)


def _is_constant(each: Declaration) -> bool:
    others = {"constexpr", "extern", "volatile", "*", "&", "template"}
    is_stored_once = each.parent is None or "static" in each.head
    is_plain = "const" in each.head and not each.head & others and not each.is_device
    return each.is_variable and is_stored_once and is_plain and each.end > each.names[0] + 2


def _may_be_called(words: list[str], index: int) -> bool:
    """In `sizeof(T *)`, the star is no operator."""
    if is_name(words[index]):
        return words[index + 1] in ("(", "<")
    return words[index + 1] not in (")", "*", ">")


def _tag(each: Declaration) -> str:
    return f"__cudrive::__left_out<{each.start}>"
