"""The paired test of one metric, taken at a fixed schedule of looks so that a case can stop early.

A look is a moment at which the pairs so far are judged. Each look may be wrong by chance, so each is allowed only a
small risk. The risks of all looks add up to the error rates in docs/method.md, which the tests pin.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean, median

from versus.base.outcome import Outcome
from versus.config.metrics import Metric
from versus.config.rules import FEWEST_ROUNDS, Rules
from versus.judge.evidence import Figures
from versus.judge.paired_samples import typical
from versus.judge.student_t import Risks, bounds, variance
from versus.plan.case import Noise, Pair

LOOKS = (FEWEST_ROUNDS, 4, 5, 6, 8, 10, 14, 20, 28, 40, 56, 80, 112, 160, 224, 320, 448, 640, 1000)
"""The numbers of paired samples at which the test is taken. Each such moment is called a look."""
FIRST_LOOK = LOOKS[0]
EARLY_LOOK = 2
"""The number of pairs at an extra, earlier look, for a case that can borrow a noise estimate from other cases."""
_UNUSUAL_VARIANCE = 4
"""A case whose own variance is over this many times that of the other cases does not borrow their estimate."""
PASS_RISK = 0.02
"""The chance, at one look, that a case which lies exactly at the margin passes."""
REGRESSED_RISK = 0.01
"""The chance, at one look, that a case which lies exactly at the margin is called regressed."""
RUN_RISK = 0.05
"""The chance of a false `regressed` that all cases of a run share.

One false `regressed` makes a NO-GO, whereas a GO needs every case to pass.
"""
_FULL_RISK_UNTIL = 20
_ROOM_FOR_NOISE = 1.3
"""The factor by which the worst ratio between any two builds is raised, to bound the true ratio despite noise."""


@dataclass(frozen=True, kw_only=True)
class Question:
    """The parameters of the test: is the candidate worse than the baseline by more than both margin and floor?"""

    margin: float
    """The fraction by which the candidate may be worse. 0.25 allows it to be 1.25 times as bad."""
    floor: float
    """The smallest difference that matters, in the metric's own unit. It is above 0."""
    round_limit: int
    """The most pairs of samples that will be taken. The test is also taken at that number."""
    case_count: int
    """The number of cases in the run, which share the risk of a false NO-GO."""
    noise: Noise | None = None
    """The measurement noise as estimated from other cases, if there are enough of them."""
    higher_is_better: bool = False
    baseline_has_kinds: bool = False
    """Whether the baseline's builds gave engines of different kinds, so that its values may differ without noise."""

    @classmethod
    def about(cls, metric: Metric, rules: Rules, case_count: int, noise: Mapping[str, Noise]) -> "Question":
        """Makes the test's parameters for one metric from the user's rules."""
        return cls(
            margin=metric.limit(rules.margin(metric)) - 1,
            floor=metric.floor,
            round_limit=rules.round_limit,
            case_count=case_count,
            noise=noise.get(metric.name),
            higher_is_better=metric.higher_is_better,
        )


@dataclass(frozen=True, kw_only=True)
class Estimate:
    """The result of the paired test of one metric."""

    outcome: Outcome
    """The test's decision: regressed, within the margin, improved or undecided."""
    figures: Figures
    under_floor: bool = False
    """Whether the metric passes only because the absolute difference is surely too small to matter."""


def last_look(pairs: int, round_limit: int) -> int:
    """The number of pairs that the test uses. Pairs taken since the last scheduled look wait for the next one."""
    if pairs < FIRST_LOOK:
        return pairs
    return max(look for look in (*LOOKS, round_limit) if look <= pairs)


def next_look(pairs: int, round_limit: int, first_look: int) -> int:
    """The number of pairs at which the test will next be taken."""
    for look in (first_look, *LOOKS):
        if look > pairs:
            return min(look, round_limit)
    return round_limit


def log_ratio(pair: Pair[float], floor: float) -> float:
    """The logarithm of candidate ÷ baseline. Values far under the floor count as equal, since a value can be zero."""
    least = floor / 1000 or 1e-30
    return math.log(max(pair.candidate, least) / max(pair.baseline, least))


def borrowed_noise(noise: Noise | None, logs: Sequence[float]) -> Noise | None:
    """The noise estimate from other cases, or None if this case's own log ratios are too few or much noisier."""
    if noise and len(logs) > 1 and variance(logs) <= _UNUSUAL_VARIANCE * noise.variance:
        return noise
    return None


