"""Reads and writes a run folder, so that a crash at any moment loses at most the line being written."""

import json
import os
import re
import shutil
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import datetime
from itertools import count
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from pydantic import ValidationError

from versus.errors import InputError
from versus.files import write_text
from versus.paths import absolute
from versus.store import migration
from versus.store.run import FORMAT, Run, Slot
from versus.store.sample import Sample


def check_free(out: str | None) -> None:
    if out is None:
        return
    path = absolute(out)
    if (path / "run.json").exists():
        raise InputError(f"{out} holds an earlier run\n  choose another --out, or go on with it: versus resume {out}")
    if os.path.lexists(path) and (not path.is_dir() or any(path.iterdir())):
        raise InputError(f"{out} is not an empty folder, and versus overwrites nothing\n  choose a new one for --out")


class RunFolder:
    """The run and its samples, kept in step with the files. Safe to share between threads."""

    def __init__(self, path: Path, run: Run, samples: list[Sample]) -> None:
        self.path, self.run, self.samples = path, run, samples
        self._mutex = threading.Lock()
        self._made = False

    @classmethod
    def create(cls, out: str | None, run: Run) -> "RunFolder":
        check_free(out)
        try:
            existed = out is not None and absolute(out).is_dir()
            path = absolute(out) if out else _new_folder(run)
            # Only one of two runs that race for the folder can make this.
            (path / "logs").mkdir(parents=True)
        except (PermissionError, FileExistsError, NotADirectoryError) as error:
            raise InputError(
                f"cannot make the run folder {error.filename}: {error.strerror}\n  choose another with --out"
            ) from None
        folder = cls(path, run, [])
        folder._made = not existed
        (path / "samples.jsonl").touch()
        folder.change()
        return folder

    @classmethod
    def open(cls, typed: str | Path) -> "RunFolder":
        path = absolute(typed)
        path = path.parent if path.is_file() and (path.parent / "run.json").is_file() else path
        if not (path / "run.json").is_file() or not (path / "samples.jsonl").is_file():
            raise InputError(f"{typed} is not a run folder\n  name the folder that holds run.json and samples.jsonl")
        return cls(path, _read_run(path / "run.json"), _read_samples(path / "samples.jsonl"))

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Keeps a second versus out, and cuts off a line that a crash left torn."""
        try:
            lock = FileLock(self.path / ".lock").acquire(blocking=False)
        except Timeout:
            raise InputError(f"another versus is working on {self.path}\n  wait for it, or stop it") from None
        with lock:
            samples = self.path / "samples.jsonl"
            os.truncate(samples, samples.read_bytes().rfind(b"\n") + 1)
            yield

    def change(self, **changes: Any) -> None:
        with self._mutex:
            self._save(self.run.but(**changes))

    def change_slot(self, name: str, **changes: Any) -> Slot:
        with self._mutex:
            self._save(
                self.run.but(slots=[slot.but(**changes) if slot.id == name else slot for slot in self.run.slots])
            )
            return self.slot(name)

    def slot(self, name: str) -> Slot:
        return next(slot for slot in self.run.slots if slot.id == name)

    def _save(self, run: Run) -> None:
        write_text(self.path / "run.json", run.model_dump_json(indent=1) + "\n")
        self.run = run

    def add(self, sample: Sample, log: str = "") -> Sample:
        with self._mutex:
            if log:
                words = f"{len(self.samples):05}-{sample.target}-{sample.model}-{sample.step or sample.purpose}"
                sample = sample.but(log=f"logs/{re.sub(r'[^A-Za-z0-9.-]+', '_', words)[:120]}.log")
                (self.path / "logs").mkdir(exist_ok=True)
                (self.path / str(sample.log)).write_text(log, encoding="utf-8")
            self._append([sample])
            return sample

    def _append(self, samples: Sequence[Sample]) -> None:
        path = self.path / "samples.jsonl"
        whole = path.stat().st_size
        try:
            with path.open("a", encoding="utf-8") as file:
                file.writelines(sample.line() for sample in samples)
                file.flush()
                os.fsync(file.fileno())
        except OSError:
            os.truncate(path, whole)
            raise
        self.samples += samples

    def absorb(self, parts: Sequence["RunFolder"]) -> None:
        """Replaces the samples with those that other folders have of this run's slots, logs and all."""
        slots, self.samples = {slot.id for slot in self.run.slots}, []
        for part in parts:
            for sample in (sample for sample in part.samples if sample.slot in slots):
                name = None
                if log := part.log(sample):
                    name = f"logs/{sample.slot}-{Path(str(sample.log)).name.removeprefix(f'{sample.slot}-')}"
                    (self.path / name).write_text(log, encoding="utf-8")
                self.samples.append(sample.but(log=name))
        write_text(self.path / "samples.jsonl", "".join(sample.line() for sample in self.samples))

    def log(self, sample: Sample) -> str:
        """Only ever reads inside `logs/`, whatever a folder from elsewhere names."""
        with suppress(OSError):
            return (self.path / "logs" / Path(sample.log or "").name).read_text(encoding="utf-8", errors="replace")
        return ""

    def discard(self) -> None:
        """Removes a folder in which nothing was measured, so that the same command can be given again."""
        shutil.rmtree(self.path / "logs", ignore_errors=True)
        for name in ("run.json", "samples.jsonl", ".lock"):
            (self.path / name).unlink(missing_ok=True)
        if self._made:
            with suppress(OSError):
                self.path.rmdir()


def _new_folder(run: Run) -> Path:
    names = re.sub(r"[^A-Za-z0-9.-]+", "_", f"{run.targets[0].id}-vs-{run.targets[-1].id}")[:80]
    for attempt in count(1):
        path = absolute("reports") / f"{datetime.now():%Y%m%d-%H%M%S}-{names}{f'-{attempt}' if attempt > 1 else ''}"
        with suppress(FileExistsError):
            path.mkdir(parents=True)
            return path
    raise AssertionError


def _read_run(path: Path) -> Run:
    try:
        document = json.loads(path.read_bytes())
        if document["format"] > FORMAT:
            raise InputError(
                f"{path} has format {document['format']}, and this versus reads {FORMAT}\n  upgrade versus"
            )
        return migration.run_from_format_1(document) if document["format"] == 1 else Run.model_validate(document)
    except (ValueError, KeyError, TypeError, StopIteration) as error:
        detail = error.errors()[0]["loc"] if isinstance(error, ValidationError) else error
        raise InputError(f"{path} is damaged ({detail})\n  restore it from a copy, or measure again") from None


def _read_samples(path: Path) -> list[Sample]:
    *lines, _torn = path.read_bytes().split(b"\n")
    samples = []
    for number, line in enumerate(lines, 1):
        try:
            if line.strip():
                document = json.loads(line)
                is_of_format_1 = "format" not in document
                samples.append(migration.sample_from_format_1(document) if is_of_format_1 else Sample(**document))
        except (ValueError, KeyError, TypeError, AttributeError):
            raise InputError(
                f"line {number} of {path} is damaged\n  delete that line; only its sample is lost"
            ) from None
    return samples
