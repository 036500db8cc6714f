"""Where a slower build spends its extra time, and how much of the gap each alternative wins back."""

from dataclasses import dataclass
from statistics import fmean

from versus.analysis.comparison import GOOD, STATUS, Case, paired
from versus.analysis.sequential import FIRST_LOOK
from versus.analysis.student import bounds
from versus.plan.rules import BUILD
from versus.store.records import Sample
from versus.units import show_seconds

_ELSEWHERE = "(everything else)"
_RISK, _WORTH_IT = 0.025, 0.05


@dataclass(frozen=True)
class Part:
    name: str
    baseline: float
    candidate: float
    tactics: tuple[int, int] | None = None


@dataclass(frozen=True)
class Why:
    kind: str
    """`phase` (the builder's own) or `backend` (read from the verbose log)."""
    parts: list[Part]
    """The one that grew most comes first."""
    finding: str | None


@dataclass(frozen=True)
class Remedy:
    case: Case
    share: float | None
    """Of the gap between baseline and candidate."""
    low: float | None = None
    high: float | None = None

    @property
    def cures(self) -> bool:
        return self.case.outcome in GOOD

    @property
    def helps(self) -> bool:
        shown = (self.low or 0) > 0 and (self.share or 0) >= _WORTH_IT
        return self.cures or (self.case.worst.metric != STATUS and shown)

    def describe(self) -> str:
        change = self.case.pairing.change
        if self.share is None:
            return f"{change} " + ("builds" if self.case.worst.metric != STATUS else "does not build either")
        interval = "" if self.low is None else f" ({self.low:.0%} to {self.high:.0%})".replace("-", "−")
        state = (
            "which is within the margin"
            if self.cures
            else f"and is {'still ' * (self.case.outcome == 'regressed')}{self.case.outcome}"
        )
        share = f"{self.share:.0%}" if self.share > 0 else "none"
        return f"{change} wins back {share} of the gap{interval}, {state}"


def why_slower(case: Case, old: Sample | None, new: Sample | None) -> Why | None:
    """From one untimed, verbose build on each side."""
    if not (old and new and old.ok and new.ok):
        return None
    kind = "phase" if "phases" in old.details and "phases" in new.details else "backend"
    sides = [
        {name: {"seconds": seconds} for name, seconds in sample.details["phases"].items()}
        if kind == "phase"
        else sample.details.get("backends", {})
        for sample in (old, new)
    ]
    if not any(sides):
        return None
    parts = []
    for name in {**sides[0], **sides[1]}:
        before, after = (side.get(name, {}) for side in sides)
        tactics = (int(before.get("tactics", 0)), int(after.get("tactics", 0))) if kind == "backend" else None
        parts.append(Part(name, before.get("seconds", 0), after.get("seconds", 0), tactics))
    totals = old.metrics[BUILD.name], new.metrics[BUILD.name]
    rest = (
        max(0, total - sum(item["seconds"] for item in side.values()))
        for total, side in zip(totals, sides, strict=True)
    )
    parts = sorted([*parts, Part(_ELSEWHERE, *rest)], key=lambda part: part.baseline - part.candidate)  # type: ignore[arg-type]
    row = case.comparison(BUILD.name)
    return Why(kind, parts, _finding(parts[0], totals[1] - totals[0]) if row and row.outcome == "regressed" else None)


def _finding(top: Part, gap: float) -> str:
    if gap <= 0:
        return "The extra, verbose build did not show the gap."
    share = (top.candidate - top.baseline) / gap
    amount = f"{'All' if share > 0.995 else f'{share:.0%}'} of the extra {show_seconds(gap)} is"
    if top.name == _ELSEWHERE:
        return f"{amount} outside what the builder reports on."
    if top.tactics:
        return f"{amount} in timing the tactics of {top.name}: {top.tactics[1]:,} tried, against {top.tactics[0]:,}."
    return f"{amount} in '{top.name}'."


def remedies_for(case: Case, alternatives: list[Case]) -> list[Remedy]:
    """The best first."""
    found = [_remedy(case, alternative) for alternative in alternatives]
    return sorted(found, key=lambda remedy: (not remedy.cures, not remedy.helps, -(remedy.share or 0)))


def _remedy(case: Case, alternative: Case) -> Remedy:
    metric = case.worst.metric
    saved = [
        plain.metrics[metric] - varied.metrics[metric]
        for plain, varied in paired(case.candidate, alternative.candidate)
        if metric in plain.metrics and metric in varied.metrics
    ]
    gaps = [
        new.metrics[metric] - old.metrics[metric]
        for old, new in paired(case.baseline, case.candidate)
        if metric in old.metrics and metric in new.metrics
    ]
    if not saved or not gaps or (gap := fmean(gaps)) <= 0:
        return Remedy(alternative, None)
    if len(saved) < FIRST_LOOK:
        return Remedy(alternative, fmean(saved) / gap)
    low, high = bounds(saved, _RISK, _RISK)
    return Remedy(alternative, fmean(saved) / gap, low / gap, high / gap)
