"""Where a slower build spends its extra time, and how much of the gap each alternative wins back."""

from dataclasses import dataclass
from statistics import fmean

from versus.analysis.comparison import JudgedCase, Outcome, differences, paired
from versus.analysis.sequential import EARLY_LOOK, FIRST_LOOK
from versus.analysis.student import Interval, Risks, bounds
from versus.plan.pairing import Pair
from versus.record import Word
from versus.spec.metrics import BUILD, METRICS, START_UP, STATUS, TOTAL, Metric
from versus.store.sample import LayerCost, Sample

_RISKS = Risks(low=0.025, high=0.025)
_WORTH_IT = 0.05
_UNUSED = LayerCost(seconds=0, tactics=0)


class Breakdown(Word):
    PHASE = "phase"
    """As the builder itself reports them."""
    BACKEND = "backend"
    """As read from the verbose log."""


@dataclass(frozen=True)
class Part:
    name: str | None
    """None is whatever the builder does not report on."""
    seconds: Pair[float]
    tactics: Pair[int] | None = None
    is_outside_the_build: bool = False

    @property
    def growth(self) -> float:
        return self.seconds.candidate - self.seconds.baseline


@dataclass(frozen=True, kw_only=True)
class Why:
    breakdown: Breakdown
    parts: list[Part]
    """The one that grew most comes first."""
    gap: float
    """How many seconds longer the candidate's verbose build took. It is one build, so it may even be negative."""
    is_slower: bool
    """Whether the timed builds regressed, so that there is something to explain."""


@dataclass(frozen=True)
class Remedy:
    case: JudgedCase
    share: float | None
    """What it saves, as a share of the gap between baseline and candidate. None if there is no gap to measure."""
    interval: Interval | None = None
    """Of the share, at 95%. None with too few pairs."""
    is_for_a_failure: bool = False

    @property
    def cures(self) -> bool:
        return self.case.outcome.is_good

    @property
    def helps(self) -> bool:
        is_shown = self.interval is not None and self.interval.low > 0 and (self.share or 0) >= _WORTH_IT
        return self.cures or (self.case.worst.metric != STATUS and (is_shown or self.is_for_a_failure))


def why_slower(case: JudgedCase, old: Sample | None, new: Sample | None) -> Why | None:
    """From one untimed, verbose build on each side. Without them, a timed pair still shows start-up and parsing."""
    if not (old and new) and _has_regressed(case, TOTAL) and not _has_regressed(case, BUILD):
        old, new = next((pair for pair in paired(*case.samples) if all(each.ok for each in pair)), (None, None))
    if not (old and new and old.ok and new.ok):
        return None
    if old.details.phases and new.details.phases:
        breakdown, before, after = Breakdown.PHASE, old.details.phases, new.details.phases
        parts = [Part(name, Pair(before.get(name, 0), after.get(name, 0))) for name in before | after]
    else:
        breakdown, parts = Breakdown.BACKEND, []
        for name in old.details.backends | new.details.backends:
            first, second = old.details.backends.get(name, _UNUSED), new.details.backends.get(name, _UNUSED)
            parts.append(Part(name, Pair(first.seconds, second.seconds), Pair(first.tactics, second.tactics)))
    counts_all = _has_regressed(case, TOTAL)
    if not parts and not counts_all:
        return None
    totals = Pair(old.metrics[BUILD.name], new.metrics[BUILD.name])
    rest = Pair(
        max(0, totals.baseline - sum(part.seconds.baseline for part in parts)),
        max(0, totals.candidate - sum(part.seconds.candidate for part in parts)),
    )
    if counts_all:
        for name, metrics in (("start-up", START_UP), ("parsing", ("parse_seconds",))):
            seconds = Pair(*(sum(sample.metrics.get(each, 0) for each in metrics) for sample in (old, new)))
            parts.append(Part(name, seconds, is_outside_the_build=True))
    return Why(
        breakdown=breakdown,
        parts=sorted([*parts, Part(None, rest)], key=lambda part: -part.growth),
        gap=totals.candidate - totals.baseline + sum(part.growth for part in parts if part.is_outside_the_build),
        is_slower=counts_all or _has_regressed(case, BUILD),
    )


def _has_regressed(case: JudgedCase, metric: Metric) -> bool:
    row = case.comparison(metric.name)
    return row is not None and row.outcome is Outcome.REGRESSED


def remedies_for(case: JudgedCase, alternatives: list[JudgedCase]) -> list[Remedy]:
    """The best first."""
    found = [_remedy(case, alternative) for alternative in alternatives]
    return sorted(found, key=lambda remedy: (not remedy.cures, not remedy.helps, -(remedy.share or 0)))


def _remedy(case: JudgedCase, alternative: JudgedCase) -> Remedy:
    # A quicker build call is worth what it takes off the time that a script waits.
    is_of_the_total = case.worst.metric == BUILD.name and TOTAL.name in case.bad_metrics()
    metric = TOTAL.name if is_of_the_total else case.worst.metric
    if metric == STATUS:
        return Remedy(alternative, None, is_for_a_failure=True)
    samples = case.samples_of(case.worst.profile)
    saved = differences(METRICS[metric], alternative.samples_of(case.worst.profile).candidate, samples.candidate)
    gaps = differences(METRICS[metric], *samples)
    if not saved or not gaps or (gap := fmean(gaps)) <= 0:
        return Remedy(alternative, None)
    shares = [each / gap for each in saved]
    if len(shares) >= FIRST_LOOK:
        return Remedy(alternative, fmean(shares), bounds(shares, _RISKS))
    noise, row = alternative.noise.get(metric), case.comparison(metric)
    if len(shares) < EARLY_LOOK or not noise or not row or not row.figures.candidate_median:
        return Remedy(alternative, fmean(shares))
    known = noise.variance * (row.figures.candidate_median / gap) ** 2
    return Remedy(alternative, fmean(shares), bounds(shares, _RISKS, known, noise.freedom))
