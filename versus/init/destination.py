"""Checks the path of a new review file, before any work is done for it."""

import os
from pathlib import Path

from versus.base.errors import InputError
from versus.base.paths import absolute, nearest_existing


def new_review_path(out: str) -> Path:
    """The path that --out names. Raises unless a new review file can be written there."""
    path = absolute(out)
    if path.suffix.lower() != ".toml":
        raise InputError(f"--out {out}: the name of a review file ends in .toml\n  for example: --out review.toml")
    if os.path.lexists(path):
        raise already_exists(out)
    folder = nearest_existing(path)
    if not folder.is_dir() or not os.access(folder, os.W_OK):
        raise InputError(f"--out {out}: cannot write in {folder}\n  choose a folder of your own")
    return path


def already_exists(out: str) -> InputError:
    return InputError(f"{out} exists, and versus overwrites nothing\n  choose another name with --out")
