"""Reads options, each by its type, and sorts their values into the records of the spec."""

from typing import Any

from versus.base.errors import InputError, attempt_each, raise_all
from versus.base.record import Record
from versus.config.option_row import Values
from versus.config.options import OPTIONS, Options
from versus.config.placement import ALL_GPUS, Placement
from versus.config.read.raw_value import FLAGS, RawValue, ValueOrigin
from versus.config.rules import RuleChanges
from versus.config.settings import SETTINGS, TF32, Settings


def read_value(key: str, value: object, origin: ValueOrigin = FLAGS, name: str | None = None) -> Values:
    """Parses one option into `{field name: value}`. `name` overrides what error messages call the option."""
    option = OPTIONS[key]
    return {option.name: option.value_type.read(RawValue(option, value, name or origin.name(key), origin))}


def read_flags(options: Options) -> Values:
    """Parses every option that was given on the command line. One error lists all that are wrong."""
    given = {}
    for key in OPTIONS:
        typed = getattr(options, key)
        if typed not in (None, (), []):
            given[key] = typed
    problems: list[str] = []
    values: Values = {}
    for value in attempt_each(given, read_value, problems).values():
        values |= value
    raise_all(problems)
    return values


def fields_for(record: type[Record], values: Values) -> Values:
    """The values of the options that are fields of this record class, without those that are None."""
    return {name: value for name, value in values.items() if name in record.model_fields and value is not None}


def axes_of(values: Values) -> dict[str, list[Settings]]:
    """The alternatives to try for each builder setting that was given, by the setting's name."""
    axes = {}
    if TF32 in values:
        axes[TF32] = [Settings(flags={"TF32": values[TF32]})]
    for setting in SETTINGS:
        if setting.name not in values:
            continue
        alternatives = as_list(values[setting.name])
        if alternatives:
            axes[setting.name] = [Settings.of(setting, setting.field_value(value)) for value in alternatives]
    return axes


def as_list(value: object) -> list[Any]:
    """The value itself if it is a list, or else a list of that one value."""
    if isinstance(value, list):
        return value
    return [value]


def rule_changes_of(values: Values, origin: ValueOrigin = FLAGS) -> RuleChanges:
    """Gathers the options that change how a run is judged, and how many rounds it takes."""
    if "rounds" in values and "max_rounds" in values:
        rounds, most = origin.name("rounds"), origin.name("max_rounds")
        raise InputError(f"{rounds} fixes the number of rounds, so {most} has no say\n  give one of them")
    limit = values.get("rounds", values.get("max_rounds"))
    all_rounds = None
    if limit is not None:
        all_rounds = "rounds" in values
    return RuleChanges(**fields_for(RuleChanges, values), round_limit=limit, all_rounds=all_rounds)


def placement_of(values: Values, origin: ValueOrigin = FLAGS) -> Placement:
    """Gathers the options that choose machines, GPUs and the runtime, and refuses those that conflict."""
    host, shard, slurm = map(origin.name, ("host", "shard", "slurm"))
    if values.get("hosts") and "scheduler" in values:
        problem = f"{host} names the machines, and under {slurm} the cluster does\n  drop one of them"
        raise InputError(origin.located(problem))
    if "shard" in values and "scheduler" in values:
        problem = f"{slurm} makes the shards itself\n  drop {shard}; shards=N in {slurm} sets their number"
        raise InputError(origin.located(problem))
    placement = Placement(**fields_for(Placement, values)).but(**_gpus(values.get("gpu", "").strip(), origin))
    if placement.gpus and "scheduler" in values:
        problem = f"under {slurm} each job gets one GPU from the cluster\n  drop {origin.name('gpu')}"
        raise InputError(origin.located(problem))
    return placement


def _gpus(typed: str, origin: ValueOrigin) -> Values:
    """Parses the text of --gpu into values for the GPU fields of `Placement`."""
    names = [name.strip() for name in typed.split(",")]
    if len(names) == 1:
        if typed.lower() == "none":
            return {"gpu": None, "forbids_gpu": True}
        if typed.lower() == ALL_GPUS:
            return {"gpu": None, "gpus": [ALL_GPUS]}
        return {"gpu": typed or None}
    for place, name in enumerate(names):
        if not name:
            problem = "has an empty item\n  write indices or UUIDs with commas between them, such as 0,1"
        elif name.lower() in ("none", ALL_GPUS):
            problem = f"has {name} in a list\n  give {name.lower()} alone, or only indices and UUIDs"
        elif name in names[:place]:
            problem = f"names {name} twice\n  name each GPU once"
        else:
            continue
        raise InputError(origin.located(f"{origin.name('gpu')} {typed} {problem}"))
    return {"gpu": None, "gpus": names}
