"""Checks and hashes the engine files that a side loads in place of building its engine."""

from pathlib import Path

from versus.base.errors import InputError
from versus.base.files import sha256
from versus.models.model import EngineFile

_GIT_LFS_POINTER = b"version https://git-lfs"


def read_engine_file(path: Path) -> EngineFile:
    """Hashes an engine file. Its format is not published, so only TensorRT can tell of damage inside it."""
    if not path.is_file():
        raise InputError(f"there is no engine file {path}\n  check the path, or build the engine")
    with path.open("rb") as file:
        start = file.read(len(_GIT_LFS_POINTER))
    if not start:
        raise InputError(f"the engine file {path} is empty\n  copy it again, or build it again")
    if start == _GIT_LFS_POINTER:
        raise InputError(f"{path} is a Git LFS pointer, and not the engine itself\n  fetch it with `git lfs pull`")
    return EngineFile(path=str(path), digest=sha256([path]))
