"""Decides in which folder a script is meant to run: its own, or the one from which `versus init` was started."""

import os
from collections.abc import Mapping
from pathlib import Path

from versus.init.file_lookup import as_written
from versus.init.reading import UNKNOWN, Reading
from versus.init.scripts import read_script


def read_where_it_runs(text: str, path: Path, given: Mapping[str, str]) -> tuple[Reading, Reading]:
    """Reads a script as if run in each of the two folders. Returns the reading to use, and then the other one.

    The script's own folder is used, unless the working folder resolves more of it.
    """
    beside = read_script(text, path, path.parent, given)
    if path.parent == Path.cwd():
        return beside, beside
    here = read_script(text, path, Path.cwd(), given)
    if len(here.calls) >= len(beside.calls) and gap_count(here) < gap_count(beside):
        return here, beside
    return beside, here


def gap_count(reading: Reading) -> int:
    """Counts the unknown arguments and the missing model files in a script's trtexec calls."""
    gaps = sum(not os.path.exists(model) for model in _models(reading))
    for call in reading.calls:
        gaps += sum(UNKNOWN in argument for argument in call.arguments)
    return gaps


def doubt_of_the_folder(used: Reading, other: Reading) -> str | None:
    """Returns a warning if the script would find other models in the other folder, so that the choice matters."""
    taken = {os.path.realpath(model) for model in _models(used) if os.path.exists(model)}
    for model in _models(other):
        if os.path.exists(model) and os.path.realpath(model) not in taken:
            return f"CHECK: it was read as if run in {used.start}. If run in {other.start}, it builds {model}"
    return None


def _models(reading: Reading) -> list[str]:
    models = []
    for call in reading.calls:
        models += [as_written(call, path) for path in call.values_of("--onnx=")]
    return models
