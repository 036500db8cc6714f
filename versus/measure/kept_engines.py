"""`--keep-engines`: copies one engine of each build into the run folder, and replaces it with a better one."""

import shutil
from collections.abc import Sequence
from pathlib import Path

from versus.base.errors import MachineError
from versus.base.events import Listener
from versus.base.files import sha256
from versus.base.paths import as_file_name
from versus.base.units import MIB, count, show_bytes
from versus.config.metrics import SIZE
from versus.measure.open_target import OpenTarget
from versus.measure.recorder import Recorder
from versus.plan.case import Build
from versus.store.run import KeptEngine, Run
from versus.store.sample import Sample

_ROOM_FOR_THE_REST = 100 * MIB
"""The disk space that engines must leave free for samples, logs and reports."""


def refuse_without_room(run: Run, builds: Sequence[Build], folder: Path) -> None:
    """Raises if the engines would not fit on the folder's disk, assuming that each is as large as its model."""
    needed = sum(build.file(run.model(build.model)).size for build in builds) + _ROOM_FOR_THE_REST
    free = shutil.disk_usage(folder).free
    if free < needed:
        raise MachineError(
            f"--keep-engines needs about {show_bytes(needed)} for {count(len(builds), 'engine')}, "
            f"and {folder} has {show_bytes(free)} free\n  free some space, or name a folder on another disk with --out"
        )


def is_wanted(recorder: Recorder, build: Build) -> bool:
    """Whether --keep-engines was given, and the build makes an engine file."""
    slot = recorder.slot
    if not recorder.folder.run.spec.keep_engines or build.is_loaded:
        return False
    return slot.environments[build.target].capabilities.product.makes_engines


def keep(target: OpenTarget, engine_file: str, sample: Sample, recorder: Recorder, listener: Listener) -> None:
    """Copies an engine into the run folder, replacing the build's earlier one. If the disk is full, it only warns."""
    folder, slot = recorder.folder, recorder.slot
    if shutil.disk_usage(folder.path).free < sample.metrics[SIZE.name] + _ROOM_FOR_THE_REST:
        listener.warn(f"the engine of {sample.model} on {sample.target} was not kept: {folder.path} has no room for it")
        return
    words = as_file_name(f"{sample.model}-{sample.target}", longest=100)
    name = f"engines/{words}-{slot.id}-{sample.build}-{sample.segment}.{sample.round}.engine"
    path = folder.path / name
    path.parent.mkdir(exist_ok=True)
    try:
        target.connection.copy(engine_file, path)
    except BaseException:
        path.unlink(missing_ok=True)
        raise
    kept = KeptEngine(file=name, sha256=sha256([path]), size=path.stat().st_size, built_in=(sample.round, sample.time))
    folder.change_slot(slot.id, engines=slot.engines | {sample.build: kept})
    replaced = slot.engines.get(sample.build)
    if replaced and replaced.file != name:
        folder.engine(replaced).unlink(missing_ok=True)
