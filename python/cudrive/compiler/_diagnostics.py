"""Turn a compiler's log into an error that quotes the source and says what is likely wrong."""

import re
from collections.abc import Iterator
from typing import NamedTuple
from urllib.parse import unquote

from cudrive._reader.edits import DOUBT

from ._errors import CompileError, install_advice
from ._headers.names import CUDA_HEADER
from ._headers.unit import Unit
from ._image import Outcome

_MOST_ERRORS_QUOTED = 5
_WIDEST_QUOTE = 120
_ERROR = re.compile(
    r"^(?P<file>.+?)(?:\((?P<line>\d+)\)|:(?P<gcc_line>\d+):\d+): "
    r"(?:catastrophic |fatal )?error(?: #[\w-]+| C\d+)?: (?P<text>.*)\n?"
    r"(?P<rest>(?:[ \t].*\n?)*)",
    re.MULTILINE,
)
_MISSING_HEADER = re.compile(
    r"""(?:could not|cannot) open source file "([^"]+)"|fatal error: (\S+): No such file"""
    r"|Cannot open include file: '([^']+)'"
)
_HOST_NAME = re.compile(r'namespace "std" has no member "(\w+)"')
_LINE_DIRECTIVE = re.compile(r"\s*#\s*(?:line\b|\d)")
_NOISE = re.compile(r"^Remark: The warnings can be suppressed.*\n*", re.MULTILINE)

# What to say when the first pattern is in the log, and the second is in an offending line.
_HINTS = (
    (
        r'identifier "(None|True|False|nan|inf|np|numpy)" is undefined',
        "",
        (
            "{0} is Python, not C++: a Python value was probably formatted into the source. "
            "Check what the template was given."
        ),
    ),
    (
        "",
        r"(<class '[\w.]+'>|dtype\('\w+'\))",
        "{0} is how Python prints a type. cudrive.tools.dtype_to_ctype gives its C name.",
    ),
    (
        "",
        r"(%\(\w+\)[sdf]|\$\{\w+\}|\{\{ ?\w+ ?\}\})",
        "{0} looks like a template's placeholder that was never filled in.",
    ),
    (
        "missing closing quote",
        "",
        (
            "A string is cut by a line break. If you wrote \\n, Python has replaced it: "
            'make the source a raw string (r"""...""").'
        ),
    ),
    (
        r'identifier "(__shfl(?:_up|_down|_xor)?|__ballot|__any|__all)" is undefined',
        "",
        (
            "CUDA removed {0} from compute capability 7.0 on. Use {0}_sync, whose first argument "
            "is the mask of the threads that take part (0xffffffff for all)."
        ),
    ),
    (
        r"Instruction '(vote|shfl)' without '.sync'",
        "",
        (
            "CUDA removed {0} without .sync from compute capability 7.0 on. Use __any_sync, "
            "__all_sync, __ballot_sync or __shfl_sync."
        ),
    ),
    (
        r"cudaDeviceSynchronize",
        "",
        (
            "CUDA 12 removed cudaDeviceSynchronize from device code. Launch the work that must "
            "wait into cudaStreamTailLaunch."
        ),
    ),
    (
        r"Unresolved extern function '(\w+)'",
        "",
        (
            "{0} is declared but never defined. If another source defines it, link the two with "
            "DynamicModule."
        ),
    ),
    (
        "device-side kernel launch|requires separate compilation mode",
        "",
        "A kernel that launches kernels needs DynamicSourceModule in place of SourceModule.",
    ),
    (
        "__contested_exponent",
        "",
        (
            "The source has a pow of its own that nvcc may choose for a real number and an int, "
            "where NVRTC would choose its built-in one. Rename yours, or pass a real exponent."
        ),
    ),
    (
        r'identifier "(__builtin_\w+)" is undefined',
        "",
        "NVRTC lacks {0}. nvcc is used for such a source if it is installed and not ruled out.",
    ),
    (
        r"Cannot find compiler '(cl\.exe)'",
        "",
        "nvcc needs Visual Studio's {0} on the PATH. NVRTC does not: set CUDRIVE_COMPILER=nvrtc.",
    ),
)
_C_LINKAGE = re.compile(r'may not have extern "C" linkage|has "C" linkage')


class Problem(NamedTuple):
    file: str
    line: int
    text: str
    details: list[str]
    """The compiler's own further lines: usually the source line, a caret, and notes."""


def tidy(log: str) -> str:
    """Drop what says nothing about the user's source, and spell paths as the user does."""
    log = _NOISE.sub("", log.replace("\r\n", "\n")).strip()
    return re.sub(r"(?m)^\S[^\n]*?\(\d+\)(?=: )", lambda place: unquote(place[0]), log)


def nvcc_might_succeed(outcome: Outcome, unit: Unit) -> bool:
    """Say whether NVRTC may have failed for want of a header, an option or GCC's dialect."""
    log = outcome.log
    if _MISSING_HEADER.search(log) or _HOST_NAME.search(log) or "unrecognized option" in log:
        return True
    undefined = re.findall(r'identifier "(\w+)" is undefined', log)
    # Headers that NVRTC has only in part may declare any name, and GCC has many of its own.
    is_misspelt = undefined and not unit.system_headers and not undefined[0].startswith("__")
    is_deliberate = "#error directive" in log or (
        "static assertion failed" in log and DOUBT not in log
    )
    return bool(problems_in(log)) and not is_misspelt and not is_deliberate


