"""Decides where the exported scripts put each engine: where the team keeps it, or else in the export's `built/`."""

import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from versus.base.tree import real
from versus.base.units import listing
from versus.export.choice import LeftOutBuild, Shipped
from versus.export.files import Files
from versus.models.model import EngineFile, Model
from versus.store.folder import RunFolder

_OF_THE_EXPORT = ("build.sh", "build.py", "builder", "review.toml", "manifest.json", "models", "caches", "engines")


def with_engine_places(
    shipped: Sequence[Shipped], left_out: Sequence[LeftOutBuild], folder: RunFolder, files: Files, export: Path
) -> list[Shipped]:
    """Gives each shipped build its `engine_path`, and a caution if that cannot be the `save_engine` of its model."""
    builds_per_model = Counter(build.model.name for build in shipped) + Counter(build.model for build in left_out)
    defaults = {build.name: f"built/{files.stems[build.name]}.engine" for build in shipped}
    reserved = [folder.path, *(export / name for name in _OF_THE_EXPORT)]
    placed = []
    for build in shipped:
        wanted, default = build.model.save_engine, defaults[build.name]
        if wanted is None:
            placed.append(replace(build, engine_path=default))
            continue
        of_other_builds = [export / path for path in defaults.values() if path != default]
        obstacle = _obstacle(build.model, Path(wanted), folder, [*reserved, *of_other_builds])
        if builds_per_model[build.model.name] > 1:
            obstacle = f"the run has {builds_per_model[build.model.name]} builds of this model, and that holds one"
        if obstacle:
            caution = f"its engine goes to {default}, NOT TO {files.path_to(wanted)}, since {obstacle}"
            placed.append(replace(build, engine_path=default, cautions=[*build.cautions, caution]))
            continue
        cautions = list(build.cautions)
        if any(real(engine.path) == real(wanted) for engine in build.model.engines.values()):
            cautions.append("its engine replaces the baseline's file; to judge it again, name a copy of that file")
        placed.append(replace(build, engine_path=files.path_to(wanted), has_the_teams_place=True, cautions=cautions))
    return placed


def _obstacle(model: Model, wanted: Path, folder: RunFolder, reserved: Sequence[Path]) -> str | None:
    """Says why a model's engine must not be written at the path `wanted`, or returns None if it may be."""
    place, run = real(wanted), folder.run
    rivals = []
    for other in run.models:
        if other.name != model.name and other.save_engine and _overlap(place, real(other.save_engine)):
            rivals.append(other.name)
    if rivals:
        return f"that is also the place of {listing(rivals)}"
    if os.path.isdir(place):
        return "that is a folder"

    sources = [Path(path) for path in (run.spec.review, *(request.listed_in for request in run.spec.models)) if path]
    for other in run.models:
        sources += _sources_of(other)
        if other.name != model.name:
            sources += [Path(engine.path) for engine in other.engines.values()]
    if any(_overlap(place, real(path)) for path in sources):
        return "that would overwrite a file which the review reads"
    if any(_overlap(place, real(path)) for path in reserved):
        return "that belongs to the export or to the run"
    return None


def _sources_of(model: Model) -> list[Path]:
    """The files from which a model is built and judged. An engine in production is none, since it is to be replaced."""
    paths = []
    for file in model.attachments():
        if not isinstance(file, EngineFile):
            paths += file.paths()
    return paths


def _overlap(first: Path, second: Path) -> bool:
    """Whether two paths are the same, or one lies within the other."""
    return first.is_relative_to(second) or second.is_relative_to(first)
