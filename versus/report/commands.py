"""Writes the `versus` command that repeats a case, and the Python and C++ lines that apply its builder settings."""

import os
import shlex
from collections.abc import Container, Sequence

from versus.config.effects import REPEATED
from versus.config.option_row import Affects, Values
from versus.config.placement import JobArray, Shard
from versus.config.settings import SETTINGS, Settings
from versus.config.spec import DEFAULT_WORKSPACE, Variation
from versus.config.write import affecting, as_flags, placement_values, record_values, setting_values, terms_values
from versus.judge.case import JudgedCase
from versus.models.dimensions import formulas_by_name
from versus.models.model import Model, path_or_word
from versus.models.request import PluginRequest, ShapeRequest, Shapes
from versus.models.shape_requests import unused
from versus.models.shape_text import show_shapes
from versus.store.run import Run
from versus.store.sample import Sample, read_back_of


def profile_shapes(model: Model, batch: int | None, profile: str | None = None) -> list[str]:
    """The minimum, optimum and maximum of the dynamic inputs and shape tensors, in trtexec's syntax."""
    return [show_shapes(shapes) for shapes in _profile_ends(model, batch, profile)]


def _profile_ends(model: Model, batch: int | None, profile: str | None = None) -> list[Shapes]:
    """The minimum, optimum and maximum of a profile: the shapes of dynamic inputs, and the values of shape tensors."""
    fixed = model.file.fixed_inputs
    ends: list[Shapes] = [{}, {}, {}]
    for name, sizes in model.sizes_at(batch, profile).items():
        if name in fixed and not sizes.values:
            continue
        for shapes, shape in zip(ends, sizes.values or sizes.shapes, strict=True):
            shapes[name] = list(shape)
    return ends


def repeat_command(run: Run, case: JudgedCase) -> str:
    """The command that measures this one case again, and judges it by the same rules."""
    model = run.model(case.planned.model)
    if run.spec.verification and run.spec.review:
        export, target = os.path.dirname(run.spec.review), run.targets[-1].asked
        flags = as_flags(affecting(_place_values(run, case, []), REPEATED))
        return shlex.join(["versus", "verify", export, "--target", target, *flags])
    if run.reduction and run.has_private_part_inputs:
        # The part's inputs are not kept, so it is cut again from the run that it came from.
        return shlex.join(["versus", "reduce", "RUN", "-m", run.reduction.source.name, "--out", "NEW"])
    request = next((request for request in run.spec.models if request.name == model.name), model.as_request())
    model_words = ["-m", model.source]
    in_files: Container[str] = []
    if review := _review_file(run, model):
        # The file says what no flag can, so the command names it, and overrides what it says.
        if request.listed_in:
            model_words = ["-m", model.name]
        model_words.insert(0, review)
        in_files = request.options_in_files

    values = record_values(run.spec, in_files)
    values |= _shape_values(run, model)
    values |= _build_values(run, case, in_files)
    values |= _terms_values(run, case, in_files)
    values |= _place_values(run, case, in_files)
    flags = as_flags(affecting(values, REPEATED))
    return shlex.join(["versus", "compare", *_target_words(run, case), *model_words, *flags])


def _review_file(run: Run, model: Model) -> str | None:
    """The review file or TOML list that defines a model, if any. A command that repeats its cases must name that."""
    if run.spec.review:
        return run.spec.review
    if model.source.endswith(".toml"):
        return model.source
    return None


def _target_words(run: Run, case: JudgedCase) -> list[str]:
    """The arguments that name a case's targets, with a --vs for any settings or file that only the candidate has."""
    planned, model = case.planned, run.model(case.planned.model)
    baseline, candidate = (run.target(build.target) for build in planned.builds)
    both = [baseline.asked, candidate.asked]
    # A review file gives a side its own settings by itself. A ticket has only the case to tell of them.
    has_own_settings = planned.candidate_settings and (planned.trial or not _review_file(run, model))
    if not candidate.varies and not has_own_settings:
        return both
    if variation := run.spec.variations.get(candidate.id):
        is_one_version = candidate.varies == baseline.id
        if variation.path:
            variation = variation.but(path=planned.candidate.file(model).path)
        if planned.trial:
            variation = _difference(*planned.asked).but(path=variation.path)
    else:
        is_one_version = run.found(baseline.id) == run.found(candidate.id)
        variation = _difference(*planned.asked)
    if variation == Variation():
        return both
    variation_flags = as_flags({"vs": {candidate.id: variation}})
    if is_one_version:
        return [baseline.asked, *variation_flags]
    return [*both, *variation_flags]


def _difference(old: Settings, new: Settings) -> Variation:
    """The --vs variation that turns the old builder settings into the new ones."""
    changed = [setting.name for setting in SETTINGS if getattr(old, setting.name) != getattr(new, setting.name)]
    return Variation(settings=Settings(**{name: getattr(new, name) for name in changed}), replaced=changed)


