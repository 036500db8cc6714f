"""Works out where the checkout that holds a run's models has gone, by seeking them in the folders near the run."""

import os
from pathlib import Path

from versus.base.tree import holds_unrelated_things, tree_around
from versus.models.model import Attachment
from versus.store.recognition import Move, hashed_files, inferred_move, seems_to_be_at
from versus.store.run import Run


def move_of_checkout(run: Run, old_root: Path, folder_move: Move) -> Move:
    """Works out the move of a checkout that lay at `old_root`, given the move of the run's own folder."""
    unmoved = Move(old_root, old_root)
    if not folder_move.has_moved and folder_move.old.is_relative_to(old_root):
        return unmoved

    users_files = _users_files(run, old_root)
    possible_moves = _possible_moves(users_files, old_root, folder_move)

    # A copy near the run comes before the original, so that a copied checkout uses its own files.
    for move in possible_moves:
        if _leads_to_the_checkout(move, users_files, run.spec.review):
            return _widened(move, within=old_root)
    if any(os.path.isfile(file.path) for file in users_files):
        return unmoved

    # No file is as it was measured. The move now decides only which paths an error message names.
    for move in possible_moves:
        if any(_leads_to_a_file(move, file.path) for file in users_files):
            return _widened(move, within=old_root)
    if possible_moves and _takes_the_folder_along(possible_moves[0], folder_move):
        return possible_moves[0]
    if tree := tree_around(folder_move.new):
        return Move(old_root, tree.root)
    return unmoved


def inferred_checkout_move(users_files: list[Attachment], run_folder: Path) -> Move | None:
    """Works out the move of a checkout whose root was not recorded. Returns None if it has stayed, or is not found."""
    move = inferred_move(users_files, _possible_roots(run_folder))
    if move is None or not move.has_moved:
        return None
    # The root of the file system holds everything, so the widest folder that can have moved lies directly in it.
    top_folder = Path(*move.old.parts[:2])
    return _widened(move, within=top_folder)


def _users_files(run: Run, root: Path) -> list[Attachment]:
    """Lists the run's files that lay in the checkout, except those in a run folder or a cache inside it."""
    assert run.place
    our_folders = [folder for folder in (run.place.folder, run.place.cache) if folder]
    files = []
    for file in hashed_files(run):
        path = Path(file.path)
        is_ours = any(path.is_relative_to(folder) for folder in our_folders)
        if path.is_relative_to(root) and not is_ours:
            files.append(file)
    return files


def _possible_roots(run_folder: Path) -> list[Path]:
    """Lists the folders that may be a run's checkout: those around its folder, then those around the working folder."""
    roots = [*run_folder.parents, Path.cwd(), *Path.cwd().parents]
    return [root for root in dict.fromkeys(roots) if not holds_unrelated_things(root)]


def _possible_moves(users_files: list[Attachment], old_root: Path, folder_move: Move) -> list[Move]:
    """Lists the moves that a checkout may have made, the likeliest first."""
    moves = []

    # Most often the checkout has moved as a whole, with the run folder in it.
    for new_root in folder_move.new.parents:
        move = Move(old_root, new_root)
        if _takes_the_folder_along(move, folder_move):
            moves.append(move)

    # Otherwise any folder near the run may be the checkout, or a part of it, such as one project among several.
    old_folders = {old_root, *folder_move.old.parents}
    if users_files:
        common_folder = Path(os.path.commonpath([os.path.dirname(file.path) for file in users_files]))
        old_folders |= {common_folder, *common_folder.parents}
    folders_in_the_checkout = sorted(folder for folder in old_folders if folder.is_relative_to(old_root))
    for new_root in _possible_roots(folder_move.new):
        moves += [Move(old_folder, new_root) for old_folder in folders_in_the_checkout]
    return moves


def _takes_the_folder_along(checkout_move: Move, folder_move: Move) -> bool:
    """Whether this move of the checkout leaves the run folder at the same relative path in it as before."""
    return checkout_move.new_path(str(folder_move.old)) == str(folder_move.new)


def _leads_to_the_checkout(move: Move, users_files: list[Attachment], review: str | None) -> bool:
    """Whether a move leads to a copy of the checkout that held these files, though some may since have changed."""
    present_files = [file for file in users_files if _leads_to_a_file(move, file.path)]
    # Beside the review file, the name of one of the files is evidence enough. Without it, the contents must match.
    has_the_review = review is not None and _leads_to_a_file(move, review)
    if has_the_review and (present_files or not users_files):
        return True
    return any(seems_to_be_at(file, str(move.new_path(file.path))) for file in present_files)


def _leads_to_a_file(move: Move, old_path: str) -> bool:
    """Whether there is a file, with any contents, at the path to which a move takes `old_path`."""
    new_path = move.new_path(old_path)
    return new_path is not None and os.path.isfile(new_path)


def _widened(move: Move, within: Path) -> Move:
    """Returns the move of the outermost folder that a move implies: `/a/sub` to `/b/sub` implies `/a` to `/b`.

    The result's former path is `within`, or lies in it.
    """
    old, new = move
    while old != within and old.name == new.name and not holds_unrelated_things(new.parent):
        old, new = old.parent, new.parent
    return Move(old, new)
