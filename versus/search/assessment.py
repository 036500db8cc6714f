"""Assesses the alternatives that were tried: whether each cures its case's fault, how much it saves, and its cost."""

from dataclasses import dataclass
from statistics import fmean

from versus.base.outcome import Outcome
from versus.config.metrics import LATENCY, STATUS
from versus.judge.case import JudgedCase
from versus.judge.paired_samples import gaps_between, paired, typical, values_in, values_of
from versus.judge.row import Row
from versus.judge.sequential import FIRST_LOOK, borrowed_noise, log_ratio
from versus.judge.student_t import Interval, Risks, bounds

_RISKS = Risks(low=0.025, high=0.025)
_WORTH_IT = 0.05
_NOT_TO_BLAME = (Outcome.BOTH_FAILING, Outcome.UNDECIDED)
"""The outcomes in which the candidate fails, but is not shown to be worse than the baseline."""


@dataclass(frozen=True, kw_only=True)
class Remedy:
    """An alternative build that was tried against a regression or failure, and how much it helped."""

    case: JudgedCase
    """The judged case of the alternative build."""
    fault: Row
    """The row of the original case that the alternative is meant to fix."""
    share: float | None = None
    """The fraction of the gap between baseline and candidate that the alternative closes, if there is a gap."""
    interval: Interval | None = None
    """The 95% confidence interval of `share`, or None if there are too few pairs of samples."""
    own_latency: float | None = None
    """The alternative's latency ÷ that of the unchanged candidate."""

    @property
    def result(self) -> Row | None:
        """The alternative's row for the metric and workload of the fault."""
        return self.case.row_at(self.fault.metric, self.fault.workload.name)

    @property
    def cures(self) -> bool:
        """Whether the alternative passes as a whole, and gives right outputs if those were the fault."""
        is_still_wrong = self.fault.outputs is not None and self.case.wrong_outputs is not None
        return (self.case.outcome.is_good or self._is_alone_in_finishing) and not is_still_wrong

    @property
    def _is_alone_in_finishing(self) -> bool:
        """Whether the alternative works where neither release did. The baseline then has no figures to compare with."""
        if self.fault.metric is not STATUS or self.fault.outcome not in _NOT_TO_BLAME or self.case.wrong_outputs:
            return False
        samples = self.case.samples.candidate
        return self.case.outcome is Outcome.NOT_MEASURED and bool(samples) and all(sample.ok for sample in samples)

    @property
    def slowdown(self) -> float:
        """The alternative's latency ÷ the baseline's, in the worst profile. It is 1 if latency was not measured."""
        return max((row.times_worse for row in self.case.rows if row.metric is LATENCY), default=1)

    @property
    def is_free(self) -> bool:
        """Whether the alternative runs as fast as the baseline, within the margin, as far as was measured."""
        rows = (row for row in self.case.rows if row.metric is LATENCY and row.figures.typical)
        return all(row.outcome.is_good or row.share_of_limit <= 1 for row in rows)

    @property
    def helps(self) -> bool:
        """Whether the alternative passes, fixes the faulty metric, or surely helps and wins back 5% or more."""
        if self.cures or self.case.worst.metric is STATUS:
            return self.cures
        if self.fault.outputs:
            return bool(self.result and self.result.outcome.is_good and not self.case.wrong_outputs)
        if self.fault.metric is STATUS or (self.result and self.result.outcome.is_good):
            return True
        return self.interval is not None and self.interval.low > 0 and (self.share or 0) >= _WORTH_IT


def never_finishes(case: JudgedCase) -> bool:
    """Whether the candidate is confirmed to fail or time out, though it is not to blame, as when both sides do."""
    row = case.worst
    is_open = row.metric is STATUS and row.outcome in _NOT_TO_BLAME
    return is_open and not row.progress.can_grow and not row.is_accepted and row.is_a_failure_of_the_candidate


def remedies_for(case: JudgedCase, alternatives: list[JudgedCase]) -> list[Remedy]:
    """Assesses each of a case's alternatives. The best remedy comes first."""
    return sorted((_assessed(case, alternative) for alternative in alternatives), key=_best_first)


def _best_first(remedy: Remedy) -> tuple[bool, bool, float, float]:
    """The sort key that puts cures first, the cheapest at run time ahead, and then what saves most."""
    cost = 0.0
    if remedy.cures and not remedy.is_free:
        cost = remedy.slowdown
    return not remedy.cures, not remedy.helps, cost, -(remedy.share or 0)


def _assessed(case: JudgedCase, alternative: JudgedCase) -> Remedy:
    """Measures how much one alternative helps against the fault of its case, and what it costs in latency."""
    fault = fault_of(case)
    share, interval = _share_saved(fault, alternative)
    own_latency = _own_latency(case, alternative)
    return Remedy(case=alternative, fault=fault, share=share, interval=interval, own_latency=own_latency)


def fault_of(case: JudgedCase) -> Row:
    """Picks the row that a remedy should fix: a failure if there is one, else wrong outputs, else the worst row."""
    fault, wrong = case.worst, case.wrong_outputs
    if wrong and (wrong.blocks or not case.is_bad) and STATUS not in case.bad_metrics():
        fault = wrong
    # Builder settings act on the build call, and what they save there comes off the total.
    part = fault.metric.follows
    if part and part.name in fault.metric.parts and part in case.bad_metrics():
        return case.row_of(part) or fault
    return fault


def _share_saved(fault: Row, alternative: JudgedCase) -> tuple[float | None, Interval | None]:
    """The fraction of a regression that an alternative wins back, and its confidence interval, where known."""
    metric, result = fault.metric, alternative.row_at(fault.metric, fault.workload.name)
    if metric is STATUS or not result:
        return None, None
    sides = result.samples.candidate, fault.samples.candidate
    savings = gaps_between(metric, *sides)
    if not savings or not fault.gaps:
        return None, None
    gap = fmean(fault.gaps)
    if gap <= 0:
        return None, None
    shares = [saving / gap for saving in savings]
    if len(shares) >= FIRST_LOOK:
        return fmean(shares), bounds(shares, _RISKS)
    # So few pairs cannot show their own noise, but that of the other cases may stand in for it.
    logs = [log_ratio(pair, metric.floor) for pair in values_in(paired(*sides), metric)]
    noise = borrowed_noise(alternative.noise.get(metric.name), logs)
    if not noise or not fault.figures.typical:
        return fmean(shares), None
    variance = noise.variance * (fault.figures.typical.candidate / gap) ** 2
    return fmean(shares), bounds(shares, _RISKS, variance, noise.freedom)


def _own_latency(case: JudgedCase, alternative: JudgedCase) -> float | None:
    """The alternative's latency ÷ the candidate's, from all their samples: the two need not have shared a round."""
    with_change = alternative.row_of(LATENCY)
    if not with_change:
        return None
    without = case.row_at(LATENCY, with_change.workload.name)
    if not without:
        return None
    before, after = _candidate_latencies(without), _candidate_latencies(with_change)
    if not before or not after:
        return None
    return typical(after) / typical(before)


def _candidate_latencies(row: Row) -> list[float]:
    return [latency for latency in values_of(row.samples.candidate, LATENCY) if latency]
