"""The input of every check: the samples of one case under one workload, with the model and the rules."""

from dataclasses import dataclass, replace
from functools import cached_property

from versus.base.note import Note
from versus.base.outcome import Outcome
from versus.config.metrics import STATUS, Metric, Phase
from versus.config.spec import Terms
from versus.config.verification import Expected
from versus.judge.evidence import Evidence, Lack, NotHeld, NoValues
from versus.judge.paired_samples import paired
from versus.judge.row import Progress, Row
from versus.judge.tries import Tries
from versus.models.model import Model
from versus.plan.case import Case, Noise, Pair
from versus.plan.workloads import Workload
from versus.store.sample import Sample
from versus.targets.target import Product

_FINISHED = Progress()
"""The progress of a row to which no further build can add."""


@dataclass(frozen=True, kw_only=True)
class Series:
    """The baseline's and the candidate's samples of one case under one workload, and all that a check needs besides."""

    planned: Case
    model: Model
    terms: Terms
    products: set[Product]
    """The products that the two sides use: TensorRT, TensorRT-RTX or ONNX Runtime."""
    workload: Workload
    samples: Pair[list[Sample]]
    noise: dict[str, Noise]
    """The measurement noise as estimated from other cases, by metric name."""
    case_count: int
    """The number of cases that share the risk of a false NO-GO."""
    segment: int
    """The number of the latest stretch of measuring on this GPU. Each resume begins a new one."""
    expected: Expected | None = None
    """What the manifest says of the engine, if the case is one of a verification."""
    gpu: str | None = None
    """The name of the GPU's model."""

    @cached_property
    def rounds(self) -> list[Pair[Sample]]:
        """The baseline's and the candidate's samples, paired by round."""
        return paired(*self.samples)

    @cached_property
    def tries(self) -> dict[Phase, Pair[Tries]]:
        """Each release's successes and failures at building, and at running if the engines are run."""
        phases = [Phase.BUILD]
        if self.terms.sampling.infer:
            phases = list(Phase)
        old, new = self.samples
        return {phase: Pair(Tries.of(old, phase), Tries.of(new, phase)) for phase in phases}

    def can_grow(self, metric: Metric) -> bool:
        """Whether another round of builds could give a value of this metric on both releases."""
        return not any(side.is_hopeless for side in self.tries[metric.phase])

    def _gates(self, metric: Metric) -> bool:
        """Whether the metric counts for the verdict in this case."""
        # Different products do different work in a build, so only what their engines do is held against them.
        is_comparable = len(self.products) == 1 or metric.phase is Phase.RUN
        return metric is STATUS or (metric.name in self.terms.rules.gates and is_comparable)

    def row(
        self,
        metric: Metric,
        outcome: Outcome,
        evidence: Evidence,
        note: Note | None = None,
        progress: Progress = _FINISHED,
    ) -> Row:
        """Makes a row of results for these samples and their workload."""
        return Row(
            metric=metric,
            workload=self.workload,
            samples=self.samples,
            outcome=outcome,
            evidence=evidence,
            note=note,
            gates=self._gates(metric),
            progress=progress,
        )

    def row_not_applicable(self, metric: Metric, note: Note) -> Row:
        return self.row(metric, Outcome.NOT_APPLICABLE, NoValues(), note)

    def row_not_held(self, metric: Metric, why: NotHeld) -> Row:
        """Makes the row of a metric that a verification cannot hold against the manifest."""
        row = self.row(metric, Outcome.NOT_APPLICABLE, NoValues(not_held=why), Note("not-held", why=why))
        return replace(row, gates=False)

    def row_lacking(self, metric: Metric, lack: Lack) -> Row:
        """Makes the row of a metric that one release, or both, will never have a value for."""
        return self.row(metric, Outcome.NOT_MEASURED, NoValues(lack), Note(f"missing-on-{lack}"))

    def row_without_pairs(self, metric: Metric, has_values: Pair[bool]) -> Row:
        """Makes the row of a metric that no round measured on both releases, with the reason why."""
        old, new = self.tries[metric.phase]
        if new.is_hopeless and not has_values.candidate:
            if old.is_hopeless and not old.finished:
                return self.row_lacking(metric, Lack.BOTH)
            return self.row_lacking(metric, Lack.CANDIDATE)
        if new.finished and not has_values.candidate:
            return self.row_lacking(metric, Lack.CANDIDATE)
        if has_values.candidate and not has_values.baseline and old.is_known:
            return self.row_lacking(metric, Lack.BASELINE)
        progress = Progress(can_grow=self.can_grow(metric))
        return self.row(metric, Outcome.UNDECIDED, NoValues(), Note("not-measured-yet"), progress)
