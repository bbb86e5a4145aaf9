"""`aligned` and `packed`, as GCC reads them.

NVRTC ignores both after a closing brace and in `[[gnu::...]]`, and lets `aligned` lower a type's
alignment, which GCC never does. So each `aligned` of a class or a member becomes an `alignas`:
NVRTC refuses one that would lower, and the repair then withdraws it.
"""

import bisect
import re
from collections.abc import Set as AbstractSet
from typing import NamedTuple

from cudrive.compiler._reader.declarations import CLASS_KEYS, Declaration, Program
from cudrive.compiler._reader.edits import Edits
from cudrive.compiler._reader.lexer import word_set

_SHORT_FORMS = ("__align__", "__builtin_align__", "__CUDA_ALIGN__", "alignas")
_LONG_FORMS = ("__attribute__", "__attribute", "gnu", "__declspec")
_LARGEST_ALIGNMENT = "16"
_CUDA_CLASSES = word_set("""
    half half2 __half __half2 nv_bfloat16 __nv_bfloat16 __nv_bfloat162 complex dim3
""")


class _Attribute(NamedTuple):
    start: int
    end: int
    alignments: list[str]
    others: list[str]

    @property
    def is_packed(self) -> bool:
        return any(other.strip("_") == "packed" for other in self.others)

    def without_alignments(self) -> str:
        return f"__attribute__(({', '.join(self.others)}))" if self.others else ""


def may_apply(words: AbstractSet[str]) -> bool:
    return not words.isdisjoint([*_SHORT_FORMS, *_LONG_FORMS, "pack", "_Pragma"])


def agree_on_layout(program: Program, edits: Edits) -> None:
    taken: set[int] = set()
    classes = [
        (key, *head) for key in program.positions(*CLASS_KEYS) if (head := program.class_head(key))
    ]
    own = [_gather_attributes(program, edits, key, brace, taken) for key, _, brace in classes]
    not_plain, changes = set(_CUDA_CLASSES), _changes_of_packing(program)
    for (key, name, brace), attributes in zip(classes, own, strict=True):
        is_packed = any(each.is_packed for each in attributes)
        is_aligned = any(each.alignments for each in attributes)
        packing = changes[bisect.bisect_right(changes, brace, key=lambda each: each[0]) - 1][1]
        members = program.members(key, brace)
        data = [each for each in members if each.is_variable and "static" not in each.head]
        holders = [each for each in data if each.head & not_plain and "*" not in each.head]
        marks = [_member_attributes(program, member, taken) for member in data]
        has_bits = any(_is_bit_field(program, member) for member in data)
        with_pragma = packing and (is_packed or any(marks) or (has_bits and packing != "1"))
        if with_pragma or (is_packed and is_aligned and any(marks)):
            edits.doubt(key, "NVRTC and nvcc combine these ways to pack and align differently")
        elif is_packed and holders:
            edits.doubt(holders[0].start, "GCC does not pack a member that has a constructor")
        elif not is_packed:
            for member, found in zip(data, marks, strict=True):
                _align_member(program, edits, member, found, taken)
        if name and (holders or _is_not_plain(program, key, name, brace, members)):
            not_plain.add(program.words[name])
    for index in program.positions("gnu", "__declspec"):
        start = index - 2 if program.words[index] == "gnu" else index
        attribute = None if start in taken else _attribute_at(program, start)
        if attribute and (attribute.alignments or attribute.is_packed):
            items = [*(f"aligned({each})" for each in attribute.alignments), *attribute.others]
            edits.remove(start, attribute.end, f"__attribute__(({', '.join(items)}))")
        elif attribute and attribute.others in (["dllexport"], ["dllimport"]):
            edits.remove(start, attribute.end)  # These concern only the host's linker.


def _gather_attributes(
    program: Program, edits: Edits, key: int, brace: int, taken: set[int]
) -> list[_Attribute]:
    """Put the attributes of a class after its key, and return them."""
    words = program.words
    first = key + 1 + (words[key] == "enum" and words[key + 1] in CLASS_KEYS)
    attributes = _attributes_from(program, first)
    for attribute in _attributes_from(program, program.closer[brace] + 1):
        if words[attribute.start] in ("[", "alignas", "__declspec"):
            break  # These belong to what is declared next.
        attributes.append(attribute)
    attributes = [each for each in attributes if each.alignments or each.is_packed]
    taken.update(each.start for each in attributes)
    for attribute in attributes:
        edits.remove(attribute.start, attribute.end)
        if attribute.others:
            edits.append(first - 1, attribute.without_alignments())
    if alignments := [each for attribute in attributes for each in attribute.alignments]:
        edits.alignments[first] = alignments[-1]  # GCC takes the last.
    return attributes


