"""Names folders to NVRTC, which on Windows opens files through the legacy code page."""

import atexit
import contextlib
import ctypes
import os
import sys
import threading
from pathlib import Path

from cudrive.compiler._errors import CompileError

_copies: dict[Path, Path] = {}
_copying = threading.Lock()


def _spell(folder: Path) -> str | None:
    """The name by which NVRTC can open `folder`, if there is one."""
    name = str(folder)
    if sys.platform == "win32" and not name.isascii():
        # On a volume that keeps no 8.3 names, this gives the long name back.
        short = ctypes.create_unicode_buffer(32768)
        if ctypes.windll.kernel32.GetShortPathNameW(name, short, len(short)):
            name = short.value
        try:
            return name.encode("mbcs").decode(errors="surrogateescape")
        except UnicodeEncodeError:
            return None
    return name


def spell_installed_folder(folder: Path) -> str:
    """Spell a folder whose headers do not change, or else a copy that lasts until exit."""
    if name := _spell(folder):
        return name
    with _copying:
        original = next((each for each in _copies if folder.is_relative_to(each)), folder)
        if original not in _copies:
            _copies[original] = _copy(original)
        return str(_spell(_copies[original] / folder.relative_to(original)))


def _copy(folder: Path) -> Path:
    import shutil
    import tempfile

    # The user's temporary folder holds the user's name, which is often the cause.
    places = [tempfile.gettempdir(), os.environ.get("PROGRAMDATA"), os.environ.get("PUBLIC")]
    for place in places:
        if place and _spell(Path(place)):
            with contextlib.suppress(OSError):
                home = tempfile.mkdtemp(prefix="cudrive-", dir=place)
                atexit.register(shutil.rmtree, home, ignore_errors=True)
                return Path(shutil.copytree(folder, Path(home, "include")))
    raise CompileError(
        f"NVRTC cannot open the headers in {folder}, whose name has letters outside Windows' code "
        "page, and they could not be copied. Set TEMP to a folder with a plain name and free space"
    )
