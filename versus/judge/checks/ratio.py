"""Judges a time, size or rate by candidate ÷ baseline, allowing for time-outs and for other work on the GPU."""

from dataclasses import replace
from statistics import median

from versus.base.note import Note
from versus.base.outcome import Outcome
from versus.config.metrics import LATENCY, SIZE, Metric, Phase
from versus.config.rules import Method
from versus.config.verification import Expected
from versus.judge.checks.series import Series
from versus.judge.evidence import Figures, Lack, MeasuredRatio, NotHeld, NoValues
from versus.judge.paired_samples import values_in, values_of
from versus.judge.row import Progress, Row
from versus.judge.sequential import FIRST_LOOK, Question, estimate
from versus.plan.case import Pair
from versus.plan.workloads import is_bound_by_enqueue, is_load_bound_by_host
from versus.store.sample import Sample, Stage, Status, had_gpu_neighbour

_ROUNDS_FOR_A_BOUND = 2
_ANOTHER_KIND = 1.1
"""An engine that is over this many times the size of another from the same build is of another kind."""
_FIRST_FORMAT_WITH_KINDS = 4
"""Samples of older formats are judged without regard to kinds of engine, so that their runs keep their verdicts."""


def row(metric: Metric, series: Series) -> Row:
    """Compares the two releases on a time, a size or a rate."""
    if series.expected:
        return _against_the_manifest(metric, series, series.expected)
    if series.planned.loads_an_engine and metric.phase is Phase.BUILD and metric is not SIZE:
        return replace(series.row_not_applicable(metric, Note("not-built")), gates=False)
    if metric.needs_engines and not all(product.makes_engines for product in series.products):
        return series.row_not_applicable(metric, Note("not-applicable"))
    measured = _measured(metric, series)
    if metric.needs_engines and metric.phase is Phase.BUILD and len(series.products) > 1:
        return _not_applicable(measured)
    if series.workload.is_extra:
        return _of_an_extra(measured, series)
    return measured


def _against_the_manifest(metric: Metric, series: Series, expected: Expected) -> Row:
    """Holds an engine's figure against the one that a review measured on another day.

    No baseline is measured beside it, to share whatever disturbs it. So only a figure that the GPU decides is judged,
    and one that other work on the GPU may have spoilt is no fault.
    """
    on_this_gpu = expected.on(series.gpu)
    if not on_this_gpu:
        return series.row_not_held(metric, NotHeld.OTHER_GPU)
    if metric.name not in on_this_gpu.figures.get(series.workload.name, {}):
        return series.row_not_held(metric, NotHeld.NOT_RECORDED)
    runs = [sample.metrics for sample in series.samples.candidate]
    if (metric is LATENCY and is_bound_by_enqueue(runs)) or (metric.under_load and is_load_bound_by_host(runs)):
        return series.row_not_held(metric, NotHeld.BOUND_BY_HOST)
    measured = _measured(metric, series)
    if _follows_a_gate(metric, series):
        # The latency in a CUDA graph is free of the CPU, so it is the steadiest figure that there is.
        measured = replace(measured, gates=True)
    if metric.phase is Phase.RUN and isinstance(measured.evidence, MeasuredRatio) and not measured.outcome.is_good:
        return _without_neighbours(measured, series)
    return measured


def _follows_a_gate(metric: Metric, series: Series) -> bool:
    """Whether the metric follows one that counts for the verdict, as the latency in a CUDA graph follows latency."""
    return metric.follows is not None and metric.follows.name in series.terms.rules.gates


def _not_applicable(measured: Row) -> Row:
    """Marks a row as not applicable. Its figures are still shown, but decide nothing."""
    evidence = measured.evidence
    if isinstance(evidence, MeasuredRatio):
        evidence = replace(evidence, is_under_floor=False)
    return replace(measured, outcome=Outcome.NOT_APPLICABLE, evidence=evidence, note=Note("not-applicable"))


def _measured(metric: Metric, series: Series) -> Row:
    """Makes the row of a metric that applies: from time-outs if they decide it, or else from the paired test."""
    if metric.is_one_stage and (bound := _from_time_outs(metric, series)):
        return bound
    if undecided := _too_few_inferences(metric, series):
        return undecided
    values = values_in(series.rounds, metric)
    if not values:
        return series.row_without_pairs(metric, _has_values(metric, series))
    estimated = _estimated(metric, series, values)
    if not estimated.outcome.is_bad and _candidate_sometimes_lacks(metric, series):
        return series.row_lacking(metric, Lack.CANDIDATE)
    if metric.is_of_the_whole_gpu:
        return _without_neighbours(estimated, series)
    if metric.is_a_time:
        return _with_time_outs(estimated, series)
    return estimated