def _changes_of_packing(program: Program) -> list[tuple[int, str]]:
    """List each word at which the value of `#pragma pack` changes, with the new one or ""."""
    operators = [(at, word[9:]) for at, word in enumerate(program.words) if word[:8] == "_Pragma("]
    changes, pushed = [(-1, "")], []
    for index, text in sorted([*program.reading.pragmas, *operators], key=lambda each: each[0]):
        name, *arguments = re.findall(r"\w+", text) or [""]
        if name == "pack":
            value = arguments[-1] if arguments else ""
            if arguments[:1] == ["push"]:
                pushed.append(changes[-1][1])
                value = pushed[-1] if value == "push" else value
            elif arguments[:1] == ["pop"]:
                value = pushed.pop() if pushed else ""
            changes.append((index, value))
    return changes


def _member_attributes(
    program: Program, member: Declaration, taken: set[int]
) -> list[tuple[int, _Attribute]]:
    """List those that align or pack, each with the place for an `alignas` that means the same."""
    found = []
    index, declarator = member.start, 0
    while index < member.end:
        attribute = _attribute_at(program, index)
        if attribute and index not in taken and (attribute.alignments or attribute.is_packed):
            name = member.names[min(declarator, len(member.names) - 1)]
            found.append((member.start if index < member.names[0] else name + 1, attribute))
        declarator += program.words[index] == "," and index > member.names[0]
        index = attribute.end if attribute else program.closer.get(index, index) + 1
    return found


def _align_member(
    program: Program,
    edits: Edits,
    member: Declaration,
    found: list[tuple[int, _Attribute]],
    taken: set[int],
) -> None:
    if _is_bit_field(program, member) or any(attribute.is_packed for _, attribute in found):
        return
    for _, attribute in found:
        taken.add(attribute.start)
        edits.remove(attribute.start, attribute.end, attribute.without_alignments())
    for place, attribute in found:
        for alignment in attribute.alignments:
            if edits.alignments.setdefault(place, alignment) != alignment:
                edits.alignments[place] += f") alignas({alignment}"
                edits.doubt(place, "this member is given several alignments")


def _is_bit_field(program: Program, member: Declaration) -> bool:
    return ":" in program.words[member.names[0] : member.end]


def _is_not_plain(
    program: Program, key: int, name: int, brace: int, members: list[Declaration]
) -> bool:
    """Say whether a class is no POD by the rules of C++03, which still decide layouts."""
    words = program.words
    if words[key] == "enum":
        return False
    inside = set(words[brace : program.closer[brace]])
    is_private = bool(inside & {"private", "protected", "virtual"}) or (
        words[key] == "class" and words[brace + 1] != "public"
    )
    is_special = any(
        each.name in (words[name], "operator=")
        or (each.is_variable and "static" not in each.head and words[each.names[0] + 1] in "={")
        for each in members
    )
    return is_private or is_special or ":" in words[name:brace]


def _attributes_from(program: Program, index: int) -> list[_Attribute]:
    found = []
    while attribute := _attribute_at(program, index):
        found.append(attribute)
        index = attribute.end
    return found


def _attribute_at(program: Program, start: int) -> _Attribute | None:
    words, end = program.words, program.attribute_end(start)
    if end is None:
        return None
    if words[start] in _SHORT_FORMS:
        return _Attribute(start, end, [program.spelling(start + 2, end - 1)], [])
    opener = start + 2 if words[start].startswith("__attribute") else start + 1
    alignments, others = [], []
    for item in filter(None, program.items(opener) if opener in program.closer else []):
        name = item.start
        if words[start] == "[":
            if words[name : name + 2] != ["gnu", "::"]:
                return _Attribute(start, end, [], [])
            name += 2
        if words[name].strip("_") in ("aligned", "align"):
            alignments.append(program.spelling(name + 2, item.stop - 1) or _LARGEST_ALIGNMENT)
        else:
            others.append(program.spelling(name, item.stop))
    return _Attribute(start, end, alignments, others)
