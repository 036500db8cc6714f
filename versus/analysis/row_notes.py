"""What a comparison says beyond its figures."""

from versus.analysis.note import Note
from versus.plan.pairing import PlanNote
from versus.record import Record


class Tally(Record):
    target: str
    failures: int
    tries: int


class Failed(Note):
    tallies: list[Tally]
    """One for each side that failed at all."""
    confirmed: bool = True
    """Whether there were enough tries to call it."""
    timed_out: str | None = None
    """The other side, if it never finished."""


class NotMeasuredYet(Note):
    pass


class RejectsGpu(Note):
    """Even the canary did."""


class CannotBeExpressed(Note):
    why: PlanNote


class TimedOut(Note):
    rounds: int
    of: int


class TimeLimitIsABound(Note):
    """The time limit stands for one side's figure, so the true gap is larger."""

    target: str
    seconds: float


class UnderFloor(Note):
    metric: str


class OutputGap(Record):
    """Each as a share of the output's largest magnitude, in the worst build."""

    from_baseline: float
    allowed: float
    from_referee: float | None
    baseline_from_referee: float | None


class OutputsCompared(Note):
    gap: OutputGap
    both_off_referee: bool = False


class OutputDiffers(Note):
    output: str
    gap: OutputGap
    builds: int
    of: int


class NewNonFinite(Note):
    values: int
    builds: int
    of: int


class NonFiniteOnBothSides(Note):
    pass


class DiscreteOutputDiffers(Note):
    output: str
    share: float
    may_be_near_ties: bool


class RandomOutputs(Note):
    spread: float
    """Between two builds of the baseline."""


RowNote = (
    Failed
    | NotMeasuredYet
    | RejectsGpu
    | CannotBeExpressed
    | TimedOut
    | TimeLimitIsABound
    | UnderFloor
    | OutputsCompared
    | OutputDiffers
    | NewNonFinite
    | NonFiniteOnBothSides
    | DiscreteOutputDiffers
    | RandomOutputs
)
