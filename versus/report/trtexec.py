"""Writes the trtexec command for a build, in the flags that its release of TensorRT understands."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from versus.config.data_type_rows import trtexec_reads_alike
from versus.config.setting_rows import Trtexec
from versus.models.model import Model
from versus.models.request import Shapes
from versus.models.shape_text import show_shapes
from versus.plan.case import Build
from versus.plan.workloads import Workload
from versus.report.commands import as_pinned, profile_shapes
from versus.store.sample import Sample
from versus.targets.capabilities import Capabilities
from versus.targets.target import Product, Version, numbers

_PROFILES_SINCE = (9, 0)
_CALIBRATION_SHAPES_SINCE = (7, 1)
_ALGORITHM_OF_TRTEXEC = "EntropyCalibration2"
"""The only calibration algorithm whose cache trtexec reads. With any other, it calibrates on random values."""
_SCALARS_SINCE = (10, 0)
ERROR_ON_MISS = "--errorOnTimingCacheMiss"
_CONFLICTS = (
    ("--fp8", "--int8", "FP8 beside INT8"),
    ("--pluginInstanceNorm", "--versionCompatible", "the InstanceNorm plugin beside version compatibility"),
    ("--pluginInstanceNorm", "--hardwareCompatibilityLevel=ampere+", "the InstanceNorm plugin beside ampere+"),
)
"""Pairs of arguments that trtexec refuses together: the one to drop, the one to keep, and a phrase for the pair."""


@dataclass(frozen=True, kw_only=True)
class InferenceSetup:
    """How trtexec is to run an engine: with which workload, input shapes and input files."""

    workload: Workload = field(default_factory=Workload)
    shapes: Shapes = field(default_factory=dict)
    """The shape of each input that was fed, or a shape tensor's values. Other inputs keep their timed shapes."""
    files: dict[str, str] = field(default_factory=dict)
    """The raw file for each input, keyed by the input's name. It holds values in the type that the engine takes."""

    @property
    def profile(self) -> str | None:
        """The name of the optimization profile to run, or None for the first."""
        return self.workload.profile or None


class BuildFiles(NamedTuple):
    """The paths of a build's files, as they are to appear in a trtexec command."""

    onnx: str
    plugins: list[str]
    calibration: str | None


def trtexec_line(
    build: Build,
    model: Model,
    offers: Capabilities,
    onnx: str,
    plugins: list[str],
    inference: InferenceSetup | None,
    samples: Sequence[Sample] = (),
) -> str:
    """A shell command that builds the engine, and runs it unless `inference` is None.

    A comment at its end names any setting for which trtexec has no flag.
    """
    cache_name = None
    if cache := build.calibration(model):
        cache_name = Path(cache.path).name
    paths = BuildFiles(onnx, plugins, cache_name)
    call = trtexec_call(build, model, offers, paths, inference, samples)
    remarks = []
    if build.settings.warm_cache and ERROR_ON_MISS in call.words:
        remarks.append(f"run it first without {ERROR_ON_MISS}, to fill the cache")
    elif build.settings.warm_cache:
        remarks.append("run it twice, for a warm cache")
    if call.lacking:
        remarks.append(f"has no flag for {', '.join(call.lacking)}")
    return "  # ".join([shlex.join([*call.words, "--verbose"]), *remarks])


def trtexec_call(
    build: Build,
    model: Model,
    offers: Capabilities,
    paths: BuildFiles,
    inference: InferenceSetup | None,
    samples: Sequence[Sample] = (),
) -> Trtexec:
    """The trtexec arguments for a build, and the settings for which this release of trtexec has no flag.

    The build's `samples` tell which layers a pattern pinned, where trtexec would read that pattern otherwise.
    """
    is_rtx, release, settings = offers.product is Product.RTX, offers.trtexec_release, build.settings
    if not all(trtexec_reads_alike(pins, release) for pins in (settings.layer_precision, settings.layer_output_type)):
        settings = as_pinned(settings, samples)
    program = "tensorrt_rtx" if is_rtx else "trtexec"
    words = [program, f"--onnx={paths.onnx}"]
    lacking: list[str] = []
    if release < (8, 0):
        words.append("--explicitBatch")
    profile = inference.profile if inference else None
    forms = [_profiles(model, build.settings.batch, release, profile)]
    forms += [setting.in_trtexec(value, offers) for setting, value in settings.given()]
    for form in forms:
        words += form.words
        lacking += form.lacking
    for refused, beside, both in _CONFLICTS:
        if refused in words and beside in words:
            words.remove(refused)
            lacking.append(both)
    for plugin, path in zip(build.plugin_files(model), paths.plugins, strict=False):
        words.append(f"{_plugin_flag(release, plugin.waits_to_be_asked)}={path}")
    if paths.calibration:
        calibration = _calibration(build, model, release, paths.calibration)
        words += calibration.words
        lacking += calibration.lacking
    if not is_rtx:
        words += _defaults_of_the_api(build, release)
    if inference:
        words += _inputs(model, build.settings.batch, release, inference)
        words += _timing(offers, inference.workload)
    elif release < (8, 6):
        words.append("--buildOnly")
    else:
        words.append("--skipInference")
    return Trtexec(words, lacking)


def _plugin_flag(release: Version, waits_to_be_asked: bool) -> str:
    """The flag that loads a plugin library. From 8.6, it depends on whether the library registers its own plugins."""
    if release < (8, 6):
        return "--plugins"
    if waits_to_be_asked:
        return "--dynamicPlugins"
    return "--staticPlugins"


