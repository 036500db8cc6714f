"""`--reuse`: copies the samples of the cases that an earlier run finished under the same conditions."""

from collections.abc import Sequence
from dataclasses import dataclass

from versus.config.effects import MUST_AGREE_TO_REUSE
from versus.config.metrics import SIZE
from versus.config.output_rules import Measure
from versus.judge.case import JudgedCase
from versus.judge.judge import Judge
from versus.plan.case import Case, Reuse
from versus.store.conditions import conditions
from versus.store.folder import RunFolder
from versus.store.run import KeptCache, KeptEngine, Run, Slot
from versus.store.sample import REFEREE, Sample, Status


@dataclass(frozen=True)
class Takeover:
    """The results that one slot of a new run can copy from an earlier run."""

    cases: list[Case]
    """The slot's whole plan, in which the reused cases have their `reuse` field set."""
    samples: list[tuple[Sample, str]]
    """The samples to copy, each with the text of its log."""
    obstacles: list[str]
    """A message for each target that has the same name in both runs, but differs in version, machine or the like."""
    engines: dict[str, KeptEngine]
    """The saved engines to copy, keyed by the id of their build."""
    caches: dict[str, KeptCache]
    """The timing caches to copy, keyed by the id of their build."""


def take_over(earlier: RunFolder, run: Run, slot: Slot) -> Takeover:
    """Finds what a slot can copy from an earlier run. The slot must be probed and planned, with no timed samples."""
    plan = {planned.id: planned for planned in slot.pairings}
    samples: list[tuple[Sample, str]] = []
    obstacles: list[str] = []
    engines: dict[str, KeptEngine] = {}
    caches: dict[str, KeptCache] = {}
    segments: dict[tuple[str, int], int] = {}
    for old in earlier.run.slots:
        unchanged_targets = set()
        for name in slot.targets:
            if name not in old.environments:
                continue
            if difference := _difference(old, slot, name):
                obstacles.append(f"{name}: {difference}")
            else:
                unchanged_targets.add(name)
        old_samples = [sample for sample in earlier.samples if sample.slot == old.id]
        finished = _finished(earlier.run, old, old_samples, run, slot, unchanged_targets)
        already_reused = {planned.id for planned in plan.values() if planned.reuse}
        cases = [case for case in finished if case.planned.id not in already_reused]
        if run.spec.keep_engines:
            cases = _with_their_originals([case for case in cases if _has_engines(case, earlier, old)])
        build_ids = _build_ids(cases)
        if run.spec.keep_engines:
            engines |= {build_id: kept for build_id, kept in old.engines.items() if build_id in build_ids}
        caches |= {build_id: kept for build_id, kept in old.caches.items() if build_id in build_ids}
        for case in cases:
            plan[case.planned.id] = case.planned
        for sample in _samples_of(cases, old_samples):
            # Segments below zero belong to no measuring of this run, so nothing can be paired across the two.
            segment = segments.setdefault((old.id, sample.segment), -1 - len(segments))
            samples.append((sample.but(slot=slot.id, segment=segment), earlier.log(sample)))
    return Takeover(list(plan.values()), samples, list(dict.fromkeys(obstacles)), engines, caches)


def _with_their_originals(cases: list[JudgedCase]) -> list[JudgedCase]:
    """Drops each alternative whose original case is not among these cases."""
    case_ids = {case.planned.id for case in cases}
    return [case for case in cases if case.planned.alternative_to in (None, *case_ids)]


def _has_engines(case: JudgedCase, earlier: RunFolder, old: Slot) -> bool:
    """Whether the earlier run still has an engine file for each side of the case that built a working engine."""
    for build, samples in zip(case.planned.builds, case.samples, strict=True):
        built_well = any(sample.ran_every_shape and SIZE.name in sample.metrics for sample in samples)
        if not built_well:
            continue
        if build.id not in old.engines or not earlier.engine(old.engines[build.id]).is_file():
            return False
    return True


def _difference(old: Slot, new: Slot, target: str) -> str | None:
    """Describes the first way in which a target's version, machine or environment differs between two slots."""
    before, now = old.environments[target], new.environments[target]
    if before.variables is None:
        return "that run is from a versus that did not record its environment variables"
    old_facts = {"host": old.host, **before.identity(), **before.facts}
    new_facts = {"host": new.host, **now.identity(), **now.facts}
    for name in old_facts | new_facts:
        old_value, new_value = old_facts.get(name), new_facts.get(name)
        if old_value != new_value:
            return f"its {name} was {old_value or 'not set'}, and is {new_value or 'not set'}"
    changed_variables = before.changed_variables(now)
    if changed_variables:
        return f"its variable {changed_variables[0]} is not as it was"
    return None


