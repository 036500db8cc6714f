"""Reads a path as it is written in a list or a review file, which may have been typed on Windows."""

import os
import re
from pathlib import Path

from versus.base.errors import InputError
from versus.base.paths import absolute

DRIVE = re.compile(r"[A-Za-z]:[\\/]")
"""Matches the start of an absolute path of Windows."""
_ESCAPED = re.compile(r"[\b\t\n\f\r]")
"""Matches what TOML makes of a backslash before b, t, n, f or r in double quotes."""


def with_slashes(text: str, folder: Path | None) -> str:
    """Returns a path or a glob with slashes for its backslashes, unless they are part of a file's name.

    `folder` is that of the file which has the path. None stands for a flag, whose path is left as it is.
    """
    if folder is None or os.path.lexists(absolute(text, folder)):
        return text
    converted = text.replace("\\", "/")
    if os.path.lexists(absolute(converted, folder)):
        return converted
    # What is left is a glob, a file that is yet to be written, or a mistake.
    if DRIVE.match(text):
        raise InputError(f"{text!r} is a path on a drive of Windows\n  write it from the folder {folder}")
    if "/" in text:
        return text
    if _ESCAPED.search(text):
        raise InputError(
            f"the path {text!r} has a tab or a line break, as \\t and \\n are in TOML's double quotes\n"
            "  write it with / between its folders"
        )
    return converted


def path_in(text: str, folder: Path | None) -> Path:
    """The absolute path that a text means in a file of `folder`, or as a flag if that is None."""
    return absolute(with_slashes(text, folder), folder)
