"""The locations of the data that ships with the package and of the cache, and the spelling of paths."""

import os
import re
from pathlib import Path

from platformdirs import user_cache_path

PACKAGE = Path(__file__).parents[1]


def shipped(folder: str) -> Path:
    """The path of `containers` or `model_lists`: inside an installed wheel, or beside the package in a checkout."""
    inside = PACKAGE / "data" / folder
    if inside.is_dir():
        return inside
    return PACKAGE.parent / folder


def cache() -> Path:
    """The folder for downloads and environments: $VERSUS_CACHE, or else the user's cache folder."""
    return Path(os.environ.get("VERSUS_CACHE") or user_cache_path("versus")).absolute()


def cached_models() -> Path:
    """The folder in the cache that holds downloaded models, generated models and FP16 copies."""
    return cache() / "models"


def as_file_name(text: str, longest: int) -> str:
    """Reduces any text to at most `longest` letters, digits, dots and dashes, for use in the name of a file."""
    return re.sub(r"[^A-Za-z0-9.]+", "-", text).strip("-.")[:longest]


def absolute(typed: str | Path, beside: Path | None = None) -> Path:
    """Makes a path absolute, starting from the folder `beside` or the working folder.

    Symbolic links stay unresolved, since an ONNX model's external data lies beside the link.
    """
    return ((beside or Path.cwd()) / os.path.expanduser(typed)).absolute()


def short(path: Path) -> str:
    """The path relative to the working folder if it lies inside it, or else the whole path."""
    if path.is_relative_to(Path.cwd()):
        return os.path.relpath(path)
    return str(path)


def nearest_existing(path: Path) -> Path:
    """An absolute path itself if anything is there, even a broken link, or else the nearest such path above it."""
    return next(place for place in (path, *path.parents) if os.path.lexists(place))
