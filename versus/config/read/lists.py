"""Reads the text of lists, review files and scripts, and tells a plain list from other files that name models."""

import re
import shlex
from pathlib import Path

import chardet

from versus.base.errors import InputError
from versus.base.files import first_bytes
from versus.base.limits import LARGEST_LIST_BYTES, MOST_CASES
from versus.base.units import show_bytes

_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252")
_WITHOUT_FILE_MARKS = str.maketrans("", "", "\ufeff\x1a")
"""Removes byte-order marks and DOS end-of-file marks, which `cat` and `copy` leave inside joined files."""
_QUOTES = {'"': '"', "'": "'", "“": "”", "\u2018": "\u2019"}
_INIT = "`versus init {}` makes a review file of it"
_OWN_FILE = "give -m the ONNX file that it is about"
_KINDS = {
    "a trtexec log": (rb"&&&& RUNNING TensorRT", _INIT),
    "a Python script": (
        rb"\A#!.*python|(?m:^(import \w|from [\w.]+ import ))",
        "give -m the ONNX file that it exports",
    ),
    "a Dockerfile": (rb"(?m)^FROM \S+", _OWN_FILE),
    "a script that calls trtexec": (rb"(?s)trtexec.*\s--onnx=", _INIT),
    "a shell script": (rb"\A#!\s*/", _INIT),
    "a DeepStream nvinfer configuration": (rb"(?m)^\[property\]\s*$", _INIT),
    "a Triton model configuration": (rb"(?m)^\s*(platform|backend|max_batch_size)\s*:\s", _INIT),
}
_BY_SUFFIX = {
    **dict.fromkeys([".sh", ".bash", ".bat", ".cmd", ".ps1"], ("a shell script", _INIT)),
    **dict.fromkeys([".json", ".yaml", ".yml", ".ini", ".cfg", ".pbtxt"], ("a configuration file", _OWN_FILE)),
    ".py": ("a Python script", "give -m the ONNX file that it exports"),
    ".log": ("a log", _INIT),
}
_HEAD_BYTES = 8192


def read_text(path: Path, largest: int = LARGEST_LIST_BYTES) -> str:
    """The text of a file in UTF-8, UTF-16 or Windows-1252."""
    if path.stat().st_size > largest:
        raise InputError(
            f"{path} is over {show_bytes(largest)}, too large to be read as text\n  a model's name must end in .onnx"
        )
    data = path.read_bytes()
    encoding = chardet.detect(data, max_bytes=LARGEST_LIST_BYTES, include_encodings=_ENCODINGS)["encoding"]
    if encoding is None and b"\0" in data:
        raise InputError(f"{path} is neither an ONNX model nor text\n  save a list or a script as UTF-8")
    if encoding and "16" in encoding and re.search(rb"trtexec|\.onnx", data):
        # PowerShell's `>` writes UTF-16, and its Add-Content does not. The builds that were added would go unseen.
        raise InputError(f"{path} is in UTF-16, but has lines in another encoding\n  write the whole file as UTF-8")
    # chardet names no encoding for ASCII or Windows-1252 with many control codes, such as a terminal's colours.
    return path.read_text(encoding or "cp1252", errors="replace").translate(_WITHOUT_FILE_MARKS)


def is_protobuf(path: Path) -> bool:
    """Whether the file starts as an ONNX model does: with its IR version, which is protobuf field 1."""
    return first_bytes(path, 1) == b"\x08"


def refuse_if_neither_model_nor_list(path: Path) -> None:
    """Raises InputError, with advice, if a file given to -m is a script, a log or a configuration file."""
    if path.suffix.lower() in (".onnx", ".toml") or is_protobuf(path):
        return
    recognized = _recognize(path)
    if recognized:
        kind, fix = recognized
        raise InputError(f"{path} is {kind}, not a model or a list of models\n  {fix.format(shlex.quote(str(path)))}")


def _recognize(path: Path) -> tuple[str, str] | None:
    """The kind of a script, log or configuration file, and advice for its user. Its content counts before its name."""
    without_comments = re.sub(rb"(?m)^#(?!!).*", b"", first_bytes(path, _HEAD_BYTES))
    for kind, (sign, fix) in _KINDS.items():
        if re.search(sign, without_comments):
            return kind, fix
    return _BY_SUFFIX.get(path.suffix.lower())


def _without_comment(text: str) -> str:
    return re.sub(r"(^|\s)#.*", "", text).strip()


def _item_in(line: str, where: str) -> str:
    """The text between a line's quotes if it starts with one, or else the line without its comment."""
    if line[:1] in _QUOTES:
        item, closing, rest = line[1:].partition(_QUOTES[line[0]])
        # A comma may be left from a list in another language.
        if rest := _without_comment(rest).strip(",;"):
            raise InputError(
                f"{where}: {rest!r} follows the closing quote\n"
                "  give one model a line, with its whole path in the quotes; its settings go in a review file"
            )
        if closing:
            return item
    return _without_comment(line)


def read_plain(path: Path) -> list[tuple[int, str]]:
    """Reads a plain-text model list into the line number and text of each item, without comments and quotes."""
    items = []
    for number, line in enumerate(read_text(path).split("\n"), 1):
        item = _item_in(line.strip(), f"{path}, line {number}")
        if item:
            items.append((number, item))
            check_length(path, len(items))
    return items


def check_length(path: Path, items: int) -> None:
    """Raises InputError if a model list has more items than a run may have."""
    if items > MOST_CASES:
        raise InputError(f"{path} lists over {MOST_CASES:,} models\n  name fewer, or split them over several runs")
