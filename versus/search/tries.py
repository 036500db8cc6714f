"""Says how each set of settings that `versus tune` tried has done, and which of them is in the lead."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import geometric_mean

from versus.base.record import TextEnum
from versus.config.metrics import Metric, Phase
from versus.config.tuning import Goal
from versus.judge import trials
from versus.judge.case import JudgedCase
from versus.judge.paired_samples import engine_digests, typical, values_of
from versus.judge.row import Row
from versus.judge.student_t import Risks, bounds
from versus.plan.trial import TrialStep, TuningTrial
from versus.search.proof import is_proven, passes
from versus.store.sample import Sample, had_gpu_neighbour

_WORTH_A_CHANGE = {Goal.BUILD: 0.06, Goal.LATENCY: 0.03}
"""The share of its goal's figure that a change must save. Less than that is the noise between two builds."""
_TO_ADD_TO_A_TRY, _TO_UNSEAT_THE_CONFIRMED = 0.4, 1.0
"""Multiples of that share. Small gains add up, and cost nothing while the leader has yet to be confirmed. After that,
one lucky build must not cost a second confirmation."""
_TO_BE_WORTH_A_DOUBT = 1.2
"""The multiple of that share for a try that lies near a margin, whose confirmation may take many rounds."""
_NEAR_A_MARGIN = 0.97
_RISK_OF_NO_GAIN = Risks(low=0.05, high=0.05)


class TryResult(TextEnum):
    """What the builds of one set of settings have shown so far."""

    PASSES = "passes"
    """Fresh rounds have shown that it passes every gating row."""
    PROMISING = "promising"
    """Nothing speaks against it, but it has not been confirmed."""
    NO_GAIN = "no-gain"
    """It passes, but its fresh rounds were not clearly better than the model as it is."""
    ENDED = "ended"
    """Its build was ended once it had taken longer than the best one."""
    PAST_A_MARGIN = "past-a-margin"
    UNDECIDED = "undecided"
    WRONG_OUTPUTS = "wrong-outputs"
    FAILS = "fails"
    NOT_BUILT = "not-built"

    @property
    def may_be_chosen(self) -> bool:
        return self in (TryResult.PASSES, TryResult.PROMISING)


@dataclass(frozen=True, kw_only=True)
class TriedSettings:
    """One set of builder settings for a model, and how it did against the reference."""

    case: JudgedCase
    result: TryResult
    excess: float
    """The worst of its gating figures ÷ the most that passes. Over 1 lies past a margin."""
    worst_row: Row | None
    """The row of that figure, if any figure gates."""

    @property
    def trial(self) -> TuningTrial:
        return _trial_of(self.case)

    @property
    def is_doubtful(self) -> bool:
        """Whether it is a change whose only build lay near a margin, or a little past it."""
        return self.case.planned.is_alternative and self.trial.step is TrialStep.SCREEN and self.excess > _NEAR_A_MARGIN

    @property
    def digests(self) -> set[str]:
        """The known checksums of the candidate's engines."""
        return engine_digests(self.case.samples.candidate)

    def figure(self, metric: Metric) -> float | None:
        """The candidate's typical value of a metric, or None if it has none."""
        return figure_of(self.case.samples.candidate, metric)


def _trial_of(case: JudgedCase) -> TuningTrial:
    """The case's place in the search. A remedy has none of its own, and was confirmed by its own search."""
    return case.planned.trial or TuningTrial(step=TrialStep.CONFIRM)


def figures_of(samples: Sequence[Sample], metric: Metric) -> list[float]:
    """Each sample's value of a metric. A latency is the geometric mean over the engine's optimization profiles.

    Samples that shared the GPU with other work count only if there are no others.
    """
    samples = [sample for sample in samples if not had_gpu_neighbour(sample.metrics)] or samples
    if metric.phase is Phase.BUILD:
        return values_of(samples, metric)
    figures = []
    for sample in samples:
        by_profile = values_of(list(sample.by_workload().values()), metric)
        if sample.ok and by_profile and min(by_profile) > 0:
            figures.append(geometric_mean(by_profile))
    return figures


def figure_of(samples: Sequence[Sample], metric: Metric) -> float | None:
    """The typical value of a metric in these samples, or None if they have none."""
    figures = figures_of(samples, metric)
    if not figures:
        return None
    return typical(figures)


def reference_samples(row: Row, as_it_is: JudgedCase) -> list[Sample]:
    """Every sample of the reference under the workload of a try's row, and not only those of that try's rounds."""
    reference = as_it_is.row_at(row.metric, row.workload.name) or row
    return reference.samples.baseline


