"""Recognises a run's files in other folders, without reading large files whole."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from versus.models.model import Attachment, ModelFile
from versus.store.run import Run

_MOST_BYTES_TO_HASH = 16 << 20
_BLOCKS_TO_COMPARE, _BLOCK_BYTES = 32, 1 << 14


class Move(NamedTuple):
    """A folder's former path and its present one."""

    old: Path
    new: Path

    @property
    def has_moved(self) -> bool:
        return self.old != self.new

    def new_path(self, path: str) -> str | None:
        """Returns the present path of a file that lay in the folder, or None if the file lay elsewhere."""
        if not Path(path).is_relative_to(self.old):
            return None
        return str(self.new / Path(path).relative_to(self.old))


def hashed_files(run: Run) -> list[Attachment]:
    """Lists each file of a run whose digest was recorded, once."""
    models = list(run.models)
    if run.reduction:
        models.append(run.reduction.source)
    files: dict[str, Attachment] = {}
    for model in models:
        files |= {file.path: file for file in model.attachments() if file.digest}
    return list(files.values())


def seems_to_be_at(file: Attachment, path: str) -> bool:
    """Whether a recorded file lies at `path`, as far as a quick look can tell.

    A small file is hashed, and a large one goes by its size. Every command that uses a file checks its digest.
    """
    candidate = file.but(path=path)
    if not _is_readable(candidate):
        return False
    size = sum(part.stat().st_size for part in candidate.paths())
    if isinstance(file, ModelFile) and file.size not in (0, size):
        return False
    # Where the former file is still there and differs, only the digest tells which of the two was measured.
    has_a_rival = _is_readable(file) and not all(map(_agree_in_places, file.paths(), candidate.paths()))
    if size <= _MOST_BYTES_TO_HASH or has_a_rival:
        return candidate.is_unchanged()
    return True


def _is_readable(file: Attachment) -> bool:
    return all(os.path.isfile(part) and os.access(part, os.R_OK) for part in file.paths())


def _agree_in_places(first: Path, second: Path) -> bool:
    """Whether two files have the same size, and the same bytes in a few blocks that are spread over them."""
    size = first.stat().st_size
    if size != second.stat().st_size:
        return False
    with first.open("rb") as one, second.open("rb") as other:
        for offset in range(0, size, max(size // _BLOCKS_TO_COMPARE, _BLOCK_BYTES)):
            if os.pread(one.fileno(), _BLOCK_BYTES, offset) != os.pread(other.fileno(), _BLOCK_BYTES, offset):
                return False
    return True


def inferred_move(files: Sequence[Attachment], roots: Sequence[Path]) -> Move | None:
    """Works out which folder has become one of `roots`, for a run of format 1 to 3, which did not record its place.

    Each file is sought under each root by ever shorter ends of its path. The move that explains most files wins.
    """
    moves: list[Move] = []
    for file in files:
        if any(move.new_path(file.path) for move in moves):
            continue
        if move := _move_of(file, roots):
            moves.append(move)

    def files_explained(move: Move) -> int:
        return len([file for file in files if move.new_path(file.path)])

    return max(moves, key=files_explained, default=None)


def _move_of(file: Attachment, roots: Iterable[Path]) -> Move | None:
    """Returns the first move to one of `roots` that leads to the file, or None if none does."""
    parts = Path(file.path).parts
    for root in roots:
        for depth in range(2, len(parts)):
            path = os.path.join(root, *parts[depth:])
            if os.path.isfile(path) and (path == file.path or seems_to_be_at(file, path)):
                return Move(Path(*parts[:depth]), root)
    return None
