"""Writes an export's `build.sh`, which has a trtexec command for each shipped build."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from versus.base.printable import on_one_line
from versus.base.units import listing
from versus.config.model_loading import read_calibration_cache
from versus.export.choice import LeftOutBuild, Shipped
from versus.export.files import Files
from versus.export.variables import BuildVariables
from versus.models.model import CalibrationCache, Model
from versus.plan.case import Build
from versus.report.trtexec import BuildFiles, line_that_fills_the_cache, timed_shapes, trtexec_call

_HEAD = """\
#!/usr/bin/env bash
# Builds what passed on {release}, into built/. Run it with that release, on the GPU that you deploy on.
# Written by `versus export`. manifest.json says what was measured.
set -euo pipefail
unset CDPATH
cd -- "$(dirname -- "$0")"
"""


@dataclass(frozen=True)
class BuildLine:
    """The trtexec command for one shipped build."""

    words: list[str]
    """The program and its arguments. The list is empty if trtexec cannot make this build."""
    cautions: list[str]
    """Warnings about the command, or the reason that there is none."""
    filling: list[str] = field(default_factory=list)
    """A command that fills the timing cache first, for a build that is set to fail on a cache miss."""


def line_for(shipped: Shipped, files: Files) -> BuildLine:
    """The trtexec command for a shipped build. There is none if trtexec lacks a flag for any of its settings."""
    build, model, offers = shipped.build, shipped.model, shipped.offers.candidate
    if not offers.product.makes_engines:
        return BuildLine([], [f"no line builds it, since {offers.product.full_name} makes no engine"])
    cache = build.calibration(model)
    if cache and cache.algorithm is None:
        model = _with_algorithm(model, build, cache)
    plugins = [files.path(model.plugins[index]) for index in build.plugins]
    cache_path = files.path(cache) if cache else None
    paths = BuildFiles(files.path(build.file(model)), plugins, cache_path)
    # The number of threads changes only how long the build takes.
    build = build.but(settings=build.settings.but(threads=None))
    call = trtexec_call(build, model, offers, paths, None, shipped.cases[0].samples.candidate)
    if call.lacking:
        lacks = f"{call.words[0]} has no flag for {listing(call.lacking, len(call.lacking))}"
        caution = f"NO LINE BUILDS IT, since {lacks}; build it through the API, with the manifest's settings"
        return BuildLine([], [caution])
    engine = f"--saveEngine={shipped.engine_path}"
    cautions = []
    if build.makes_up_ranges(model):
        cautions.append("it is INT8 with no calibration, so its engine's outputs are of no use")
    return BuildLine(
        [*call.words, *timed_shapes(build, model, offers), engine],
        cautions,
        line_that_fills_the_cache(build, call.words),
    )


def _with_algorithm(model: Model, build: Build, cache: CalibrationCache) -> Model:
    """The model with the algorithm of a calibration cache filled in, which run folders up to format 3 lack."""
    known = cache.but(algorithm=read_calibration_cache(Path(cache.path)).algorithm)
    if build.calibration_key is None:
        return model.but(calibration=known)
    return model.but(target_calibrations=model.target_calibrations | {build.calibration_key: known})


def script(
    shipped: Sequence[Shipped], lines: Sequence[BuildLine], left_out: Sequence[LeftOutBuild], variables: BuildVariables
) -> str:
    """The text of `build.sh`. The script exits with status 1 if any shipped build has no command."""
    head = _HEAD.format(release=on_one_line(shipped[0].offers.candidate.full_name))
    for name, value in variables.known.items():
        head += f"export {name}={shlex.quote(value)}\n"
    for caution in variables.cautions():
        head += _warning(caution)
    parts = [head]
    for build, line in zip(shipped, lines, strict=True):
        parts.append(_paragraph(build, line))
    if left_out:
        parts.append("".join(_warning(omitted.sentence) for omitted in left_out))
    if not all(line.words for line in lines):
        parts.append("exit 1\n")
    return "\n".join(parts)


def _paragraph(shipped: Shipped, line: BuildLine) -> str:
    """The lines of `build.sh` for one build: a comment with its name, its warnings, and its commands."""
    title = shipped.name
    if shipped.remedy:
        title += f", with the remedy: {shipped.remedy}"
    text = f"# {on_one_line(title)}\n"
    for caution in (*shipped.cautions, *line.cautions):
        text += _warning(f"{shipped.name}: {caution}")
    if line.words and shipped.build.settings.warm_cache:
        text += "# Its build time was judged with a warm timing cache. The first run fills that.\n"
    if line.filling:
        text += shlex.join(line.filling) + "\n"
    if line.words:
        text += shlex.join(["mkdir", "-p", "--", str(Path(shipped.engine_path).parent)]) + "\n"
        text += shlex.join(line.words) + "\n"
    return text


def _warning(text: str) -> str:
    """A shell command that prints a text to standard error."""
    return f"printf '%s\\n' {shlex.quote(on_one_line(text))} >&2\n"