def assess(case: JudgedCase, as_it_is: JudgedCase) -> TriedSettings:
    """Holds one case of a search against every build of the reference."""
    excess, worst_row = 0.0, None
    for row in case.rows:
        row_excess = trials.excess(row, reference_samples(row, as_it_is))
        if row_excess > excess:
            excess, worst_row = row_excess, row
    return TriedSettings(case=case, result=_result(case, as_it_is, excess), excess=excess, worst_row=worst_row)


def _result(case: JudgedCase, as_it_is: JudgedCase, excess: float) -> TryResult:
    step = _trial_of(case).step
    is_confirming = step is TrialStep.CONFIRM
    is_finished = is_confirming and not case.rounds_to_go
    if is_finished and _is_fit_to_ship(case, as_it_is):
        return TryResult.PASSES
    if not case.samples.candidate:
        if case.ended_at is not None and not is_confirming:
            return TryResult.ENDED
        return TryResult.NOT_BUILT
    if any(row.has_wrong_outputs and not row.is_accepted for row in case.rows):
        return TryResult.WRONG_OUTPUTS
    if trials.has_a_fault_of_its_own(case.rows, case.samples):
        return TryResult.FAILS
    gets_no_more_builds = is_finished or step is TrialStep.CACHE
    if case.is_bad or excess > trials.FAR_PAST_A_MARGIN or (gets_no_more_builds and excess > 1):
        return TryResult.PAST_A_MARGIN
    if is_finished:
        return TryResult.UNDECIDED
    return TryResult.PROMISING


def _is_fit_to_ship(case: JudgedCase, as_it_is: JudgedCase) -> bool:
    if case.planned.is_alternative:
        return is_proven(case, as_it_is)
    return passes(case)


def tries_of(as_it_is: JudgedCase, alternatives: Sequence[JudgedCase], goal: Goal) -> list[TriedSettings]:
    """Assesses the model as it is, and then its alternatives in the order tried, without any that uses a cache."""
    start = assess(as_it_is, as_it_is)
    tries = [start]
    for case in alternatives:
        if case.planned.is_at(TrialStep.CACHE):
            continue
        attempt = assess(case, as_it_is)
        is_needless = start.result.may_be_chosen and not _is_surely_better(attempt, start, goal)
        if attempt.result is TryResult.PASSES and is_needless:
            attempt = replace(attempt, result=TryResult.NO_GAIN)
        tries.append(attempt)
    return tries


def _is_surely_better(attempt: TriedSettings, start: TriedSettings, goal: Goal) -> bool:
    """Whether a try's fresh builds beat the model as it is by more than their own spread."""
    figures, to_beat = figures_of(attempt.case.samples.candidate, goal.metric), start.figure(goal.metric)
    if len(figures) < 2 or not to_beat or not is_better(attempt, start, goal):
        return False
    return bounds([math.log(figure) for figure in figures], _RISK_OF_NO_GAIN).high < math.log(to_beat)


def is_better(attempt: TriedSettings, rival: TriedSettings, goal: Goal, times: float = 1) -> bool:
    """Whether a try saves enough over another to be worth a change of settings, or `times` as much."""
    ours, theirs = attempt.figure(goal.metric), rival.figure(goal.metric)
    if ours is None or theirs is None:
        return False
    if goal is Goal.LATENCY and attempt.digests & rival.digests:
        # Two timings of one engine differ only by noise.
        return False
    return theirs - ours >= max(times * _WORTH_A_CHANGE[goal] * theirs, goal.metric.floor)


def leader_of(tries: Sequence[TriedSettings], goal: Goal) -> TriedSettings | None:
    """The best try that may still be chosen. Of those that are about as good, it is the earliest or a confirmed one."""
    in_the_running = [attempt for attempt in tries if attempt.result.may_be_chosen]
    confirmed = [attempt for attempt in in_the_running if _is_a_confirmed_change(attempt)]
    leader = None
    for attempt in (*confirmed, *in_the_running):
        if leader is None or is_better(attempt, leader, goal, _times_to_beat(leader, attempt)):
            leader = attempt
    return leader


def _times_to_beat(leader: TriedSettings, attempt: TriedSettings) -> float:
    """How much a try must save to take the lead, as a multiple of what a change must save."""
    if attempt.is_doubtful:
        return _TO_BE_WORTH_A_DOUBT
    if not leader.case.planned.is_alternative:
        return 1
    if leader.result is TryResult.PASSES and attempt.result is TryResult.PROMISING:
        return _TO_UNSEAT_THE_CONFIRMED
    return _TO_ADD_TO_A_TRY


def _is_a_confirmed_change(attempt: TriedSettings) -> bool:
    return attempt.result is TryResult.PASSES and attempt.case.planned.is_alternative
