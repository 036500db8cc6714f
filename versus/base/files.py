"""Atomic writes of files, their first bytes and their checksums, and a cheap test of whether they have changed."""

import hashlib
import os
import shutil
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

Stamp = list[tuple[int, int, int, int] | None]
_STAMPS: dict[tuple[Path, str], Stamp] = {}
"""The inode, size and times that files had when this process hashed them, by first path and checksum."""


@contextmanager
def written_whole(path: Path) -> Iterator[BinaryIO]:
    """Opens a file for an atomic write: whatever happens, `path` has its old content or all of the new."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{os.getpid()}-{threading.get_ident()}.partial")
    unnamed = _unnamed_file(path.parent)
    destination: Path | int = partial
    if unnamed is not None:
        destination = unnamed
    try:
        with open(destination, "wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
            if unnamed is not None:
                # Only with a descriptor for the folder does Python follow the link in /proc.
                os.link(f"/proc/self/fd/{unnamed}", partial, src_dir_fd=unnamed)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def _unnamed_file(folder: Path) -> int | None:
    """Opens a nameless file, which vanishes even after `kill -9`. Returns None where that is unsupported."""
    with suppress(AttributeError, OSError):
        return os.open(folder, os.O_TMPFILE | os.O_WRONLY, 0o666)
    return None


def write_text(path: Path, text: str) -> None:
    """Writes a UTF-8 text file atomically."""
    with written_whole(path) as file:
        file.write(text.encode(errors="replace"))


def copy_whole(source: Path, destination: Path) -> None:
    """Copies a file atomically."""
    with source.open("rb") as original, written_whole(destination) as copy:
        shutil.copyfileobj(original, copy)


def first_bytes(path: Path, count: int = 64) -> bytes:
    """The start of a file, which tells what kind of file it is."""
    with path.open("rb") as file:
        return file.read(count)


def is_lfs_pointer(path: Path) -> bool:
    """Whether a file is the short text that Git LFS leaves in place of a file which it has not fetched."""
    return first_bytes(path).startswith(b"version https://git-lfs")


def stamp(paths: Sequence[Path]) -> Stamp:
    """A value that changes once a file is written to, replaced or removed, even if its date is put back."""
    stamps: Stamp = []
    for path in paths:
        if path.exists():
            status = path.stat()
            stamps.append((status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns))
        else:
            stamps.append(None)
    return stamps


def sha256(paths: Sequence[Path]) -> str:
    """The SHA-256 of the files' contents, one after the other."""
    before, state = stamp(paths), hashlib.sha256()
    for path in paths:
        with path.open("rb") as file:
            while block := file.read(1 << 20):
                state.update(block)
    _STAMPS[paths[0], state.hexdigest()] = before
    return state.hexdigest()


def is_untouched(paths: Sequence[Path], checksum: str) -> bool:
    """Whether this process computed this checksum for the files, and they have not been changed since."""
    return _STAMPS.get((paths[0], checksum)) == stamp(paths)
