"""From one candidate's cases to its verdict, and the reasons for it."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from versus.analysis import verdict_notes as notes
from versus.analysis.comparison import Comparison, JudgedCase, Outcome
from versus.analysis.row_notes import BesideNeighbour, CannotBeExpressed, Lack
from versus.analysis.sequential import FIRST_LOOK
from versus.analysis.tries import Tries
from versus.plan.pairing import Pair
from versus.record import Word
from versus.spec.metrics import BUILD, METRICS, OUTPUTS, STATUS, Phase
from versus.store.sample import Stage, Status


class Verdict(Word):
    """Worst first."""

    NO_GO = "no-go"
    INCONCLUSIVE = "inconclusive"
    GO = "go"


@dataclass(frozen=True, kw_only=True)
class Judgement:
    """The verdict on one candidate."""

    candidate: str
    verdict: Verdict
    reasons: Sequence[notes.Reason]
    """Never empty. Those of an inconclusive verdict are its obstacles."""
    obstacles: list[notes.Obstacle]
    not_tested: list[notes.NotTested]
    alternatives: list[notes.AlternativeNote]
    """Those that fail, or that would change the verdict."""
    counts: Counter[Outcome]
    """The gating cases, by their worst outcome; but for those that pass only since something is accepted."""
    accepted_cases: int
    """How many those are."""
    accepted: int
    """How many regressions and failures are accepted."""
    build_seconds: Pair[float] | None
    """The sum of the median builds, on each side."""


def worst_of(verdicts: list[Verdict]) -> Verdict:
    return next((verdict for verdict in Verdict if verdict in verdicts), Verdict.INCONCLUSIVE)


def _decide(cases: list[JudgedCase]) -> Verdict:
    if any(case.is_bad for case in cases):
        return Verdict.NO_GO
    rows = [(row, case.rules) for case in cases for row in case.comparisons]
    has_evidence = any(_was_compared(row) or (row.is_accepted and row.figures.pairs) for row, _ in rows)
    is_proven = has_evidence and all(row.allows_go(rules) for row, rules in rows if row.gates)
    return Verdict.GO if is_proven else Verdict.INCONCLUSIVE


def _was_compared(row: Comparison) -> bool:
    return row.gates and row.metric != STATUS and row.outcome.is_good


def judge_candidate(
    candidate: str, cases: list[JudgedCase], *, missing: notes.PartsMissing | None, partial: bool, not_run: list[str]
) -> Judgement:
    """A host or a shard that is `missing` bars a GO. `not_run` are the models that are only built."""
    gating = [case for case in cases if not case.pairing.is_alternative]
    verdict, distinct = _decide(gating), _each_build_once(gating)
    if missing and verdict is Verdict.GO:
        verdict = Verdict.INCONCLUSIVE
    obstacles = _obstacles(gating, missing, partial) if verdict is Verdict.INCONCLUSIVE else []
    reasons: Sequence[notes.Reason] = obstacles
    if verdict is not Verdict.INCONCLUSIVE:
        reasons = _faults(distinct) if verdict is Verdict.NO_GO else [_within_margins(gating)]
    counted = distinct if verdict is Verdict.NO_GO else gating
    builds = [row.figures for case in distinct if (row := case.comparison(BUILD.name)) and row.figures.ratio]
    total = Pair(sum(each.baseline_median or 0 for each in builds), sum(each.candidate_median or 0 for each in builds))
    return Judgement(
        candidate=candidate,
        verdict=verdict,
        reasons=reasons,
        obstacles=obstacles,
        not_tested=_not_tested(gating, not_run),
        alternatives=_alternatives(cases, verdict, complete=not missing),
        counts=Counter(
            case.outcome if case.worst.gates else Outcome.UNDECIDED
            for case in counted
            if not _passes_by_acceptance(case)
        ),
        accepted_cases=sum(map(_passes_by_acceptance, counted)),
        accepted=sum(len(case.acceptances) for case in distinct),
        build_seconds=total if builds else None,
    )


def _passes_by_acceptance(case: JudgedCase) -> bool:
    return bool(case.acceptances) and all(row.allows_go(case.rules) for row in case.comparisons if row.gates)


def _each_build_once(cases: list[JudgedCase]) -> list[JudgedCase]:
    """Cases that differ only in a setting of the baseline's share the candidate's build. The worst stands for them."""
    worst: dict[tuple[str, str], JudgedCase] = {}
    for case in sorted(cases, key=lambda case: case.rank):
        worst.setdefault((case.slot.id, case.pairing.candidate.id), case)
    return list(worst.values())


def _share(some: Sequence[object], cases: list[JudgedCase]) -> notes.Share:
    return notes.Share(
        some=len(some), of=len(cases), are_models=len({case.pairing.model for case in cases}) == len(cases)
    )


def _within_margins(cases: list[JudgedCase]) -> notes.WithinMargins:
    gated = {row.metric for case in cases for row in case.comparisons if _was_compared(row)}
    # A case of which something was not tested is not counted, since the reason speaks of all these metrics.
    fine = [
        case
        for case in cases
        if case.outcome.is_good
        and not case.acceptances
        and not any(row.is_excused for row in case.comparisons if row.metric in gated and row.gates)
    ]
    return notes.WithinMargins(
        share=_share(fine, cases),
        metrics=[name for name in METRICS if name in gated],
        accepted=sum(bool(case.acceptances) for case in cases),
    )


def _faults(cases: list[JudgedCase]) -> list[notes.Reason]:
    found: list[notes.Reason] = []
    if failures := [case.worst.failure for case in cases if STATUS in case.bad_metrics() and case.worst.failure]:
        if all(sample.status is Status.GPU_REJECTED for sample in failures):
            found.append(notes.CandidateRejectsGpu(only_on_loading=failures[0].stage is Stage.LOAD))
        elif all(sample.status is Status.TIMEOUT for sample in failures):
            found.append(notes.NeverFinishes(share=_share(failures, cases)))
        else:
            found.append(notes.NewlyFails(share=_share(failures, cases)))
    for name, metric in METRICS.items():
        if bad := [case for case in cases if name in case.bad_metrics()]:
            margins = {case.rules.margin(metric) for case in bad}
            margin = margins.pop() if len(margins) == 1 else None
            found.append(notes.Regressed(share=_share(bad, cases), metric=name, margin=margin))
    return found


def _obstacles(cases: list[JudgedCase], missing: notes.PartsMissing | None, partial: bool) -> list[notes.Obstacle]:
    found: list[notes.Obstacle] = [missing] if missing else []
    by_outcome: dict[Outcome, list[JudgedCase]] = defaultdict(list)
    for case in cases:
        if case.worst.gates:
            by_outcome[case.outcome].append(case)
    if crowded := [case for case in by_outcome[Outcome.UNDECIDED] if any(map(_is_crowded, _undecided(case)))]:
        found.append(notes.GpuNotAlone(share=_share(crowded, cases)))
    if undecided := [case for case in by_outcome[Outcome.UNDECIDED] if not all(map(_is_crowded, _undecided(case)))]:
        found.append(_why_undecided(undecided, _share(undecided, cases), partial))
    if flaky := by_outcome[Outcome.FLAKY]:
        found.append(notes.SomeTriesFailed(share=_share(flaky, cases)))
    if unsupported := by_outcome[Outcome.UNSUPPORTED]:
        row = unsupported[0].worst
        why = row.note.why if isinstance(row.note, CannotBeExpressed) else str(row.failure and row.failure.error)
        found.append(notes.NotExpressible(share=_share(unsupported, cases), why=why))
    unmeasured = [case for case in by_outcome[Outcome.NOT_MEASURED] if not case.worst.is_excused]
    if untested := [case for case in unmeasured if case.worst.lack is None]:
        found.append(notes.OutputsNotJudged(share=_share(untested, cases)))
    if lacking := [case for case in unmeasured if case.worst.lack]:
        found.append(notes.CandidateLacksMetric(share=_share(lacking, cases), metric=lacking[0].worst.metric))
    failing = by_outcome[Outcome.BOTH_FAILING]
    if failing and (not found or any(case.rules.strict for case in failing)):
        found.append(notes.FailsOnBothSides(share=_share(failing, cases)))
    if found:
        return found
    could_be_compared = any(
        row.gates and row.outcome is not Outcome.NOT_APPLICABLE for case in cases for row in case.comparisons
    )
    return [notes.NothingMeasured() if could_be_compared or not cases else notes.NothingGates()]


def _undecided(case: JudgedCase) -> list[Comparison]:
    return [row for row in case.comparisons if row.gates and row.outcome is Outcome.UNDECIDED]


def _is_crowded(row: Comparison) -> bool:
    return isinstance(row.note, BesideNeighbour)


def _why_undecided(cases: list[JudgedCase], share: notes.Share, partial: bool) -> notes.Obstacle:
    if any(sample.status is Status.TIMEOUT for case in cases for side in case.samples for sample in side):
        return notes.UndecidedWithTimeOuts(share=share)
    if all(row.metric == OUTPUTS.name and not row.can_grow for case in cases for row in _undecided(case)):
        return notes.OutputsNotJudged(share=share)
    if all(case.rules.round_limit < FIRST_LOOK for case in cases):
        return notes.QuickLookOnly()
    if partial:
        return notes.StoppedEarly(share=share)
    if all(case.worst.metric == OUTPUTS.name for case in cases):
        return notes.OutputsNotJudged(share=share)
    return notes.StillUndecided(share=share)


def _not_tested(cases: list[JudgedCase], not_run: list[str]) -> list[notes.NotTested]:
    found: list[notes.NotTested] = []
    if not_run and {case.pairing.model for case in cases} <= set(not_run):
        found += [notes.InferenceNotRun(), notes.MetricNotMeasured(metric=OUTPUTS.name)]
    elif not_run:
        found.append(notes.ModelsNotRun(models=not_run))
    if excused := [
        case.pairing.title for case in cases if any(row.is_accepted and row.lack for row in case.comparisons)
    ]:
        found.append(notes.FailureAccepted(cases=list(dict.fromkeys(excused))))
    by_metrics: dict[tuple[str, ...], dict[str, None]] = defaultdict(dict)
    for case in cases:
        if metrics := tuple({row.metric: None for row in case.comparisons if row.gates and row.lack is Lack.BASELINE}):
            by_metrics[metrics][case.pairing.title] = None
    found += [notes.BaselineLacks(metrics=list(metrics), cases=list(names)) for metrics, names in by_metrics.items()]

    def titles(outcome: Outcome) -> list[str]:
        failing = (case for case in cases if (status := case.comparison(STATUS)) and status.outcome is outcome)
        return list(dict.fromkeys(case.pairing.title for case in failing))

    if failing := titles(Outcome.BOTH_FAILING):
        built = {case.pairing.title for case in cases if Tries.of(case.samples.candidate, Phase.BUILD).finished}
        for only_to_run in (False, True):
            if names := [title for title in failing if (title in built) == only_to_run]:
                found.append(notes.CasesFailOnBothSides(cases=names, only_to_run=only_to_run))
    if unsupported := titles(Outcome.UNSUPPORTED):
        found.append(notes.CasesUnsupported(cases=unsupported))
    return found


def _alternatives(cases: list[JudgedCase], verdict: Verdict, complete: bool) -> list[notes.AlternativeNote]:
    gating = [case for case in cases if not case.pairing.is_alternative]
    by_change: dict[str, dict[tuple[str, str | None], JudgedCase]] = defaultdict(dict)
    for case in cases:
        if case.pairing.is_alternative:
            by_change[case.pairing.change_label][case.slot.id, case.pairing.alternative_to] = case
    # A remedy for a failure that fails too is no news.
    broken = {(case.slot.id, case.pairing.id) for case in gating if STATUS in case.bad_metrics()}
    found: list[notes.AlternativeNote] = []
    for change, varied in by_change.items():
        other = _decide([varied.get((case.slot.id, case.pairing.id), case) for case in gating])
        failures = (Outcome.NEWLY_FAILING, Outcome.FLAKY, Outcome.UNSUPPORTED)
        if failing := [
            case.pairing.model for key, case in varied.items() if case.outcome in failures and key not in broken
        ]:
            found.append(notes.AlternativeFails(change=change, models=list(dict.fromkeys(failing))))
        elif other not in (verdict, Verdict.INCONCLUSIVE) and (complete or other is Verdict.NO_GO):
            found.append(notes.AlternativeChangesVerdict(change=change, verdict=verdict, with_change=other))
    return found
