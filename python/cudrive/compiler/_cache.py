"""The compile cache: checksummed files, written atomically, that processes share without locks."""

import contextlib
import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from cudrive._patterns import lazy_regex

CacheDir = str | os.PathLike[str] | bool | None

_FORMAT = "cudrive-cache-2"
_DEFAULT_LIMIT_MIB = 1024
_CHECKSUM_SIZE = 32
# Each shard gets an equal part of the limit, so that a write lists only a part of the cache.
_SHARDS = "0123456789abcdef"
# The folder may be the user's own or PyCUDA's, so nothing else in it is counted or removed.
_OUR_FILE = lazy_regex(r"[0-9a-f]{64}\.(kernel|[0-9a-f]+\.partial)")


class CacheInfo(NamedTuple):
    """The compile cache's folder, its number of entries, their size, and the limit on that."""

    path: str
    entries: int
    size_bytes: int
    limit_bytes: int


def cache_info() -> CacheInfo:
    """Describe the compile cache that is used when no ``cache_dir`` is given."""
    folder = _default_folder()
    sizes = [size for digit in _SHARDS for _, size, _ in _files_in(_shard(folder, digit))]
    return CacheInfo(str(folder), len(sizes), sum(sizes), _limit_bytes())


def clear_cache() -> int:
    """Empty the compile cache, and return the number of entries removed."""
    folder = _default_folder()
    paths = [path for digit in _SHARDS for _, _, path in _files_in(_shard(folder, digit))]
    for path in paths:
        path.unlink(missing_ok=True)
    return len(paths)


class Entry:
    """The place of one result in the cache. Where there is no usable cache it holds nothing."""

    def __init__(self, cache_dir: CacheDir, key: Iterable[object]) -> None:
        self._path = None
        if folder := folder_for(cache_dir):
            name = digest(ascii([_FORMAT, *key]).encode()).hex()
            self._path = _shard(folder, name[0]) / f"{name}.kernel"

    def read(self) -> bytes | None:
        if self._path is None:
            return None
        try:
            stored = self._path.read_bytes()
        except OSError:
            return None
        checksum, content = stored[:_CHECKSUM_SIZE], stored[_CHECKSUM_SIZE:]
        if checksum != digest(self._path.name.encode() + content):
            return None
        with contextlib.suppress(OSError):
            os.utime(self._path)  # Eviction goes by this time.
        return content

    def write(self, content: bytes) -> None:
        if self._path is None:
            return
        allowance = _limit_bytes() // len(_SHARDS)
        shard = self._path.parent
        partial = self._path.with_suffix(f".{os.urandom(8).hex()}.partial")
        try:
            shard.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            shard.mkdir(exist_ok=True)
            partial.write_bytes(digest(self._path.name.encode() + content) + content)
            partial.replace(self._path)
            _evict(_files_in(shard), allowance)
        except OSError:
            with contextlib.suppress(OSError):
                partial.unlink()


def folder_for(cache_dir: CacheDir) -> Path | None:
    if cache_dir is False or "PYCUDA_DISABLE_CACHE" in os.environ:
        return None
    return _default_folder() if cache_dir is True or not cache_dir else Path(cache_dir)


def first_lines(folder: Path) -> Iterator[bytes]:
    """Give the start of each entry in a cache, unchecked."""
    for digit in _SHARDS:
        for _, _, path in _files_in(_shard(folder, digit)):
            with contextlib.suppress(OSError), path.open("rb") as file:
                file.seek(_CHECKSUM_SIZE)
                yield file.readline()


def digest(data: bytes) -> bytes:
    import hashlib

    return hashlib.sha256(data).digest()


def _default_folder() -> Path:
    chosen = os.environ.get("CUDRIVE_CACHE_DIR") or os.environ.get("PYCUDA_CACHE_DIR")
    if chosen:
        return Path(chosen).expanduser()
    import platformdirs

    return platformdirs.user_cache_path("cudrive", appauthor=False)


def _limit_bytes() -> int:
    text = os.environ.get("CUDRIVE_CACHE_LIMIT") or str(_DEFAULT_LIMIT_MIB)
    if not text.isdecimal():
        raise ValueError(f"CUDRIVE_CACHE_LIMIT is {text!r}; it takes a whole number of MiB")
    return int(text) << 20


def _shard(folder: Path, digit: str) -> Path:
    return folder / f"kernels-{digit}"


def _files_in(shard: Path) -> list[tuple[int, int, Path]]:
    """List the time of last use, the size and the path of our files."""
    files = []
    with contextlib.suppress(OSError), os.scandir(shard) as listing:
        for file in listing:
            if _OUR_FILE.fullmatch(file.name):
                with contextlib.suppress(FileNotFoundError):  # Another process evicted it.
                    status = file.stat()
                    files.append((status.st_mtime_ns, status.st_size, Path(file.path)))
    return files


def _evict(files: Sequence[tuple[int, int, Path]], allowance: int) -> None:
    for _, size, path in sorted(files, reverse=True):
        if size <= allowance:
            allowance -= size
        else:
            with contextlib.suppress(OSError):
                path.unlink()
