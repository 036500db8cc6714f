"""Reads a review file: the TOML file that lists a run's targets, models and options. A TOML model list is one too."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from versus.base.errors import InputError, raise_all
from versus.config.acceptance import Acceptance
from versus.config.option_row import Option, Scope, Values
from versus.config.options import OPTIONS, SHAPE_OPTIONS
from versus.config.read.accept import read_acceptance
from versus.config.read.lists import check_length
from versus.config.read.options import read_value
from versus.config.read.raw_value import Table, ValueOrigin, as_texts, unknown_key
from versus.config.read.review_document import read_document
from versus.config.read.review_entry import PLACE_KEYS, Entry, read_files, read_place
from versus.config.read.sections import ConfigSection, section_of
from versus.models.request import ShapeRequest
from versus.targets.names import relative_to

_FILE_KEYS = ("format", "targets", "include", "model", "accept")


def _options_by_key() -> dict[str, Option]:
    options = {}
    for option in OPTIONS.values():
        options[option.key] = option
        options[option.review_key] = option
    del options["model"]
    return options


OPTION_OF = _options_by_key()
"""The option that each key of a review file sets. `model` is not among the keys, since it starts a table."""
SHAPE_KEYS = [key for key, option in OPTION_OF.items() if option.key in SHAPE_OPTIONS]
_RUN_KEYS = [key for key, option in OPTION_OF.items() if option.scope is Scope.RUN]
_MODEL_KEYS = [key for key in OPTION_OF if key not in _RUN_KEYS]
_TARGET_KEYS = [key for key, option in OPTION_OF.items() if option.scope is Scope.TARGET]


@dataclass(frozen=True, kw_only=True)
class Review:
    """The parsed contents of one review file."""

    path: Path
    targets: list[str]
    values: Values
    """The values of the options that apply to the run as a whole, such as its hosts."""
    section: ConfigSection
    """The options that the top level of the file gives to every model."""
    include: list[str]
    entries: list[Entry]
    accepted: list[Acceptance]
    is_without_models: bool
    """Whether the file lists no model at all, not even one that could not be read."""


def read_review(path: Path, problems: list[str]) -> Review:
    """Reads as much of a review file as is valid, and adds a message to `problems` for each part that is not."""
    document, reader = read_document(path), _ReviewReader(path, problems)
    where = str(path)
    targets = reader.texts(where, document, "targets")
    include = reader.texts(where, document, "include")
    tables = reader.tables(document, "model")
    check_length(path, len(tables) + len(include))
    values = reader.values(where, document, _RUN_KEYS)
    section = reader.section(where, document, beside=[*_FILE_KEYS, *_RUN_KEYS, "files"])
    section = section.but(folders=reader.folders(document))
    entries = [reader.entry(number, table) for number, table in enumerate(tables, 1)]
    return Review(
        path=path,
        targets=[relative_to(path.parent, name) for name in targets],
        values=values,
        section=section,
        include=include,
        entries=[entry for entry in entries if entry],
        accepted=reader.accepted(document),
        is_without_models=not (include or document.get("model") or document.get("models")),
    )


def read_accepted(path: Path) -> list[Acceptance]:
    """Reads only the `[[accept]]` entries of a review file, so its models need not be on this machine."""
    document = read_document(path)
    problems = []
    for key in document:
        if key not in (*_FILE_KEYS, *OPTION_OF, "files", "values", "by_target"):
            problems.append(f"{path}: {unknown_key(key, _FILE_KEYS)}")
    models = document.get("model")
    if isinstance(models, list) and any(isinstance(table, dict) and "accept" in table for table in models):
        problems.append(f"{path}: {_misplaced('accept', [])}")
    entries = _ReviewReader(path, problems).accepted(document)
    raise_all(problems)
    return entries


class _ReviewReader:
    """Reads a review file key by key and collects the errors, so that one wrong key hides no other."""

    def __init__(self, path: Path, problems: list[str]) -> None:
        self._path, self._folder, self._problems = path, path.parent, problems

    @contextmanager
    def _noting(self, where: str) -> Iterator[None]:
        """Catches an InputError in the block, and records its messages with `where` put before each."""
        try:
            yield
        except InputError as error:
            self._problems += [f"{where}: {problem}" for problem in error.problems]

    def texts(self, where: str, table: Table, key: str) -> list[str]:
        with self._noting(where):
            return as_texts(key, table.get(key, []))
        return []

    def tables(self, document: Table, key: str) -> list[Table]:
        """The tables of an array such as `[[model]]`. If the key holds anything else, that is recorded as an error."""
        tables = document.get(key, [])
        if isinstance(tables, list) and all(isinstance(table, dict) for table in tables):
            return tables
        self._problems.append(f"{self._path}: each {key} needs a table of its own\n  start each with [[{key}]]")
        return []

    def folders(self, document: Table) -> dict[str, str]:
        """Reads the top-level `files` key: the folders of converted models, by target key."""
        with self._noting(str(self._path)):
            folders = read_files(document, self._folder)
            for path in folders.values():
                if not Path(path).is_dir():
                    raise InputError(
                        f"there is no folder {path}\n  at the top, files takes folders; a file goes in a model's table"
                    )
            return folders
        return {}

    def accepted(self, document: Table) -> list[Acceptance]:
        entries = []
        for number, table in enumerate(self.tables(document, "accept"), 1):
            with self._noting(f"{self._path}, accept {number}"):
                entries += read_acceptance(table)
        return entries

    def values(self, where: str, table: Table, keys: Sequence[str]) -> Values:
        """Parses the table's keys that are among `keys`. A value that is not valid is recorded and left out."""
        values: Values = {}
        for key in table:
            if key not in keys:
                continue
            with self._noting(where):
                option = OPTION_OF[key]
                if option.name in values:
                    raise InputError(f"{option.key} and {option.plural} are the same key\n  keep one")
                values |= read_value(option.key, table[key], ValueOrigin(where, self._folder), key)
        return values

    def section(self, where: str, table: Table, beside: Sequence[str]) -> ConfigSection:
        """Reads the options that a table gives to models. `beside` lists its other valid keys, which are skipped."""
        section = self._section(where, table, _MODEL_KEYS, [*beside, "values", "by_target"])
        by_target = {}
        for key, target_table in self._inner_tables(where, table, "by_target", 'by_target."10" = { opt_level = 3 }'):
            if key in by_target:
                self._problems.append(f"{where}: by_target has {key} twice, with and without quotes\n  keep one")
            by_target[key] = self._target_section(f"{where}, target {key}", target_table)
        return section.but(by_target=by_target, shapes=self._with_values(where, table, section.shapes))

    def _section(self, where: str, table: Table, keys: Sequence[str], beside: Sequence[str]) -> ConfigSection:
        """Reads the options in `keys` from a table, and records an error for a key that is in neither list."""
        origin, known = ValueOrigin(where, self._folder), [*beside, *keys]
        self._problems += [f"{where}: {_misplaced(key, known)}" for key in table if key not in known]
        with self._noting(where):
            return section_of(self.values(where, table, keys), origin)
        return ConfigSection(origin=origin)

    def _target_section(self, where: str, table: Table) -> ConfigSection:
        """Reads one `by_target` table, which may give each builder setting only a single value."""
        section = self._section(where, table, _TARGET_KEYS, [])
        if any(len(values) > 1 for values in section.axes.values()):
            self._problems.append(f"{where}: a target takes one value of each setting\n  sweep it for the whole model")
            return ConfigSection(origin=section.origin)
        return section

    def _with_values(self, where: str, table: Table, shapes: ShapeRequest) -> ShapeRequest:
        """Adds to `shapes` the table's `values` key, which gives the contents of shape tensors."""
        with self._noting(where):
            (values,) = read_value("shapes", table.get("values", []), ValueOrigin(where), "values").values()
            return shapes.but(values=values)
        return shapes

    def _inner_tables(self, where: str, table: Table, key: str, form: str) -> list[tuple[str, Table]]:
        """The named tables under `key`. If it holds anything else, an error with the example `form` is recorded."""
        inner = table.get(key, {})
        if isinstance(inner, dict) and all(isinstance(value, dict) for value in inner.values()):
            return list(_with_whole_versions(inner))
        self._problems.append(f"{where}: {key} holds a table under each name\n  write, for example: {form}")
        return []

    def entry(self, number: int, table: Table) -> Entry | None:
        """Reads the `number`th `[[model]]` table. Returns None if anything in it is wrong."""
        where = f"{self._path}, model {number}"
        called = _name_in_messages(table)
        if called:
            where += f" ({called})"
        earlier_problems = len(self._problems)
        section = self.section(where, table, beside=[*PLACE_KEYS, "files", "engines", "save_engine", "profiles"])
        profiles = {}
        for name, profile in self._inner_tables(where, table, "profiles", "profiles.decode.dims = { sequence = 1 }"):
            place = f"{where}, profile {name}"
            shapes = self._section(place, profile, SHAPE_KEYS, ["values"]).shapes
            profiles[name] = self._with_values(place, profile, shapes)
        if "" in profiles:
            self._problems.append(f"{where}: a profile has no name\n  give it one, as in profiles.decode")
        with self._noting(where):
            entry = read_place(table, self._folder).but(section=section, profiles=profiles)
            # Without its wrong keys, the model would only seem to have further problems.
            if len(self._problems) == earlier_problems:
                return entry
        return None


