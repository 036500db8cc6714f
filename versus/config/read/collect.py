"""Expands what was given to -m (files, folders, globs, lists and list names) into named entries."""

import glob
import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath
from urllib.parse import unquote, urlsplit

from versus.base.errors import MOST_PROBLEMS, InputError, suggest
from versus.base.limits import MOST_CASES
from versus.base.paths import absolute, shipped
from versus.base.printable import on_one_line
from versus.base.record import short_hash
from versus.config.read.lists import is_protobuf, read_plain, refuse_if_neither_model_nor_list
from versus.config.read.paths import with_slashes
from versus.config.read.review import Review, read_review
from versus.config.read.review_entry import Entry
from versus.config.read.sections import ConfigSection

_LIST_SUFFIXES = (".txt", ".lst", ".list", ".toml", "")
_DEEPEST = 50
_MOST_NEARBY = 500


@dataclass(frozen=True)
class Found:
    """One model that -m leads to, with what the lists on the way to it say about it."""

    entry: Entry
    """The model's location and own options. Its `path`, if any, is absolute."""
    origin: str | None = None
    """The path of the TOML file that lists the model, or the name of the shipped list that does."""
    inherited: tuple[ConfigSection, ...] = ()
    """The top-level options of the TOML files through which the model was included, the outermost first."""
    name: str = ""
    lists: frozenset[Path] = frozenset()
    """The resolved path of every list that includes the model, directly or through another list."""


def list_names() -> list[str]:
    """The names of the model lists that ship with the package."""
    return sorted(path.stem for path in shipped("model_lists").glob("*.toml"))


class Collector:
    """Gathers models in the order given, each only once. Whatever cannot be found is added to `problems`."""

    def __init__(self, problems: list[str]) -> None:
        self._found: dict[str, Found] = {}
        self._problems = problems
        self._open: list[Path] = []
        self._read: set[Path] = set()
        self._inherited: list[ConfigSection] = []
        self.reviews: list[Review] = []
        """Every TOML file that was read."""

    def named(self, taken: Sequence[str] = ()) -> list[Found]:
        """The models gathered so far, each with a unique name that is not among the `taken` ones."""
        if len(self._found) > MOST_CASES:
            raise InputError(f"over {MOST_CASES:,} models were given\n  name fewer, or split them over several runs")
        return _with_names(list(self._found.values()), taken)

    def add(self, item: str, folder: Path, where: str, entry: Entry | None = None, origin: str | None = None) -> None:
        """Adds the models that one path, glob or list name stands for, starting from `folder`.

        `where` is put before any error message. `entry` is the `[[model]]` table that gave the path, and `origin` its
        file.
        """
        if len(self._problems) >= MOST_PROBLEMS or len(self._found) > MOST_CASES:
            return
        try:
            for path in expand_item(item, folder, lists=entry is None):
                refuse_if_neither_model_nor_list(path)
                if entry is None and path.suffix.lower() in _LIST_SUFFIXES and not is_protobuf(path):
                    self._add_list(path)
                else:
                    self._keep(Found((entry or Entry()).but(path=str(path)), origin))
        except InputError as error:
            self._problems += [where + problem for problem in error.problems]
        except (OSError, ValueError) as error:
            self._problems.append(f"{where}cannot read {item!r}: {error}\n  check its name and permissions")

    def _keep(self, model: Found) -> None:
        inherited = tuple(section for section in self._inherited if not section.is_empty)
        # Two spellings of one path are one model, if they come with the same options.
        normalized = model.entry
        if model.entry.path:
            normalized = model.entry.but(path=os.path.normpath(model.entry.path))
        key = short_hash(normalized, inherited)
        self._found.setdefault(key, replace(model, inherited=inherited))
        self._note_open_lists(key)

    def _note_open_lists(self, key: str) -> None:
        """Records that the lists which are being read include the model with this key."""
        self._found[key] = replace(self._found[key], lists=self._found[key].lists | set(self._open))

    def _add_list(self, path: Path) -> None:
        real = path.resolve()
        if real in self._open or len(self._open) > _DEEPEST:
            chain = " → ".join(step.name for step in [*self._open, real])
            raise InputError(f"{path} includes itself ({chain})\n  remove that line")
        if real in self._read:
            # The list's models are there already, and now also belong to the lists that include it again.
            for key, model in list(self._found.items()):
                if real in model.lists:
                    self._note_open_lists(key)
            return
        self._read.add(real)
        self._open.append(real)
        try:
            if path.suffix.lower() == ".toml":
                review = read_review(path, self._problems)
                if review.is_without_models:
                    raise no_model_in(path)
                self.add_review(review)
            elif items := read_plain(path):
                for number, item in items:
                    self.add(item, path.parent, f"{path}, line {number}: ")
            else:
                raise no_model_in(path)
        finally:
            self._open.pop()

    def add_review(self, review: Review) -> None:
        """Adds the models of a review file: first those that it includes, and then its own."""
        path = review.path
        origin = str(path)
        if path.parent == shipped("model_lists"):
            origin = path.stem
        self.reviews.append(review)
        self._inherited.append(review.section)
        for item in review.include:
            self.add(item, path.parent, f"{path}: ")
        for entry in review.entries:
            if entry.path:
                self.add(entry.path, path.parent, f"{path}: ", entry, origin)
            else:
                self._keep(Found(entry, origin))
        self._inherited.pop()


