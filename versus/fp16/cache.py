"""The cache of FP16 copies. Each has a folder, with the checksum by which a damaged copy is told from a whole one."""

import shutil
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

from filelock import FileLock, Timeout

from versus.base.files import sha256, write_text
from versus.base.paths import cached_models
from versus.base.record import short_hash
from versus.config.metrics import SCORE
from versus.fp16.conversion import write_again, write_copy
from versus.fp16.job import Job
from versus.models.copy_records import Converted
from versus.models.request import script_and_function

_CHECKSUM, _RECORD = "sha256", "record.json"
_EDITION = 6
"""Raised when the same job would give another copy."""

Writer = Callable[[Path], None]
"""Writes a copy to a path, and its external data beside it."""


def _root() -> Path:
    return cached_models() / "converted"


def copy_for(job: Job) -> tuple[Path, Converted]:
    """The job's copy and how it was made, from the cache if it is there. With a problem, there is no such file."""

    def write(path: Path) -> None:
        _write_record(path, write_copy(job, path))

    path = _cached(_key(job), f"{job.path.stem}.fp16.onnx", write)
    return path, Converted.model_validate_json(path.with_name(_RECORD).read_bytes())


def restore(path: Path, source: Path, record: Converted) -> None:
    """Makes a copy again in its old place. Those of version 0.3 came from another converter, and cannot be."""

    def write(draft: Path) -> None:
        write_again(source, record, draft)
        _write_record(draft, record)

    if path.parent.parent == _root() and record.simulated and not record.problem:
        _cached(path.parent.name, path.name, write)


def _write_record(path: Path, record: Converted) -> None:
    write_text(path.with_name(_RECORD), record.model_dump_json())


def _key(job: Job) -> str:
    """A hash of all that decides which nodes stay in FP32."""
    model, rules = job.model, job.terms.rules
    inputs = [(file.digest, file.name) for file in model.input_files]
    score_name = job.terms.sampling.score
    if score_name and model.score_script:
        # The script's path changes when its checkout moves.
        _, score_name = script_and_function(score_name)
    score = score_name, model.score_script and model.score_script.digest, rules.margin(SCORE)
    judging = rules.tolerance, rules.outputs, score
    building = job.batch, job.pins, job.has_tf32
    return short_hash(job.source.digest, inputs, model.shape_identity(), judging, building, _EDITION)


def _cached(key: str, name: str, write: Writer) -> Path:
    """The path of the copy with this key. It is written, as `name`, unless the cache has it whole."""
    folder = _root() / key
    _root().mkdir(parents=True, exist_ok=True)
    list(remove_abandoned())
    with FileLock(folder.with_suffix(".lock")):
        path = next(folder.glob("*.onnx"), folder / name)
        if not _is_whole(folder):
            _write_anew(path, write)
    return path


def remove_abandoned() -> Iterator[str]:
    """Removes the drafts of conversions that were killed, and names each. A running conversion holds its lock."""
    for draft in _root().glob("*.draft"):
        with suppress(Timeout), FileLock(draft.with_suffix(".lock")).acquire(blocking=False):
            shutil.rmtree(draft, ignore_errors=True)
            yield f"unfinished FP16 copy {draft.name}"


def _checksum_of(folder: Path) -> bytes:
    files = sorted(path for path in folder.iterdir() if path.name != _CHECKSUM)
    return sha256(files).encode() if files else b"no files"


def _is_whole(folder: Path) -> bool:
    recorded = folder / _CHECKSUM
    return recorded.is_file() and recorded.read_bytes() == _checksum_of(folder)


def _write_anew(path: Path, write: Writer) -> None:
    folder = path.parent
    draft = folder.with_suffix(".draft")
    shutil.rmtree(draft, ignore_errors=True)
    try:
        write(draft / path.name)
        (draft / _CHECKSUM).write_bytes(_checksum_of(draft))
        shutil.rmtree(folder, ignore_errors=True)
        draft.rename(folder)
    finally:
        shutil.rmtree(draft, ignore_errors=True)
