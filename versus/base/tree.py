"""Decides which files move together with a run folder or an export, so that their paths can be relative."""

import os
import tempfile
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Tree:
    """A folder that is moved or copied as a whole, such as a git checkout."""

    root: Path
    """The folder's absolute path, with symbolic links resolved."""

    def place_of(self, path: str | Path) -> Path | None:
        """Returns an absolute path relative to the root, or None if it does not lead into the tree.

        A symbolic link inside the tree stays in the result, wherever it points, since the link moves with the tree.
        """
        start, names = _split_after_last_climb(Path(path))
        for depth, name in enumerate(names):
            if start.is_relative_to(self.root):
                return start.relative_to(self.root).joinpath(*names[depth:])
            start /= name
            # A link to a file is not followed, since an ONNX model's external data lies beside the link.
            if os.path.isdir(start):
                start = real(start)
        if start.is_relative_to(self.root):
            return start.relative_to(self.root)
        return None

    def path_from(self, folder: Path, path: str) -> str:
        """Returns the relative path from `folder` to a file if both lie in the tree, and else the absolute `path`."""
        place = self.place_of(path)
        # The system follows `..` from where a folder really is, so the folder's links must be resolved.
        real_folder = real(folder)
        if place is None or not real_folder.is_relative_to(self.root):
            return path
        return os.path.relpath(self.root / place, real_folder)


def tree_around(folder: Path, projects: Iterable[Path] = (), files: Iterable[str | Path] = ()) -> Tree | None:
    """Returns the tree in which `folder` lies, or None if it lies in none. The folder need not exist yet.

    The tree is the folder's git checkout. Outside a checkout, it is the widest of these that holds the folder: the
    working folder, any of `projects` (such as a review file's folder), and any folder up to which the user climbed
    with `..` to name one of these or one of `files`.
    """
    real_folder = real(folder)
    ancestors = [path for path in (real_folder, *real_folder.parents) if not holds_unrelated_things(path)]
    # A submodule has a `.git` of its own, and moves with the checkout around it.
    for ancestor in reversed(ancestors):
        if os.path.lexists(ancestor / ".git"):
            return Tree(ancestor)

    projects = list(projects)
    roots = {Path.cwd(), *map(real, projects)}
    for path in (folder, *projects, *files):
        climbed_to, _ = _split_after_last_climb(Path(path))
        roots.add(climbed_to)
    for ancestor in reversed(ancestors):
        if ancestor in roots:
            return Tree(ancestor)
    return None


def real(path: str | Path) -> Path:
    """Resolves the symbolic links in a path, as far as it exists."""
    return Path(os.path.realpath(path))


def _split_after_last_climb(path: Path) -> tuple[Path, tuple[str, ...]]:
    """Splits an absolute path into the real folder to which its last `..` leads, or else `/`, and the names after."""
    parts = path.parts
    end = 1
    if ".." in parts:
        end = len(parts) - parts[::-1].index("..")
    return real(Path(*parts[:end])), parts[end:]


def holds_unrelated_things(folder: Path) -> bool:
    """Whether a folder is, or contains, the home folder or the temporary folder. Nobody moves those as a whole."""
    shared_folders = (os.path.expanduser("~"), tempfile.gettempdir())
    return any(real(shared).is_relative_to(folder) for shared in shared_folders)