def risks(pairs: int, case_count: int) -> Risks:
    """The error probabilities that the test may spend at this number of pairs.

    They halve at each look after the 20th pair, so that resuming a run cannot fish for a result.
    """
    late_looks = [look for look in LOOKS if _FULL_RISK_UNTIL < look <= pairs]
    share = 0.5 ** len(late_looks)
    return Risks(low=min(REGRESSED_RISK, RUN_RISK / case_count) * share, high=PASS_RISK * share)


def _bound_from_the_extremes(pairs: Sequence[Pair[float]], floor: float, sign: int) -> float:
    """An upper bound on how many times worse the candidate is: its worst build against the baseline's best, with room.

    Student's interval takes the gap between two kinds of engine for noise, and so stays wide for many pairs, even if
    the candidate is as good as the better kind. No mix of the kinds is better than that kind.
    """
    old, new = zip(*pairs, strict=True)
    extremes = Pair(min(old), max(new)), Pair(max(old), min(new))
    return math.exp(max(sign * log_ratio(pair, floor) for pair in extremes)) * _ROOM_FOR_NOISE


def estimate(pairs: Sequence[Pair[float]], question: Question) -> Estimate:
    """Tests whether the candidate is worse, from one or more pairs of values in the order they were taken.

    The confidence interval is Student's, on the logarithms of the pairs' ratios.
    """
    seen = pairs[: last_look(len(pairs), question.round_limit)]
    # From here on more is worse, whichever way the metric runs.
    sign = 1
    if question.higher_is_better:
        sign = -1
    logs = [sign * log_ratio(pair, question.floor) for pair in seen]
    noise = borrowed_noise(question.noise, logs)

    def figures(low: float | None = None, high: float | None = None) -> Figures:
        if question.higher_is_better and low and high:
            low, high = 1 / high, 1 / low
        return Figures(
            pairs=len(seen),
            baseline_median=median(pair.baseline for pair in seen),
            candidate_median=median(pair.candidate for pair in seen),
            typical=Pair(*map(typical, zip(*seen, strict=True))),
            ratio=math.exp(sign * fmean(logs)),
            low=low,
            high=high,
        )

    is_early = len(seen) < FIRST_LOOK
    too_soon = Estimate(outcome=Outcome.UNDECIDED, figures=figures())
    if is_early and (not noise or question.round_limit < FIRST_LOOK):
        return too_soon
    known_variance, freedom = 0.0, 0
    if noise:
        known_variance, freedom = noise.variance, noise.freedom
    risk, threshold = risks(len(seen), question.case_count), 1 + question.margin
    low, high = (math.exp(min(bound, 50)) for bound in bounds(logs, risk, known_variance, freedom))
    if question.baseline_has_kinds and not is_early:
        high = min(high, _bound_from_the_extremes(seen, question.floor, sign))
    differences = [sign * (pair.candidate - pair.baseline) for pair in seen]
    # Two pairs of a noisy case can agree by chance, and it then borrows too little noise. So only a clear case ends
    # early: each pair is under half the margin, or over twice the margin.
    if high < threshold and (not is_early or max(logs) < math.log(threshold) / 2):
        if high < 1 and -median(differences) >= question.floor:
            return Estimate(outcome=Outcome.IMPROVED, figures=figures(low, high))
        return Estimate(outcome=Outcome.WITHIN_MARGIN, figures=figures(low, high))
    # The mean, not the median: a few engines that are much slower must not hide behind many that are not.
    level = max(fmean(side) for side in zip(*seen, strict=True))
    is_under_floor = bounds(differences, risk, known_variance * level**2, freedom).high < question.floor
    if is_under_floor and (not is_early or max(differences) < question.floor / 2):
        return Estimate(outcome=Outcome.WITHIN_MARGIN, figures=figures(low, high), under_floor=True)
    if (
        low > threshold
        and fmean(differences) >= question.floor
        and (not is_early or min(logs) > 2 * math.log(threshold))
    ):
        return Estimate(outcome=Outcome.REGRESSED, figures=figures(low, high))
    if is_early:
        return too_soon
    return Estimate(outcome=Outcome.UNDECIDED, figures=figures(low, high))
