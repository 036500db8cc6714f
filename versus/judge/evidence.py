"""What the outcome of a row rests on. Each check has one record, and `NoValues` serves any check that got no values.

Whatever decides a verdict, an acceptance, a stop, a remedy or an export is a field here, and never a row's note.
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

from versus.base.record import TextEnum
from versus.judge import known_wrong
from versus.models.model import Point
from versus.models.port import Port
from versus.outputs.findings import Finding, OutputsJudged
from versus.plan.case import Pair, PlanNote
from versus.store.sample import LeftOut, Sample

if TYPE_CHECKING:
    from versus.judge.row import Row


@dataclass(frozen=True, kw_only=True)
class Figures:
    """The values of one metric on the baseline and on the candidate."""

    pairs: int = 0
    """The number of paired samples, one of each release, that these figures rest on."""
    baseline_median: float | None = None
    candidate_median: float | None = None
    """The median of the candidate's values, in the metric's own unit. `baseline_median` is the baseline's."""
    typical: Pair[float] | None = None
    """The geometric mean of each side. Reports show these two values beside their ratio."""
    ratio: float | None = None
    """Candidate ÷ baseline: the geometric mean over the rounds, so it need not be the ratio of the medians."""
    low: float | None = None
    high: float | None = None
    """Confidence bounds on the true ratio. A bound is None where there are too few pairs, or a time-out hides it."""


class Lack(TextEnum):
    """The release that has no value for a metric, and will not get one from further builds."""

    BASELINE = "baseline"
    CANDIDATE = "candidate"
    BOTH = "both"


class Shape(NamedTuple):
    """One of the extra input shapes at which an engine is run, to cover its optimization profile."""

    label: str
    point: Point


class NotHeld(TextEnum):
    """The reason why a verification does not hold one of an engine's metrics against the manifest."""

    OTHER_GPU = "measured-on-another-gpu"
    NOT_RECORDED = "not-in-the-manifest"
    BOUND_BY_HOST = "tells-of-the-cpu"
    """The figure is that of the CPU which feeds the GPU, and so differs by machine and by the hour."""


@dataclass(frozen=True)
class NoValues:
    """The evidence of a row whose check had no pair of values to compare."""

    lack: Lack | None = None
    """The release whose value is missing. It is None if the metric does not apply, or if values may yet come."""
    not_held: NotHeld | None = None


@dataclass(frozen=True, kw_only=True)
class FailedTries:
    """The evidence that the baseline or the candidate failed to build or to run an engine."""

    failure: Sample | None = None
    """The failed sample that reports quote. It is None if nothing was tried."""
    baseline_failure: Sample | None = None
    """The baseline's failed sample, if both sides fail with different errors."""
    shape: Shape | None = None
    """The extra input shape at which the engine failed. It is None for a failure at the usual input shapes."""
    refusal: PlanNote | None = None
    """The planner's reason, if a release cannot express the case, so that nothing was built."""


@dataclass(frozen=True, kw_only=True)
class MeasuredRatio:
    """The evidence for a time, a size or a rate, which is judged by the ratio candidate ÷ baseline."""

    figures: Figures
    margin: float
    """The fraction by which the candidate may be worse and still pass, such as 0.25."""
    is_under_floor: bool = False
    """Whether the row passes because the difference is too small to matter, and no round had to be left out."""
    rounds_timed_out: int = 0
    """The number of rounds that the figures leave out because a side ran into the time limit."""
    rounds_shared: int = 0
    """The number of rounds in which another process used the GPU. It is only counted for GPU-wide metrics."""
    is_spoilt: bool = False
    """Whether the figures may measure another process on the GPU, because too few rounds had the GPU alone."""


class TimesWorse(NamedTuple):
    """The factor by which the candidate is worse than the baseline. Under 1, it is better."""

    typical: float
    bounds: list[float]
    """The confidence bounds that are known, the lower first."""


@dataclass(frozen=True, kw_only=True)
class MeasuredScores:
    """The evidence from the user's scoring function, which is judged by candidate minus baseline."""

    figures: Figures
    margin: float
    """The share of the baseline's score that the candidate may lose."""
    times_worse: TimesWorse
    """The factor by which the candidate's score is worse. Unlike a ratio, it exists for zero and negative scores."""
    samples: int
    """The number of the user's input samples that each score was computed from."""
    referee: float | None
    """ONNX Runtime's score on the same samples, if it has one."""

    @property
    def is_zero_on_both_sides(self) -> bool:
        """Whether both releases score zero, in which case the scoring function may test nothing."""
        return not any(self.figures.typical or ())