def _how_it_ran(run: Run, case: Case) -> object:
    """Returns the options that affect a case's samples, apart from the files, shapes and settings in the case's id."""
    sides = []
    for build in case.builds:
        terms = run.terms_for(case.model, build.target)
        options = conditions(run, case.model, terms, MUST_AGREE_TO_REUSE)
        # `_is_alike` allows another time limit, if no sample came near either.
        options.pop("timeout_seconds", None)
        sides.append((options, terms.sampling.sweeps, terms.may_drop_workspace))
    # This measure alone needs figures that are taken while the outputs are at hand.
    rules = run.terms_for(case.model, case.candidate.target).rules
    return sides, [rule.pattern for rule in rules.outputs if rule.measure is Measure.ROWS]


def _finished(
    earlier: Run, old: Slot, samples: list[Sample], run: Run, slot: Slot, targets: set[str]
) -> list[JudgedCase]:
    """Returns the earlier slot's cases that the new run wants, and that need no more rounds under its rules.

    Each case keeps the noise estimate and the number of comparisons with which it was first judged.
    """
    wanted = {planned.id: planned for planned in slot.pairings}
    marked = []
    for case in Judge(earlier, old, samples).cases(samples):
        planned = case.planned
        if not _is_wanted(planned, wanted, run):
            continue
        if any(build.target not in targets for build in planned.builds) or not _is_alike(earlier, run, case):
            continue
        reuse = planned.reuse
        if not reuse:
            reuse = Reuse(created=earlier.created, comparison_count=earlier.case_count_in(old), noise=case.noise)
        # A case that was planned again with a larger workspace must keep the builds that its samples belong to.
        if not planned.has_own_workspace:
            planned = wanted.get(planned.id, planned)
        marked.append(planned.but(reuse=reuse))
    marked_ids = {planned.id for planned in marked}
    marked = [planned for planned in marked if planned.alternative_to in (None, *marked_ids)]
    cases = Judge(run, slot.but(pairings=marked), []).cases(samples)
    return _with_their_originals([case for case in cases if _is_finished(case)])


def _is_finished(case: JudgedCase) -> bool:
    was_built = bool(case.samples.candidate) or case.ended_at is not None
    return was_built and bool(case.samples.baseline) and not case.rounds_to_go


def _is_wanted(case: Case, wanted: dict[str, Case], run: Run) -> bool:
    """Whether an earlier case is among the new run's cases, or was tried for one of them by a search."""
    if case.id in wanted:
        return True
    is_from_a_search = case.remedy or (case.trial and run.spec.goal)
    if not is_from_a_search or case.alternative_to not in wanted:
        return False
    # A remedy's own copy of the model is not among this run's files.
    file_key = case.candidate.file_key
    return file_key is None or file_key in run.model(case.model).target_files


def _is_alike(earlier: Run, run: Run, case: JudgedCase) -> bool:
    """Whether the new run would have measured the case in the same way as the earlier run did."""
    planned = case.planned
    for build, samples in zip(planned.builds, case.samples, strict=True):
        # A score that failed may have lacked only time or memory, or a module that is now there.
        if any(_has_failed_score(sample) for sample in samples):
            return False
        old_limit = earlier.terms_for(build.model, build.target).sampling.timeout_seconds
        new_limit = run.terms_for(build.model, build.target).sampling.timeout_seconds
        if old_limit == new_limit:
            continue
        # Another time limit may end a build that finished, or let one finish.
        for sample in samples:
            if sample.status is Status.TIMEOUT or sample.metrics.get("wall_seconds", 0) > min(old_limit, new_limit):
                return False
    return _how_it_ran(earlier, planned) == _how_it_ran(run, planned)


def _has_failed_score(sample: Sample) -> bool:
    for workload_sample in sample.by_workload().values():
        score = workload_sample.details.score
        if score and score.error:
            return True
    return False


def _build_ids(cases: Sequence[JudgedCase]) -> set[str]:
    build_ids: set[str] = set()
    for case in cases:
        build_ids.update(build.id for build in case.planned.builds)
    return build_ids


def _samples_of(cases: Sequence[JudgedCase], samples: list[Sample]) -> list[Sample]:
    """Selects the samples of these cases' builds, and ONNX Runtime's samples of their models."""
    build_ids = _build_ids(cases)
    models = {case.planned.model for case in cases}
    selected = []
    for sample in samples:
        if sample.build in build_ids or (sample.target == REFEREE and sample.model in models):
            selected.append(sample)
    return selected
