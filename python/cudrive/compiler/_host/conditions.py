"""Conditions on what only the host's compiler and headers know, which NVRTC cannot answer.

Most of them guard host code. So the source is compiled with each answer that they could have, and
if the code is always the same, it is nvcc's too.
"""

import functools
import itertools
import os
import re
import sys
from collections.abc import Callable, Mapping
from pathlib import Path

from cudrive._reader.lexer import Text
from cudrive._reader.questions import OpenQuestion, Question
from cudrive.compiler._headers import stand_ins
from cudrive.compiler._headers.names import STAND_IN_FOR, is_host_header
from cudrive.compiler._headers.unit import Unit
from cudrive.compiler._image import Outcome
from cudrive.compiler._options import Options

from .macros import HOST_MACROS

Translate = Callable[[Mapping[Question, bool]], tuple[Outcome, Mapping[Question, OpenQuestion]]]
"""Compile with some answers assumed. Give the outcome, and the other open questions in order."""

_MOST_VARIANTS = 16
_SYSTEM_HEADERS = Path("/usr/include")
# Macros of the host's compiler and headers whose values only the machine itself knows.
_STANDARD_MACRO = r"""
    __cpp_lib_\w+ | __STDCPP_(?:THREADS|MATH_SPEC_FUNCS)__ | __STDC_(?:IEC|ISO)_\w+
    | __bool_true_false_are_defined | EOF | std(?:in|out|err) | SEEK_(?:SET|CUR|END) | L_tmpnam
    | (?:FILENAME|FOPEN|TMP|MB_CUR|MB_LEN)_MAX | TIME_UTC | HUGE_VALL | math_errhandling
    | MATH_ERR(?:NO|EXCEPT) | FP_(?:NAN|INFINITE|ZERO|NORMAL|SUBNORMAL|[IL]LOGB(?:0|NAN))
    | FLT_ROUNDS | (?:FLT|DBL)_(?:EVAL_METHOD|DECIMAL_DIG) | LDBL_\w+
    | SIG(?:INT|TERM|SEGV|ABRT) | E(?:INVAL|NOMEM|RANGE|DOM|AGAIN|INTR|NOENT)
    | O_(?:RDONLY|WRONLY|RDWR|CREAT)
    | (?:CUBLAS|CUFFT|CUSPARSE|CUSOLVER|CUDNN|NCCL|MPI|NPP)_(?:VER\w*|MAJOR|MINOR)
"""
_VISUAL_STUDIO_MACRO = r"_MSC_(?:FULL_VER|BUILD|EXTENSIONS) | _MSVC_\w+ | _CPP(?:RTTI|UNWIND)"
_GCC_MACRO = r"""
    __GLIBC\w* | __GNU_LIBRARY__ | _GLIBCXX\w+ | __GCC_\w+ | __GXX_\w+ | __GNUC_\w+ | __VERSION__
    | _POSIX2?_\w+ | _XOPEN_\w+ | _(?:DEFAULT|ATFILE|LARGEFILE\d*|ISOC\w+)_SOURCE | __USE_[A-Z\d_]+
    | __(?:SSE2?|SSE2?_MATH|MMX|FXSR|ARM_NEON|k8)(?:__)? | __(?:PI[CE]|pi[ce]|OPTIMIZE|NO_INLINE)__
    | __(?:U?INT|W?CHAR(?!_UNSIGNED)|WINT|SIG_ATOMIC|L?DBL|FLT|DEC)\w*(?:__|_C)
    | __SIZEOF_\w+ | __ATOMIC_\w+
    | _(?:STDIO|STDLIB|STRING|MATH|STDINT|STDDEF|CTYPE|ASSERT|TIME|UNISTD|SYS_TYPES)_H
    | __has_(?:builtin|attribute) | linux | unix | SIG(?:KILL|ALRM) | M_[A-Z\d_]+(?:l|f\d*x?)
    | (?:U?(?:INT|LONG|LLONG|SHRT)|[SU]?CHAR|BOOL)_WIDTH | U?LONG_LONG_M(?:AX|IN) | HUGE_VAL_F\w+
    | (?:BOOL|NAME|LINE|IOV|NGROUPS|RE_DUP|RTSIG|SEM_VALUE|DELAYTIMER|EXPR_NEST|COLL_WEIGHTS
      |(?:HOST|LOGIN|TTY|CHARCLASS)_NAME|(?:MQ|AIO)_PRIO\w*|(?:BC|XATTR)_[A-Z]+)_MAX
    | NL_[A-Z]+MAX | MAX_(?:CANON|INPUT) | NZERO | PIPE_BUF | PTHREAD_\w+ | SNAN(?:[FL]\w*)?
    | FP_INT_\w+ | FD_(?:CLR|ISSET|SET|SETSIZE|ZERO) | NFDBITS | SEEK_(?:DATA|HOLE)
    | CLOCK_(?:MONOTONIC|REALTIME|BOOTTIME|TAI|[A-Z]+_CPUTIME)\w* | TIMER_ABSTIME
    | RENAME_(?:EXCHANGE|NOREPLACE|WHITEOUT) | L_ctermid | L_cuserid | P_tmpdir
    | (?:ADJ|MOD)_(?:CLK[AB]|(?:EST|MAX)ERROR|FREQUENCY|MICRO|NANO|OFFSET\w*|SETOFFSET|STATUS|TAI
      |TICK|TIMECONST)
    | STA_(?:CLK|CLOCKERR|DEL|[FP]LL|FREQHOLD|INS|MODE|NANO|PPS\w+|RONLY|UNSYNC)
    | W(?:(?:IF)?(?:CONTINUED|EXITED|SIGNALED|STOPPED)|EXITSTATUS|NOHANG|NOWAIT|UNTRACED|\w{4}SIG)
    | alloca | assert_perror | hto[bl]e\d\d | [bl]e\d\dtoh | strn?dupa | issubnormal | is[a-z]+_l
    | (?:is|to)ascii(?:_l)?
    | __cpp_(?:digit_separators|runtime_arrays|rvalue_reference|template_auto)
"""
_HOST_MACRO = (
    f"(?x){_STANDARD_MACRO} | {_VISUAL_STUDIO_MACRO if sys.platform == 'win32' else _GCC_MACRO}"
)
# Libraries that include <cuda.h> under nvcc, in some versions.
_WITH_CUDA_H = ("cub/", "thrust/", "cuda/", "cudaGL", "cudaProfiler", "npp", "nvjpeg", "nccl")
_SETTLE = "Give its value with -D, or undefine it with -U"


