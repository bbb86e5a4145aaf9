"""Texture and surface references, which CUDA 12 removed. include/cudrive/references.h has them."""

from cudrive._reader.declarations import CLASS_KEYS, Program
from cudrive._reader.edits import Edits

TEMPLATES = ("texture", "surface")
HEADER = "cudrive-references.h"


def declare_references(program: Program, edits: Edits) -> None:
    """Provide the templates that the source uses, and put their variables in constant memory."""
    words = program.words
    own = {words[name] for each in program.declarations for name in each.names}
    own |= {words[key + 1] for key in program.positions(*CLASS_KEYS)}
    uses = [
        index
        for each in program.declarations
        if not each.members
        for index in range(each.start, each.body or each.end)  # In a body, `<` may be a comparison.
        if words[index] in TEMPLATES and words[index] not in own and words[index + 1] == "<"
    ]
    types = {words[index] for index in uses}
    if not types:
        return
    names = " ".join(f"using __cudrive::{name};" for name in sorted(types))
    edits.direct(0, f"#include <{HEADER}>\n{names}")
    for each in program.declarations:
        span = range(each.start, each.end)
        if each.head & {"typedef", "using"} and any(words[index] in types for index in span):
            types.update(words[name] for name in each.names)
        elif each.is_variable and each.head & types and not (each.is_device or "*" in each.head):
            edits.prepend(each.start, "__constant__")
            # The compiler would take a constant's first value, which is "unbound", for good.
            for index in span:
                if words[index] == "const":
                    edits.replace(index, edits.text_of(index).removesuffix("const"))
