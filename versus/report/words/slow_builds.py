"""Sentences that say where a slower build spends its extra time."""

from versus.base.units import show_seconds
from versus.explain.analysis import Explained
from versus.explain.slow_builds import BuildTimePart, Why
from versus.plan.case import Pair
from versus.report.words.sentence import Names, Sentence, capitalized

_NOTABLE = 0.2


def part_name(part: BuildTimePart) -> str:
    return part.name or "(everything else)"


def why(explained: Explained, names: Names) -> Sentence | None:
    """Names the part of the build time that grew most.

    Parts lie either inside the build call or outside it (start-up and parsing). The largest part of the other kind is
    named too, if it accounts for a notable share of the extra time.
    """
    breakdown = explained.why
    if not breakdown or not breakdown.is_slower:
        return None
    if breakdown.gap <= 0:
        return Sentence("gap-not-reproduced", "The extra, verbose build did not show the gap.", "Why")
    top = breakdown.parts[0]
    named_parts = [top]
    for part in breakdown.parts:
        is_of_other_kind = part.is_outside_the_build != top.is_outside_the_build
        if part.name and is_of_other_kind and breakdown.share_of(part) > _NOTABLE:
            named_parts.append(part)
            break
    named_parts.sort(key=lambda part: part.is_outside_the_build)
    planned = explained.case.planned
    sides = Pair(names[planned.baseline.target], names[planned.candidate.target])
    text = " ".join(_sentence(part, breakdown, sides) for part in named_parts)
    shares = [f"{_amount(named_parts[0], breakdown)} goes into {_activity(named_parts[0])}"]
    shares += [f"{breakdown.share_of(part):.0%} into {_activity(part)}" for part in named_parts[1:]]
    return Sentence(_code(top), text, "Why", brief=f"{capitalized(', and '.join(shares))}.")


def _activity(part: BuildTimePart) -> str:
    """What the builder does in a part of its time, in the fewest words."""
    if part.name is None:
        return "work that the builder does not report"
    if part.is_outside_the_build:
        return part.name
    if part.tactics:
        return f"timing the tactics of {part.name}"
    return f"the phase '{part.name}'"


def _code(part: BuildTimePart) -> str:
    if part.is_outside_the_build:
        return "gap-outside-the-build"
    if part.name is None:
        return "gap-unaccounted-for"
    if part.tactics:
        return "gap-in-backend"
    return "gap-in-phase"


def _amount(part: BuildTimePart, breakdown: Why) -> str:
    """A part's share of the slowdown, as in "80% of the extra time"."""
    whole = "time"
    if any(listed.is_outside_the_build for listed in breakdown.parts):
        whole = "total time"
    share = breakdown.share_of(part)
    if share > 0.995:
        return f"all of the extra {whole}"
    return f"{share:.0%} of the extra {whole}"


def _sentence(part: BuildTimePart, breakdown: Why, sides: Pair[str]) -> str:
    amount = _amount(part, breakdown)
    took = f"takes {show_seconds(part.seconds.candidate)}, where it took {show_seconds(part.seconds.baseline)}"
    if part.name is None:
        return f"What the builder does not report on {took}, which is {amount}."
    if part.is_outside_the_build:
        what = "Parsing"
        if part.name == "start-up":
            what = "Start-up (importing, and creating the builder)"
        return f"{what} {took}. That is {amount}, and no builder setting changes it."
    if part.tactics:
        return (
            f"{sides.candidate} times {part.tactics.candidate:,} tactics of {part.name}, "
            f"where {sides.baseline} timed {part.tactics.baseline:,}. That is {amount}."
        )
    return f"The phase '{part.name}' {took}, which is {amount}."
