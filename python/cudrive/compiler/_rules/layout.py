"""`aligned` and `packed`, as GCC reads them.

NVRTC ignores both after a closing brace and in `[[gnu::...]]`, and lets `aligned` lower a type's
alignment, which GCC never does. So each `aligned` of a class or a member becomes an `alignas`:
NVRTC refuses one that would lower, and the repair then withdraws it.
"""

import bisect
import re
from typing import NamedTuple

from cudrive._reader.declarations import CLASS_KEYS, Declaration, Program
from cudrive._reader.edits import DOUBT, Edits

_SHORT_FORMS = ("__align__", "__builtin_align__", "__CUDA_ALIGN__", "alignas")
_LONG_FORMS = ("__attribute__", "__attribute", "__declspec")
_GNU = ("gnu", "__gnu__")
WORDS = (*_SHORT_FORMS, *_LONG_FORMS, *_GNU, "pack", "_Pragma")
_LARGEST_ALIGNMENT = "16"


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


def agree_on_layout(program: Program, edits: Edits) -> None:
    taken: set[int] = set()
    classes = [
        (key, *head) for key in program.positions(*CLASS_KEYS) if (head := program.class_head(key))
    ]
    own = [_gather_attributes(program, edits, key, brace, taken) for key, _, brace in classes]
    changes = _changes_of_packing(program)
    for (key, _, brace), attributes in zip(classes, own, strict=True):
        is_packed = any(each.is_packed for each in attributes)
        is_aligned = any(each.alignments for each in attributes)
        packing = changes[bisect.bisect_right(changes, brace, key=lambda each: each[0]) - 1][1]
        members = program.members(key, brace)
        data = [each for each in members if each.is_variable and "static" not in each.head]
        marks = [_member_attributes(program, edits, member, taken) for member in data]
        has_bits = any(_is_bit_field(program, member) for member in data)
        with_pragma = packing and (is_packed or any(marks) or (has_bits and packing != "1"))
        if with_pragma or (is_packed and is_aligned and any(marks)):
            edits.doubt(
                key, "NVRTC and nvcc combine these ways to pack and align differently. Use one"
            )
            continue
        for member, found in zip(data, marks, strict=True):
            if not is_packed:
                _align_member(program, edits, member, found, taken)
            elif not any(attribute.is_packed for _, attribute in found):
                _check_that_it_packs(program, edits, member)
    for start in program.positions("[", "__declspec"):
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
    program: Program, edits: Edits, member: Declaration, taken: set[int]
) -> list[tuple[int, _Attribute]]:
    """List those that align or pack, each with the place for an `alignas` that means the same."""
    found = []
    index, declarator, has_type, in_declarator = member.start, 0, False, False
    while index < member.end:
        attribute = _attribute_at(program, index)
        if attribute and program.words[index] == "alignas" and has_type and not in_declarator:
            edits.remove(index, attribute.end)  # It belongs to the type, where nvcc ignores it.
        elif attribute and index not in taken and (attribute.alignments or attribute.is_packed):
            name = member.names[min(declarator, len(member.names) - 1)]
            found.append((name + 1 if in_declarator else member.start, attribute))
        has_type |= attribute is None
        in_declarator |= index == member.names[0] or program.words[index] in ("*", "&")
        declarator += program.words[index] == "," and index > member.names[0]
        index = attribute.end if attribute else program.after(index)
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
            other = edits.alignments.get(member.start, edits.alignments.get(place, alignment))
            edits.alignments[place] = alignment
            if other != alignment:
                edits.doubt(place, "this member is given several alignments. Keep one")


def _check_that_it_packs(program: Program, edits: Edits, member: Declaration) -> None:
    for name in member.names if not _is_bit_field(program, member) else ():
        edits.append(
            member.end - 1,
            f"static_assert(__cudrive::__packs<decltype({program.words[name]})>::__value, "
            f'"{DOUBT}: nvcc may not pack {program.words[name]}, whose type is not a plain struct. '
            'To pack it, use #pragma pack(1) in place of the attribute");',
        )


def _is_bit_field(program: Program, member: Declaration) -> bool:
    return ":" in program.words[member.names[0] : member.end]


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
    is_all_gnu = words[start + 2] == "using" and words[start + 3] in _GNU
    for item in filter(None, program.items(opener) if opener in program.closer else []):
        name = item.start
        if is_all_gnu:
            name += 3 * (words[name] == "using")
        elif words[start] == "[":
            if words[name] not in _GNU or words[name + 1] != "::":
                continue  # Of the standard's, only one that is in doubt anyway changes a layout.
            name += 2
        if words[name].strip("_") in ("aligned", "align"):
            alignments.append(program.spelling(name + 2, item.stop - 1) or _LARGEST_ALIGNMENT)
        else:
            others.append(program.spelling(name, item.stop))
    return _Attribute(start, end, alignments, others)
