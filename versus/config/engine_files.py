"""Checks and hashes the engine files that a side loads in place of building its engine."""

from pathlib import Path

from versus.base.errors import InputError
from versus.base.files import first_bytes, is_lfs_pointer, sha256
from versus.models.model import EngineFile


def read_engine_file(path: Path) -> EngineFile:
    """Hashes an engine file. Its format is not published, so only TensorRT can tell of damage inside it."""
    if not path.is_file():
        raise InputError(f"there is no engine file {path}\n  check the path, or build the engine")
    if not first_bytes(path):
        raise InputError(f"the engine file {path} is empty\n  copy it again, or build it again")
    if is_lfs_pointer(path):
        raise InputError(f"{path} is a Git LFS pointer, and not the engine itself\n  fetch it with `git lfs pull`")
    return EngineFile(path=str(path), digest=sha256([path]))
