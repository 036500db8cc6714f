"""Merges the options from flags and review files into a model's terms: how it is built, run and judged.

A section is one place that gives options: the top of a review file, a model's table, or the flags. A later section
overrides an earlier one key by key, and margins and output rules one by one. A section's `by_target` tables come
right after it.
"""

import itertools
import math
from collections.abc import Sequence
from typing import Any

from pydantic import Field

from versus.base.errors import InputError
from versus.base.limits import MOST_CASES
from versus.base.record import Record
from versus.config.gates import gating_metrics
from versus.config.option_row import Values
from versus.config.options import INFERENCE, OPTIONS, Options
from versus.config.read.options import axes_of, fields_for, read_flags, rule_changes_of
from versus.config.read.raw_value import FLAGS, ValueOrigin
from versus.config.read.tuning import split_for_tuning
from versus.config.rules import RuleChanges, Rules
from versus.config.settings import SETTINGS, TF32, Settings
from versus.config.spec import DEFAULT_WORKSPACE, HeldBack, Override, Sampling, Terms
from versus.config.tuning import Goal, gates_when_tuning
from versus.models.request import PluginRequest, ShapeRequest
from versus.targets.keys import covers, exactness, is_a_version
from versus.targets.target import Target

_OF_INFERENCE = {option.name: option.key for option in OPTIONS.values() if option.group == INFERENCE}
"""The options that have no effect without --infer: the key of each, by the name of its field."""


class ConfigSection(Record):
    """The options that one place gives a model: the top of a review file, the model's table, or the flags."""

    origin: ValueOrigin = Field(default=FLAGS, exclude=True)
    option_names: list[str] = Field(default=[], exclude=True)
    """The field names of the options that this section sets."""
    axes: dict[str, list[Settings]] = {}
    """The alternatives to try for each builder setting, by the setting's name."""
    sampling: dict[str, Any] = {}
    """The values of the options that say what to measure, by their field names in `Sampling`."""
    changes: RuleChanges = RuleChanges()
    shapes: ShapeRequest = ShapeRequest()
    plugins: list[PluginRequest] = []
    calibration: str | None = None
    timing_caches: list[bool | str] = []
    """The value of --timing-cache. `axes` says whether builds use a cache, and this says which."""
    convert: bool | None = None
    folders: dict[str, str] = {}
    """The folders of converted ONNX files, by target key. A model that has no file there keeps its own."""
    not_carried: list[str] = []
    by_target: dict[str, "ConfigSection"] = {}
    goal: Goal | None = None
    """The goal of `versus tune`, which only the section of its flags has."""

    @property
    def is_empty(self) -> bool:
        return not self.model_dump(exclude_defaults=True)


def section_of(values: Values, origin: ValueOrigin = FLAGS) -> ConfigSection:
    """Sorts the parsed options of one place into the fields of a `ConfigSection`."""
    return ConfigSection(
        origin=origin,
        option_names=list(values),
        axes=axes_of(values),
        timing_caches=values.get("warm_cache", []),
        sampling=fields_for(Sampling, values),
        changes=rule_changes_of(values, origin),
        shapes=ShapeRequest(**fields_for(ShapeRequest, values)),
        **fields_for(ConfigSection, values),
    )


def read_terms(options: Options) -> Terms:
    """Works out how a model is built, run and judged from flags alone, with no review file."""
    section = section_of(read_flags(options))
    if not options.infer:
        refuse_inference_options(section, converts([section]))
    return terms_of([section])


def _unused_without_inference(is_converted: bool) -> dict[str, str]:
    """The options that have no effect on a model that is only built, as keys by field name.

    --inputs is not among them if the model is converted, since making the FP16 copy needs the inputs.
    """
    unused = dict(_OF_INFERENCE)
    if is_converted:
        del unused["inputs"]
    return unused


def refuse_inference_options(section: ConfigSection, is_converted: bool) -> None:
    """Raises InputError if the section has options that need --infer. Call it when none of its models is run."""
    infer = section.origin.example("infer", True)
    unused = _unused_without_inference(is_converted)
    for name, key in unused.items():
        if name in section.axes or name in section.sampling:
            raise InputError(f"{section.origin.name(key)} is about inference\n  add {infer}")
    if section.changes.needs_inference:
        raise InputError(f"latency, GPU memory and outputs are only measured with {infer}\n  add it to judge them")


def says_infer(sections: Sequence[ConfigSection]) -> bool | None:
    """The value of `infer` in the last section that sets it, or None if no section does. Tuning implies it."""
    infer: bool | None = _sampling_values(sections).get("infer")
    return infer


def converts(sections: Sequence[ConfigSection]) -> bool:
    """The value of `convert` in the last section that sets it, or False if no section does."""
    for section in reversed(sections):
        if section.convert is not None:
            return section.convert
    return False


def _sampling_values(sections: Sequence[ConfigSection]) -> Values:
    values: Values = {}
    if _goal_of(sections):
        values["infer"] = True
    for section in sections:
        values |= section.sampling
    return values


