"""Knows which fields of a run hold paths, and turns them into the relative paths of `run.json` and back."""

import os
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

from versus.base.paths import cached_models
from versus.base.record import Record
from versus.base.tree import Tree, real, tree_around
from versus.models.request import script_and_function
from versus.store.place import Place
from versus.store.run import Run

T = TypeVar("T")
PathChange = Callable[[str, str], str]
"""Takes the name of a field and a path in that field, and returns the path to put in its place."""

WRITTEN_TO = ("junit", "save_engine")
"""The names of the fields whose path is that of a file to write."""
_READ_FROM = (
    *("path", "source", "review", "listed_in", "reuse", "score"),
    *("files", "engines", "calibration", "target_calibrations", "timing_caches"),
)
_PATH_FIELDS = frozenset((*WRITTEN_TO, *_READ_FROM))
"""The names of the fields, in any record of a run's options or models, that may hold a path or a table of paths."""
_STARTS_OF_A_PATH = ("/", "./", "../")
"""Tells a path from the other texts in those fields, such as `warm`, `top1` or the name of an image."""


def with_paths(run: Run, change: PathChange) -> Run:
    """Returns a copy of a run in which `change` was applied to every path."""
    spec, models = _changed(run.spec, "", change), _changed(run.models, "", change)
    reduction = run.reduction
    if reduction:
        reduction = reduction.but(source=_changed(reduction.source, "", change))
    return run.but(spec=spec, models=models, reduction=reduction)


def _changed(value: T, field: str, change: PathChange) -> T:
    """Applies `change` to the paths in the value of the field with this name, however deep they lie."""
    result: Any = value
    if isinstance(value, Record):
        fields = {name: getattr(value, name) for name in type(value).model_fields}
        changed_fields = {name: _changed(inner, name, change) for name, inner in fields.items()}
        if changed_fields != fields:
            result = value.but(**changed_fields)
    elif isinstance(value, list):
        result = [_changed(inner, field, change) for inner in value]
    elif isinstance(value, dict):
        result = {key: _changed(inner, field, change) for key, inner in value.items()}
    elif isinstance(value, str) and field in _PATH_FIELDS and value.startswith(_STARTS_OF_A_PATH):
        if field == "score":
            script, function_name = script_and_function(value)
            result = f"{change(field, script)}:{function_name}"
        else:
            result = change(field, value)
    return result  # type: ignore[no-any-return]


def paths_in(run: Run) -> list[str]:
    """Lists each of a run's paths once."""
    paths = {}

    def note(field: str, path: str) -> str:
        paths[path] = field
        return path

    with_paths(run, note)
    return list(paths)


def tree_for(folder: Path, run: Run) -> Tree | None:
    """Returns the tree in which a folder that is made for this run lies, such as its own or that of an export."""
    projects = []
    if run.spec.review:
        projects.append(Path(run.spec.review).parent)
    if run.place and run.place.tree:
        projects.append(Path(run.place.tree))
    return tree_around(folder, projects, paths_in(run))


def placed(run: Run, folder: Path) -> Run:
    """Returns the run with the record of where its files lie now, given that it is stored in `folder`."""
    place = run.place or Place(folder=str(folder))
    place = place.but(folder=str(real(folder)), cache=str(cached_models()))
    if place.tree is None:
        # A run folder outside the checkout still has files in it.
        project = Path.cwd()
        if run.spec.review:
            project = Path(run.spec.review).parent
        tree = tree_for(project, run) or tree_for(folder, run)
        if tree:
            place = place.but(tree=str(tree.root))
    return run.but(place=place)


def as_stored(run: Run) -> Run:
    """Returns the run with paths relative to its folder, for all files that lie in that or in one tree with it."""
    place = run.place
    if place is None:
        return run
    folder = Path(place.folder)

    @cache
    def stored(path: str) -> str:
        if place.cache and Path(path).is_relative_to(place.cache):
            return path
        if inside := Tree(folder).place_of(path):
            return f"./{inside}"
        if not place.tree:
            return path
        in_tree = Tree(Path(place.tree)).place_of(path)
        if in_tree is None:
            return path
        if folder.is_relative_to(place.tree):
            return os.path.relpath(place.tree / in_tree, folder)
        return str(place.tree / in_tree)

    return with_paths(run, lambda _, path: stored(path))


class StoredForms:
    """Applies `as_stored` to a run each time that it is saved.

    A run is saved after most builds, when only its slots have changed. They hold none of the paths, which are slow to
    work out, so the rest of the last result is used again.
    """

    def __init__(self) -> None:
        self._last_given: Run | None = None
        self._last_stored: Run | None = None

    def of(self, run: Run) -> Run:
        without_slots = run.but(slots=[])
        if self._last_stored is None or without_slots != self._last_given:
            self._last_given, self._last_stored = without_slots, as_stored(without_slots)
        return self._last_stored.but(slots=run.slots)


def as_it_lay(stored: Run, place: Place) -> Run:
    """Undoes `as_stored`: returns the run with the absolute paths that its files had when it was last written."""

    def absolute(_: str, path: str) -> str:
        if os.path.isabs(path):
            return path
        return os.path.normpath(os.path.join(place.folder, path))

    return with_paths(stored, absolute)
