"""Works out one candidate's verdict from its judged cases, and the reasons for that verdict."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from versus.base.note import Note
from versus.base.outcome import Outcome
from versus.base.record import TextEnum
from versus.config.metrics import METRICS, OUTPUTS, STATUS, Metric
from versus.judge.case import JudgedCase
from versus.judge.case_states import CaseState, models_built, states_of, titles_of, was_compared
from versus.judge.changes import faults, gains
from versus.judge.not_tested import not_carried, not_tested
from versus.judge.obstacles import ignores_all_outputs, obstacles_of, strictly_incomplete
from versus.judge.verdict_basis import Basis, basis_of


class Verdict(TextEnum):
    """The answer to whether a candidate release is safe to upgrade to. The members are ordered worst first."""

    NO_GO = "no-go"
    INCONCLUSIVE = "inconclusive"
    GO = "go"


class EffectOfChange(NamedTuple):
    """What one change of settings would do, if it were made in every case for which it was tried."""

    change: str
    """The text that describes the changed builder settings to a reader."""
    failing_models: list[str]
    """The models that fail with the change, and did not without it."""
    verdict: Verdict | None
    """The verdict with the change. It is None if a model fails with it."""


@dataclass(frozen=True, kw_only=True)
class Judgement:
    """The verdict on one candidate."""

    candidate: str
    verdict: Verdict
    reasons: list[Note]
    """The reasons for the verdict, at least one. For an inconclusive verdict, they say what prevents a decision."""
    wrong_on_both_sides: list[str]
    """The titles of the cases whose outputs are wrong on both sides, and not accepted. They do not bar a GO."""
    wrong_on_baseline: list[str]
    """The titles of the cases whose baseline gives wrong outputs, including cases that are wrong on both sides."""
    not_tested: list[Note]
    """The notes that tell the reader what the verdict does not cover."""
    not_carried: dict[str, Sequence[str]]
    """For each model, the parts of its production build that the comparison does not reproduce.

    `not_tested` tells the reader of them.
    """
    alternatives: list[EffectOfChange]
    """The changes of settings that fail, or that would change the verdict."""
    gains: list[Note]
    """The notes on what got better with the candidate."""
    basis: Basis | None
    """The margins, shapes and numbers of builds that a GO rests on. It is None for other verdicts."""
    states: dict[str, CaseState]
    """The one-word result of every model, by model name."""
    built: list[str]
    """The models that the candidate builds."""
    cases: list[JudgedCase]
    """The cases that count for the verdict, one for each of the candidate's builds."""

    @property
    def is_verification(self) -> bool:
        """Whether the verdict is on engines that were built from an export, and not on an upgrade."""
        return any(case.planned.is_verification for case in self.cases)

    @property
    def obstacles(self) -> list[Note]:
        """The reasons why the verdict is inconclusive. The list is empty for GO and NO-GO."""
        if self.verdict is Verdict.INCONCLUSIVE:
            return self.reasons
        return []

    @property
    def accepted(self) -> int:
        """How many regressions and failures are accepted."""
        return sum(len(case.acceptances) for case in self.cases)


def worst_of(verdicts: list[Verdict]) -> Verdict:
    """The worst of several verdicts, or inconclusive if there are none."""
    for verdict in Verdict:
        if verdict in verdicts:
            return verdict
    return Verdict.INCONCLUSIVE


def _decide(cases: list[JudgedCase]) -> Verdict:
    """Gives NO-GO if any case is worse, and GO only if something was compared and every gating row allows a GO."""
    if any(case.is_bad for case in cases):
        return Verdict.NO_GO
    has_evidence = False
    for case in cases:
        for row in case.rows:
            if row.gates and not row.allows_go(case.rules):
                return Verdict.INCONCLUSIVE
            if was_compared(row) or (row.is_accepted and row.figures.pairs):
                has_evidence = True
    if has_evidence and not strictly_incomplete(cases):
        return Verdict.GO
    return Verdict.INCONCLUSIVE


