"""Reads and writes a run folder, so that a crash at any moment loses at most the line being written."""

import json
import os
import re
import shutil
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from versus.base.errors import InputError
from versus.base.files import copy_whole, write_text
from versus.base.paths import absolute
from versus.base.printable import printable
from versus.base.tree import Tree, real
from versus.models.model import Model, ModelFile
from versus.store import migration
from versus.store.new_folder import LOCK, SUBFOLDERS, default_name, drafted, writers_lock
from versus.store.path_fields import StoredForms, placed, with_paths
from versus.store.recognition import hashed_files
from versus.store.relocation import found_again, moved_to
from versus.store.run import FORMAT, KeptCache, KeptEngine, Run, Slot
from versus.store.sample import Diagnostic, Sample


class RunFolder:
    """A run and its samples in memory. Every change is also written to disk. Threads may share one instance."""

    def __init__(self, path: Path, run: Run, samples: list[Sample]) -> None:
        self.path, self.run, self.samples = path, run, samples
        self._mutex = threading.RLock()
        self.making_a_copy = threading.Lock()
        """A thread holds this lock from looking for a model's copy until `add_file`, so the copy is made only once."""
        self._made = False
        self._stored: bytes | None = None
        """The contents of `run.json` as this instance last read or wrote them."""
        self._stored_forms = StoredForms()

    @classmethod
    def create(cls, out: str | Path | None, run: Run, parts: Sequence["RunFolder"] = ()) -> "RunFolder":
        """Creates a run folder. Samples that belong to the run's slots are copied in from the folders `parts`."""
        path = absolute(out or default_name(run.targets[0].id, run.targets[-1].id))
        is_ours = not path.exists()
        with drafted(path) as draft:
            folder = cls(draft, placed(run, path), [])
            folder.absorb(parts)
            folder._take_made_files(parts)
            folder.change()
        folder.path, folder._made = path, is_ours
        return folder

    @classmethod
    def open(cls, typed: str | Path) -> "RunFolder":
        """Reads an existing run folder, given its own path or that of a file directly inside it."""
        path = absolute(typed)
        if path.is_file() and (path.parent / "run.json").is_file():
            path = path.parent
        if not path.exists():
            raise InputError(f"there is no run folder {typed}\n  name the folder that a run wrote, such as its --out")
        if not (path / "run.json").is_file() or not (path / "samples.jsonl").is_file():
            raise InputError(f"{typed} is not a run folder\n  name the folder that holds run.json and samples.jsonl")
        stored = (path / "run.json").read_bytes()
        folder = cls(path, _read_run(path, stored), _read_samples(path / "samples.jsonl"))
        folder._stored = stored
        return folder

    def bound_for(self, out: str | Path) -> "RunFolder":
        """Returns this folder with its run as a copy in `out` is to have it, to be one of the `parts` of `create`."""
        return RunFolder(self.path, moved_to(self.run, absolute(out)), self.samples)

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Locks the folder during the block, and reads it again, since another versus may have added to it."""
        with writers_lock(self.path):
            samples = self.path / "samples.jsonl"
            # A crash can leave the last line torn.
            os.truncate(samples, samples.read_bytes().rfind(b"\n") + 1)
            stored = (self.path / "run.json").read_bytes()
            if stored != self._stored:
                self.run, self._stored = _read_run(self.path, stored), stored
            self.samples = _read_samples(samples)
            yield

    def change(self, **changes: Any) -> None:
        """Changes these fields of the run, and saves it."""
        with self._mutex:
            run = self.run.but(**changes)
            text = self._stored_forms.of(run).model_dump_json(indent=1) + "\n"
            write_text(self.path / "run.json", text)
            self.run, self._stored = run, text.encode()

    def change_slot(self, name: str, **changes: Any) -> Slot:
        with self._mutex:
            self.put_slots([self.slot(name).but(**changes)])
            return self.slot(name)

    def change_slots(self, changed: Callable[[Slot], Slot]) -> None:
        with self._mutex:
            self.change(slots=[changed(slot) for slot in self.run.slots])

    def put_slots(self, slots: Sequence[Slot]) -> None:
        """Replaces the slots with these ids, and adds those that are new."""
        with self._mutex:
            by_id = {slot.id: slot for slot in (*self.run.slots, *slots)}
            self.change(slots=list(by_id.values()))

    def change_model(self, model: Model) -> None:
        """Replaces the run's model of the same name, and saves the run."""
        with self._mutex:
            models = list(self.run.models)
            for index, stored in enumerate(models):
                if stored.name == model.name:
                    models[index] = model
            self.change(models=models)

    def add_file(self, model: str, key: str, file: ModelFile) -> None:
        """Records an ONNX file that the run derived from a model, such as an FP16 copy, under `key`."""
        with self._mutex:
            known = self.run.model(model)
            self.change_model(known.but(target_files=known.target_files | {key: file}))

    def slot(self, name: str) -> Slot:
        return next(slot for slot in self.run.slots if slot.id == name)

    def add(self, sample: Sample, log: str = "") -> Sample:
        return self.add_all([(sample, log)])[0]

    def add_all(self, logged: Sequence[tuple[Sample, str]]) -> list[Sample]:
        """Stores samples, each with the text of its log. Returns them with the names of their log files."""
        with self._mutex:
            samples = []
            for number, (sample, log) in enumerate(logged, len(self.samples)):
                samples.append(self._with_log(number, sample, log))
            self._append(samples)
            return samples

    def _with_log(self, number: int, sample: Sample, log: str) -> Sample:
        """Writes the log, and returns the sample with the name of that file."""
        if not log:
            if sample.log:
                return sample.but(log=None)
            return sample
        words = f"{number:05}-{sample.target}-{sample.model}-{sample.step or sample.purpose}"
        name = f"logs/{re.sub(r'[^A-Za-z0-9.-]+', '_', words)[:120]}.log"
        (self.path / "logs").mkdir(exist_ok=True)
        (self.path / name).write_text(printable(log), encoding="utf-8")
        return sample.but(log=name)

    def _append(self, samples: Sequence[Sample]) -> None:
        path = self.path / "samples.jsonl"
        size_before = path.stat().st_size
        try:
            with path.open("a", encoding="utf-8") as file:
                file.writelines(sample.line() for sample in samples)
                file.flush()
                os.fsync(file.fileno())
        except OSError:
            os.truncate(path, size_before)
            raise
        self.samples += samples

    def absorb(self, parts: Sequence["RunFolder"]) -> None:
        """Replaces this folder's samples with those that `parts` hold for its slots. Copies their files too."""
        slot_ids = {slot.id for slot in self.run.slots}
        self.samples = []
        for part in parts:
            for sample in part.samples:
                if sample.slot in slot_ids:
                    self.samples.append(sample.but(log=self._copy_log(part, sample)))
            for slot in part.run.slots:
                if slot.id in slot_ids:
                    self.take_kept(part, slot.engines.values(), slot.caches.values())
        write_text(self.path / "samples.jsonl", "".join(sample.line() for sample in self.samples))

    def _take_made_files(self, parts: Sequence["RunFolder"]) -> None:
        """Copies the files that other runs made in their folders, such as folded models, so that this one is whole."""
        place = self.run.place
        assert place
        copies = {}
        former_folders = set(place.former_folders)
        for part in parts:
            assert part.run.place
            former_folders.update(part.run.place.former_folders)
            # A Slurm job's folder stays inside that of its run.
            if Path(place.folder).is_relative_to(real(part.path)):
                continue
            for file in hashed_files(self.run):
                if Tree(real(part.path)).place_of(file.path) and file.exists():
                    inside = Path("made-models", file.digest[:12], Path(file.path).name)
                    copies[file.path] = str(place.folder / inside)
                    file.copied_to(self.path / inside)
        run = with_paths(self.run, lambda _, path: copies.get(path, path))
        self.run = run.but(place=place.but(former_folders=sorted(former_folders)))

    def _copy_log(self, source: "RunFolder", sample: Sample) -> str | None:
        """Copies a sample's log from another run folder. Returns its new name, or None if the sample has no log."""
        log = source.log(sample)
        if not log:
            return None
        # Each folder numbers its logs from zero, so the slot's id keeps the names apart.
        prefix = f"{sample.slot}-"
        file_name = Path(str(sample.log)).name.removeprefix(prefix)
        name = f"logs/{prefix}{file_name}"
        (self.path / name).write_text(log, encoding="utf-8")
        return name

    def engine(self, kept: KeptEngine) -> Path:
        """Returns the path of a kept engine. It is always inside `engines/`, whatever path the record holds."""
        return self.path / "engines" / Path(kept.file).name

    def cache(self, kept: KeptCache) -> Path:
        """Returns the path of a kept timing cache. It is always inside `caches/`, whatever path the record holds."""
        return self.path / "caches" / Path(kept.file).name

    def take_kept(self, source: "RunFolder", engines: Iterable[KeptEngine], caches: Iterable[KeptCache]) -> None:
        """Copies engines and timing caches from another run folder, and skips any that have been deleted there."""
        paths = [(source.engine(kept), self.engine(kept)) for kept in engines]
        paths += [(source.cache(kept), self.cache(kept)) for kept in caches]
        for original, copy in paths:
            if original.is_file() and not copy.exists():
                copy_whole(original, copy)

    def log(self, sample: Sample) -> str:
        return _read_log(self.path, sample)

    def discard(self) -> None:
        """Removes a folder in which nothing was measured, so that the same command can be given again."""
        for name in ("run.json", "samples.jsonl", LOCK):
            (self.path / name).unlink(missing_ok=True)
        for name in SUBFOLDERS:
            shutil.rmtree(self.path / name, ignore_errors=True)
        if self._made:
            with suppress(OSError):
                self.path.rmdir()


