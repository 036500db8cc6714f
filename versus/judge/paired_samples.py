"""Pairs the baseline's and the candidate's samples by round, and reads metrics from the pairs."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from statistics import geometric_mean, median

from versus.config.metrics import Metric
from versus.plan.case import Pair
from versus.store.sample import Purpose, Sample


def timed_by_build(samples: Iterable[Sample]) -> dict[str, list[Sample]]:
    """The timed samples by the id of their build. A build that has none has an empty list."""
    by_build = defaultdict(list)
    for sample in samples:
        if sample.purpose is Purpose.TIMED:
            by_build[sample.build].append(sample)
    return by_build


def typical(values: Sequence[float]) -> float:
    """The geometric mean of positive values, or else the median. Equal values, such as sizes, come back exactly."""
    if 0 < min(values) < max(values):
        return geometric_mean(values)
    return median(values)


def paired(baseline: list[Sample], candidate: list[Sample]) -> list[Pair[Sample]]:
    """Pairs each baseline sample with the candidate's sample of the same round. A round never spans a resume."""
    by_round = {(sample.segment, sample.round): sample for sample in candidate}
    pairs = []
    for sample in baseline:
        key = (sample.segment, sample.round)
        if key in by_round:
            pairs.append(Pair(sample, by_round[key]))
    return pairs


def values_of(samples: Iterable[Sample], metric: Metric) -> list[float]:
    """The metric's value in each sample that has one."""
    values = [metric.value(sample.metrics) for sample in samples]
    return [value for value in values if value is not None]


def engine_digests(samples: Iterable[Sample]) -> set[str]:
    """The checksums of the engines that these samples built, as far as they were taken."""
    return {sample.details.engine_digest for sample in samples if sample.details.engine_digest}


def values_in(rounds: Iterable[Pair[Sample]], metric: Metric) -> list[Pair[float]]:
    """The metric's value on the baseline and the candidate, for each round in which both have one."""
    values = []
    for baseline, candidate in rounds:
        old, new = metric.value(baseline.metrics), metric.value(candidate.metrics)
        if old is not None and new is not None:
            values.append(Pair(old, new))
    return values


def gaps_between(metric: Metric, first: list[Sample], second: list[Sample]) -> list[float]:
    """The amount by which the `second` samples are worse than the `first` in each round, in the metric's unit."""
    values = values_in(paired(first, second), metric)
    differences = [second_value - first_value for first_value, second_value in values]
    if metric.higher_is_better:
        return [-difference for difference in differences]
    return differences
