"""Words the `versus init --record` command that would carry over the builds of a file which is not understood."""

import os
import shlex
from pathlib import Path

from versus.init.scripts import asks_for_plain_sh, language_of

_RECORD = "versus init --record --"
_MAKEFILE_NAMES = ("Makefile", "makefile", "GNUmakefile")


def how_to_record(path: Path, text: str, folder: Path) -> str:
    """Returns the advice for one file, which is to be run in `folder`. A Makefile always runs in its own."""
    language = language_of(path, text)
    if language == "make":
        words = ["make", "-B"]
        if path.parent != Path.cwd():
            words += ["-C", _argument(path.parent, Path.cwd())]
        if path.name not in _MAKEFILE_NAMES:
            words += ["-f", _argument(path, path.parent)]
        command = f"{_RECORD} {shlex.join(words)}"
        return f"To carry over all that {path.name} builds, run this with your usual targets: {command}"
    if language not in ("shell", "python"):
        return f"To carry over what {path.name} builds, give init a log of trtexec, or run: {_RECORD} YOUR_COMMAND"
    interpreter = {"shell": "bash", "python": "python3"}[language]
    if language == "shell" and asks_for_plain_sh(text):
        interpreter = "sh"
    command = f"{_RECORD} {interpreter} {shlex.quote(_argument(path, folder))}"
    if folder != Path.cwd():
        command = f"cd {shlex.quote(_argument(folder, Path.cwd()))} && {command}"
    return f"To carry over all that {path.name} builds, run this with your usual arguments: {command}"


def _argument(path: Path, folder: Path) -> str:
    """Returns a path as seen from a folder, in a form that no program takes for an option."""
    relative = os.path.relpath(path, folder)
    if relative.startswith("-"):
        return f"./{relative}"
    return relative
