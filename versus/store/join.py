"""Joins the runs of several shards or hosts, if they belong together."""

from collections import Counter
from collections.abc import Callable, Sequence

from versus.errors import InputError
from versus.plan.variants import read_variants
from versus.record import short_hash
from versus.store.folder import RunFolder
from versus.store.records import Run


def _settings(run: Run) -> object:
    variants = read_variants(run.options, {}, 1, complete=False)
    return sorted(short_hash(variant) for variant in variants), run.options.infer


_MUST_AGREE: dict[str, Callable[[Run], object]] = {
    "targets": lambda run: [target.id for target in run.targets],
    "models or shapes": lambda run: [(model.name, model.content()) for model in run.models],
    "settings": _settings,
    "margins or gates": lambda run: (run.rules.margins, sorted(run.rules.gates), run.rules.tolerance, run.rules.strict),
    "inputs": lambda run: run.inputs_digest,
    "number of shards": lambda run: {slot.shard[1] if slot.shard else 1 for slot in run.slots},
}


def joined(parts: Sequence[RunFolder]) -> Run:
    first = parts[0]
    for part in parts:
        if part.run.kind == "bisect":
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
    slots = [slot for part in parts for slot in part.run.slots]
    places = Counter((slot.host, slot.gpu and slot.gpu.uuid, slot.shard) for slot in slots)
    for (host, _, shard), times in places.items():
        if times > 1:
            what = f"shard {shard[0]}/{shard[1]}" if shard else "the whole plan"
            raise InputError(f"{what} on {host} is among these runs {times} times\n  give each shard of each host once")
    copies = Counter(slot.shard for slot in slots).most_common(1)[0][1]
    per_host = first.run.cases // max(1, Counter(slot.shard for slot in first.run.slots).most_common(1)[0][1])
    limit = max(part.run.rules.limit for part in parts)
    rules = first.run.rules.but(limit=limit, fixed=all(p.run.rules.fixed and p.run.rules.limit == limit for p in parts))
    return first.run.but(kind="joined", slots=slots, rules=rules, cases=per_host * copies)
