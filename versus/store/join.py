"""Joins the runs of several shards or hosts, if they belong together."""

from collections import Counter
from collections.abc import Callable, Sequence

from versus.errors import InputError
from versus.record import short_hash
from versus.spec.rules import RuleChanges
from versus.store.folder import RunFolder
from versus.store.run import Run, RunKind

_MUST_AGREE: dict[str, Callable[[Run], object]] = {
    "targets": lambda run: [target.id for target in run.targets],
    "models or shapes": lambda run: [(model.name, model.content()) for model in run.models],
    "settings": lambda run: [
        (sorted(map(short_hash, terms.variants)), terms.own_settings, terms.replaced, terms.sampling.infer)
        for terms in run.spec.all_terms()
    ],
    "margins or gates": lambda run: [terms.rules.judging() for terms in run.spec.all_terms()],
    "accepted entries": lambda run: run.spec.accepted,
    "inputs": lambda run: {file.digest for model in run.models for file in model.input_files},
    "number of shards": lambda run: {slot.shard.total if slot.shard else 1 for slot in run.slots},
}


def joined(parts: Sequence[RunFolder]) -> Run:
    _check_alike(parts)
    _check_each_once(parts)
    first, slots = parts[0].run, [slot for part in parts for slot in part.run.slots]
    rules = [part.run.spec.terms.rules for part in parts]
    limit = max(each.round_limit for each in rules)
    spec = first.spec
    if any((each.round_limit, each.all_rounds) != (limit, rules[0].all_rounds) for each in rules):
        spec = spec.rejudged(RuleChanges(round_limit=limit, all_rounds=False))
    per_host = first.comparison_count // _hosts([first])
    count = per_host * _hosts([part.run for part in parts])
    return first.but(kind=RunKind.JOINED, slots=slots, spec=spec, comparison_count=count)


def _hosts(runs: Sequence[Run]) -> int:
    """How many times these runs measure each model."""
    return max(Counter(slot.shard for run in runs for slot in run.slots).values())


def _check_alike(parts: Sequence[RunFolder]) -> None:
    first = parts[0]
    for part in parts:
        if part.run.kind is RunKind.BISECT:
            raise InputError(f"{part.path} is a bisection, which cannot be joined\n  report it on its own")
        for what, read in _MUST_AGREE.items():
            if read(part.run) != read(first.run):
                raise InputError(
                    f"{first.path} and {part.path} differ in their {what}\n  join only runs of the same command"
                )
    for target in first.run.targets:
        if len(found := {part.run.found(target.id) for part in parts} - {None}) > 1:
            versions = " and ".join(sorted(map(str, found)))
            raise InputError(f"{target.id} was {versions} in these runs\n  pin the version, and measure again")


def _check_each_once(parts: Sequence[RunFolder]) -> None:
    places = Counter((slot.host, slot.gpu and slot.gpu.uuid, slot.shard) for part in parts for slot in part.run.slots)
    for (host, _, shard), times in places.items():
        if times > 1:
            what = f"shard {shard}" if shard else "the whole plan"
            raise InputError(f"{what} on {host} is among these runs {times} times\n  give each shard of each host once")