def _too_few_inferences(metric: Metric, series: Series) -> Row | None:
    """An undecided row if some run made too few inferences for a latency percentile, or else None.

    Leaving such runs out would flatter the slower release.
    """
    samples = series.samples.baseline + series.samples.candidate
    counts = [sample.metrics["inferences"] for sample in samples if "inferences" in sample.metrics]
    if not counts or min(counts) >= metric.needs_inferences:
        return None
    note = Note("too-few-inferences", inferences=int(min(counts)), needed=metric.needs_inferences)
    return series.row(metric, Outcome.UNDECIDED, NoValues(), note)


def _has_values(metric: Metric, series: Series) -> Pair[bool]:
    """Whether the baseline has any value of the metric, and whether the candidate has."""
    old, new = series.samples
    return Pair(bool(values_of(old, metric)), bool(values_of(new, metric)))


def _candidate_sometimes_lacks(metric: Metric, series: Series) -> bool:
    """Whether a candidate's engine ran but gave no value of the metric, where the baseline always gave one."""
    old, new = [], []
    for pair in series.rounds:
        if all(sample.ok and sample.stage.phase is Phase.RUN for sample in pair):
            old.append(metric.value(pair.baseline.metrics))
            new.append(metric.value(pair.candidate.metrics))
    return None in new and None not in old


def _of_an_extra(measured: Row, series: Series) -> Row:
    """Adjusts the row of an optional workload, which is timing in a CUDA graph.

    The row does not apply if neither release can capture a graph. It counts for the verdict if the workload is needed
    and the metric that it follows counts.
    """
    metric, workload = measured.metric, series.workload
    if measured.outcome is Outcome.NOT_MEASURED and not any(_has_values(metric, series)):
        measured = replace(measured, outcome=Outcome.NOT_APPLICABLE, evidence=NoValues(), note=Note("no-graph"))
    baseline_metrics = [sample.metrics for sample in series.samples.baseline]
    candidate_metrics = [sample.metrics for sample in series.samples.candidate]
    is_needed = workload.is_needed([baseline_metrics, candidate_metrics])
    return replace(measured, gates=measured.gates or (_follows_a_gate(metric, series) and is_needed))


def _estimated(metric: Metric, series: Series, values: list[Pair[float]]) -> Row:
    """Makes a row from the paired test on these values."""
    question = Question.about(metric, series.terms.rules, series.case_count, series.noise)
    estimated = estimate(values, replace(question, baseline_has_kinds=_baseline_has_kinds(series)))
    margin = series.terms.rules.margin(metric)
    evidence = MeasuredRatio(figures=estimated.figures, margin=margin, is_under_floor=estimated.under_floor)
    note = None
    if estimated.under_floor:
        note = Note("under-floor", floor=metric.show(metric.floor))
    progress = Progress(usable_rounds=len(values), can_grow=series.can_grow(metric))
    return series.row(metric, estimated.outcome, evidence, note, progress)


def _baseline_has_kinds(series: Series) -> bool:
    """Whether the baseline's builder made different kinds of engine in different rounds, as their sizes show."""
    baselines = [pair.baseline for pair in series.rounds]
    # Samples of format 1 are converted as they are read, and only their method tells of their age.
    if series.terms.rules.method is Method.PAIRED:
        return False
    if any(sample.format < _FIRST_FORMAT_WITH_KINDS for sample in baselines):
        return False
    sizes = values_of(baselines, SIZE)
    return bool(sizes) and max(sizes) > _ANOTHER_KIND * min(sizes)


def _was_cut(metric: Metric, sample: Sample) -> bool:
    """Whether the sample timed out before it could measure the metric."""
    in_its_phase = sample.stage.phase is metric.phase
    return sample.status is Status.TIMEOUT and in_its_phase and metric.value(sample.metrics) is None


def _cut_rounds(metric: Metric, series: Series) -> list[Pair[Sample]]:
    """The rounds in which either release timed out before it could measure the metric."""
    return [pair for pair in series.rounds if _was_cut(metric, pair.baseline) or _was_cut(metric, pair.candidate)]


