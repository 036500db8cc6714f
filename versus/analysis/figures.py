"""Judges one figure of one case, time-outs included."""

from statistics import median

from versus.analysis.comparison import Comparison, Figures, Outcome
from versus.analysis.row_notes import RowNote, TimedOut, TimeLimitIsABound, UnderFloor
from versus.analysis.sequential import FIRST_LOOK, Question, estimate
from versus.plan.pairing import Pair
from versus.spec.metrics import BUILD, Metric
from versus.store.sample import Sample, Stage, Status

_ROUNDS_FOR_A_BOUND = 2


def judge_figure(metric: Metric, pairs: list[Pair[Sample]], question: Question, gates: bool) -> Comparison | None:
    """The comparison, if both sides have the figure."""
    cut = [pair for pair in pairs if any(_was_cut(sample, metric) for sample in pair)]
    if metric is BUILD and (bound := _from_time_outs(cut, question, gates)):
        return bound
    values = [
        Pair(old, new)
        for pair in pairs
        if (old := _value(pair.baseline, metric)) is not None and (new := _value(pair.candidate, metric)) is not None
    ]
    baseline_cut = any(_was_cut(pair.baseline, metric) for pair in cut)
    candidate_cut = any(_was_cut(pair.candidate, metric) for pair in cut)
    hopeless = len(cut) >= _ROUNDS_FOR_A_BOUND
    note: RowNote | None = TimedOut(rounds=len(cut), of=len(pairs)) if cut else None
    if not values and not candidate_cut:
        return None
    outcome, figures = Outcome.UNDECIDED, Figures()
    if values:
        found = estimate(values, question)
        outcome, figures = found.outcome, found.figures
        # A value that was cut off is only a lower bound: it can show that its side is slow, never that it is fast.
        unproven = baseline_cut if outcome is Outcome.REGRESSED else candidate_cut
        if unproven and (metric is BUILD or outcome is not Outcome.REGRESSED):
            outcome = Outcome.UNDECIDED
        if found.under_floor:
            note = UnderFloor(metric=metric.name)
    return Comparison(
        metric=metric.name,
        outcome=outcome,
        gates=gates,
        margin=question.margin,
        figures=figures,
        note=note,
        wants_rounds=outcome is Outcome.UNDECIDED and not hopeless,
    )


def _was_cut(sample: Sample, metric: Metric) -> bool:
    return sample.status is Status.TIMEOUT and metric.name not in sample.metrics


def _value(sample: Sample, metric: Metric) -> float | None:
    if metric is BUILD and _was_cut(sample, metric):
        return sample.details.limit_seconds
    return sample.metrics.get(metric.name)


def _beyond_the_margin(slow: list[Sample], quick: list[Sample], question: Question) -> list[tuple[float, float]]:
    """The time limit and the other side's time, of each round in which the limit alone shows a gap."""
    if any(_was_cut(sample, BUILD) for sample in quick):
        return []
    rounds = []
    for cut, finished in zip(slow, quick, strict=True):
        limit = cut.details.limit_seconds or 0
        took = finished.metrics.get(BUILD.name, limit)
        if cut.stage is not Stage.BUILD:
            took += finished.metrics.get("parse_seconds", 0)
        if limit > took * (1 + question.margin) and limit - took >= question.floor:
            rounds.append((limit, took))
    return rounds


def _from_time_outs(cut: list[Pair[Sample]], question: Question, gates: bool) -> Comparison | None:
    """Decides from time-outs alone, where the limit is far enough above what the other side takes."""
    if question.round_limit < FIRST_LOOK:
        return None
    old, new = [pair.baseline for pair in cut], [pair.candidate for pair in cut]
    for outcome, slow, quick in ((Outcome.REGRESSED, new, old), (Outcome.IMPROVED, old, new)):
        rounds = _beyond_the_margin(slow, quick, question)
        if len(rounds) < _ROUNDS_FOR_A_BOUND:
            continue
        limit, took = median(limit for limit, _ in rounds), median(took for _, took in rounds)
        if outcome is Outcome.REGRESSED:
            figures = Figures(
                pairs=len(rounds), baseline_median=took, candidate_median=limit, ratio=limit / took, low=limit / took
            )
        else:
            figures = Figures(
                pairs=len(rounds), baseline_median=limit, candidate_median=took, ratio=took / limit, high=took / limit
            )
        note = TimeLimitIsABound(target=slow[0].target, seconds=limit)
        return Comparison(
            metric=BUILD.name, outcome=outcome, gates=gates, margin=question.margin, figures=figures, note=note
        )
    return None
