"""What NVRTC accepts, may compile otherwise than nvcc, and no edit can settle."""

from cudrive._reader.declarations import Program
from cudrive._reader.edits import Edits

IGNORED_ATTRIBUTES = frozenset(
    spelling
    for name in ("vector_size", "no_unique_address", "ms_struct", "scalar_storage_order")
    for spelling in (name, f"__{name}__")
)
UNDERLYING_TYPE = ("__underlying_type", "underlying_type", "underlying_type_t", "to_underlying")


def ignored_attributes(program: Program, edits: Edits) -> None:
    done = 0
    for start in program.positions("__attribute__", "__attribute", "["):
        if start >= done and (end := program.attribute_end(start)):
            done = end
            for name in sorted(IGNORED_ATTRIBUTES.intersection(program.words[start:end])):
                edits.doubt(start, f"NVRTC ignores the attribute {name}")


def underlying_types(program: Program, edits: Edits) -> None:
    for key in program.positions("enum") if program.positions(*UNDERLYING_TYPE) else ():
        head = program.class_head(key)
        if head and not {"class", "struct", ":"} & {*program.words[key : head[1]]}:
            edits.doubt(
                key, "GCC may make this enum unsigned. State its type, as in `enum E : int`"
            )
