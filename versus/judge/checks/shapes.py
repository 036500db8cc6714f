"""Judges the sweep: runs of an engine at extra input shapes of its optimization profile. The worst shape decides."""

from collections.abc import Iterator
from dataclasses import replace

from versus.base.note import Note
from versus.base.outcome import Outcome
from versus.config.metrics import STATUS, Metric
from versus.judge.checks import outputs, status
from versus.judge.checks.series import Series
from versus.judge.evidence import ComparedOutputs, FailedTries, Shape, Sweep
from versus.judge.row import Row, with_the_needs_of, worst_first
from versus.models.model import Role
from versus.outputs.findings import Finding
from versus.plan.case import Pair
from versus.store.sample import LeftOut, Sample, ShapeRun

_GAPS = (Finding.DIFFERS, Finding.NEAR_TIES, Finding.NOISY, Finding.OTHER_SHAPE, Finding.BROKEN, Finding.NO_ROWS)
"""The findings with which an undecided shape bars a GO. Other findings only say that its inputs tested nothing."""


def failure_row(series: Series) -> Row | None:
    """The worst failure among the extra input shapes at which the baseline runs and the candidate has failed."""
    rows = []
    for shape, at_shape in _at_each_shape(series):
        baseline_runs = any(sample.ok for sample in at_shape.samples.baseline)
        candidate_always_runs = all(sample.ok for sample in at_shape.samples.candidate)
        if not baseline_runs or candidate_always_runs:
            continue
        row = status.row(STATUS, at_shape)
        if row:
            assert isinstance(row.evidence, FailedTries)
            rows.append(replace(row, evidence=replace(row.evidence, shape=shape)))
    if not rows:
        return None
    return with_the_needs_of(rows, worst_first(rows)[0])


def outputs_row(metric: Metric, series: Series) -> Row:
    """Judges a workload's outputs at all input shapes, and returns one row that stands for them.

    That is the row of the usual shapes, unless an extra shape fares worse or is wrong on both releases.
    """
    usual = outputs.row(metric, series)
    if series.workload.is_a_repeat:
        return outputs.of_a_repeat(usual, series)
    worse, wrong_on_both_sides, compared, left_out = [], [], [], _left_out(series)
    shape_rows = []
    for shape, at_shape in _at_each_shape(series):
        if not any(sample.details.output_check for sample in at_shape.samples.candidate):
            continue
        row = outputs.row(metric, at_shape)
        evidence = replace(_outputs_of(row), shape=shape)
        row = replace(row, evidence=evidence, samples=series.samples)
        shape_rows.append(row)
        if row.outcome.is_bad or (row.outcome is Outcome.UNDECIDED and evidence.finding in _GAPS):
            worse.append(row)
        elif evidence.finding is Finding.BOTH_WRONG and row.outcome.is_good:
            wrong_on_both_sides.append(row)
        elif _is_yet_to_be_compared(usual) and _is_yet_to_be_compared(row):
            continue
        elif not row.outcome.is_good:
            left_out.setdefault(shape.label, LeftOut.TELLS_NOTHING)
        if shape.label not in left_out:
            compared.append(shape.label)
    if usual.outcome is Outcome.NOT_APPLICABLE or not (compared or left_out):
        return usual
    # A row that the baseline's failure excuses sorts last, and `usual` comes first among equals.
    worst = worst_first([usual, *worse])[0]
    may_be_left_to_a_score = worst is usual and usual.outcome is Outcome.UNDECIDED and series.terms.sampling.score
    if may_be_left_to_a_score and worse:
        # The score did not run that shape, so it must not hide behind the row that the score may excuse.
        worst = worst_first(worse)[0]
    elif may_be_left_to_a_score or worst.allows_go(series.terms.rules):
        top_not_run = _top_not_run(metric, series, left_out)
        if top_not_run:
            worst = top_not_run
    if wrong_on_both_sides and _outputs_of(worst).agrees_with_baseline:
        worst = wrong_on_both_sides[0]
    # Once one shape is known to be wrong, what the others would still need changes nothing.
    asking = [usual, *worse]
    if worst.outcome.is_bad:
        asking = [worst]
    evidence = replace(_outputs_of(worst), sweep=Sweep(compared, left_out, shape_rows))
    return with_the_needs_of(asking, replace(worst, evidence=evidence))