PortPair = Pair[Port | None]
"""One input or output on both sides. It is None on a side that lacks it."""


@dataclass(frozen=True, kw_only=True)
class ComparedInterface:
    """The evidence of the interface: the inputs and outputs that a client of each engine sees."""

    ports: list[PortPair]
    """Every input and output of either side, the inputs first."""
    changes: list[PortPair]
    """The inputs and outputs that differ between the baseline's engine and the candidate's."""
    has_sizes_and_order: bool
    """Whether both sides recorded tensor dimensions and binding order, which old run folders lack."""


class Sweep(NamedTuple):
    """The results of running an engine at extra input shapes across its optimization profile."""

    compared: list[str]
    """The labels of the shapes at which the outputs were compared."""
    left_out: dict[str, LeftOut]
    """The reason why each remaining shape was not compared, by the shape's label."""
    rows: list["Row"]
    """A row for each shape that gave outputs. Wrong outputs in any of them count, whichever row is reported."""


class NotCompared(TextEnum):
    """The reason why an engine's outputs were not compared with the baseline's, when neither release is at fault."""

    UNCALIBRATED = "uncalibrated"
    """The engine is INT8 with made-up ranges, so its outputs mean nothing."""
    FAILS_ON_GENERATED_INPUTS = "fails-on-generated-inputs"
    """Neither side runs on the generated inputs, though both might on real ones."""
    SAME_AS_ON_ONE_STREAM = "same-as-on-one-stream"
    """The outputs on several streams are bit-identical to those on one stream, which are judged already."""


class OneDistance(NamedTuple):
    """The result of comparing outputs in a run folder of format 1, which stored one distance per build."""

    are_close: bool
    """Whether the candidate's outputs are close to the baseline's or to ONNX Runtime's."""
    are_both_wrong: bool
    """Whether the two releases' outputs are close to each other, and both far from ONNX Runtime's."""


@dataclass(frozen=True, kw_only=True)
class ComparedOutputs:
    """The evidence from comparing the candidate's output tensors with the baseline's and ONNX Runtime's."""

    result: OutputsJudged | OneDistance | NotCompared | None = None
    """The result of the comparison, or why there was none. It is None if there are no outputs to look at."""
    figures: Figures = Figures()
    """The number of builds that were compared, and how far each release's outputs are from ONNX Runtime's."""
    margin: float | None = None
    """The tolerance of the worst output, which decides the row."""
    lack: Lack | None = None
    """The release that has no outputs. If that is the baseline, the candidate is compared with ONNX Runtime alone."""
    shape: Shape | None = None
    """The extra input shape at which the result was found. It is None for the usual input shapes."""
    sweep: Sweep | None = None
    """The results at the extra input shapes of the optimization profile, if any were run."""
    is_left_to_the_score: bool = False
    """Whether the outputs are undecided, but do not bar a GO because the user's score passes."""

    @property
    def judged(self) -> OutputsJudged | None:
        """The report on each output tensor, if the result has one."""
        if isinstance(self.result, OutputsJudged):
            return self.result
        return None

    @property
    def finding(self) -> Finding | None:
        """The finding for the worst output tensor, which decides the row."""
        if self.judged is None:
            return None
        return self.judged.outputs[0].finding

    @property
    def agrees_with_baseline(self) -> bool:
        """Whether the worst output tensor was compared with the baseline's, and is close to it."""
        if isinstance(self.result, OneDistance):
            return self.result.are_close
        return self.judged is not None and not self.judged.against_referee and self.finding is Finding.AGREES

    @property
    def is_wrong_on_both_sides(self) -> bool:
        """Whether both releases disagree with ONNX Runtime in some output, at this input shape."""
        if isinstance(self.result, OneDistance):
            return self.result.are_both_wrong
        return self.judged is not None and any(map(known_wrong.is_wrong_on_both_sides, self.judged.outputs))

    @property
    def is_wrong_on_baseline(self) -> bool:
        """Whether a build of the baseline disagrees with ONNX Runtime in some output, at this input shape."""
        if self.is_wrong_on_both_sides:
            return True
        return self.judged is not None and any(map(known_wrong.is_wrong_on_baseline, self.judged.outputs))


Evidence = NoValues | FailedTries | MeasuredRatio | MeasuredScores | ComparedInterface | ComparedOutputs
