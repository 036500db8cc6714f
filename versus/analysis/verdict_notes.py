"""The reasons for a verdict, what stands in the way of one, and what it does not cover."""

from versus.analysis.note import Note
from versus.plan.pairing import PlanNote
from versus.record import Record


class Share(Record):
    """Some of a candidate's gating cases."""

    some: int
    of: int
    are_models: bool
    """Whether each model has just one case."""


class WithinMargins(Note):
    share: Share
    metrics: list[str]
    accepted: int = 0
    """How many other cases pass only since something is accepted."""


class NewlyFails(Note):
    share: Share


class NeverFinishes(Note):
    share: Share


class CandidateRejectsGpu(Note):
    only_on_loading: bool


class Regressed(Note):
    share: Share
    metric: str
    margin: float | None
    """None if the cases have different margins."""


class PartsMissing(Note):
    shards: list[str]
    hosts: list[str]


class UndecidedWithTimeOuts(Note):
    share: Share


class QuickLookOnly(Note):
    pass


class StoppedEarly(Note):
    share: Share


class OutputsNotJudged(Note):
    share: Share


class GpuNotAlone(Note):
    share: Share


class CandidateLacksMetric(Note):
    share: Share
    metric: str


class StillUndecided(Note):
    share: Share


class SomeTriesFailed(Note):
    share: Share


class NotExpressible(Note):
    share: Share
    why: PlanNote | str
    """Of the first such case: what the plan foresaw, or what the worker said."""


class FailsOnBothSides(Note):
    share: Share


class NothingGates(Note):
    pass


class NothingMeasured(Note):
    pass


Obstacle = (
    PartsMissing
    | UndecidedWithTimeOuts
    | QuickLookOnly
    | StoppedEarly
    | OutputsNotJudged
    | GpuNotAlone
    | CandidateLacksMetric
    | StillUndecided
    | SomeTriesFailed
    | NotExpressible
    | FailsOnBothSides
    | NothingGates
    | NothingMeasured
)
Reason = WithinMargins | NewlyFails | NeverFinishes | CandidateRejectsGpu | Regressed | Obstacle


class InferenceNotRun(Note):
    pass


class ModelsNotRun(Note):
    """Others were."""

    models: list[str]


class FailureAccepted(Note):
    cases: list[str]


class MetricNotMeasured(Note):
    metric: str


class BaselineLacks(Note):
    metrics: list[str]
    cases: list[str]
    """Their titles."""


class CasesFailOnBothSides(Note):
    cases: list[str]
    only_to_run: bool
    """Whether the candidate does build them."""


class CasesUnsupported(Note):
    cases: list[str]


NotTested = (
    InferenceNotRun
    | ModelsNotRun
    | FailureAccepted
    | MetricNotMeasured
    | BaselineLacks
    | CasesFailOnBothSides
    | CasesUnsupported
)


class AlternativeFails(Note):
    change: str
    models: list[str]


class AlternativeChangesVerdict(Note):
    change: str
    verdict: str
    with_change: str


AlternativeNote = AlternativeFails | AlternativeChangesVerdict