def judge_candidate(
    candidate: str,
    cases: list[JudgedCase],
    *,
    models: list[str],
    missing: Note | None,
    partial: bool,
    not_run: list[str],
) -> Judgement:
    """Gives the verdict on one candidate, with its reasons.

    `missing` names a host or a shard that was not measured, which bars a GO. `partial` says that the run was cut short.
    `not_run` names the models whose engines were built but not run.
    """
    gating = [case for case in cases if not case.planned.is_alternative]
    verdict = _decide(gating)
    if verdict is Verdict.NO_GO:
        reasons = faults(gating)
    elif verdict is Verdict.GO and not missing:
        reasons = [_within_margins(gating)]
    else:
        verdict, reasons = Verdict.INCONCLUSIVE, obstacles_of(gating, missing, partial)
    basis = None
    if verdict is Verdict.GO:
        basis = basis_of(gating)
    return Judgement(
        candidate=candidate,
        verdict=verdict,
        reasons=reasons,
        wrong_on_both_sides=titles_of([case for case in gating if case.shared_fault], gating),
        wrong_on_baseline=titles_of([case for case in gating if case.has_wrong_baseline], gating),
        not_tested=not_tested(gating, not_run),
        not_carried=not_carried(gating),
        alternatives=_alternatives(cases, verdict, complete=not missing),
        gains=gains(gating),
        basis=basis,
        states=states_of(models, gating),
        built=models_built(gating),
        cases=_each_build_once(gating),
    )


def _each_build_once(cases: list[JudgedCase]) -> list[JudgedCase]:
    """Keeps the worst case for each build of the candidate.

    Cases share a build if they differ only in a setting of the baseline's.
    """
    worst: dict[tuple[str, str], JudgedCase] = {}
    for case in sorted(cases, key=lambda case: case.rank):
        worst.setdefault((case.slot.id, case.planned.candidate.id), case)
    return list(worst.values())


def _within_margins(cases: list[JudgedCase]) -> Note:
    """The reason for a GO. It counts the models that are fine, worse but accepted, and accepted while undecided."""
    wrong = set()
    for case in cases:
        if any(row.is_wrong_on_both_sides for row in case.rows):
            wrong.add(case.planned.model)
    gated: set[Metric] = set()
    for case in cases:
        compared = {row.metric for row in case.rows if was_compared(row)}
        if case.planned.model in wrong:
            compared.discard(OUTPUTS)
        gated |= compared
    models = {case.planned.model for case in cases}
    accepted = {case.planned.model for case in cases if case.acceptances}
    worse = {case.planned.model for case in cases if case.faults}
    # A model of which something was not tested is not counted, since the reason speaks of all these metrics.
    untested = {case.planned.model for case in cases if not _was_tested_on(gated, case)}
    return Note(
        "within-margins",
        fine=len(models - accepted - untested - wrong),
        of=len(models),
        metrics=[metric for metric in METRICS.values() if metric in gated],
        worse=len(worse),
        undecided=len(accepted - worse - wrong),
        wrong=len((accepted & wrong) - worse),
    )


def _was_tested_on(metrics: set[Metric], case: JudgedCase) -> bool:
    """Whether the case passes, and none of these metrics was ignored in it or excused for lack of values."""
    if not case.outcome.is_good:
        return False
    if OUTPUTS in metrics and ignores_all_outputs(case):
        return False
    return not any(row.is_excused for row in case.rows if row.metric in metrics and row.gates)


def _alternatives(cases: list[JudgedCase], verdict: Verdict, complete: bool) -> list[EffectOfChange]:
    """Finds the alternative settings that were tried and that break a model, or that would change the verdict."""
    gating = [case for case in cases if not case.planned.is_alternative]
    by_change: dict[str, dict[tuple[str, str | None], JudgedCase]] = defaultdict(dict)
    for case in cases:
        if case.planned.is_alternative:
            by_change[case.planned.change_label][case.slot.id, case.planned.alternative_to] = case
    # A remedy for a failure that fails too is no news.
    broken = {(case.slot.id, case.planned.id) for case in gating if STATUS in case.bad_metrics()}
    failures = (Outcome.NEWLY_FAILING, Outcome.FLAKY, Outcome.UNSUPPORTED)
    effects = []
    for change, varied in by_change.items():
        cases_with_change = [varied.get((case.slot.id, case.planned.id), case) for case in gating]
        new_verdict = _decide(cases_with_change)
        failing = []
        for key, case in varied.items():
            if case.outcome in failures and key not in broken:
                failing.append(case.planned.model)
        if failing:
            effects.append(EffectOfChange(change, list(dict.fromkeys(failing)), None))
        elif new_verdict not in (verdict, Verdict.INCONCLUSIVE) and (complete or new_verdict is Verdict.NO_GO):
            effects.append(EffectOfChange(change, [], new_verdict))
    return effects