def no_model_in(path: Path) -> InputError:
    return InputError(f"{path} lists no model\n  add one, or leave the list out")


def expand_item(item: str, folder: Path, lists: bool) -> list[Path]:
    """The files that a path, folder or glob stands for. With `lists`, the name of a shipped list is accepted too."""
    if "://" in item:
        raise InputError(f"{item} is an address\n  put it in a TOML list, as url with its sha256, or download it first")
    spelt = with_slashes(item, folder)
    path = absolute(spelt, folder)
    if lists and item in list_names() and not _is_file_or_folder_of_models(path):
        return [shipped("model_lists") / f"{item}.toml"]
    if path.is_dir():
        inside = _models_in(path)
        if not inside:
            raise InputError(f"there is no .onnx file in {path}\n  name a folder that holds models")
        return inside
    if path.is_file():
        return [path]
    if os.path.lexists(path):
        raise InputError(f"{path} is a broken link, or not a regular file\n  name the model's file")
    matches = _glob(spelt, folder)
    if matches:
        return matches
    nearby = []
    if path.parent.is_dir():
        nearby = os.listdir(path.parent)[:_MOST_NEARBY]
    raise InputError(
        f"no file, folder or list is called {item!r}{suggest(path.name, [*nearby, *list_names()])}\n"
        f"  looked in {path.parent}; the named lists are {', '.join(list_names())}"
    )


def _is_file_or_folder_of_models(path: Path) -> bool:
    if path.is_dir():
        return bool(_models_in(path))
    return path.is_file()


def _glob(item: str, folder: Path) -> list[Path]:
    """The files that a glob matches, with folders expanded. If any are ONNX files, only those are returned."""
    pattern = os.path.join(glob.escape(str(folder)), os.path.expanduser(item))
    files = []
    for match in map(Path, sorted(glob.glob(pattern, recursive=True))):
        if match.is_dir():
            files += _models_in(match)
        else:
            files.append(match)
    # `models/*` also matches weights and notes; `*.txt` means the lists.
    onnx_files = [file for file in files if file.suffix.lower() == ".onnx"]
    if onnx_files:
        return onnx_files
    return files


def _models_in(folder: Path) -> list[Path]:
    """The ONNX files at any depth in a folder, sorted, without hidden files and folders."""

    def hidden(path: Path) -> bool:
        return any(part.startswith(".") for part in path.relative_to(folder).parts)

    return sorted(path for path in folder.rglob("*.[oO][nN][nN][xX]") if not path.is_dir() and not hidden(path))


def _name_parts(entry: Entry) -> tuple[str, ...]:
    """The pieces from which a model's name is made: its folders, if it has any, and last its own name."""
    if entry.name:
        return (entry.name,)
    if entry.starter:
        return (entry.starter,)
    if entry.repo:
        *owner, repository = entry.repo.split("/")
        return (*owner, f"{repository}/{PurePosixPath(entry.file or '').stem}")
    url = entry.url
    if isinstance(url, list):
        url = url[0]
    location = entry.path or unquote(urlsplit(url or "").path)
    path = PurePosixPath(os.path.normpath(location))
    return (*path.parent.parts[1:], path.stem)


def _with_names(models: list[Found], taken: Sequence[str]) -> list[Found]:
    """Gives each model a unique name. Names that clash get as many of their folders as it takes to tell them apart."""
    all_parts = [_name_parts(model.entry) for model in models]
    distinct = set(all_parts)
    # For each number of pieces, how many models would have each name.
    clashes: dict[int, Counter[tuple[str, ...]]] = {}
    seen = Counter(taken)
    named = []
    for model, parts in zip(models, all_parts, strict=True):
        for depth in range(1, len(parts) + 1):
            if depth not in clashes:
                clashes[depth] = Counter(pieces[-depth:] for pieces in distinct)
            if clashes[depth][parts[-depth:]] == 1:
                break
        name = on_one_line("/".join(parts[-depth:]))
        seen[name] += 1
        if seen[name] > 1:
            name += f" ({seen[name]})"
        named.append(replace(model, name=name))
    return named
