"""Says which samples count for a case of `versus tune`, and when further builds of it would be wasted."""

import math
from collections.abc import Sequence
from statistics import fmean, median

from versus.config.metrics import STATUS, Check, Metric
from versus.config.rules import Rules
from versus.judge.paired_samples import paired, typical, values_in, values_of
from versus.judge.row import Row
from versus.judge.sequential import FIRST_LOOK, PASS_RISK, log_ratio
from versus.judge.stopping import Need
from versus.judge.student_t import critical, variance
from versus.plan.case import Case, Pair
from versus.plan.trial import TrialStep
from versus.store.sample import Diagnostic, Sample

FAR_PAST_A_MARGIN = 1.1
"""A build whose figure is this many times the most that passes was not merely unlucky."""
_NOISE_OF_ONE_BUILD = 1.03
"""The factor by which a single build may lie past a margin, and its settings still be worth another."""
_PAIRS_FOR_A_SPREAD = 6
_USUAL_SPREAD = 0.03


def counted(case: Case, samples: Pair[list[Sample]]) -> Pair[list[Sample]]:
    """The samples on which a case is judged.

    The best of many tries was also the luckiest, so the build for which it was picked is left out of its confirmation.
    """
    if case.is_at(TrialStep.CONFIRM) and case.is_alternative:
        return Pair(samples.baseline, samples.candidate[1:])
    return samples


def times_when_ended(samples: Sequence[Sample]) -> dict[str, float]:
    """The latest time limit at which each build was ended for being slower than the best, by the build's id."""
    limits = {}
    for sample in samples:
        if sample.step is Diagnostic.OUTRUN:
            limits[sample.build] = sample.details.limit_seconds or 0
    return limits


def need_of(
    case: Case, rows: Sequence[Row], samples: Pair[list[Sample]], rules: Rules, ended_at: float | None, usual: Need
) -> Need:
    """The further builds that a case of a search needs. `usual` is what an ordinary review would take.

    `ended_at` is the longest time after which a build of the case was ended for being too slow.
    """
    trial = case.trial
    if trial is None or case.unsupported:
        return usual
    if not case.is_alternative and (trial.step is TrialStep.CONFIRM or has_a_fault(rows)):
        # If nothing else passes, the verdict rests on the model as it is, so it is measured as in any review.
        return usual
    if trial.step is TrialStep.CONFIRM:
        if has_a_fault_of_its_own(rows, samples) or any(_cannot_pass(row, rules) for row in rows):
            return Need(0)
        return usual
    was_ended = ended_at is not None and trial.build_limit is not None and trial.build_limit <= ended_at
    if samples.candidate or was_ended:
        return Need(0)
    return Need(1)


def has_a_fault(rows: Sequence[Row]) -> bool:
    """Whether either release has failed or given wrong outputs, even once."""
    return any(row.metric is STATUS or row.has_wrong_outputs for row in rows)


def has_a_fault_of_its_own(rows: Sequence[Row], samples: Pair[list[Sample]]) -> bool:
    """Whether the candidate has failed, or given wrong outputs that the user has not accepted, even once."""
    for row in rows:
        if (row.is_a_failure_of_the_candidate or row.has_wrong_outputs) and not row.is_accepted:
            return True
    return not all(sample.ok for sample in samples.candidate)


def excess(row: Row, reference: Sequence[Sample]) -> float:
    """How far a row's candidate is from the most that passes against these samples. Over 1 lies past the margin."""
    old, new = values_of(reference, row.metric), values_of(row.samples.candidate, row.metric)
    if not row.gates or row.metric.check is not Check.RATIO or not old or not new:
        return 0
    values = Pair(typical(old), typical(new))
    return _times_worse(row.metric, values) / most_that_passes(row, values.baseline)


def _times_worse(metric: Metric, values: Pair[float]) -> float:
    """The factor by which the candidate's value is worse than the baseline's. Either may be zero."""
    return metric.times_worse(math.exp(log_ratio(values, metric.floor)))


def most_that_passes(row: Row, on_baseline: float) -> float:
    """The factor by which a row's candidate may be worse: its margin, its floor, or the ceiling that is accepted."""
    limits = [row.metric.limit(row.margin or 0)]
    if on_baseline:
        limits.append(1 + row.metric.floor / on_baseline)
    if row.ceiling:
        limits.append(row.ceiling)
    return max(limits)


def _cannot_pass(row: Row, rules: Rules) -> bool:
    """Whether a row has regressed, or is unlikely to pass in all the rounds that are left."""
    if row.blocks:
        return True
    pairs = values_in(paired(*row.samples), row.metric)
    if not row.is_open or row.metric.check is not Check.RATIO or not pairs:
        return False
    limit = most_that_passes(row, fmean(pair.baseline for pair in pairs))
    if len(pairs) < FIRST_LOOK:
        # One slow engine may be bad luck, unless it is far too slow. A second one is not.
        least_worse = min(_times_worse(row.metric, pair) for pair in pairs)
        if len(pairs) == 1:
            return least_worse > limit * FAR_PAST_A_MARGIN
        return least_worse > limit * _NOISE_OF_ONE_BUILD
    logs = [log_ratio(pair, row.metric.floor) for pair in pairs]
    rounds = max(rules.round_limit, len(pairs))
    spread = math.sqrt(variance(logs))
    if len(pairs) < _PAIRS_FOR_A_SPREAD:
        # One odd engine among a few makes the spread look larger than it will turn out to be.
        spread = min(spread, _USUAL_SPREAD)
    uncertainty = critical(PASS_RISK, rounds - 1) * spread / math.sqrt(rounds)
    # The rounds so far may have been unlucky.
    times_worse = min(row.times_worse, row.metric.times_worse(math.exp(median(logs))))
    hoped_for = math.log(times_worse) - spread / math.sqrt(len(pairs))
    return hoped_for + uncertainty > math.log(limit)
