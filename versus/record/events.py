"""Reads the events that the command's Python processes wrote, and finds the files that their bytes belong to."""

import json
import os
from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import Any

from versus.base.files import copy_whole, sha256

Event = dict[str, Any]
"""One line that `versus.worker.recording` wrote. Its `kind` says which other keys it has."""
Content = dict[str, Any]
"""Some bytes, by their `sha256` and `size`, with the `paths` that they may have come from."""
_MOST_FILES_SEARCHED = 200_000


def read_events(folder: Path) -> list[Event]:
    """All events in the order in which they happened, each with the `process` that wrote it."""
    events = []
    for path in folder.glob("*.events"):
        # A process that is still running, or was killed, may have left half a line.
        for line in path.read_bytes().split(b"\n")[:-1]:
            events.append(json.loads(line) | {"process": path.stem})
    return sorted(events, key=lambda event: event["time"])


class Locator:
    """Finds the file that holds some bytes now that the command has ended, or saves them beside the review file."""

    def __init__(self, folder: Path, events: Iterable[Event], review: Path) -> None:
        self._folder, self._review = folder, review
        self._written = list(dict.fromkeys(event["path"] for event in events if event["kind"] == "writes"))
        self._checksums: dict[Path, str] = {}

    def find(self, content: Content) -> Path | None:
        """Looks where the process read and wrote, and then through the working folder."""
        path = self._with_content([*content["paths"], *self._written], content)
        return path or self._with_content(self._by_size[content["size"]], content)

    def _with_content(self, paths: Iterable[str], content: Content) -> Path | None:
        """The first of these files that holds the content. Many may have its size, so each is hashed only once."""
        for path in map(Path, paths):
            is_readable = path.is_file() and os.access(path, os.R_OK)
            if not is_readable or path.stat().st_size != content["size"]:
                continue
            if path not in self._checksums:
                self._checksums[path] = sha256([path])
            if self._checksums[path] == content["sha256"]:
                return path
        return None

    def save(self, content: Content, stem: str, suffix: str) -> Path | None:
        """Saves the recorder's copy of some bytes beside the review file. Returns None if it could keep none."""
        copy = self._folder / f"{content['sha256']}.copy"
        if not copy.exists():
            return None
        # The checksum in the name keeps any other file from being replaced.
        path = self._review.with_suffix(".recorded") / f"{stem}-{content['sha256'][:12]}{suffix}"
        if not path.exists():
            copy_whole(copy, path)
        return path

    @cached_property
    def _by_size(self) -> dict[int, list[str]]:
        """The files in the working folder by their size, without hidden folders and Python's packages."""
        by_size: dict[int, list[str]] = defaultdict(list)
        searched = 0
        for folder, subfolders, names in os.walk(Path.cwd()):
            subfolders[:] = sorted(name for name in subfolders if name[0] != "." and not name.endswith("-packages"))
            for path in sorted(os.path.join(folder, name) for name in names):
                if os.path.isfile(path):
                    by_size[os.path.getsize(path)].append(path)
            searched += len(names)
            if searched > _MOST_FILES_SEARCHED:
                break
        return by_size