def timed_shapes(build: Build, model: Model, offers: Capabilities) -> list[str]:
    """The flag for the shapes at which the first profile is timed, if they are not its optimum."""
    return _inputs(model, build.settings.batch, offers.trtexec_release, InferenceSetup())


def _profiles(model: Model, batch: int | None, release: Version, profile: str | None) -> Trtexec:
    """The flags for a model's optimization profiles. Where trtexec takes only one, it gets the one that was run."""

    def shapes(name: str | None) -> list[str]:
        ends = zip(("min", "opt", "max"), profile_shapes(model, batch, name), strict=True)
        return [f"--{end}Shapes={text}" for end, text in ends if text]

    if len(model.profiles) == 1:
        return Trtexec(shapes(None))
    # trtexec refuses a profile with no shapes.
    if release < _PROFILES_SINCE or not shapes(profile):
        return Trtexec(shapes(profile), ["a second optimization profile"])
    words = []
    for index, name in enumerate(model.profiles):
        words += [f"--profile={index}", *shapes(name)]
    if profile:
        words.append(f"--useProfile={list(model.profiles).index(profile)}")
    return Trtexec(words)


def _calibration(build: Build, model: Model, release: Version, path: str) -> Trtexec:
    """The flags for a calibration cache.

    trtexec calibrates at the profile's optimum, and there looks up the shape of every input. The profile has none for
    a fixed input, and has a shape tensor's values in place of its shape, so such a model gets the shapes spelt out.
    """
    cache = build.calibration(model)
    if cache and cache.algorithm not in (None, _ALGORITHM_OF_TRTEXEC):
        return Trtexec(lacking=[f"a cache of {cache.algorithm}"])
    words, sizes = [f"--calib={path}"], model.sizes_at(build.settings.batch)
    in_profile = profile_shapes(model, build.settings.batch)[1]
    shapes = {name: size.shapes[1] for name, size in sizes.items()}
    if release < _CALIBRATION_SHAPES_SINCE or in_profile in ("", show_shapes(shapes)):
        return Trtexec(words)
    if release < _SCALARS_SINCE and [] in shapes.values():
        return Trtexec(words, ["a calibration cache beside a scalar input"])
    return Trtexec([*words, f"--optShapesCalib={show_shapes(shapes)}"])


def _defaults_of_the_api(build: Build, release: Version) -> list[str]:
    """The flags that replace trtexec's defaults with those of the builder API, which versus measures with.

    trtexec averages 8 timings of a tactic, and the API 1. Before 8.4, trtexec takes the least of 1 such average, and
    the API of 2; and trtexec gives a workspace of 16 MiB, and the API none.
    """
    words = []
    if release < (8, 4):
        if build.settings.workspace is None:
            words.append("--workspace=0")
        words.append("--minTiming=2")
    if build.settings.avg_timing is None:
        words.append("--avgTiming=1")
    return words


def _inputs(model: Model, batch: int | None, release: Version, inference: InferenceSetup) -> list[str]:
    """The flags that give the input shapes and the input values to run the engine on."""
    sizes = model.sizes_at(batch, inference.profile)
    optimum, to_run = {}, {}
    for name, size in sizes.items():
        optimum[name] = to_run[name] = (size.values or size.shapes)[1]
        if size.run and not size.values:
            to_run[name] = size.run
    to_run |= inference.shapes
    words = []
    if to_run != optimum:
        # Before 8.6, a dynamic input that is left out here does not get its optimum.
        fixed = model.file.fixed_inputs
        listed = {name: shape for name, shape in to_run.items() if sizes[name].values or name not in fixed}
        words.append(f"--shapes={show_shapes(listed)}")
    if inference.files:
        # 7.0 ends a name at its first colon unless it is in quotes, and 7.1 to 8.2 take quotes for a part of it.
        quote = "'" if release < (7, 1) else ""
        files = [f"{quote}{name}{quote}:{path}" for name, path in inference.files.items()]
        words.append(f"--loadInputs={','.join(files)}")
    return words


def _cuda_graph(offers: Capabilities, in_a_graph: bool) -> list[str]:
    """The flag that turns CUDA graphs on or off, where one is needed. From TensorRT 11 they are on by default."""
    if offers.product is Product.RTX and numbers(offers.version) >= (1, 2):
        if in_a_graph:
            return ["--rtxCudaGraphStrategy=wholeGraph"]
        return ["--rtxCudaGraphStrategy=disable"]
    is_on_by_default = offers.trtexec_release >= (11, 0)
    if in_a_graph and not is_on_by_default:
        return ["--useCudaGraph"]
    if is_on_by_default and not in_a_graph:
        return ["--noCudaGraph"]
    return []


def _timing(offers: Capabilities, workload: Workload) -> list[str]:
    """The flags that make trtexec time as versus does: no data transfers, a spin wait, and profiling in a separate run.

    From TensorRT 11, all three are the default.
    """
    release = offers.trtexec_release
    words = _cuda_graph(offers, workload.in_a_graph)
    if workload.streams:
        if release < (8, 6):
            words.append(f"--streams={workload.streams}")
        else:
            words.append(f"--infStreams={workload.streams}")
        if (7, 2) <= release < (11, 0):
            words.append("--noDataTransfers")
    elif release >= (11, 0):
        words.append("--dumpProfile")
    elif release >= (7, 2):
        words += ["--noDataTransfers", "--useSpinWait", "--dumpProfile", "--separateProfileRun"]
    else:
        # Here the profiler would slow the timed run.
        words.append("--useSpinWait")
    return words
