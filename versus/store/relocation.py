"""Finds a run's files again after its folder, its checkout or the cache has been moved or copied."""

import json
import os
from pathlib import Path

from versus.base.tree import Tree, holds_unrelated_things, real, tree_around
from versus.models.model import FOLDED, Attachment
from versus.store.path_fields import WRITTEN_TO, as_it_lay, cached_models, placed, with_paths
from versus.store.place import Place
from versus.store.recognition import Move, hashed_files, inferred_move, seems_to_be_at, widened
from versus.store.run import Run
from versus.targets.names import local_wheel
from versus.targets.target import Origin, Target


def found_again(stored: Run, folder: Path) -> Run:
    """Takes a run as it was read from `folder`, and returns it with the absolute paths that its files have now."""
    if stored.place is None:
        return _with_inferred_moves(stored, real(folder))
    return moved_to(as_it_lay(stored, stored.place), folder)


def moved_to(run: Run, folder: Path) -> Run:
    """Returns a run whose `place` is known with the paths that its files have for a copy of it in `folder`."""
    assert run.place
    place, folder = run.place, real(folder)
    of_folder = Move(Path(place.folder), folder)
    of_cache = Move(Path(place.cache or cached_models()), Path(cached_models()))
    if place.tree is None:
        return _Paths(run, folder, of_folder, of_cache, None).run_now()
    old_root = Path(place.tree)
    of_tree = _move_of_tree(run, old_root, of_folder)
    paths = _Paths(run, folder, of_folder, of_cache, of_tree)
    has_left = of_folder.old.is_relative_to(old_root) and not folder.is_relative_to(old_root)
    if has_left and of_tree.old == of_tree.new:
        # The run may still read from its former checkout, but must not write there.
        tree = tree_around(folder) or Tree(folder)
        paths.of_written_files = Move(old_root, tree.root)
    return paths.run_now()


def _roots_near(folder: Path) -> list[Path]:
    """Lists the folders that may be a run's checkout: those around its folder, then those around the working folder."""
    roots = [*folder.parents, Path.cwd(), *Path.cwd().parents]
    return [root for root in dict.fromkeys(roots) if not holds_unrelated_things(root)]


def _move_of_tree(run: Run, old_root: Path, of_folder: Move) -> Move:
    """Works out where a run's checkout has gone. If no folder near the run has its files, it has not moved."""
    unmoved = Move(old_root, old_root)
    if of_folder.old == of_folder.new and of_folder.old.is_relative_to(old_root):
        return unmoved
    files = [file for file in hashed_files(run) if _is_the_users(file, run, old_root)]
    moves = _likely_moves(files, old_root, of_folder)
    for move in moves:
        if _is_the_checkout(run, files, move):
            return widened(move, within=old_root)
    if any(os.path.isfile(file.path) for file in files):
        return unmoved

    # No file is as it was measured. The move then decides which paths an error message names.
    for move in moves:
        if any(_is_there(file, move) for file in files):
            return widened(move, within=old_root)
    if moves and _has_kept_its_place(of_folder, moves[0]):
        return moves[0]
    if tree := tree_around(of_folder.new):
        return Move(old_root, tree.root)
    return unmoved


def _has_kept_its_place(of_folder: Move, of_tree: Move) -> bool:
    """Whether the run folder lies at the same relative path in its checkout as before."""
    return of_tree.of(str(of_folder.old)) == str(of_folder.new)


def _likely_moves(files: list[Attachment], old_root: Path, of_folder: Move) -> list[Move]:
    """Lists the moves that a checkout may have made, the likeliest first."""
    # What moved may be a part of the tree, such as one project in a working folder that holds several.
    old_folders = set(of_folder.old.parents)
    if files:
        common_folder = Path(os.path.commonpath([os.path.dirname(file.path) for file in files]))
        old_folders |= {common_folder, *common_folder.parents}
    parts_of_the_tree = sorted(old for old in old_folders | {old_root} if old.is_relative_to(old_root))
    moves = []
    for root in _roots_near(of_folder.new):
        moves += [Move(old, root) for old in parts_of_the_tree]
    with_the_folder = [Move(old_root, root) for root in of_folder.new.parents]
    return [move for move in with_the_folder if _has_kept_its_place(of_folder, move)] + moves


def _is_the_users(file: Attachment, run: Run, root: Path) -> bool:
    """Whether a file lay in the checkout, and not in a run folder or a cache inside that."""
    assert run.place
    path = Path(file.path)
    ours = filter(None, [run.place.folder, run.place.cache])
    return path.is_relative_to(root) and not any(path.is_relative_to(folder) for folder in ours)


def _is_there(file: Attachment, move: Move) -> bool:
    """Whether there is any file at the path to which a move takes this one."""
    path = move.of(file.path)
    return path is not None and os.path.isfile(path)


def _is_the_checkout(run: Run, files: list[Attachment], move: Move) -> bool:
    """Whether a move leads to a copy of the checkout that held these files, though some may since have changed."""
    present = [file for file in files if _is_there(file, move)]
    review = run.spec.review and move.of(run.spec.review)
    if review and os.path.isfile(review) and (present or not files):
        return True
    return any(seems_to_be_at(file, str(move.of(file.path))) for file in present)


