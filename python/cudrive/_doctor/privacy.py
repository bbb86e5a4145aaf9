"""Makes the report safe to paste into a public issue."""

from __future__ import annotations

import contextlib
import dataclasses
import os
import re
import string
import sys
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any
from urllib.parse import quote

from cudrive._doctor.report import Finding, Report

_HIDDEN, _USER = "<hidden>", "<user>"

_OWN_PREFIXES = ("CUDRIVE_", "PYCUDA_")
# These hold numbers, keywords or paths. Any other variable is listed without its value, if at all.
_SHOWN = re.compile(
    r"CUDRIVE_(ARRAY_CACHE|CACHE_DIR|CACHE_LIMIT|CHECK_ARGS|COMPILER|DRIVER|NVRTC)"
    r"|CUDRIVE_(SIM_(CHECK|DEVICES|FAULT|GPU|MEMORY|VERSION)|TRACE|TRACE_DEVICE)"
    r"|PYCUDA_CACHE_DIR|CUDA_(DEVICE|HOME|PATH|VISIBLE_DEVICES)|LD_(LIBRARY_PATH|PRELOAD)"
    r"|NVIDIA_(DRIVER_CAPABILITIES|VISIBLE_DEVICES)"
)
_OPTION_LISTS = ("PYCUDA_DEFAULT_NVCC_FLAGS", "NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS")
# Only names that are listed are shown, as a word that looks like an option may be part of a value.
_OPTION_NAME = re.compile(
    r"-[DUI]|--?(G|g|O\d|lineinfo|use_fast_math|arch|code|gencode|std|ftz|fmad|rdc|maxrregcount"
    r"|ccbin|include|isystem|define-macro|Xcompiler|Xptxas)(=|$)"
)
_STEPS_THAT_USE_OPTIONS = ("compile", "launch")
_SHORT = 3  # A text this short turns up by chance.

_SEPARATOR = r"[\\/]+"  # A quoted path has its backslashes doubled.
# Anybody's folder: another user's, a short name such as JOHNDO~1, or Windows' as WSL sees it.
_ANY_HOME = rf"(?P<homes>{_SEPARATOR}(?:home|Users){_SEPARATOR})(?:[^\\/:;,'\"()\n]|\b'\b)+"


def safe_report(findings: dict[str, Finding]) -> Report:
    """Report the findings and the environment, less home folders, user names and private values."""
    environment, option_words, private_values = {}, [], []
    for name, value in sorted(os.environ.items()):
        if _SHOWN.fullmatch(name):
            environment[name] = value
        elif name in _OPTION_LISTS:
            options = list(map(_name_and_value, value.split()))
            environment[name] = " ".join(start + (rest and _HIDDEN) for start, rest in options)
            option_words += [word for _, rest in options for word in re.split(r"\W", rest)]
            private_values += [rest for _, rest in options if len(rest) > _SHORT]
        elif name.startswith(_OWN_PREFIXES):
            environment[name] = _HIDDEN
            private_values.append(value)

    anonymous = _anonymiser()

    def safe(step: str, finding: Finding) -> Finding:
        fields = _each_string(dataclasses.asdict(finding), anonymous)
        if finding.status == "failed":  # Only a failure quotes what other programs have said.
            words = private_values + (option_words if step in _STEPS_THAT_USE_OPTIONS else [])
            fields["summary"] = re.sub(
                _any_word([*map(anonymous, words)]), _HIDDEN, fields["summary"]
            )
        return Finding(**fields)

    return Report(
        {step: safe(step, finding) for step, finding in findings.items()},
        _each_string(environment, anonymous),
    )


def _name_and_value(option: str) -> tuple[str, str]:
    end = name.end() if (name := _OPTION_NAME.match(option)) else 0
    return option[:end], option[end:]


def _anonymiser() -> Callable[[str], str]:
    homes, users = _homes_and_users()
    pattern = re.compile(
        rf"(?P<own>(?<![\w.])(?:{_any_of(homes)})(?![\w-]|\.\w))|{_ANY_HOME}|{_any_word(users)}",
        re.IGNORECASE,
    )

    def replacement(match: re.Match[str]) -> str:
        if match["own"]:
            return "~"
        if match["homes"]:
            return match["homes"] + _USER
        # A user may be called root or nvidia. Outside a path, that is only a word.
        before, after = match.string[: match.start()], match.string[match.end() :]
        is_in_path = re.search(r"[\\/]\S*\Z", before) or re.match(r"\S*[\\/]", after)
        return _USER if is_in_path else match[0]

    return lambda text: pattern.sub(replacement, text)


def _homes_and_users() -> tuple[list[str], list[str]]:
    users = [os.environ.get(name, "") for name in ("USER", "LOGNAME", "USERNAME", "SUDO_USER")]
    homes = [os.environ.get(name, "") for name in ("HOME", "USERPROFILE")]
    homes.append(os.environ.get("HOMEDRIVE", "") + os.environ.get("HOMEPATH", ""))
    if sys.platform != "win32":
        import pwd

        with contextlib.suppress(KeyError):  # A container's user may have no entry.
            account = pwd.getpwuid(os.getuid())
            homes.append(account.pw_dir)
            users.append(account.pw_name)
    # A container's home may be the root folder, which names nobody.
    homes = [home.rstrip("/\\") for home in homes if Path(home).name]
    homes += [os.path.realpath(home) for home in homes]
    return homes, users + [re.split(_SEPARATOR, home)[-1] for home in homes]


def _any_word(words: list[str]) -> str:
    """A short word counts only if it stands alone, and a long one inside others too."""
    long = (word for word in words if len(word) > _SHORT)
    return rf"{_any_of(long)}|(?<![^\W_])(?:{_any_of(words)})(?![^\W_])"


def _any_of(texts: Iterable[str]) -> str:
    """A pattern for each text as it is, as Python quotes it, and as compilers' messages have it."""
    spellings = {
        spelling
        for text in filter(None, texts)
        for spelling in (
            text,
            repr(text)[1:-1],
            ascii(text)[1:-1],
            quote(os.fsencode(text), safe=string.punctuation + " "),
        )
    }
    parts = (re.split(_SEPARATOR, each) for each in sorted(spellings, key=len, reverse=True))
    return "|".join(_SEPARATOR.join(map(re.escape, each)) for each in parts) or "(?!)"


def _each_string(value: Any, change: Callable[[str], str]) -> Any:
    if isinstance(value, dict):
        return {key: _each_string(item, change) for key, item in value.items()}
    if isinstance(value, list):
        return [_each_string(item, change) for item in value]
    return change(value) if isinstance(value, str) else value