def _shape_values(run: Run, model: Model) -> Values:
    """The values of the options that give a model's input shapes again."""
    formulas = formulas_by_name(model.sizes_at(None), model.file.inputs)
    if not _review_file(run, model):
        return _resolved_shapes(model) | {"dims": formulas}
    # The file gives its own shapes again, so only those of the flags are needed.
    if run.spec.shapes == ShapeRequest():
        return {}
    if len(model.profiles) > 1:
        return _flags_that_fit(run.spec.shapes, model)
    from_flags = {name: formula for name, formula in formulas.items() if name in run.spec.shapes.formulas()}
    return _resolved_shapes(model) | {"dims": from_flags}


def _resolved_shapes(model: Model) -> Values:
    """The values of the shape options for a model that has one optimization profile."""
    low, best, high = _profile_ends(model, None)
    timed = {name: sizes.run for name, sizes in model.sizes_at(None).items() if sizes.run}
    values: Values = {"run": best}
    if timed:
        values = {"run": timed, "optimum": best}
    if low != best:
        values["minimum"] = low
    if high != best:
        values["maximum"] = high
    return values


def _flags_that_fit(shapes: ShapeRequest, model: Model) -> Values:
    """The shapes that command-line flags gave to every profile, without those of inputs that this model lacks."""
    values: Values = {}
    for field, by_name in record_values(shapes).items():
        values[field] = {}
        for name, sizes in by_name.items():
            if not unused(ShapeRequest(**{field: {name: sizes}}), model.file.inputs, model.name):
                values[field][name] = sizes
    return values


def _build_values(run: Run, case: JudgedCase, in_files: Container[str]) -> Values:
    """The values of the options for a case's builder settings, plugins and caches."""
    planned, model = case.planned, run.model(case.planned.model)
    values = setting_values(planned.settings, in_files)
    values["workspace"] = planned.settings.workspace
    if values["workspace"] == DEFAULT_WORKSPACE and run.spec.terms_for(model.name).may_drop_workspace:
        del values["workspace"]
    if planned.settings.warm_cache:
        values["warm_cache"] = [path_or_word(run.cache_choice(planned.candidate))]
    if _review_file(run, model):
        # A flag would override what the file gives one side.
        for build in planned.builds:
            terms = run.terms_for(model.name, build.target)
            for name in (*terms.replaced, *setting_values(terms.own_settings)):
                values.pop(name, None)
    values["plugins"] = [
        PluginRequest(target=plugin.target, path=plugin.path) for plugin in model.plugins if plugin.from_flag
    ]
    if model.calibration and planned.candidate.is_calibrated and not model.target_calibrations:
        values["calibration"] = model.calibration.path
    return values


def _terms_values(run: Run, case: JudgedCase, in_files: Container[str]) -> Values:
    """The values of the options that say how a case is run and judged."""
    planned, model = case.planned, run.model(case.planned.model)
    old, new = (terms_values(run.terms_for(model.name, build.target), model, in_files) for build in planned.builds)
    if _review_file(run, model):
        # Only the file can have the two sides sampled differently. The rules that count are the candidate's.
        for name in affecting(new, Affects.SAMPLES | Affects.LIMITS):
            if old.get(name) != new[name]:
                del new[name]
    if any(build.conversion for build in planned.builds):
        new["convert"] = True
    return new


def _place_values(run: Run, case: JudgedCase, in_files: Container[str]) -> Values:
    """The values of the options that put a case on the host and GPU where it was measured, without sharding."""
    hosts = []
    if case.slot.address:
        hosts = [case.slot.address]
    shard = None
    if "shard" in in_files:
        # Only a flag can undo the shard that a review file asks for.
        shard = Shard(1, 1)
    placement = run.placement_of(case.slot).but(hosts=hosts, shard=shard)
    if isinstance(placement.scheduler, JobArray):
        placement = placement.but(scheduler=placement.scheduler.but(shards=None))
    return placement_values(placement, in_files)


def as_pinned(settings: Settings, samples: Sequence[Sample]) -> Settings:
    """The settings with each pattern for layer precisions replaced by the layers that it matched in these builds."""
    read_back = read_back_of(samples)
    pins = {key: read_back[key] for key in ("layer_precision", "layer_output_type") if key in read_back}
    return settings.but(**pins)


def python_lines(settings: Settings) -> list[str]:
    """Python lines that apply builder settings, in a script that has `trt`, `builder`, `network` and `config`."""
    lines: list[str] = []
    for setting, value in settings.given():
        lines += setting.code(setting.in_python, value)
    return lines


def cpp_lines(settings: Settings) -> list[str]:
    """C++ lines that apply builder settings in a user's build code."""
    lines: list[str] = []
    for setting, value in settings.given():
        lines += setting.code(setting.in_cpp, value)
    return lines
