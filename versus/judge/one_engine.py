"""Checks a single engine against its case's limits. Builds differ, so a case can pass though one engine is bad."""

from dataclasses import dataclass
from typing import NamedTuple

from versus.config.metrics import SIZE, Check, Phase
from versus.judge.case import JudgedCase
from versus.judge.evidence import MeasuredRatio
from versus.judge.paired_samples import typical, values_of
from versus.judge.row import Row
from versus.store.run import KeptEngine
from versus.store.sample import Sample


class OwnFigure(NamedTuple):
    """One engine's value for one metric, beside the baseline's typical value."""

    row: Row
    value: float
    baseline: float
    """The typical value of the baseline's builds."""

    @property
    def ratio(self) -> float | None:
        """The engine's value ÷ the baseline's, or None unless both are positive."""
        if min(self.value, self.baseline) > 0:
            return self.value / self.baseline
        return None

    @property
    def share_of_allowed(self) -> float:
        """How much worse the engine is than the baseline, as a fraction of the loss allowed. Over 1 fails."""
        metric = self.row.metric
        loss = self.value - self.baseline
        if metric.higher_is_better:
            loss = self.baseline - self.value
        allowed = max(self._margin() * abs(self.baseline), metric.floor)
        # A loss of exactly what is allowed passes, however its floats were rounded.
        return loss / (allowed + 1e-9 * (abs(self.baseline) or 1))

    def _margin(self) -> float:
        """The fraction by which the engine may be worse: the `up_to` of an accepted regression, or else the margin."""
        covered = self.row.covered
        if not (covered and self.row.is_accepted and covered.entry.up_to):
            return self.row.margin or 0
        if self.row.metric.higher_is_better:
            return 1 - 1 / covered.entry.up_to
        return covered.entry.up_to - 1


@dataclass(frozen=True, kw_only=True)
class OneEngine:
    """How a single engine compares with the baseline's builds."""

    figures: list[OwnFigure]
    failing: list[Row]
    """The rows that an engine must pass to be shipped, and that this engine failed or was not measured in."""

    @property
    def rank(self) -> tuple[int, float, float]:
        """A sort key that puts the best engine to ship first. Metrics that do not gate only break a tie."""
        shares = [figure.share_of_allowed for figure in self.figures if _counts(figure.row)]
        every_share = [figure.share_of_allowed for figure in self.figures]
        return len(self.failing), max(shares, default=0), max(every_share, default=0)


def one_engine(case: JudgedCase, sample: Sample) -> OneEngine:
    """Compares the engine that one sample built, on either release, with the baseline's builds.

    Only the engine's own properties count: its size, outputs and inference metrics, and not its build time.
    """
    figures, failing = [], []
    for row in case.rows:
        ran = sample.under(row.workload.name)
        if row.metric.check is Check.OUTPUTS:
            passes = _was_run_at_every_shape(row, ran)
        elif row.metric.check in (Check.RATIO, Check.SCORE) and (row.metric.phase is Phase.RUN or row.metric is SIZE):
            figure = _own_figure(row, ran)
            if figure:
                figures.append(figure)
                passes = figure.share_of_allowed <= 1
            else:
                # A missing value only counts against the engine if other builds have one.
                passes = not row.figures.pairs
        else:
            continue
        if _counts(row) and not passes:
            failing.append(row)
    return OneEngine(figures=figures, failing=failing)


def sample_of(kept: KeptEngine, samples: list[Sample]) -> Sample | None:
    """Finds the sample that produced an engine file which was kept, among the samples of the same build."""
    for sample in samples:
        if kept.built_in is None and sample.ran_every_shape:
            return sample
        if (sample.round, sample.time) == kept.built_in:
            return sample
    return None


def kept_engine_of(case: JudgedCase) -> OneEngine | None:
    """Compares the candidate's saved engine with the baseline.

    Returns None if no engine was kept, or its sample is lost.
    """
    kept = case.slot.engines.get(case.planned.candidate.id)
    if not kept:
        return None
    sample = sample_of(kept, case.samples.candidate)
    if not sample:
        return None
    return one_engine(case, sample)


def _counts(row: Row) -> bool:
    """Whether an engine must pass this row: the row counts for the verdict, or is accepted only up to a ratio."""
    has_ceiling = row.covered is not None and row.covered.entry.up_to is not None
    return (row.gates or has_ceiling) and not row.is_excused


def _own_figure(row: Row, ran: Sample) -> OwnFigure | None:
    """One sample's value for the row's metric, or None if it or the baseline has no value that can be trusted."""
    value = row.metric.value(ran.metrics)
    baseline_values = values_of(row.samples.baseline, row.metric)
    is_spoilt = isinstance(row.evidence, MeasuredRatio) and row.evidence.is_spoilt
    if value is None or not baseline_values or is_spoilt:
        return None
    return OwnFigure(row, value, typical(baseline_values))


def _was_run_at_every_shape(row: Row, ran: Sample) -> bool:
    """Whether this sample's outputs were checked at every input shape that the row compared.

    The worst build decides a row of outputs, so an engine that was checked has passed if the row has.
    """
    if not row.outputs:
        return True
    runs: list[Sample | None] = [ran]
    if row.swept:
        runs += [ran.at(label) for label in row.swept.compared]
    return all(run and run.ok and run.details.output_check for run in runs)
