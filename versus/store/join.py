"""Joins the runs of several shards, hosts or sets of models, if they belong together."""

import itertools
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence

from versus.base.errors import InputError
from versus.base.record import short_hash
from versus.base.units import listing
from versus.config.effects import MUST_AGREE_TO_JOIN
from versus.config.option_row import Values
from versus.config.placement import Shard
from versus.config.rules import RuleChanges
from versus.config.spec import Override
from versus.config.write import flags_called
from versus.models.model import ModelFile
from versus.store.conditions import conditions
from versus.store.folder import RunFolder
from versus.store.run import Run, RunKind, Slot
from versus.targets.target import Target


def _builder_settings(run: Run) -> list[object]:
    """Returns the builder settings of each model of a run, in a form that ignores the order of their variants."""
    settings: list[object] = []
    for terms in run.spec.all_terms():
        variant_hashes = sorted(short_hash(variant) for variant in terms.variants)
        settings.append((variant_hashes, terms.own_settings, terms.replaced, terms.tuning))
    return settings


def _shard_total(slot: Slot) -> int:
    if slot.shard:
        return slot.shard.total
    return 1


_MUST_AGREE: dict[str, Callable[[Run], object]] = {
    "targets": lambda run: [target.id for target in run.targets],
    "goals of tuning": lambda run: run.spec.goal,
    "models or shapes": lambda run: [(model.name, model.content()) for model in run.models],
    "settings": _builder_settings,
    "accepted entries": lambda run: run.spec.accepted,
    "number of shards": lambda run: {_shard_total(slot) for slot in run.host_slots},
}
"""The properties that runs must share to be joined. `_check_options_alike` checks their other options."""


def joined(parts: Sequence[RunFolder]) -> Run:
    """Merges several runs into one: first the shards and hosts of each command, then runs of different models."""
    for part in parts:
        if part.run.spec.verification:
            raise InputError(f"{part.path} is a verification, which joins no other run\n  report it on its own")
    by_models: dict[tuple[str, ...], list[RunFolder]] = defaultdict(list)
    for part in parts:
        by_models[tuple(model.name for model in part.run.models)].append(part)
    runs = [_join_shards_and_hosts(folders) for folders in by_models.values()]
    if len(runs) == 1:
        return runs[0]
    _check_alike(parts, {what: _MUST_AGREE[what] for what in ("targets", "goals of tuning")})
    return _join_different_models(runs)


def _join_different_models(runs: Sequence[Run]) -> Run:
    """Merges runs of different models. Each model keeps its options and `[[accept]]` entries, and so its outcome."""
    _check_no_model_twice(runs)
    for run in runs:
        _check_no_shard_missing(run)

    models, requests, overrides, accepted, slots = [], [], [], [], []
    for run in runs:
        models.extend(run.models)
        requests.extend(run.spec.models)
        overrides.extend(_overrides_by_model(run))
        model_names = [model.name for model in run.models]
        for entry in run.spec.accepted:
            accepted.append(entry.limited_to(model_names))
        for slot in run.slots:
            slots.append(slot.but(shard=None, comparison_count=run.case_count_in(slot)))

    first = runs[0]
    review = first.spec.review
    if any(run.spec.review != review for run in runs):
        review = None
    spec = first.spec.but(
        models=requests,
        overrides=overrides,
        accepted=accepted,
        review=review,
        fail_fast=False,
        placement=first.spec.placement.but(shard=None),
    )
    comparison_count = sum(run.comparison_count for run in runs)
    return first.but(spec=spec, models=models, comparison_count=comparison_count, slots=slots)


def _check_no_model_twice(runs: Sequence[Run]) -> None:
    times_measured: Counter[str] = Counter()
    for run in runs:
        times_measured.update(model.name for model in run.models)
    repeated = [name for name, times in times_measured.items() if times > 1]
    if repeated:
        raise InputError(
            f"these runs share some models and not others: {listing(repeated)}\n"
            "  join runs of one command, or of different models; `compare --reuse` adds models to a run"
        )


def _check_no_shard_missing(run: Run) -> None:
    shards = {slot.shard for slot in run.slots if slot.shard}
    if any(len(shards) < shard.total for shard in shards):
        model_names = [model.name for model in run.models]
        raise InputError(f"a shard of {listing(model_names)} is missing\n  give all of them")


def _overrides_by_model(run: Run) -> list[Override]:
    """Restates a run's options as overrides for each of its models, so that they do not apply to other runs' models."""
    overrides = []
    for model in run.models:
        overrides.append(Override(terms=run.spec.terms_for(model.name)).but(model=model.name))
        for override in run.spec.overrides_of(model.name):
            if override.target or override.model is None:
                overrides.append(override.but(model=model.name))
    return overrides


