"""Reads model lists, plain or TOML, however they were saved."""

import re
import sys
from pathlib import Path
from typing import Any

import chardet
from pydantic import ValidationError

from versus.errors import InputError, raise_all, suggest
from versus.limits import LARGEST_LIST_BYTES, MOST_CASES
from versus.record import Record
from versus.units import show_bytes

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

FORMAT = 1
_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252")
_QUOTES = {'"': '"', "'": "'", "“": "”", "\u2018": "\u2019"}
ShapeText = str | dict[str, str | int | list[int]]


class Entry(Record):
    """One `[[model]]` table."""

    name: str | None = None
    path: str | None = None
    url: str | list[str] | None = None
    sha256: str | None = None
    repo: str | None = None
    file: str | None = None
    revision: str = "main"
    starter: str | None = None
    dims: dict[str, int | str] = {}
    shapes: ShapeText = ""
    min_shapes: ShapeText = ""
    opt_shapes: ShapeText = ""
    max_shapes: ShapeText = ""
    values: ShapeText = ""
    plugins: list[str] | dict[str, str | list[str]] = []
    files: dict[str, str] = {}


def read_text(path: Path) -> str:
    if path.stat().st_size > LARGEST_LIST_BYTES:
        raise InputError(
            f"{path} is over {show_bytes(LARGEST_LIST_BYTES)}, too large for a model list\n"
            "  a model's name must end in .onnx"
        )
    data = path.read_bytes().rstrip(b"\x1a")
    encoding = chardet.detect(data, max_bytes=LARGEST_LIST_BYTES, include_encodings=_ENCODINGS)["encoding"]
    if encoding is None:
        raise InputError(f"{path} is neither an ONNX model nor a list of models\n  save a list as UTF-8 text")
    # Lists that were joined with `cat` or DOS's `copy` hold marks from the start and the end of each file.
    return path.read_text(encoding, errors="replace").replace("\ufeff", "").rstrip("\x1a")


def read_plain(path: Path) -> list[tuple[int, str]]:
    """The line number and text of each item, without comments and quotes."""
    items = []
    for number, raw in enumerate(read_text(path).split("\n"), 1):
        line = raw.strip()
        closing = line.find(_QUOTES[line[0]], 1) if line[:1] in _QUOTES else -1
        item = line[1:closing] if closing > 0 else re.sub(r"(^|\s)#.*", "", line).strip()
        if item:
            items.append((number, item))
            _check_length(path, len(items))
    return items


def read_toml(path: Path) -> tuple[list[str], list[Entry]]:
    """The list's `include` items and its entries."""
    try:
        document = tomllib.loads(read_text(path))
    except tomllib.TOMLDecodeError as error:
        raise InputError(
            f"{path} is not valid TOML: {error}\n  quote every path; write backslashes inside 'single quotes'"
        ) from None
    version = document.get("format", FORMAT)
    if version != FORMAT:
        fix = "upgrade versus" if isinstance(version, int) and version > FORMAT else f"write format = {FORMAT}"
        raise InputError(f"{path} has format {version!r}, and this versus reads format {FORMAT}\n  {fix}")
    problems = _unknown_keys(str(path), document, ["format", "include", "model"])
    include, tables = document.get("include", []), document.get("model", [])
    include = [include] if isinstance(include, str) else include
    if not isinstance(include, list) or not all(isinstance(item, str) for item in include):
        problems.append(f'{path}: include must be a list of names, as in include = ["other.toml"]')
    if not isinstance(tables, list) or not all(isinstance(table, dict) for table in tables):
        raise InputError(f"{path}: each model needs a table of its own\n  start each with [[model]]")
    _check_length(path, len(tables) + (len(include) if isinstance(include, list) else 0))
    entries = []
    for number, table in enumerate(tables, 1):
        try:
            entries.append(_entry(f"{path}, model {number}", table))
        except InputError as error:
            problems.append(str(error))
    raise_all(problems)
    return include, entries


def _check_length(path: Path, items: int) -> None:
    if items > MOST_CASES:
        raise InputError(f"{path} lists over {MOST_CASES:,} models\n  name fewer, or split them over several runs")


def _unknown_keys(where: str, table: dict[str, Any], known: list[str]) -> list[str]:
    return [
        f"{where}: unknown key {key!r}{suggest(key, known)}\n  the keys are: {', '.join(known)}"
        for key in table
        if key not in known
    ]


def _entry(where: str, table: dict[str, Any]) -> Entry:
    raise_all(_unknown_keys(where, table, list(Entry.model_fields)))
    try:
        entry = Entry.model_validate(table)
    except ValidationError as error:
        first = error.errors()[0]
        raise InputError(f"{where}: {first['loc'][0]} cannot be {first['input']!r}\n  {first['msg']}") from None
    if sum(bool(place) for place in (entry.path, entry.url, entry.repo, entry.starter)) != 1:
        raise InputError(f"{where}: say where the model is\n  give exactly one of path, url and repo")
    if (entry.url or entry.sha256) and not re.fullmatch(r"[0-9a-fA-F]{64}", entry.sha256 or ""):
        raise InputError(f"{where}: sha256 must be 64 hexadecimal digits\n  `sha256sum FILE` prints them")
    if bool(entry.repo) != bool(entry.file):
        raise InputError(f'{where}: repo and file go together\n  for example: repo = "owner/name", file = "model.onnx"')
    return entry
