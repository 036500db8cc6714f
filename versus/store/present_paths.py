"""Gives each path of a run its present value, once it is known where the folders that hold its files have gone."""

import json
import os
from dataclasses import dataclass
from pathlib import Path

from versus.store.path_fields import WRITTEN_TO, placed, with_paths
from versus.store.place import Place
from versus.store.recognition import Move, hashed_files, seems_to_be_at
from versus.store.run import Run
from versus.targets.names import local_wheel
from versus.targets.target import Origin, Target

_PREFIXES_OF_NAMES = {Origin.WHEEL: "pip:", Origin.PYTHON: "python:", Origin.SIF: ""}
"""The text before the path in the name of each kind of target that can be a file."""


@dataclass(frozen=True, kw_only=True)
class Moves:
    """The move of each folder that holds files of a run. It is None where the folder's former path is not known."""

    run_folder: Move | None
    cache: Move | None
    checkout: Move | None = None
    written_files: Move | None = None
    """The move that takes the place of `checkout` for the files that the run writes."""

    @property
    def for_reading(self) -> list[Move]:
        """The moves that may lead to a file which the run reads, in the order in which to try them."""
        return [move for move in (self.run_folder, self.cache, self.checkout) if move]

    @property
    def for_writing(self) -> list[Move]:
        """The moves that may apply to a file which the run writes, in the order in which to try them."""
        return [move for move in (self.run_folder, self.written_files) if move]


def with_present_paths(run: Run, folder: Path, moves: Moves) -> Run:
    """Returns the run with the present path of each file, and with the record that it now lies in `folder`."""
    finder = _PathFinder(run, folder, moves)
    if any(move.has_moved for move in (*moves.for_reading, *moves.for_writing)):
        targets = [_with_present_source(target, run, finder) for target in run.targets]
        run = with_paths(run, finder.present_path)
        run = run.but(spec=run.spec.but(targets=targets))

    place = run.place or Place(folder=str(folder))
    former_folders = {*place.former_folders, *finder.former_folders}
    if moves.run_folder and moves.run_folder.old != folder:
        former_folders.add(str(moves.run_folder.old))
        if run.spec.out:
            run = run.but(spec=run.spec.but(out=str(folder)))
    if moves.checkout:
        place = place.but(tree=str(moves.checkout.new))
    place = place.but(former_folders=sorted(former_folders), also_sought=finder.also_sought)
    return placed(run.but(place=place), folder)


class _PathFinder:
    """Finds the present path of one file after another, and notes what `Place` is to record of the search."""

    def __init__(self, run: Run, folder: Path, moves: Moves) -> None:
        self._folder, self._moves = folder, moves
        self._are_moves_inferred = run.place is None
        self._hashed_files = {file.path: file for file in hashed_files(run)}
        self.former_folders: set[str] = set()
        """The former folder of each file whose path has changed."""
        self.also_sought: dict[str, list[str]] = {}
        """For the path of each file that was not found, the other paths that were tried."""

    def present_path(self, field: str, old_path: str) -> str:
        """Returns the present value of a path in the field with this name."""
        if field in WRITTEN_TO:
            new_path = self._path_to_write(old_path)
        else:
            new_path = self._path_to_read(old_path)
        if new_path != old_path:
            self.former_folders.add(os.path.dirname(old_path))
        return new_path

    def _path_to_write(self, old_path: str) -> str:
        for move in self._moves.for_writing:
            if new_path := move.new_path(old_path):
                return new_path
        return old_path

    def _path_to_read(self, old_path: str) -> str:
        """Returns the first of a file's possible paths that exists. If none does, it returns the likeliest."""
        possible_paths = self._possible_paths(old_path)

        # An inferred move may be wrong, so another file of that name must not displace the one that was measured.
        if self._are_moves_inferred and old_path in self._hashed_files:
            for path in possible_paths:
                if path != old_path and seems_to_be_at(self._hashed_files[old_path], path):
                    return path
            if os.path.exists(old_path):
                return old_path

        for path in possible_paths:
            if os.path.exists(path):
                return path
        likeliest, *others = possible_paths
        self.also_sought[likeliest] = others
        return likeliest

    def _possible_paths(self, old_path: str) -> list[str]:
        """Lists the paths at which a file is sought, the likeliest first. Its former path is the last resort."""
        paths = []
        for move in (*self._moves_of_outer_runs(), *self._moves.for_reading):
            if new_path := move.new_path(old_path):
                paths.append(new_path)
        paths.append(old_path)
        return list(dict.fromkeys(paths))

    def _moves_of_outer_runs(self) -> list[Move]:
        """Lists the moves of the run folders that hold this one, the outermost first.

        A reduction or a Slurm job lies in the folder of another run, and uses that run's files.
        """
        if not self._moves.run_folder:
            return []
        moves: list[Move] = []
        for old_parent, new_parent in zip(self._moves.run_folder.old.parents, self._folder.parents, strict=False):
            if os.path.isfile(new_parent / "run.json"):
                moves.insert(0, Move(old_parent, new_parent))
        return moves


def _with_present_source(target: Target, run: Run, finder: _PathFinder) -> Target:
    """Returns the target with the present path of its wheel, interpreter or image file, if it has such a file."""
    if old_path := local_wheel(target.source):
        new_path = finder.present_path("source", old_path)
        package = target.source.partition(" @ ")[0]
        source = f"{package} @ {Path(new_path).as_uri()}"
    elif target.origin in (Origin.PYTHON, Origin.SIF):
        old_path = target.source
        new_path = finder.present_path("source", old_path)
        source = new_path
    else:
        return target

    if new_path == old_path:
        return target
    if _is_named_in_the_options(target, run):
        return target.but(source=source)
    return target.but(source=source, asked=_PREFIXES_OF_NAMES[target.origin] + new_path)


def _is_named_in_the_options(target: Target, run: Run) -> bool:
    """Whether a setting or a file may be keyed by the target's name as it was typed. That name must then stay."""
    options = run.spec.model_dump_json(exclude={"targets"})
    return json.dumps(target.asked, ensure_ascii=False) in options