def _outputs_of(row: Row) -> ComparedOutputs:
    """The row's evidence as a `ComparedOutputs`, which is made up empty if the row has no outputs to compare."""
    if isinstance(row.evidence, ComparedOutputs):
        return row.evidence
    return ComparedOutputs(lack=row.lack)


def _is_yet_to_be_compared(row: Row) -> bool:
    """Whether the outputs await a build that they can be compared with, as in a run that stopped early."""
    return row.outcome is Outcome.UNDECIDED and row.progress.can_grow and _outputs_of(row).result is None


def _top_not_run(metric: Metric, series: Series, left_out: dict[str, LeftOut]) -> Row | None:
    """A row that bars a GO if the profile's largest shape could not be compared for its size or time, or else None."""
    for label, run in _runs(series.samples.candidate):
        if run.point.role is Role.TOP and left_out.get(label) in (LeftOut.TOO_LARGE, LeftOut.TOO_SLOW):
            note = Note("top-not-run", why=left_out[label])
            return series.row(metric, Outcome.NOT_MEASURED, ComparedOutputs(shape=Shape(label, run.point)), note)
        lacks_referee = run.output_check is not None and not run.output_check.from_referee
        if run.point.role is Role.TOP and series.expected and lacks_referee:
            evidence = ComparedOutputs(shape=Shape(label, run.point))
            return series.row(metric, Outcome.NOT_MEASURED, evidence, Note("top-has-no-referee"))
    return None


def _runs(samples: list[Sample]) -> Iterator[tuple[str, ShapeRun]]:
    """Yields every run at an extra input shape in these samples, with the shape's label."""
    for sample in samples:
        yield from sample.details.shapes.items()


def _at_each_shape(series: Series) -> list[tuple[Shape, Series]]:
    """The extra input shapes that the candidate was run at, each with both releases' results at that shape."""
    points = {label: run.point for label, run in _runs(series.samples.candidate) if not run.left_out}
    by_shape = []
    for label, point in points.items():
        samples = Pair(_at(label, series.samples.baseline), _at(label, series.samples.candidate))
        if series.expected:
            # A manifest promises an engine that runs at every shape of its profile.
            samples = samples._replace(baseline=series.samples.baseline)
        by_shape.append((Shape(label, point), replace(series, samples=samples)))
    return by_shape


def _at(label: str, samples: list[Sample]) -> list[Sample]:
    """One release's samples, narrowed to one shape.

    A release that ran no extra shapes keeps its failures, which tell why.
    """
    if not any(sample.details.shapes for sample in samples):
        return [sample for sample in samples if not sample.ok]
    at_shape = [sample.at(label) for sample in samples]
    return [sample for sample in at_shape if sample]


def _left_out(series: Series) -> dict[str, LeftOut]:
    """The input shapes that the baseline never ran to the end or the candidate was never run at, with the reasons.

    A shape that was only a trial, and that the model turned out not to take, is no gap in what was tested.
    """
    old, new = list(_runs(series.samples.baseline)), list(_runs(series.samples.candidate))
    failed_trials = {label for label, run in new if run.point.role.is_a_trial and run.left_out is LeftOut.IMPOSSIBLE}
    ran_on_baseline = {label for label, run in old if not run.why_untested}
    tried_on_candidate = {label for label, run in new if not run.left_out}
    reasons = {}
    for label, run in new:
        if run.left_out and label not in tried_on_candidate:
            reasons[label] = run.left_out
    for label, run in old:
        if run.why_untested and label not in ran_on_baseline:
            reasons[label] = run.why_untested
    return {label: why for label, why in reasons.items() if label not in failed_trials}