def _read_log(folder: Path, sample: Sample) -> str:
    """Returns the sample's log, or "" if it has none. Reads only inside `logs/`, whatever path the sample holds."""
    with suppress(OSError):
        return (folder / "logs" / Path(sample.log or "").name).read_text(encoding="utf-8", errors="replace")
    return ""


def _read_run(folder: Path, stored: bytes) -> Run:
    """Parses the contents of a folder's `run.json`, and gives the run's files the paths that they have now."""
    return found_again(_parse_run(folder / "run.json", stored), folder)


def _parse_run(path: Path, stored: bytes) -> Run:
    try:
        document = json.loads(stored)
        if document["format"] > FORMAT:
            raise InputError(
                f"{path} has format {document['format']}, and this versus reads {FORMAT}\n  upgrade versus"
            )
        return migration.read_run(document)
    except (ValueError, KeyError, TypeError, StopIteration) as error:
        detail: object = error
        if isinstance(error, ValidationError):
            detail = error.errors()[0]["loc"]
        raise InputError(f"{path} is damaged ({detail})\n  restore it from a copy, or measure again") from None


def _read_samples(path: Path) -> list[Sample]:
    *lines, _torn = path.read_bytes().split(b"\n")
    samples = []
    for number, line in enumerate(lines, 1):
        if not line.strip():
            continue
        try:
            sample = _parse_sample(line)
        except (ValueError, KeyError, TypeError, AttributeError):
            raise InputError(
                f"line {number} of {path} is damaged\n  delete that line; only its sample is lost"
            ) from None
        # An older release recorded the layers of a verbose build only in its log.
        if sample.step is Diagnostic.VERBOSE and not sample.details.nodes:
            sample = migration.with_layers_from_log(sample, _read_log(path.parent, sample))
        samples.append(sample)
    return samples


def _parse_sample(line: bytes) -> Sample:
    document = json.loads(line)
    if "format" not in document:
        return migration.sample_from_format_1(document)
    return Sample(**document)