def _name_in_messages(table: Table) -> str:
    """The name or location by which messages call a `[[model]]` table, or "" if it has none."""
    for key in ("name", "path", "repo", "starter"):
        value = table.get(key)
        if isinstance(value, str):
            return value
    return ""


def _with_whole_versions(tables: dict[str, Table]) -> Iterator[tuple[str, Table]]:
    """Yields each table under its whole version, since TOML reads `by_target.10.8` as a table 8 within a table 10."""
    for key, table in tables.items():
        longer_versions, options = {}, {}
        for name, value in table.items():
            if name.isdigit() and isinstance(value, dict):
                longer_versions[f"{key}.{name}"] = value
            else:
                options[name] = value
        if options or not table:
            yield key, options
        yield from _with_whole_versions(longer_versions)


def _misplaced(key: str, known: list[str]) -> str:
    """The error message for a key that is not allowed in its table. It says where the key belongs, if anywhere."""
    option = OPTION_OF.get(key)
    if key == "accept":
        return f"{key} is no key of a model\n  start each entry with [[accept]], and name the model in it"
    if key in _RUN_KEYS or key in _FILE_KEYS:
        return f"{key} is about the whole run\n  move it to the top of the file, above the first table"
    if key == "save_engine":
        return f"{key} is the place of one model's engine\n  move it to that model's table"
    if key == "engines":
        return f'{key} names the engine files of one model\n  write, in its table: engines = {{ "8.6" = "model.plan" }}'
    if option is OPTIONS["plugin"]:
        return f'{key} has a table of targets of its own\n  write, for the model: plugins = {{ "10" = "libnew.so" }}'
    if option:
        return f"{key} cannot differ by target or by profile\n  give it to the model"
    # Of an option's two spellings, such as `dim` and `dims`, the message lists only the preferred one.
    preferred = [name for name in known if name not in OPTION_OF or name == OPTION_OF[name].review_key]
    return unknown_key(key, preferred)
