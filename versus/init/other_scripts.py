"""Finds the scripts that may build an engine: those in a folder, and those that a command runs."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from versus.base.errors import InputError
from versus.base.files import first_bytes
from versus.base.limits import LARGEST_LIST_BYTES
from versus.config.read.lists import read_text
from versus.init.deepstream.files import is_configuration
from versus.init.reading import UNKNOWN, Call, joined, may_build, on_host

_INTERPRETERS = re.compile(r"(ba|da|z)?sh|python[0-9.]*|sbatch|pwsh|powershell|call")
_SHELL_SUFFIXES = (".sh", ".bash", ".bat", ".cmd", ".ps1")
_NOT_THE_TEAMS = ("site-packages", "node_modules", "__pycache__")
_HIDDEN_BUT_THE_TEAMS = (".ci", ".github", ".circleci")
_MAY_INCLUDE = re.compile(r".*\.(sh|bash|mk)|(GNU)?[Mm]akefile")
INCLUDES_A_FILE = re.compile(r"(?m)^\s*(source|\.|-?include) ")


def _text_of(path: Path) -> str:
    """Reads a file's text in order to search it. Returns "" for a binary, missing or very large file."""
    if not os.path.isfile(path) or not os.access(path, os.R_OK) or path.stat().st_size > LARGEST_LIST_BYTES:
        return ""
    # Nearly every binary file has these near its start, and a text has not, even in UTF-16.
    if b"\0\0\0" in first_bytes(path, 1024):
        return ""
    try:
        return read_text(path)
    except InputError:
        # A file that holds a build is not passed over because it cannot be read.
        if b"--onnx=" in path.read_bytes():
            raise
        return ""


def files_that_may_build(folder: Path) -> Iterator[tuple[Path, str]]:
    """Yields the path and text of each file under a folder that mentions a builder, or includes another script."""
    for parent, folders, files in os.walk(folder):
        folders[:] = sorted(name for name in folders if _is_the_teams(name))
        for name in sorted(files):
            path = Path(parent, name)
            # A review file names the lines that it came from, and a model may name its builder.
            if path.suffix.lower() in (".onnx", ".toml", ".pbtxt"):
                continue
            text = _text_of(path)
            includes_a_file = _MAY_INCLUDE.fullmatch(name) and INCLUDES_A_FILE.search(text)
            if may_build(text) or includes_a_file or is_configuration(path, text):
                yield path, text


def _is_the_teams(folder: str) -> bool:
    """Whether a folder of this name may hold the user's own scripts, and not installed packages or hidden state."""
    return folder in _HIDDEN_BUT_THE_TEAMS or not (folder.startswith(".") or folder in _NOT_THE_TEAMS)


def runs_a_build_script(name: str, words: list[str], place: Call) -> bool:
    """Whether a command runs make, a script on its standard input, a missing script, or one that mentions a builder."""
    if name in ("make", "gmake", "parallel") or (name in ("xargs", "ssh") and {"sh", "bash"} & set(words)):
        return True
    file = words[0]
    if _INTERPRETERS.fullmatch(name):
        operands = [word for word in words[1:] if not word.startswith("-")]
        if not operands:
            # A shell with no file to run reads its standard input.
            return name.endswith("sh")
        file = operands[0]
    path = on_host(joined(place.folder, file), place.mounts)
    if UNKNOWN in path or not os.path.isfile(path):
        return file.endswith(_SHELL_SUFFIXES) or (file != words[0] and UNKNOWN in file)
    text = _text_of(Path(path))
    return may_build(text) or any(f"{suffix}\n" in text or f"{suffix} " in text for suffix in _SHELL_SUFFIXES)