def explain(outcome: Outcome, unit: Unit, source: str, options: list[str]) -> CompileError:
    log = tidy(outcome.log)
    originals = {unquote(name): text.split("\n") for name, text in unit.originals.items()}
    problems = problems_in(log)
    compiler = outcome.compiler
    parts = [f"{compiler.name} {compiler.version} could not compile the source ({compiler.target})"]
    parts += [_quote(each, originals.get(each.file, [])) for each in problems[:_MOST_ERRORS_QUOTED]]
    if len(problems) > _MOST_ERRORS_QUOTED:
        parts.append(f"{len(problems) - _MOST_ERRORS_QUOTED} more errors are in this error's .log")
    if not problems:
        parts.append(log)
        parts += [f"The options were: {' '.join(options)}"] if options else []
    offending = "\n".join(line for problem in problems for line in problem.details)
    parts += [f"Hint: {hint}" for hint in _hints(log, offending, unit, outcome)]
    return CompileError(
        "\n\n".join(parts),
        outcome.command,
        "",
        log,
        source=source,
        options=options,
        compiler=compiler,
    )


def refuse_doubts(outcome: Outcome, source: str, options: list[str]) -> CompileError:
    """For a source that NVRTC has compiled, perhaps to something else than nvcc would."""
    log = tidy("\n".join(outcome.doubts))
    message = (
        f"NVRTC could give this source another meaning than nvcc does:\n\n{log}\n\nChange those "
        "lines, or install nvcc. It compiles such a source unless CUDRIVE_COMPILER or "
        "CUDRIVE_NVRTC rules it out, and CUDRIVE_COMPILER=nvcc shows any error of its own."
    )
    return CompileError(
        message, outcome.command, "", log, source=source, options=options, compiler=outcome.compiler
    )


def problems_in(log: str) -> list[Problem]:
    return [
        Problem(m["file"], int(m["line"] or m["gcc_line"]), m["text"], m["rest"].splitlines())
        for m in _ERROR.finditer(log)
    ]


def _quote(problem: Problem, lines: list[str]) -> str:
    """Show the offending line with its number and neighbours, the caret, and the notes."""
    heading = f"{problem.file}({problem.line}): error: {problem.text}"
    number, notes = problem.line, problem.details
    # After a #line of the user's, the compiler's numbers no longer index the text.
    is_indexed = 0 < number <= len(lines) and not any(map(_LINE_DIRECTIVE.match, lines))
    shown = dict(enumerate(lines[max(0, number - 2) : number + 1], max(1, number - 1)))
    shown = shown if is_indexed else {}
    column = None
    if caret := next((index for index, line in enumerate(notes) if line.strip() == "^"), 0):
        echo = notes[caret - 1][2:]
        written = shown.setdefault(number, echo)
        # nvcc echoes the line with its macros expanded, and then its caret fits only the echo.
        if written.split() == echo.split():
            column = notes[caret].index("^") - 2 + _indent(written) - _indent(echo)
            notes = notes[: caret - 1] + notes[caret + 1 :]

    # Generated source can have very long lines, so show the part around the caret.
    left = column - _WIDEST_QUOTE // 2 if column and column >= _WIDEST_QUOTE else 0
    quote = []
    for each, line in shown.items():
        if text := _printable(line[left : left + _WIDEST_QUOTE]):
            quote.append(f"{'>' if each == number else ' '} {each:4} | {text}")
        if each == number and column is not None:
            quote.append(f"       | {' ' * (column - left)}^")
    return "\n".join([heading, *quote, *notes])


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())


def _printable(line: str) -> str:
    return line.encode(errors="replace").decode().replace("\t", " ").rstrip()


def _hints(log: str, offending: str, unit: Unit, outcome: Outcome) -> Iterator[str]:
    for in_log, in_line, hint in _HINTS:
        logged, written = re.search(in_log, log), re.search(in_line, offending)
        if logged and written:
            yield hint.format(*logged.groups(), *written.groups())
    if unit.extern_c and _C_LINKAGE.search(log):
        yield (
            'The source is wrapped in extern "C", which forbids templates and overloads. '
            'Pass no_extern_c=True, and mark each kernel extern "C".'
        )
    if outcome.compiler.name == "nvrtc" and (name := _HOST_NAME.search(log)):
        yield (
            f"NVRTC has only a part of the standard library, without {name[1]}. "
            "Device code can use cuda::std. Anything else needs nvcc, which is used if it is "
            "installed and not ruled out."
        )
    if missing := _MISSING_HEADER.search(log):
        yield _missing_header_hint(next(filter(None, missing.groups())), unit, outcome)


def _missing_header_hint(header: str, unit: Unit, outcome: Outcome) -> str:
    major = outcome.compiler.release[0]
    if header.startswith("curand"):
        return f"{header} is one of cuRAND's headers: {install_advice(major, curand=True)}"
    if CUDA_HEADER.match(header):
        return f"{header} looks like one of CUDA's headers: {install_advice(major)}"
    searched = ", ".join(map(str, unit.folders)) or "none was given"
    hint = (
        f"{header} is in none of the include folders ({searched}). Add its folder to include_dirs."
    )
    if outcome.compiler.name == "nvrtc":
        hint += " If it belongs to the host's compiler, it needs nvcc: set CUDRIVE_COMPILER=nvcc."
    return hint
