"""Reads the keys of a review file's `[[model]]` table that name the model and say where its files are."""

import re
from pathlib import Path

from pydantic import ValidationError

from versus.base.errors import InputError
from versus.base.record import Record
from versus.config.read.paths import path_in, with_slashes
from versus.config.read.raw_value import Table, as_text, flattened, shown
from versus.config.read.sections import ConfigSection
from versus.models.request import ShapeRequest

PLACE_KEYS = ("name", "path", "url", "sha256", "repo", "file", "revision", "starter")


class Entry(Record):
    """One `[[model]]` table of a review file: where the model is, and its own options."""

    name: str | None = None
    path: str | None = None
    url: str | list[str] | None = None
    sha256: str | None = None
    repo: str | None = None
    file: str | None = None
    revision: str = "main"
    starter: str | None = None
    files: dict[str, str] = {}
    """The absolute paths of ONNX files, or folders of them, that some targets build instead, by target key."""
    engines: dict[str, str] = {}
    """The absolute paths of the engine files that some targets load in place of building, by target key."""
    save_engine: str | None = None
    """The absolute path at which the team keeps the model's engine."""
    profiles: dict[str, ShapeRequest] = {}
    section: ConfigSection = ConfigSection()


def read_place(table: Table, folder: Path) -> Entry:
    """Reads and checks the keys of a `[[model]]` table that say what the model is called and where its files are."""
    fields = {key: table[key] for key in PLACE_KEYS if key in table}
    if "name" in fields:
        fields["name"] = as_text("name", fields["name"])
    fields["engines"] = _paths_by_target(table, "engines", folder, '{ "8.6" = "model.plan" }')
    try:
        entry = Entry(**fields, files=read_files(table, folder), save_engine=_engine_place(table, folder))
    except ValidationError as error:
        first = error.errors()[0]
        raise InputError(f"{first['loc'][0]} cannot be {shown(first['input'])}\n  {first['msg']}") from None
    locations = [location for location in (entry.path, entry.url, entry.repo, entry.starter) if location]
    if len(locations) != 1:
        raise InputError("say where the model is\n  give exactly one of path, url and repo")
    if (entry.url or entry.sha256) and not re.fullmatch(r"[0-9a-fA-F]{64}", entry.sha256 or ""):
        raise InputError("sha256 must be 64 hexadecimal digits\n  `sha256sum FILE` prints them")
    if bool(entry.repo) != bool(entry.file):
        raise InputError('repo and file go together\n  for example: repo = "owner/name", file = "model.onnx"')
    return entry


def _engine_place(table: Table, folder: Path) -> str | None:
    """Reads a table's `save_engine` key into an absolute path. Neither the file nor its folder need exist."""
    if "save_engine" not in table:
        return None
    given = table["save_engine"]
    if isinstance(given, str):
        given = with_slashes(given, folder)
    if not isinstance(given, str) or given.rpartition("/")[2] in ("", ".", "..") or "\0" in given:
        raise InputError(
            f"save_engine cannot be {shown(given)}\n"
            '  name the file of the engine, for example: save_engine = "repository/net/1/model.plan"'
        )
    return str(path_in(given, folder))


def read_files(table: Table, folder: Path) -> dict[str, str]:
    """Reads a table's `files` key into absolute paths, by target key."""
    return _paths_by_target(table, "files", folder, '{ "11" = "converted" }')


def _paths_by_target(table: Table, key: str, folder: Path, example: str) -> dict[str, str]:
    """Reads a key that holds a path for each target key, and makes the paths absolute."""
    given = table.get(key, {})
    if isinstance(given, dict):
        paths = dict(flattened(given))
        if all(isinstance(path, str) for path in paths.values()):
            return {target: str(path_in(path, folder)) for target, path in paths.items()}
    raise InputError(f"{key} cannot be {shown(given)}\n  write, for example: {key} = {example}")