def _goal_of(sections: Sequence[ConfigSection]) -> Goal | None:
    return next((section.goal for section in sections if section.goal), None)


def sampling_if_run(sections: Sequence[ConfigSection]) -> Sampling:
    """The sampling options that the model would have with inference turned on."""
    return Sampling(**_sampling_values(sections) | {"infer": True})


def terms_of(sections: Sequence[ConfigSection]) -> Terms:
    """Merges a model's sections into the options for building, running and judging it.

    If the model is only built, its inference options are set aside in `held_back`.
    """
    infer = bool(says_infer(sections))
    axes = {"workspace": [Settings(workspace=DEFAULT_WORKSPACE)]}
    sampling = _sampling_values(sections)
    rules = Rules.default()
    for section in sections:
        rules = section.changes.applied_to(rules)
    tuning = None
    if goal := _goal_of(sections):
        shipped, tuning = split_for_tuning([section.axes for section in sections], goal)
        axes |= shipped
        rules = rules.but(gates=gates_when_tuning(rules.gates))
    else:
        for section in sections:
            axes |= section.axes
    rules = rules.but(gates=gating_metrics(sampling_if_run(sections), rules.gates))
    held_back = None
    if not infer:
        held_back = HeldBack(sampling=Sampling(**sampling), rules=rules)
        unused = _unused_without_inference(converts(sections))
        axes = {name: values for name, values in axes.items() if name not in unused}
        sampling = {name: value for name, value in sampling.items() if name not in unused}
        rules = rules.but(gates=gating_metrics(Sampling(**sampling), rules.gates), **Rules.default().inference_part())
    if "idle_seconds" in sampling and "soak" not in sampling:
        origin = next(section.origin for section in sections if "idle_seconds" in section.sampling)
        problem = f"{origin.name('idle')} is the pause between the inferences of a soak"
        raise InputError(origin.located(f"{problem}\n  add, for example: {origin.example('soak', 1000)}"))
    return Terms(
        variants=_variants(axes),
        may_drop_workspace=not any("workspace" in section.axes for section in sections),
        convert=converts(sections),
        sampling=Sampling(**sampling),
        rules=rules,
        held_back=held_back,
        tuning=tuning,
    )


def _variants(axes: dict[str, list[Settings]]) -> list[Settings]:
    """Every combination of builder settings that was asked for."""
    names = [TF32] + [setting.name for setting in SETTINGS]
    in_order = [axes[name] for name in names if name in axes]
    cases = math.prod(map(len, in_order))
    if cases > MOST_CASES:
        raise InputError(f"these settings make {cases:,} cases, and the most is {MOST_CASES:,}\n  try fewer at a time")
    return [Settings.together(parts) for parts in itertools.product(*in_order)]


def overrides_by_target(sections: Sequence[ConfigSection], targets: Sequence[Target]) -> list[Override]:
    """A model's options for each key of its `by_target` tables. A key inherits from all that fit the same target.

    So `10.8` inherits from `10` and from `*`, and `22.12` from `8`, since that image holds TensorRT 8.5.
    """
    variants = terms_of(sections).variants
    keys = list(dict.fromkeys(key for section in sections for key in section.by_target))
    versions = [key for key in keys if is_a_version(key)]
    names = [key for key in keys if key not in versions and key != "*"]
    overrides = []
    for key in keys:
        if key not in names:
            overrides.append(Override(target=key, terms=_terms_for_keys(sections, [key], variants)))
            continue
        own_names = _names_that_go_with(key, names, targets)
        overrides.append(Override(target=key, terms=_terms_for_keys(sections, own_names, variants)))
        for version in versions:
            terms = _terms_for_keys(sections, [*own_names, version], variants)
            overrides.append(Override(target=key, version=version, terms=terms))
    return overrides


def _names_that_go_with(name: str, names: Sequence[str], targets: Sequence[Target]) -> list[str]:
    """The names that fit every target which is called `name`, as `22.12` fits every `22.12#2`. They include `name`."""
    called = [target for target in targets if target.is_called(name)]
    if not called:
        return [name]
    return [other for other in names if all(target.is_called(other) for target in called)]


def _terms_for_keys(sections: Sequence[ConfigSection], keys: Sequence[str], variants: list[Settings]) -> Terms:
    """Merges a model's sections with those of their `by_target` tables that apply to a target which fits all `keys`."""
    stack: list[ConfigSection] = []
    target_settings: dict[str, Settings] = {}
    for section in sections:
        stack.append(section)
        # A setting for all targets overrides what earlier sections gave to this one.
        for name in section.axes:
            target_settings.pop(name, None)
        covering_keys = [wider for wider in section.by_target if any(covers(wider, key) for key in keys)]
        for wider in sorted(covering_keys, key=exactness):
            table = section.by_target[wider]
            stack.append(table)
            for name, (value,) in table.axes.items():
                target_settings[name] = value
    return terms_of(stack).but(
        variants=variants,
        own_settings=Settings.together(target_settings.values()),
        replaced=[name for name in target_settings if name != TF32],
    )
