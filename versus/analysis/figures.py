"""Judges one figure of one case, time-outs included."""

from statistics import median

from versus.analysis.comparison import Comparison
from versus.analysis.sequential import FIRST_LOOK, estimate
from versus.plan.rules import BUILD, Metric, Rules
from versus.store.records import Sample
from versus.units import show_seconds

Pairs = list[tuple[Sample, Sample]]
_ROUNDS_FOR_A_BOUND = 2


def judge_figure(metric: Metric, pairs: Pairs, rules: Rules, cases: int, gates: bool) -> tuple[Comparison | None, bool]:
    """The comparison, if both sides have the figure; and whether more rounds could settle it."""
    margin = rules.margins[metric.name]
    cut = [pair for pair in pairs if any(_was_cut(sample, metric) for sample in pair)]
    if metric is BUILD and (bound := _bound(cut, margin, gates, rules)):
        return bound, False
    values = [
        (old, new)
        for pair in pairs
        if (old := _value(pair[0], metric)) is not None and (new := _value(pair[1], metric)) is not None
    ]
    candidate_cut, baseline_cut = (any(_was_cut(pair[side], metric) for pair in cut) for side in (1, 0))
    hopeless = len(cut) >= _ROUNDS_FOR_A_BOUND
    note = f"timed out in {len(cut)} of {len(pairs)} rounds" if cut else ""
    if not values:
        # If only the baseline never finishes, there is nothing to hold the candidate against.
        missing = Comparison(metric.name, "undecided", gates, margin, note=note, decisive=gates)
        return (missing, not hopeless) if candidate_cut else (None, False)

    found = estimate(values, margin, metric.floor, rules.limit, cases)
    # A value that was cut off is only a lower bound, so it can show that its side is slow, but never that it is fast.
    unproven = baseline_cut if found.outcome == "regressed" else candidate_cut
    outcome = "undecided" if unproven and (metric is BUILD or found.outcome != "regressed") else found.outcome
    if found.under_floor:
        note = f"the difference is under the floor of {metric.show(metric.floor)}"
    figures = (found.baseline_median, found.candidate_median, found.ratio, found.low, found.high, found.pairs)
    comparison = Comparison(metric.name, outcome, gates, margin, *figures, note=note, decisive=gates)
    return comparison, outcome == "undecided" and not hopeless


def _was_cut(sample: Sample, metric: Metric) -> bool:
    return sample.status == "timeout" and metric.name not in sample.metrics


def _value(sample: Sample, metric: Metric) -> float | None:
    if metric is BUILD and _was_cut(sample, metric):
        return float(sample.details["limit_seconds"])
    return sample.metrics.get(metric.name)


def _bound(cut: Pairs, margin: float, gates: bool, rules: Rules) -> Comparison | None:
    """Decides from time-outs alone, where the limit is far enough above what the other side takes."""
    for outcome, slow in (("regressed", 1), ("improved", 0)):
        if rules.limit < FIRST_LOOK or any(_was_cut(pair[1 - slow], BUILD) for pair in cut):
            continue
        rounds = []
        for pair in cut:
            limit, other = float(pair[slow].details["limit_seconds"]), pair[1 - slow].metrics
            took = other.get(BUILD.name, limit) + (other.get("parse_seconds", 0) if pair[slow].stage != "build" else 0)
            if limit > took * (1 + margin) and limit - took >= BUILD.floor:
                rounds.append((took, limit) if slow else (limit, took))
        if len(rounds) >= _ROUNDS_FOR_A_BOUND:
            old, new = (median(side) for side in zip(*rounds, strict=True))
            low, high = (new / old, None) if slow else (None, new / old)
            note = f"{cut[0][slow].target} timed out after {show_seconds(max(old, new))}, so the true gap is larger"
            return Comparison(
                BUILD.name,
                outcome,
                gates,
                margin,
                old,
                new,
                new / old,
                low,
                high,
                len(rounds),
                note=note,
                decisive=gates,
            )
    return None