def _with_time_outs(row: Row, series: Series) -> Row:
    """Allows for rounds that timed out, and so are missing from the row's figures.

    A release that timed out is slower than its other rounds show. If that could change the outcome, the row becomes
    undecided.
    """
    cut = _cut_rounds(row.metric, series)
    if not cut:
        return row
    assert isinstance(row.evidence, MeasuredRatio)
    evidence = replace(row.evidence, rounds_timed_out=len(cut), is_under_floor=False)
    row = replace(row, evidence=evidence, note=Note("timed-out", rounds=len(cut), of=len(series.rounds)))
    too_kind = row.outcome.is_good and any(_was_cut(row.metric, pair.candidate) for pair in cut)
    too_harsh = row.outcome.is_bad and any(_was_cut(row.metric, pair.baseline) for pair in cut)
    if too_kind or too_harsh:
        return replace(row, outcome=Outcome.UNDECIDED, progress=row.progress._replace(can_grow=False))
    return row


def _without_neighbours(row: Row, series: Series) -> Row:
    """Judges a metric that is read from the whole GPU again, without the rounds in which other work was on it."""

    def is_shared(pair: Pair[Sample]) -> bool:
        return any(had_gpu_neighbour(sample.metrics) for sample in pair)

    shared = [pair for pair in series.rounds if is_shared(pair)]
    if not shared:
        return row
    alone = values_in([pair for pair in series.rounds if not is_shared(pair)], row.metric)
    is_spoilt = len(alone) < FIRST_LOOK
    if is_spoilt:
        # Too few rounds are left to judge, so the figures of all rounds are shown and decide nothing.
        outcome = Outcome.UNDECIDED
    else:
        row = _estimated(row.metric, series, alone)
        outcome = row.outcome
    # A neighbour that stays is not waited out. A resume tries again.
    lately = sum(pair.candidate.segment == series.segment for pair in shared)
    assert isinstance(row.evidence, MeasuredRatio)
    return replace(
        row,
        outcome=outcome,
        evidence=replace(row.evidence, rounds_shared=len(shared), is_spoilt=is_spoilt, is_under_floor=False),
        note=Note("beside-neighbour", rounds=len(shared), of=len(series.rounds)),
        progress=Progress(usable_rounds=len(alone), can_grow=row.progress.can_grow and lately < FIRST_LOOK),
    )


def _past_the_margin(metric: Metric, margin: float, slow: list[Sample], quick: list[Sample]) -> list[Pair[float]]:
    """Finds the rounds in which the time limit alone proves one release slower by more than the margin.

    Each is returned as the quicker release's time, and the limit that the slower one ran into.
    """
    if any(_was_cut(metric, sample) for sample in quick):
        return []
    rounds = []
    for cut, finished in zip(slow, quick, strict=True):
        limit = cut.details.limit_seconds or 0
        took = finished.metrics.get(metric.name, limit)
        if cut.stage is not Stage.BUILD:
            took += finished.metrics.get("parse_seconds", 0)
        if limit > took * (1 + margin) and limit - took >= metric.floor:
            rounds.append(Pair(took, limit))
    return rounds


def _from_time_outs(metric: Metric, series: Series) -> Row | None:
    """Judges a time from time-outs alone, if the limit is far enough above what the other release takes.

    Returns None where the time-outs prove nothing.
    """
    cut = _cut_rounds(metric, series)
    if series.terms.rules.round_limit < FIRST_LOOK or not cut:
        return None
    margin = series.terms.rules.margin(metric)
    old, new = [pair.baseline for pair in cut], [pair.candidate for pair in cut]
    for is_worse, slow, quick in ((True, new, old), (False, old, new)):
        rounds = _past_the_margin(metric, margin, slow, quick)
        # A baseline that finishes now and then may be the quicker one when it does.
        if len(rounds) < _ROUNDS_FOR_A_BOUND or (not is_worse and series.tries[metric.phase].baseline.finished):
            continue
        took, limit = map(median, zip(*rounds, strict=True))
        # The slower release's true time is unknown, so the ratio has a bound on one side only.
        if is_worse:
            outcome, values = Outcome.REGRESSED, Pair(took, limit)
            low, high = limit / took, None
        else:
            outcome, values = Outcome.IMPROVED, Pair(limit, took)
            low, high = None, took / limit
        figures = Figures(
            pairs=len(rounds),
            baseline_median=values.baseline,
            candidate_median=values.candidate,
            typical=values,
            ratio=values.candidate / values.baseline,
            low=low,
            high=high,
        )
        note = Note("time-limit-is-abound", target=slow[0].target, seconds=limit)
        return series.row(metric, outcome, MeasuredRatio(figures=figures, margin=margin), note)
    return None
