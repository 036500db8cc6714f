"""A comparison, and the case that holds several."""

from dataclasses import dataclass

from versus.plan.planner import Pairing
from versus.store.records import Sample, Slot

STATUS = "status"
"""The metric of a comparison that is about failing, not about a figure."""
BAD = ("newly-failing", "regressed")
GOOD = ("within-margin", "improved", "fixed")
WORST_FIRST = (*BAD, "flaky", "unsupported", "undecided", "both-failing", *GOOD)


@dataclass(frozen=True)
class Comparison:
    metric: str
    outcome: str
    gating: bool
    margin: float | None = None
    baseline_median: float | None = None
    candidate_median: float | None = None
    ratio: float | None = None
    low: float | None = None
    high: float | None = None
    pairs: int = 0
    stage: str | None = None
    status: str | None = None
    error: str | None = None
    note: str = ""
    decisive: bool = True
    """Whether it would gate if its case did: true of an alternative's build time, not of host memory."""

    @property
    def rank(self) -> tuple[int, float]:
        """Sorts the worst first."""
        past_margin = (self.ratio or 1) / (1 + (self.margin or 0))
        return min(WORST_FIRST.index(self.outcome), WORST_FIRST.index(GOOD[0])), -past_margin


@dataclass(frozen=True)
class Case:
    """A pairing with its timed samples, judged."""

    slot: Slot
    pairing: Pairing
    baseline: list[Sample]
    candidate: list[Sample]
    comparisons: list[Comparison]
    rounds_to_go: int
    """The fewest more rounds that could settle it; 0 if no more are due."""

    @property
    def worst(self) -> Comparison:
        return min([each for each in self.comparisons if each.decisive] or self.comparisons, key=lambda each: each.rank)

    @property
    def outcome(self) -> str:
        return self.worst.outcome

    @property
    def is_bad(self) -> bool:
        return self.worst.decisive and self.outcome in BAD

    @property
    def candidate_id(self) -> str:
        return self.pairing.candidate.target

    def comparison(self, metric: str) -> Comparison | None:
        return next((each for each in self.comparisons if each.metric == metric), None)

    def bad_metrics(self) -> set[str]:
        return {each.metric for each in self.comparisons if each.decisive and each.outcome in BAD}


def paired(first: list[Sample], second: list[Sample]) -> list[tuple[Sample, Sample]]:
    """Samples of the same round. A round never spans a resume."""
    by_round = {(sample.segment, sample.round): sample for sample in second}
    return [(sample, by_round[key]) for sample in first if (key := (sample.segment, sample.round)) in by_round]
