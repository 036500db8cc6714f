"""Checks where a file that the user named may be written: it may replace only an earlier file of its kind."""

import os
import re
from collections.abc import Callable
from pathlib import Path

from versus.base.errors import InputError
from versus.base.paths import absolute
from versus.base.tree import real
from versus.store.new_folder import SUBFOLDERS

_RUN_FILES = re.compile(r"run\.json|samples\.(jsonl|csv)|report\.(html|md|json)|reduced\.(onnx|data)|\.lock")
_RUN_SUBFOLDERS = re.compile("|".join([*SUBFOLDERS, "models", "inputs", "shards", "slurm", r"reduced-\w+"]))
_NOT_OF_A_RUN = (".xml", ".zip")


def destination(
    typed: str | Path, run_folder: str | Path, *, option: str, kind: str, is_of_kind: Callable[[Path], bool]
) -> Path:
    """Returns the path of the file to write, with links followed. Raises if writing there would lose anything.

    `run_folder` is the folder of the current run, which may not exist yet.
    """

    def refusal(cause: str) -> InputError:
        return InputError(f"{typed} {cause}\n  choose another file with {option}")

    path = real(absolute(typed))
    current_run = real(absolute(run_folder))
    if path.is_dir():
        raise refusal("is a folder")
    if current_run.is_relative_to(path):
        raise refusal("will be a folder, of the run")
    for parent in path.parents:
        if os.path.lexists(parent) and not parent.is_dir():
            raise refusal(f"cannot be written, since {parent} is not a folder")
    for parent in path.parents:
        is_a_run_folder = parent == current_run or (parent / "samples.jsonl").is_file()
        if is_a_run_folder and _belongs_to_a_run(path.relative_to(parent)):
            raise refusal("is a name that the run folder needs for itself")
    if os.path.lexists(path) and not (path.is_file() and is_of_kind(path)):
        raise refusal(f"exists, and is not an earlier {kind} from versus")
    return path


def _belongs_to_a_run(relative_path: Path) -> bool:
    """Whether a path inside a run folder is one that versus itself may write."""
    if any(_RUN_FILES.fullmatch(part) for part in relative_path.parts):
        return True
    is_in_a_subfolder = bool(_RUN_SUBFOLDERS.fullmatch(relative_path.parts[0]))
    return is_in_a_subfolder and relative_path.suffix not in _NOT_OF_A_RUN
