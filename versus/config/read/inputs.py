"""Reads --inputs: files, folders, globs, and trtexec's `name:file.bin`."""

import glob
import os
import re
from pathlib import Path

from versus.base.errors import InputError
from versus.base.limits import MOST_INPUT_FILES
from versus.base.paths import absolute
from versus.config.read.paths import with_slashes
from versus.config.read.raw_value import RawValue
from versus.inputs.files import FORMS
from versus.models.request import InputSource

_SUFFIXES = (".npz", ".npy", ".json", ".pb", ".bin")


def read_input_files(raw: RawValue) -> list[InputSource] | None:
    """The files that --inputs names, each once, with the name of its input tensor where one is given."""
    sources = []
    if raw.is_table:
        for name, path in raw.pairs():
            sources += _named(raw, name, path)
    else:
        for text in raw.texts():
            sources += _sources_in(raw, text)
    distinct = list(dict.fromkeys(sources))
    if len(distinct) > MOST_INPUT_FILES:
        raise InputError(f"{raw.name} names over {MOST_INPUT_FILES:,} files\n  give fewer")
    return distinct or None


def _sources_in(raw: RawValue, text: str) -> list[InputSource]:
    """The files of one use of --inputs, which is a path or glob, or else a comma-separated list of NAME:FILE."""
    paths = _expand(text, raw.origin.folder)
    if paths:
        return [InputSource(path=str(path)) for path in paths]
    sources = []
    items = re.findall(r"(?:'[^']*'|[^,])+", text) or [text]
    for item in items:
        # As in trtexec, the name runs to the last colon, and may be in single quotes.
        name, _, path = item.strip().rpartition(":")
        sources += _named(raw, name.strip("'"), path)
    return sources


def _named(raw: RawValue, name: str, path: str) -> list[InputSource]:
    """The files at a path, marked as values for the input tensor `name`. Raises InputError if there are none."""
    files = _expand(path, raw.origin.folder)
    if not files:
        raise InputError(f"{raw.name}: there is no file of inputs at {absolute(path, raw.origin.folder)}\n  {FORMS}")
    return [InputSource(path=str(file), name=name or None) for file in files]


def _expand(text: str, folder: Path | None) -> list[Path]:
    """The files that a path, folder or glob stands for, with numbered ones in numeric order."""
    if not text or "\0" in text:
        return []
    text = with_slashes(text, folder)
    path = absolute(text, folder)
    if os.path.lexists(path):
        matches = [path]
    else:
        pattern = os.path.join(glob.escape(str(folder or Path.cwd())), os.path.expanduser(text))
        matches = [Path(match) for match in glob.glob(pattern, recursive=True)]
    files = []
    for match in matches:
        if match.is_dir():
            files += _inside(match)
        else:
            files.append(match)
    return sorted(files, key=_naturally)


def _inside(folder: Path) -> list[Path]:
    """The files of inputs in a folder. ONNX's test data keeps expected outputs there too, which are left out."""
    onnx_test_inputs = [*folder.glob("input_*.pb"), *folder.glob("test_data_set_*/input_*.pb")]
    if onnx_test_inputs:
        return onnx_test_inputs
    return [path for path in folder.iterdir() if path.suffix.lower() in _SUFFIXES and not path.name.startswith(".")]


def _naturally(path: Path) -> list[tuple[str, int]]:
    """A sort key by which sample 10 comes after sample 9."""
    return [(text, int(number or -1)) for text, number in re.findall(r"(\D*)(\d{0,18})", str(path))]
