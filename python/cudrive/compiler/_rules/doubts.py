"""What NVRTC accepts, may compile otherwise than nvcc, and no edit can settle."""

from collections.abc import Callable, Iterator

from cudrive._reader.declarations import Program
from cudrive._reader.edits import Edits
from cudrive.compiler._headers.unit import Unit

_IGNORED_ATTRIBUTES = frozenset(
    spelling
    for name in ("vector_size", "no_unique_address", "ms_struct", "scalar_storage_order")
    for spelling in (name, f"__{name}__")
)
_UNDERLYING_TYPE = ("__underlying_type", "underlying_type", "underlying_type_t", "to_underlying")


def for_unit(unit: Unit) -> Iterator[Callable[[Program, Edits], None]]:
    if unit.may_spell(_IGNORED_ATTRIBUTES):
        yield _ignored_attributes
    if "enum" in unit.words and unit.may_spell(_UNDERLYING_TYPE):
        yield _underlying_types


def _ignored_attributes(program: Program, edits: Edits) -> None:
    done = 0
    for start in program.positions("__attribute__", "__attribute", "["):
        if start >= done and (end := program.attribute_end(start)):
            done = end
            for name in sorted(_IGNORED_ATTRIBUTES.intersection(program.words[start:end])):
                edits.doubt(start, f"NVRTC ignores the attribute {name}")


def _underlying_types(program: Program, edits: Edits) -> None:
    for key in program.positions("enum") if program.positions(*_UNDERLYING_TYPE) else ():
        head = program.class_head(key)
        if head and not {"class", "struct", ":"} & {*program.words[key : head[1]]}:
            edits.doubt(
                key, "GCC may make this enum unsigned. State its type, as in `enum E : int`"
            )