def _join_shards_and_hosts(parts: Sequence[RunFolder]) -> Run:
    """Merges runs of one command that measured different shards, or that measured on different hosts."""
    _check_alike(parts, _MUST_AGREE)
    _check_options_alike(parts)
    _check_each_once(parts)
    runs = [part.run for part in parts]
    first = runs[0]
    slots: list[Slot] = []
    for run in runs:
        slots += run.slots

    # One run may have been resumed with more rounds than the others.
    spec = first.spec
    all_rules = [run.spec.terms.rules for run in runs]
    limit = max(rules.round_limit for rules in all_rules)
    if any(rules.round_limit != limit or rules.all_rounds != spec.terms.rules.all_rounds for rules in all_rules):
        spec = spec.rejudged(RuleChanges(round_limit=limit, all_rounds=False))

    # A shard may have added a file to its models.
    models = []
    for model in first.models:
        target_files: dict[str, ModelFile] = {}
        for run in runs:
            target_files |= run.model(model.name).target_files
        models.append(model.but(target_files=target_files))

    count_per_host = first.comparison_count // _host_count([first])
    count = count_per_host * _host_count(runs)
    return first.but(kind=RunKind.JOINED, models=models, slots=slots, spec=spec, comparison_count=count)


def _host_count(runs: Sequence[Run]) -> int:
    """Returns the number of hosts or GPUs on which these runs measure each model."""
    hosts_by_models: Counter[tuple[str, ...]] = Counter()
    for run in runs:
        for slot in run.host_slots:
            hosts_by_models[tuple(slot.models)] += 1
    return max(hosts_by_models.values())


def _check_alike(parts: Sequence[RunFolder], must_agree: dict[str, Callable[[Run], object]]) -> None:
    """Refuses runs that differ in a property of `must_agree`, or in the version that a target turned out to have."""
    first = parts[0]
    for part in parts:
        if part.run.kind in (RunKind.BISECT, RunKind.REDUCE):
            raise InputError(
                f"{part.path} is a bisection or a reduction, which cannot be joined\n  report it on its own"
            )
        for what, read in must_agree.items():
            if read(part.run) != read(first.run):
                raise _not_alike(first, part, f"their {what}")
    for target in first.run.targets:
        probed_versions = {part.run.found(target.id) for part in parts} - {None}
        if len(probed_versions) > 1:
            versions = " and ".join(sorted(map(str, probed_versions)))
            raise InputError(f"{target.id} was {versions} in these runs\n  pin the version, and measure again")


def _check_options_alike(parts: Sequence[RunFolder]) -> None:
    """Refuses runs of the same models and targets that measured or judged one of the models differently."""
    first, *others = parts
    targets = [_as_first_probed(parts, target.id) for target in first.run.targets]
    for part, model, target in itertools.product(others, first.run.models, targets):
        expected = _options_to_agree(first.run, model.name, target)
        actual = _options_to_agree(part.run, model.name, target)
        differing = [name for name in expected | actual if expected.get(name) != actual.get(name)]
        if differing:
            raise _not_alike(first, part, listing(flags_called(differing)))


def _as_first_probed(parts: Sequence[RunFolder], target_id: str) -> Target:
    """Returns a target as the first run that probed it found it. A shard that never started has not probed it."""
    for part in parts:
        if part.run.found(target_id):
            return part.run.as_found(target_id)
    return parts[0].run.as_found(target_id)


def _options_to_agree(run: Run, model_name: str, target: Target) -> Values:
    return conditions(run, model_name, run.spec.terms_for(model_name, target), MUST_AGREE_TO_JOIN)


def _not_alike(first: RunFolder, other: RunFolder, what: str) -> InputError:
    return InputError(f"{first.path} and {other.path} differ in {what}\n  join only runs of the same command")


def _check_each_once(parts: Sequence[RunFolder]) -> None:
    """Refuses runs among which the same models were measured twice on the same GPU of the same host."""
    times_measured: Counter[tuple[str, str | None, tuple[str, ...], Shard | None]] = Counter()
    for part in parts:
        for slot in part.run.host_slots:
            gpu_uuid = slot.gpu.uuid if slot.gpu else None
            times_measured[slot.host, gpu_uuid, tuple(slot.models), slot.shard] += 1
    for (host, _, _, shard), times in times_measured.items():
        if times > 1:
            what = "the whole plan"
            if shard:
                what = f"shard {shard}"
            raise InputError(f"{what} on {host} is among these runs {times} times\n  give each shard of each host once")
