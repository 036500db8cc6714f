"""The files of an export's `build.py`: the checks of what it reads, and the replacing of an engine.

Paths are text that stands for UTF-8, as TensorRT takes them. They are encoded here, and not by the locale.
"""

import contextlib
import hashlib
import os
import shutil
from typing import Iterable, Iterator, List, Optional, Sequence, Tuple

from . import nvml
from .journal import Json, Refused
from .libraries import release_name

_CHUNK_BYTES = 1 << 20


def as_text(word: str) -> str:
    """A path or an argument from the operating system, read as UTF-8 whatever the locale is."""
    return os.fsencode(word).decode("utf-8", "surrogateescape")


def shown(text: str) -> str:
    """The text on one line, with an escape for each character that cannot be seen."""
    characters = []
    for character in text:
        if character.isprintable():
            characters.append(character)
        else:
            characters.append(repr(character)[1:-1])
    return "".join(characters)


def _encoded(path: str) -> bytes:
    return path.encode("utf-8", "surrogateescape")


def _problem(folder: str, paths: Sequence[str], sha256: str) -> Optional[str]:
    """Says why these files, read one after another, do not have this checksum. Returns None if they do."""
    digest = hashlib.sha256()
    for path in paths:
        try:
            with open(_encoded(os.path.join(folder, path)), "rb") as file:
                while file.peek():
                    digest.update(file.read(_CHUNK_BYTES))
        except OSError as error:
            return f"{shown(path)} cannot be read: {error.strerror}"
    if digest.hexdigest() == sha256:
        return None
    if len(paths) > 1:
        return f"{shown(paths[0])}, or its external data, has changed since it was judged"
    return f"{shown(paths[0])} has changed since it was judged"


def check(folder: str, models: Iterable[Json]) -> None:
    """Raises Refused unless every file from which these models are built is the one that was judged."""
    checksums = {}
    for model in models:
        for checksum in model["checksums"]:
            checksums[tuple(checksum["files"])] = checksum["sha256"]
    problems = []
    for paths, sha256 in checksums.items():
        problem = _problem(folder, paths, sha256)
        if problem:
            problems.append(problem)
    if problems:
        fix = "  nothing was built; put back what was judged, or compare and export again"
        raise Refused("\n".join([*problems, fix]))


def fitting_caches(folder: str, caches: Sequence[Json], version: str) -> Tuple[List[str], str]:
    """The paths of the timing caches that are of this release and of a GPU here, and why the others do not fit."""
    if not caches:
        return [], "the export has no timing cache for it"
    gpus = [gpu.describe()["name"] for gpu in nvml.gpus()]
    fitting, reasons = [], []
    for cache in caches:
        if release_name(cache["release"]) != release_name(version):
            reason: Optional[str] = f"{cache['path']} is of version {cache['release']}, and this is {version}"
        elif cache["gpu"] is None:
            reason = f"the GPU of {cache['path']} is not known"
        elif cache["gpu"] not in gpus:
            reason = f"{cache['path']} is for {cache['gpu']}, and this machine has {', '.join(gpus) or 'no GPU'}"
        else:
            reason = _problem(folder, [cache["path"]], cache["sha256"])
        if reason:
            reasons.append(reason)
        else:
            fitting.append(os.path.join(folder, cache["path"]))
    return fitting, "; ".join(reasons)


@contextlib.contextmanager
def replacing(path: str) -> Iterator[str]:
    """Yields the path of an empty file, which takes the place of `path` in one step unless the block raises."""
    # A link stays a link, and the file that it leads to is replaced.
    place = os.path.realpath(_encoded(path))
    os.makedirs(os.path.dirname(place), exist_ok=True)
    draft = os.path.join(os.path.dirname(place), f".{os.urandom(8).hex()}.unfinished".encode())
    try:
        # Made before the build, so that a folder which cannot be written costs no time.
        with open(draft, "xb"):
            pass
        yield draft.decode("utf-8", "surrogateescape")
        if os.path.exists(place):
            shutil.copymode(place, draft)
        os.replace(draft, place)
    finally:
        with contextlib.suppress(FileNotFoundError):
            os.remove(draft)
