"""Puts a child process's exit code into words."""

from __future__ import annotations

import signal

_WINDOWS_STATUSES = {
    0xC0000005: "access violation",
    0xC0000006: "a page could not be read",
    0xC000001D: "illegal instruction",
    0xC000007B: "a DLL is damaged or for another architecture",
    0xC0000094: "integer division by zero",
    0xC00000FD: "stack overflow",
    0xC0000135: "a DLL was not found",
    0xC0000139: "a DLL lacks an entry point",
    0xC000013A: "Ctrl-C",
    0xC0000142: "a DLL failed to initialise",
    0xC0000374: "heap corruption",
    0xC0000409: "abort or stack overrun",
}
_LOWEST_WINDOWS_STATUS = 0x40000000


def describe_exit(code: int) -> str:
    """Finish the sentence "The process ..." for the `returncode` of a subprocess."""
    if code < 0:
        names = {member.value: member.name for member in signal.Signals}
        return f"was killed by {names.get(-code, f'signal {-code}')}"
    if code >= _LOWEST_WINDOWS_STATUS:
        meaning = f" ({_WINDOWS_STATUSES[code]})" if code in _WINDOWS_STATUSES else ""
        return f"crashed with Windows status 0x{code:08X}{meaning}"
    return f"exited with code {code}"
