"""A row is the result of comparing the baseline and a candidate on one metric, under one workload."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from versus.base.note import Note
from versus.base.outcome import Outcome
from versus.base.record import TextEnum
from versus.config.acceptance import Acceptance
from versus.config.metrics import Metric, Phase
from versus.config.rules import Rules
from versus.judge.evidence import (
    ComparedInterface,
    ComparedOutputs,
    Evidence,
    FailedTries,
    Figures,
    Lack,
    MeasuredRatio,
    MeasuredScores,
    NotCompared,
    NotHeld,
    NoValues,
    Shape,
    Sweep,
)
from versus.judge.paired_samples import gaps_between
from versus.outputs.findings import Finding, OutputsJudged
from versus.plan.case import Pair
from versus.plan.workloads import Workload
from versus.store.sample import Sample, Status

_SEVERITY = {outcome: position for position, outcome in enumerate(Outcome)}
"""The position of each outcome from worst to best."""
_WRONG = (Finding.DIFFERS, Finding.BOTH_WRONG, Finding.NOISY)
NEITHER, BOTH, ONLY_CANDIDATE = Pair(False, False), Pair(True, True), Pair(False, True)


class Standing(TextEnum):
    """Whether an `[[accept]]` entry still excuses a regression. The most lenient member comes first."""

    HOLDS = "accepted"
    NEAR_CEILING = "near-its-ceiling"
    """The entry accepts ratios up to `up_to`, and the confidence interval of the measured ratio includes that limit."""
    OVER_CEILING = "over-its-ceiling"
    EXPIRED = "acceptance-expired"


class Covered(NamedTuple):
    """The `[[accept]]` entry that is about a row, and whether it holds."""

    entry: Acceptance
    standing: Standing


class Progress(NamedTuple):
    """The number of rounds that a result rests on, and what further builds could add to it."""

    usable_rounds: int = 0
    """The number of rounds in which both releases gave a value.

    The figures may rest on fewer, as the test is only taken after set numbers of rounds.
    """
    can_grow: bool = False
    """Whether another round could add to the evidence."""
    to_confirm: Pair[bool] = NEITHER
    """For the baseline and the candidate, whether one more build of it alone would confirm a suspected fault."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Row:
    """The result of comparing the baseline and a candidate on one metric, under one workload."""

    metric: Metric
    workload: Workload
    """The way in which the engines were run. A row about the build itself has the default workload."""
    samples: Pair[list[Sample]]
    """The timed samples of each side, as they ran this workload."""
    outcome: Outcome
    evidence: Evidence
    """The measurements or failures that the outcome rests on."""
    note: Note | None = None
    """A remark for the report, beyond the evidence. It is only for the reader, and decides nothing."""
    gates: bool
    """Whether the row counts towards the result of its case.

    If the case is only an alternative to another, its result still does not count for the verdict.
    """
    covered: Covered | None = None
    """The `[[accept]]` entry that is about the row, if the row does not pass by itself."""
    ceiling: float | None = None
    """The highest `up_to` of the `[[accept]]` entries that are in force for the row, whether or not it needs them."""
    progress: Progress
    """How many rounds the row rests on, and whether more builds could change it."""

    # What can be asked of any row, whatever its check.

    @property
    def figures(self) -> Figures:
        """The medians and the ratio of the baseline and the candidate. They are empty where the evidence has none."""
        if isinstance(self.evidence, MeasuredRatio | MeasuredScores | ComparedOutputs):
            return self.evidence.figures
        if isinstance(self.evidence, ComparedInterface):
            return Figures(pairs=1)
        return Figures()

    @property
    def margin(self) -> float | None:
        """The fraction by which the candidate may be worse and still pass. For outputs, it is the tolerance."""
        if isinstance(self.evidence, MeasuredRatio | MeasuredScores | ComparedOutputs):
            return self.evidence.margin
        return None

    @property
    def lack(self) -> Lack | None:
        """The release that has no value for this metric, and will not get one from further builds."""
        if isinstance(self.evidence, NoValues | ComparedOutputs):
            return self.evidence.lack
        return None

    @property
    def not_held(self) -> NotHeld | None:
        """The reason why a verification does not hold this metric against the manifest, if it does not."""
        if isinstance(self.evidence, NoValues):
            return self.evidence.not_held
        return None

    @property
    def shape(self) -> Shape | None:
        """The extra input shape at which the result was worst. It is None for the usual input shapes."""
        if isinstance(self.evidence, FailedTries | ComparedOutputs):
            return self.evidence.shape
        return None

    @property
    def failure(self) -> Sample | None:
        """The failed sample to quote, if the row is about a build or a run that failed."""
        if isinstance(self.evidence, FailedTries):
            return self.evidence.failure
        return None

    @property
    def outputs(self) -> OutputsJudged | None:
        """The report on each output tensor, if the row compared outputs."""
        if isinstance(self.evidence, ComparedOutputs):
            return self.evidence.judged
        return None

    @property
    def swept(self) -> Sweep | None:
        """The results at the extra input shapes of the optimization profile, if the row compared outputs at any."""
        if isinstance(self.evidence, ComparedOutputs):
            return self.evidence.sweep
        return None

    @property
    def not_compared(self) -> NotCompared | None:
        """The reason why the outputs were not compared with the baseline's, when neither release is at fault."""
        if isinstance(self.evidence, ComparedOutputs) and isinstance(self.evidence.result, NotCompared):
            return self.evidence.result
        return None

    # Wrong outputs, at any shape.

    @property
    def has_wrong_outputs(self) -> bool:
        """Whether the candidate's outputs are wrong, though perhaps unconfirmed or wrong on both sides."""
        if self.outputs is None:
            return False
        return self.outcome.is_bad or self.outputs.outputs[0].finding in _WRONG or self.is_wrong_on_both_sides

    def outputs_at_every_shape(self) -> Iterator[tuple["Row", ComparedOutputs]]:
        """Yields this row and the row of each extra input shape, each with its comparison of outputs."""
        rows = [self]
        if self.swept:
            rows += self.swept.rows
        for row in rows:
            if isinstance(row.evidence, ComparedOutputs):
                yield row, row.evidence

    @property
    def shared_faults(self) -> list["Row"]:
        """The rows in which both releases disagree with ONNX Runtime, among this row and those of its extra shapes."""
        return [row for row, outputs in self.outputs_at_every_shape() if outputs.is_wrong_on_both_sides]

    @property
    def is_wrong_on_both_sides(self) -> bool:
        """Whether both releases disagree with ONNX Runtime. That is no regression, so the outcome may still be good."""
        return bool(self.shared_faults)

    @property
    def is_wrong_on_baseline(self) -> bool:
        """Whether the baseline disagrees with ONNX Runtime in any build at any shape, whatever the candidate does."""
        return any(outputs.is_wrong_on_baseline for _, outputs in self.outputs_at_every_shape())

    # What the row means for the verdict.

    @property
    def is_accepted(self) -> bool:
        return self.covered is not None and self.covered.standing is Standing.HOLDS

    @property
    def is_near_ceiling(self) -> bool:
        """Whether the row's regression is accepted up to a ratio that lies within its confidence interval."""
        return self.covered is not None and self.covered.standing is Standing.NEAR_CEILING

    @property
    def is_open(self) -> bool:
        """Whether the row counts for the verdict, and its outcome is not known yet."""
        return self.gates and (self.outcome is Outcome.UNDECIDED or self.is_near_ceiling)

    @property
    def blocks(self) -> bool:
        """Whether the row makes a NO-GO."""
        return self.gates and self.outcome.is_bad and not self.is_near_ceiling

    @property
    def is_a_fault(self) -> bool:
        """Whether the row makes a NO-GO, or would if it were not accepted."""
        return self.outcome.is_bad and (self.gates or self.is_accepted)

    @property
    def is_excused(self) -> bool:
        """Whether the row has no values through no fault of the candidate's. Reports name it as not tested."""
        return self.lack in (Lack.BASELINE, Lack.BOTH)

    def allows_go(self, rules: Rules) -> bool:
        """Whether the row's outcome is compatible with a GO."""
        if self.outcome is Outcome.BOTH_FAILING:
            return not rules.strict
        return self.outcome.is_good or self.outcome is Outcome.NOT_APPLICABLE or self.is_excused

    @property
    def is_a_failure_of_the_candidate(self) -> bool:
        """Whether the failure that the row quotes is the candidate's, and not the baseline's."""
        return self.failure is not None and self.failure in self.samples.candidate

    @property
    def has_timed_out(self) -> bool:
        return self.failure is not None and self.failure.status is Status.TIMEOUT

    @property
    def phase(self) -> Phase:
        """Whether the row is about building or running an engine. For a failure, that depends on where it happened."""
        if self.failure:
            return self.failure.stage.phase
        return self.metric.phase

    @property
    def times_worse(self) -> float:
        """The factor by which the candidate is worse than the baseline, or 1 if the row has no ratio."""
        if isinstance(self.evidence, MeasuredScores):
            return self.evidence.times_worse.typical
        return self.metric.times_worse(self.figures.ratio or 1)

    @property
    def share_of_limit(self) -> float:
        """The measured ratio ÷ the worst ratio that passes.

        Over 1 lies past the margin, though perhaps only by noise.
        """
        return self.times_worse / self.metric.limit(self.margin or 0)

    @property
    def gaps(self) -> list[float]:
        """The amount by which the candidate was worse in each round, in the metric's unit."""
        return gaps_between(self.metric, *self.samples)

    @property
    def rank(self) -> tuple[int, float]:
        """A key that sorts the worst row first."""
        if self.is_excused:
            severity = len(Outcome)
        elif self.is_near_ceiling:
            severity = _SEVERITY[Outcome.UNDECIDED]
        elif self.outcome.is_good:
            # All good outcomes count alike, so that their ratios order them.
            severity = _SEVERITY[Outcome.WITHIN_MARGIN]
        else:
            severity = _SEVERITY[self.outcome]
        return severity, -self.share_of_limit


def worst_first(rows: Iterable[Row]) -> list[Row]:
    return sorted(rows, key=lambda row: row.rank)


def with_the_needs_of(rows: Sequence[Row], shown: Row) -> Row:
    """Returns `shown`, which stands for all the `rows`, changed to ask for every build that any of them needs."""
    to_confirm = Pair(
        any(row.progress.to_confirm.baseline for row in rows), any(row.progress.to_confirm.candidate for row in rows)
    )
    can_grow = any(row.progress.can_grow for row in rows)
    return replace(shown, progress=shown.progress._replace(can_grow=can_grow, to_confirm=to_confirm))
