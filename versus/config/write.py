"""Takes the values of options back out of the spec's records, and writes them as flags or as keys of a review file."""

from collections.abc import Container
from typing import Any

from versus.base.record import Record
from versus.base.wildcards import matches
from versus.config.gates import missing_option
from versus.config.metrics import METRICS
from versus.config.option_row import Affects, Values
from versus.config.options import OPTIONS, OPTIONS_BY_NAME
from versus.config.placement import JobArray, Placement
from versus.config.settings import SETTINGS, TF32, Settings
from versus.config.spec import Terms, Variation
from versus.models.model import Model
from versus.models.request import InputSource

Keys = dict[str, Any]
"""The contents of a review file's table, by key. A key whose value is None or empty is not written."""


def as_flags(values: Values) -> list[str]:
    """Formats the values of options as the words of a command line, in the order of the table of options."""
    words = []
    for option in OPTIONS.values():
        if option.name in values:
            words += option.as_flags(values[option.name])
    return words


def as_keys(values: Values) -> Keys:
    """Formats the values of options as the keys and values of a review file."""
    keys = {}
    for name, value in values.items():
        option = OPTIONS_BY_NAME[name]
        keys[option.review_key] = option.as_key(value)
    return keys


def flags_called(names: Container[str]) -> list[str]:
    """The command-line flags of the options that are stored in fields with these names, for use in a message."""
    return [option.flag for option in OPTIONS.values() if option.name in names]


def affecting(values: Values, affects: Affects) -> Values:
    """Keeps only the values of the options whose effect is among `affects`."""
    return {name: value for name, value in values.items() if OPTIONS_BY_NAME[name].affects in affects}


def record_values(record: Record, even_at_default: Container[str] = ()) -> Values:
    """The values of a record's fields that belong to options.

    A field at its default is left out, unless it is named in `even_at_default`.
    """
    values = {}
    for name, field in type(record).model_fields.items():
        value = getattr(record, name)
        if name in OPTIONS_BY_NAME and (value != field.default or name in even_at_default):
            values[name] = value
    return values


def setting_values(settings: Settings, even_at_default: Container[str] = ()) -> Values:
    """The values of the options that give these builder settings."""
    flags = dict(settings.flags)
    values: Values = {}
    if "TF32" in flags:
        values[TF32] = flags.pop("TF32")
    fields = record_values(settings.but(flags=flags), even_at_default)
    for setting in SETTINGS:
        if setting.name in fields:
            values[setting.name] = setting.option_value(fields[setting.name])
    return values


def setting_keys(settings: Settings) -> Keys:
    """The keys of a review file for builder settings.

    The workspace is always among them, since a review's default is not the release's own.
    """
    return as_keys(setting_values(settings, even_at_default=["workspace"]))


def variation_text(variation: Variation) -> str:
    """The argument of --vs that gives this variation, such as `opt-level=5`."""
    changes = []
    for name, value in setting_values(variation.settings, variation.replaced).items():
        option = OPTIONS_BY_NAME[name]
        (text,) = option.flag_texts(value) or ["default"]
        changes.append(f"{option.flag.removeprefix('--')}={text}")
    if variation.path:
        changes.append(f"model={variation.path}")
    return ",".join(changes)


def terms_values(terms: Terms, model: Model, even_at_default: Container[str] = ()) -> Values:
    """The values of the options that say how a model is run and judged. The builder settings are not among them."""
    values = record_values(terms, even_at_default) | record_values(terms.sampling, even_at_default)
    if not terms.sampling.soak:
        # The pause of a soak is refused where there is no soak.
        values.pop("idle_seconds", None)
    # The run's files of inputs may be for other models too.
    values["inputs"] = [InputSource(path=file.path, name=file.name) for file in model.input_files]
    values["not_carried"] = model.not_carried
    return values | _rule_values(terms, model, even_at_default)


def _rule_values(terms: Terms, model: Model, even_at_default: Container[str]) -> Values:
    """The values of the options that say how a model is judged, and for how many rounds it is measured."""
    rules = terms.rules
    values = record_values(rules, even_at_default)
    if not terms.has_own_gates and "gates" not in even_at_default:
        del values["gates"]

    # A margin or a rule for what this model lacks would be refused.
    margins = rules.own_margins()
    if "margins" in even_at_default:
        margins |= {METRICS[name]: margin for name, margin in rules.margins.items()}
    sampling_if_run = terms.sampling.but(infer=True)
    values["margins"] = {}
    for metric, margin in margins.items():
        if not missing_option(metric, sampling_if_run):
            values["margins"][metric.name] = margin
    values["outputs"] = []
    for rule in rules.outputs:
        if any(matches(rule.pattern, output.name) for output in model.file.outputs):
            values["outputs"].append(rule)

    if rules.all_rounds:
        values["rounds"] = rules.round_limit
    elif rules.has_own_round_limit or "rounds" in even_at_default or "max_rounds" in even_at_default:
        values["max_rounds"] = rules.round_limit
    return values


def placement_values(placement: Placement, even_at_default: Container[str] = ()) -> Values:
    """The values of the options that choose these machines, GPUs and runtime."""
    values = record_values(placement, even_at_default)
    if placement.forbids_gpu:
        values["gpu"] = "none"
    elif placement.gpus:
        values["gpu"] = ",".join(placement.gpus)
    if not isinstance(placement.scheduler, JobArray):
        values.pop("scheduler", None)
    return values
