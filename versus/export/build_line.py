"""Works out the trtexec command for a shipped build, or why there is none."""

from dataclasses import dataclass
from pathlib import Path

from versus.base.units import listing
from versus.config.model_loading import read_calibration_cache
from versus.export.choice import Shipped
from versus.export.files import Files
from versus.models.model import CalibrationCache, Model
from versus.plan.case import Build
from versus.report.trtexec import BuildFiles, timed_shapes, trtexec_call

USELESS_INT8 = "it is INT8 with no calibration, so its engine's outputs are of no use"


@dataclass(frozen=True)
class BuildLine:
    """The trtexec command for one shipped build."""

    words: list[str]
    """The program and its arguments. The list is empty if trtexec cannot make this build."""
    cautions: list[str]
    """Warnings about the command, or the reason that there is none."""


def line_for(shipped: Shipped, files: Files) -> BuildLine:
    """The trtexec command for a shipped build. There is none if trtexec lacks a flag for any of its settings."""
    build, model, offers = shipped.build, shipped.model, shipped.offers.candidate
    if not offers.product.makes_engines:
        return BuildLine([], [f"no line builds it, since {offers.product.full_name} makes no engine"])
    cache = build.calibration(model)
    if cache and cache.algorithm is None:
        model = _with_algorithm(model, build, cache)
    plugins = [files.path(plugin) for plugin in build.plugin_files(model)]
    cache_path = files.path(cache) if cache else None
    paths = BuildFiles(files.path(build.file(model)), plugins, cache_path)
    # The number of threads changes only how long the build takes, so trtexec still makes the same engine.
    threads = build.settings.threads
    build = build.but(settings=build.settings.but(threads=None))
    call = trtexec_call(build, model, offers, paths, None, shipped.cases[0].samples.candidate)
    program = call.words[0]
    if call.lacking:
        lacks = f"{program} has no flag for {listing(call.lacking, len(call.lacking))}"
        return BuildLine([], [f"{lacks}, so build.sh has build.py build it, which needs TensorRT's Python package"])
    cautions = []
    if threads and threads > 1:
        cautions.append(
            f"{program} has no flag for its {threads} builder threads, so build.sh may take longer than was measured; "
            "build.py builds with them"
        )
    if build.makes_up_ranges(model):
        cautions.append(USELESS_INT8)
    return BuildLine(
        [*call.words, *timed_shapes(build, model, offers), f"--saveEngine={shipped.engine_path}"], cautions
    )


def _with_algorithm(model: Model, build: Build, cache: CalibrationCache) -> Model:
    """The model with the algorithm of a calibration cache filled in, which run folders up to format 3 lack."""
    known = cache.but(algorithm=read_calibration_cache(Path(cache.path)).algorithm)
    if build.calibration_key is None:
        return model.but(calibration=known)
    return model.but(target_calibrations=model.target_calibrations | {build.calibration_key: known})
