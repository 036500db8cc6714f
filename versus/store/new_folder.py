"""Creates a run folder atomically, so that a killed process leaves either a folder that can be resumed or no folder."""

import os
import re
import shutil
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path

from filelock import FileLock, Timeout

from versus.base.errors import InputError
from versus.base.paths import absolute
from versus.runtimes.locks import owner, owner_is_dead

LOCK = ".lock"
_DRAFT = ".versus-draft-"
SUBFOLDERS = ("logs", "engines", "caches", "made-models")
"""The folders that a run may have before it has measured anything, such as those that it takes from other runs."""
_RUN_ENTRIES = (*SUBFOLDERS, "samples.jsonl", "run.json")
"""A draft's entries, in the order in which they move into an existing folder. `run.json` marks it as complete."""


def check_free(out: str | Path | None) -> None:
    """Raises unless `out` is absent or an empty folder."""
    if out is None:
        return
    path = absolute(out)
    if (path / "run.json").exists():
        raise InputError(f"{out} holds an earlier run\n  choose another --out, or go on with it: versus resume {out}")
    if os.path.lexists(path) and (not path.is_dir() or _users_files(path)):
        raise InputError(f"{out} is not an empty folder, and versus overwrites nothing\n  choose a new one for --out")


def _users_files(folder: Path) -> set[str]:
    """Lists the names in a folder, except those left by a versus process that was killed while creating a run there."""
    names = set(os.listdir(folder))
    drafts = {name for name in names if name.startswith(_DRAFT)}
    ours = set(drafts)
    for draft in drafts:
        # A draft may also be that of a new folder inside this one. Only a whole draft has begun to move in.
        if not (folder / draft / "run.json").exists():
            continue
        for entry in _RUN_ENTRIES:
            has_moved_in = not (folder / draft / entry).exists()
            if has_moved_in:
                ours.add(entry)
    lock = folder / LOCK
    if lock.is_file() and lock.stat().st_size == 0:
        ours.add(LOCK)
    return names - ours


def default_name(baseline: str, candidate: str) -> Path:
    """Returns an unused path under `reports/`. The process id keeps apart two runs that start in the same second."""
    names = re.sub(r"[^A-Za-z0-9.-]+", "_", f"{baseline}-vs-{candidate}")[:80]
    stem = absolute("reports") / f"{datetime.now():%Y%m%d-%H%M%S}-{names}"
    number = os.getpid()
    while Path(f"{stem}-{number}").exists():
        number += 1
    return Path(f"{stem}-{number}")


@contextmanager
def drafted(path: Path) -> Iterator[Path]:
    """Yields a hidden draft folder to fill, and then renames it to `path`. If `path` exists, the files move into it."""
    check_free(path)
    existed = path.is_dir()
    parent = path if existed else path.parent
    draft = parent / f"{_DRAFT}{threading.get_ident()}-{owner()}"
    try:
        (draft / "logs").mkdir(parents=True, exist_ok=True)
    except (PermissionError, FileExistsError, NotADirectoryError) as error:
        raise InputError(f"cannot make the run folder {path}: {error.strerror}\n  choose another with --out") from None
    try:
        yield draft
        if existed:
            _move_in(draft, path)
        else:
            _rename(draft, path)
    finally:
        shutil.rmtree(draft, ignore_errors=True)
    _remove_abandoned_drafts(parent)


def _remove_abandoned_drafts(parent: Path) -> None:
    for draft in parent.glob(f"{_DRAFT}*"):
        _thread, _, draft_owner = draft.name.removeprefix(_DRAFT).partition("-")
        if owner_is_dead(draft_owner):
            shutil.rmtree(draft, ignore_errors=True)


def _rename(draft: Path, path: Path) -> None:
    try:
        draft.rename(path)
    except OSError:
        check_free(path)
        raise


def _move_in(draft: Path, path: Path) -> None:
    with writers_lock(path):
        check_free(path)
        for name in _RUN_ENTRIES:
            if not (draft / name).exists():
                continue
            shutil.rmtree(path / name, ignore_errors=True)
            (draft / name).replace(path / name)


@contextmanager
def writers_lock(folder: Path) -> Iterator[None]:
    """Keeps other versus processes from writing to the folder during the block. Raises if one is already writing."""
    try:
        lock = FileLock(folder / LOCK).acquire(blocking=False)
    except Timeout:
        raise InputError(f"another versus is working on {folder}\n  wait for it, or stop it") from None
    with lock:
        yield
