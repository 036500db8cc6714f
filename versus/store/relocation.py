"""Finds a run's files again after its folder, its checkout or the cache has been moved or copied.

There are two steps. This module works out where each of those three folders has gone, and `present_paths` then applies
these moves to every path of the run.
"""

import os
from pathlib import Path

from versus.base.paths import cached_models
from versus.base.tree import Tree, real, tree_around
from versus.models.model import FOLDED, Attachment
from versus.store.checkout_search import inferred_checkout_move, move_of_checkout
from versus.store.path_fields import as_it_lay, placed
from versus.store.present_paths import Moves, with_present_paths
from versus.store.recognition import Move, hashed_files, inferred_move
from versus.store.run import Run


def found_again(stored: Run, folder: Path) -> Run:
    """Takes a run as it was read from `folder`, and returns it with the absolute paths that its files have now."""
    if stored.place is None:
        return _with_inferred_moves(stored, real(folder))
    return moved_to(as_it_lay(stored, stored.place), folder)


def moved_to(run: Run, folder: Path) -> Run:
    """Returns a run with the paths that its files have once its folder is `folder`. Its `place` must be recorded."""
    assert run.place
    place, folder = run.place, real(folder)
    folder_move = Move(Path(place.folder), folder)
    cache_move = Move(Path(place.cache or cached_models()), cached_models())
    if place.tree is None:
        return with_present_paths(run, folder, Moves(run_folder=folder_move, cache=cache_move))

    checkout_move = move_of_checkout(run, Path(place.tree), folder_move)
    moves = Moves(
        run_folder=folder_move,
        cache=cache_move,
        checkout=checkout_move,
        written_files=_move_of_written_files(checkout_move, folder_move),
    )
    return with_present_paths(run, folder, moves)


def _move_of_written_files(checkout_move: Move, folder_move: Move) -> Move:
    """Works out where the files go that a run writes into its checkout, such as a JUnit file."""
    old_root = checkout_move.old
    folder_has_left = folder_move.old.is_relative_to(old_root) and not folder_move.new.is_relative_to(old_root)
    if checkout_move.has_moved or not folder_has_left:
        return checkout_move
    # The run folder has left its checkout behind. The run may still read from there, but must not write there.
    tree = tree_around(folder_move.new) or Tree(folder_move.new)
    return Move(old_root, tree.root)


def _with_inferred_moves(run: Run, folder: Path) -> Run:
    """Finds the files of a run of format 1 to 3, which did not record its place, by their contents."""
    files = hashed_files(run)
    has_stayed = run.spec.out == str(folder) and all(os.path.isfile(file.path) for file in files)
    if has_stayed:
        return placed(run, folder)

    made_files = _made_in_the_folder(run)
    folder_move = inferred_move(made_files, [folder])
    if folder_move is None and run.spec.out and os.path.isabs(run.spec.out):
        folder_move = Move(Path(run.spec.out), folder)

    cache_move = inferred_move(files, [cached_models()])

    users_files = []
    for file in files:
        was_in_the_cache = cache_move is not None and cache_move.new_path(file.path) is not None
        if file not in made_files and not was_in_the_cache:
            users_files.append(file)
    checkout_move = inferred_checkout_move(users_files, folder)

    moves = Moves(run_folder=folder_move, cache=cache_move, checkout=checkout_move, written_files=checkout_move)
    return with_present_paths(run, folder, moves)


def _made_in_the_folder(run: Run) -> list[Attachment]:
    """Lists the files that a run wrote into its own folder: folded models, and a reduction's part and inputs."""
    made: list[Attachment] = []
    for model in run.models:
        made += [file for key, file in model.target_files.items() if key.startswith(FOLDED)]
        is_a_part = run.reduction is not None and model.file.digest != run.reduction.source.file.digest
        if is_a_part:
            made += [model.file, *model.input_files]
    return made
