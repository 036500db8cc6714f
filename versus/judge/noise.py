"""Estimates the measurement noise of a case from the other cases that were measured on the same GPU.

Only each case's first two pairs count. Every case has those before any is stopped, so the quiet ones, which stop
soonest, weigh as much as the noisy ones; and what is learnt stays the same however long the run goes on.
"""

from collections import defaultdict
from collections.abc import Iterable
from statistics import fmean

from versus.config.metrics import Metric, Phase
from versus.judge.paired_samples import paired, timed_by_build, values_in
from versus.judge.sequential import EARLY_LOOK, log_ratio
from versus.plan.case import Case, Noise, Pair
from versus.plan.workloads import workloads_of
from versus.store.run import Run, Slot
from versus.store.sample import Sample

LEAST_OTHERS = 4
"""The fewest other cases from which noise is estimated. With fewer, a case is judged on its own samples."""
_MOST_FREEDOM = 16
"""A cap on the degrees of freedom that other cases add, since their noise only resembles this case's."""
_LEAST_VARIANCE = 0.01**2
"""A floor on the borrowed variance. Engine sizes may not vary at all, and a spread under 1% is not unusual."""


def cases_for_pooled_noise(slot: Slot) -> list[Case]:
    """The cases whose spread estimates this machine's noise.

    Reused cases are left out, as they ran on another day. So are those of `versus tune`, which may have a single pair,
    and those with an engine file, which lack the spread between builds.
    """
    cases = []
    for case in slot.pairings:
        if not (case.is_alternative or case.reuse or case.unsupported or case.trial or case.loads_an_engine):
            cases.append(case)
    return cases


class PooledNoise:
    """The run-to-run variance of every case on one GPU, from which each case can borrow an estimate of its noise."""

    def __init__(self, run: Run, slot: Slot, samples: Iterable[Sample]) -> None:
        by_build = timed_by_build(samples)
        self.variances: dict[str, dict[str, float]] = defaultdict(dict)
        """The variance of log(candidate ÷ baseline), by metric name and then by case id."""
        for case in cases_for_pooled_noise(slot):
            terms = run.terms_for(case.model, case.candidate.target)
            rounds = paired(by_build[case.baseline.id], by_build[case.candidate.id])
            names = dict.fromkeys(workload.name for workload in workloads_of(run.model(case.model), terms))
            by_workload = []
            for name in names:
                by_workload.append([Pair(old.under(name), new.under(name)) for old, new in rounds])
            for metric in terms.metrics():
                if metric.phase is Phase.RUN:
                    variances = _variances(metric, by_workload)
                else:
                    variances = _variances(metric, [rounds])
                if variances:
                    self.variances[metric.name][case.id] = fmean(variances)
        self._sums = {name: sum(by_case.values()) for name, by_case in self.variances.items()}

    def of_others(self, case: Case) -> dict[str, Noise]:
        """The noise of all cases but this one, by metric name.

        The mean variance is used, so that a few noisy cases make every test more cautious.
        """
        if case.reuse:
            return case.reuse.noise
        noise = {}
        for name, by_case in self.variances.items():
            other_cases = len(by_case)
            if case.id in by_case:
                other_cases -= 1
            if other_cases >= LEAST_OTHERS:
                variance = (self._sums[name] - by_case.get(case.id, 0)) / other_cases
                freedom = round(1 / (1 / _MOST_FREEDOM + 1 / other_cases))
                noise[name] = Noise(variance=max(variance, _LEAST_VARIANCE), freedom=freedom)
        return noise


def _variances(metric: Metric, rounds_by_workload: list[list[Pair[Sample]]]) -> list[float]:
    """The variance of the metric's first two log ratios, for each workload that has two."""
    variances = []
    for rounds in rounds_by_workload:
        logs = [log_ratio(pair, metric.floor) for pair in values_in(rounds, metric)[:EARLY_LOOK]]
        if len(logs) == EARLY_LOOK:
            variances.append((logs[0] - logs[1]) ** 2 / 2)
    return variances