def _with_inferred_moves(run: Run, folder: Path) -> Run:
    """Finds the files of a run of format 1 to 3 by their contents. A path changes only where its file is recognised."""
    files, made = hashed_files(run), _made_in_the_folder(run)
    has_stayed = run.spec.out == str(folder) and all(os.path.isfile(file.path) for file in files)
    if has_stayed:
        return placed(run, folder)
    of_folder = inferred_move(made, [folder])
    if of_folder is None and run.spec.out and os.path.isabs(run.spec.out):
        of_folder = Move(Path(run.spec.out), folder)
    of_cache = inferred_move(files, [Path(cached_models())])
    users_files = [file for file in files if file not in made and not (of_cache and of_cache.of(file.path))]
    of_tree = inferred_move(users_files, _roots_near(folder))
    if of_tree and of_tree.old != of_tree.new:
        of_tree = widened(of_tree, within=Path(*of_tree.old.parts[:2]))
    else:
        of_tree = None
    return _Paths(run, folder, of_folder, of_cache, of_tree).run_now()


def _made_in_the_folder(run: Run) -> list[Attachment]:
    """Lists the files that a run wrote into its own folder: folded models, and a reduction's part and inputs."""
    made: list[Attachment] = []
    for model in run.models:
        made += [file for key, file in model.target_files.items() if key.startswith(FOLDED)]
        if run.reduction and model.file.digest != run.reduction.source.file.digest:
            made += [model.file, *model.input_files]
    return made


class _Paths:
    """Gives each path of a run its present value, once it is known where each of the run's folders has gone."""

    def __init__(
        self, run: Run, folder: Path, of_folder: Move | None, of_cache: Move | None, of_tree: Move | None
    ) -> None:
        self._run, self._folder = run, folder
        self._of_folder, self._of_tree = of_folder, of_tree
        self._moves = [move for move in (of_folder, of_cache, of_tree) if move]
        self.of_written_files = of_tree
        """The move that applies to the files which are written outside the run folder."""
        self._files = {file.path: file for file in hashed_files(run)}
        self._former_folders: set[str] = set()
        self._also_sought: dict[str, list[str]] = {}

    def run_now(self) -> Run:
        """Returns the run with the present paths, and with the record of its present place."""
        run = self._run
        place = run.place or Place(folder=str(self._folder))
        if any(move.old != move.new for move in filter(None, [*self._moves, self.of_written_files])):
            targets = [self._target(target) for target in run.targets]
            run = with_paths(run, self._path)
            run = run.but(spec=run.spec.but(targets=targets))
        if self._of_folder and self._of_folder.old != self._folder:
            self._former_folders.add(str(self._of_folder.old))
            if run.spec.out:
                run = run.but(spec=run.spec.but(out=str(self._folder)))
        if self._of_tree:
            place = place.but(tree=str(self._of_tree.new))
        former_folders = sorted(self._former_folders.union(place.former_folders))
        place = place.but(former_folders=former_folders, also_sought=self._also_sought)
        return placed(run.but(place=place), self._folder)

    def _path(self, field: str, old: str) -> str:
        if field in WRITTEN_TO:
            new = self._to_write(old)
        else:
            new = self._to_read(old)
        if new != old:
            self._former_folders.add(os.path.dirname(old))
        return new

    def _to_write(self, old: str) -> str:
        for move in filter(None, [self._of_folder, self.of_written_files]):
            if new := move.of(old):
                return new
        return old

    def _to_read(self, old: str) -> str:
        """Returns the first place that has the file, with its former one last. If none has, it returns the first."""
        places = self._places(old)
        if self._run.place is None and old in self._files:
            # The moves are only inferred, so another file of that name must not displace the one that was measured.
            recognised = [path for path in places if path != old and seems_to_be_at(self._files[old], path)]
            if recognised or os.path.exists(old):
                return [*recognised, old][0]
        for path in places:
            if os.path.exists(path):
                return path
        self._also_sought[places[0]] = places[1:]
        return places[0]

    def _places(self, old: str) -> list[str]:
        """Lists the paths at which a file is sought."""
        places = [move.of(old) for move in self._moves]
        if self._of_folder:
            # A reduction or a Slurm job uses the files of the run whose folder holds its own.
            for outer_old, outer_new in zip(self._of_folder.old.parents, self._folder.parents, strict=False):
                if os.path.isfile(outer_new / "run.json"):
                    places.insert(0, Move(outer_old, outer_new).of(old))
        return list(dict.fromkeys(filter(None, [*places, old])))

    def _target(self, target: Target) -> Target:
        """Returns a target whose interpreter, image file or wheel has its present path."""
        if old := local_wheel(target.source):
            new = self._path("source", old)
            package = target.source.partition(" @ ")[0]
            source = f"{package} @ {Path(new).as_uri()}"
        elif target.origin in (Origin.PYTHON, Origin.SIF):
            old = target.source
            source = new = self._path("source", old)
        else:
            return target
        if new == old:
            return target
        # Settings and files may be keyed by the name as it was typed, which must then go on meaning this target.
        options = self._run.spec.model_dump_json(exclude={"targets"})
        if json.dumps(target.asked, ensure_ascii=False) in options:
            return target.but(source=source)
        prefix = {Origin.WHEEL: "pip:", Origin.PYTHON: "python:", Origin.SIF: ""}[target.origin]
        return target.but(source=source, asked=prefix + new)
