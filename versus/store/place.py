"""The record of where a run's files lay, by which they are found again after a move."""

from pydantic import Field

from versus.base.record import Record


class Place(Record):
    """The folders that hold a run's files. All are absolute paths."""

    folder: str
    """The run folder, with symbolic links resolved."""
    tree: str | None = None
    """The root of the checkout that holds the user's files, if they lie in one. The run folder may be outside it."""
    cache: str | None = None
    """The folder in the cache of versus that holds downloaded models and FP16 copies."""
    former_folders: list[str] = []
    """The folders that held the run's files before any move. Its logs may name them, so a ticket hides them."""
    also_sought: dict[str, list[str]] = Field(default={}, exclude=True)
    """For the path of each file that was not found after a move, the other paths that were tried. Never stored."""

    def search_for(self, path: str) -> str | None:
        """Tells the user where else a file was sought in vain, or returns None if it was found or has not moved."""
        if not self.also_sought.get(path):
            return None
        return f"it is not at {' or '.join(self.also_sought[path])} either; run versus in the checkout that has it"
