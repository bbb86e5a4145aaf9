"""Reads the instructions of PTX, and rewrites those that use memory."""

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from cudrive._image.ptx import without_comments

#: The operations that read or write memory, and the spaces in which no array lies.
MEMORY_OPERATIONS = ("ld", "ldu", "st", "atom", "red")
OTHER_SPACES = re.compile(r"\.(param|local|shared|const)\b")

_STATEMENT = re.compile(
    r"(?P<labels>(?:[\s{}]|[\w$]+:)*)(?P<guard>@!?[%\w$]+)?\s*(?P<opcode>[a-z][\w.:]*)(?P<rest>.*)",
    re.DOTALL,
)
NAME = re.compile(r"[%$A-Za-z_][\w$]*")
JUMPS = ("bra", "brx", "call", "ret", "exit", "trap")
_WITHOUT_RESULT = (*JUMPS, "st", "red")
_ACCESS = re.compile(
    r'//[^\n]*|"[^"\n]*"|'
    r"(?P<guard>@!?[%\w$]+\s+)?(?<![\w.$%])"
    rf"(?P<opcode>(?:{'|'.join(MEMORY_OPERATIONS)})\.[\w.:]+)"
    r"(?P<before>[^;\[]*)(?P<address>\[[^]]*\])(?P<after>[^;]*;)"
)


class Instruction(NamedTuple):
    labels: list[str]
    guard: list[str]
    opcode: str
    operation: str
    operands: list[str]
    results: list[str]
    sources: list[str]


def bytes_moved(opcode: str) -> int:
    """The size of the access that an opcode such as `ld.global.v4.f32` makes."""
    bits, is_pair = re.findall(r"\.(?:bf|[bfsu])(\d+)(x2)?\b", opcode)[-1]
    lanes = re.search(r"\.v(\d)\b", opcode)
    return int(bits) // 8 * (2 if is_pair else 1) * (int(lanes[1]) if lanes else 1)


def split_address(operand: str) -> tuple[str, int]:
    """The register and the offset of an operand such as `[%rd4+-8]`."""
    base, _, offset = operand.strip("[]").partition("+")
    return base.strip(), int(offset.strip() or "0", 0)


def instructions_of(ptx: str, name: str) -> Iterator[Instruction]:
    """The instructions of the kernel `name`, in order."""
    text = re.sub(r'(?m)"[^"\n]*"|^\s*\.loc\s[^\n]*', " ", without_comments(ptx))
    body = re.split(rf"\.entry\s+{re.escape(name)}\s*\(", text)[1].partition("{")[2]
    depth = 1
    for statement in body.split(";"):
        head = re.match(r"(?:[\s{}]|[\w$]+:)*", statement)
        for character in head[0] if head else "":
            depth += (character == "{") - (character == "}")
            if depth == 0:
                return
        if parts := _STATEMENT.fullmatch(statement):
            operands = re.findall(r"\[[^]]*\]|\{[^}]*\}|[^,\s][^,]*", parts["rest"].strip())
            operation = parts["opcode"].partition(".")[0]
            has_result = operands and operation not in _WITHOUT_RESULT and operands[0][0] != "["
            yield Instruction(
                re.findall(r"[\w$]+", parts["labels"]),
                NAME.findall(parts["guard"] or ""),
                parts["opcode"],
                operation,
                [operand.strip() for operand in operands],
                NAME.findall(operands[0]) if has_result else [],
                NAME.findall(" ".join(operands[1:] if has_result else operands)),
            )


def bulk_access_in(ptx: str) -> str | None:
    """Name an instruction that moves a block of memory. `with_accesses_replaced` leaves those."""
    found = re.search(r"\b(cp\.async|cp\.reduce|wmma\.load|wmma\.store)\b", ptx)
    return found[1] if found else None


def with_accesses_replaced(ptx: str, replace: Callable[[dict[str, str]], str], helper: str) -> str:
    """Replace each access that could be to an array, except those of the function `helper`.

    `replace` gets the instruction's guard and opcode, its address as base and offset, and the text
    before and after that address. What it returns may call `helper`.
    """

    def replaced(access: re.Match[str]) -> str:
        if access["opcode"] is None or OTHER_SPACES.search(access["opcode"]):
            return access[0]
        base, offset = split_address(access["address"])
        if base.startswith("%") or re.search(rf"\.reg\b[^;]*\b{re.escape(base)}\b", access.string):
            return replace(access.groupdict(default="") | {"base": base, "offset": str(offset)})
        return access[0]  # The address is a variable's.

    header = rf"^[^\n]*\.func\s*\([^)]*\)\s*{helper}\s*\([^)]*\)"
    function = re.search(rf"(?sm)({header})[^;{{]*\{{.*?^\}}", ptx)
    assert function is not None, "the kernel calls it"
    before = _ACCESS.sub(replaced, ptx[: function.start()])
    # The compiler has not seen the new calls, so their function may be defined after them.
    before = before.replace(".address_size 64\n", f".address_size 64\n{function[1]};\n", 1)
    return before + function[0] + _ACCESS.sub(replaced, ptx[function.end() :])