class HostConditions:
    def __init__(self, unit: Unit, options: Options) -> None:
        self._unit, self._options = unit, options

    def doubt_about(self, name: str) -> str | None:
        """Say why nvcc may have a macro, or a header with its brackets, that NVRTC has not."""
        if name.startswith(("<", '"')):
            if is_host_header(name[1:-1]) or _system_files(name[1:-1]):
                return f"the host's compiler may have {name}, and NVRTC has not"
        elif option := self._options.option_that_defines(name):
            return f"under nvcc, {option} may define {name}. {_SETTLE}"
        elif name not in HOST_MACROS and re.fullmatch(_HOST_MACRO, name):
            return f"{name} comes from the host's compiler or its headers. {_SETTLE}"
        elif header := self._macros_of_headers.get(name):
            return f"under nvcc, <{header}> may define {name}. {_SETTLE}"
        return None

    @functools.cached_property
    def _macros_of_headers(self) -> dict[str, str]:
        """Where this machine has the headers that NVRTC does without, see what they define."""
        included = sorted(set(self._unit.wrappers.values()))
        with_cuda_h = [each for each in included if each.startswith(_WITH_CUDA_H)]
        found = {"CUDA_VERSION": with_cuda_h[0]} if with_cuda_h else {}
        pending = list(filter(_is_emptied, included))
        seen = set(pending)
        while pending:
            macros, more = _system_header(header := pending.pop())
            found |= {name: header for name in macros if not name.startswith("_")}
            pending += sorted(more - seen)
            seen |= more
        ours = {*stand_ins.macros_for(self._unit), *HOST_MACROS, "NULL", "assert"} if found else ()
        return {name: header for name, header in found.items() if name not in ours}


def whatever_the_answers(translate: Translate) -> Outcome:
    """Give the outcome for the reader's answers, with a doubt if others might change its code."""
    outcome, questions = translate({})
    pending = _other_answers({}, questions) if outcome.code and not outcome.doubts else []
    variants = 1
    while pending:
        assumed, doubt = pending.pop()
        variants += 1
        other, questions = translate(assumed)
        if variants > _MOST_VARIANTS or other.doubts or _meaning(other) != _meaning(outcome):
            return outcome._replace(doubts=[doubt])
        pending += _other_answers(assumed, questions)
    return outcome


def _other_answers(
    assumed: Mapping[Question, bool], questions: Mapping[Question, OpenQuestion]
) -> list[tuple[dict[Question, bool], str]]:
    """For each question: the same answers before it, and the other answer to it."""
    same, others = dict(assumed), []
    for question, (answer, doubt) in itertools.islice(questions.items(), _MOST_VARIANTS):
        others.append(({**same, question: not answer}, doubt))
        same[question] = answer
    return others


def _meaning(outcome: Outcome) -> object:
    return outcome.ptx, outcome.lowered_names


def _is_emptied(header: str) -> bool:
    is_empty = STAND_IN_FOR.get(header) in ("host_only.h", "param.h") or is_host_header(header)
    return is_empty and header.endswith(".h")


@functools.lru_cache(1024)
def _system_files(header: str) -> list[Path]:
    folders = [_SYSTEM_HEADERS, *_SYSTEM_HEADERS.glob("*-linux-gnu")]
    return [folder / header for folder in folders if os.path.isfile(folder / header)]  # noqa: PTH113


@functools.cache
def _system_header(header: str) -> tuple[set[str], set[str]]:
    """Return the macros that a header of the host's defines, and the headers that it includes."""
    text = Text("".join(path.read_text(encoding="latin-1") for path in _system_files(header)))
    headers = (text.spelling(*span).strip('<"> \t') for span in text.arguments_of("include"))
    return {text.tokens[start] for start, _ in text.arguments_of("define")}, set(headers)
