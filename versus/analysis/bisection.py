"""The state of a bisection, as a pure function of the steps taken so far."""

import math
from dataclasses import dataclass

from versus.analysis.comparison import GOOD, STATUS, Case
from versus.store.records import Run
from versus.units import listing

_GRADUAL_SHARE = 0.35
"""A change is gradual if this much of the whole gap lies outside the step that crosses the margin."""


@dataclass(frozen=True)
class Bisection:
    steps: dict[str, str]
    """Each release tried: worse, fine, undecided or skipped."""
    models: list[str]
    """Those on which the bad end is worse; later steps build only these."""
    next_target: str | None = None
    first_bad: str | None = None
    last_good: str | None = None
    gradual: bool = False
    finding: str = "The bisection is not finished."


def _state(cases: list[Case], symptoms: set[tuple[str, str]]) -> str:
    """A release counts as worse only for what the bad end is worse for."""
    rows = [(case, row) for case in cases for row in case.comparisons if (case.pairing.model, row.metric) in symptoms]
    if any(row.metric in case.bad_metrics() for case, row in rows):
        return "worse"
    if any(case.worst.metric == STATUS and case.outcome not in GOOD for case in cases):
        return "skipped"
    return "fine" if all(row.outcome in GOOD for _, row in rows) else "undecided"


def bisection(run: Run, cases: list[Case]) -> Bisection:
    order = [target.id for target in run.targets]
    gating = {slot.targets[1]: [c for c in cases if c.slot.id == slot.id and c.pairing.gating] for slot in run.slots}
    unfinished = [
        slot.targets[1]
        for slot in run.slots
        if not slot.skipped and (not slot.pairings or any(c.rounds_to_go for c in gating[slot.targets[1]]))
    ]
    symptoms = {(case.pairing.model, metric) for case in gating[order[-1]] for metric in case.bad_metrics()}
    models = list(dict.fromkeys(case.pairing.model for case in gating[order[-1]] if case.is_bad))
    steps = {
        name: "skipped" if slot.skipped else _state(gating[name], symptoms)
        for slot in run.slots
        if (name := slot.targets[1]) not in unfinished
    }
    if unfinished:
        return Bisection(steps, models, unfinished[0])
    if not symptoms:
        return Bisection(
            {}, models, finding=f"{order[-1]} was not shown to be worse than {order[0]}, so there is nothing to find."
        )

    bad = min(order.index(name) for name, state in steps.items() if state == "worse")
    good = max([0, *(order.index(name) for name, state in steps.items() if state in ("fine", "undecided"))])
    if untried := [name for name in order[good + 1 : bad] if name not in steps]:
        return Bisection(steps, models, untried[len(untried) // 2])

    ratios = [_ratio(gating.get(name, []), gating[order[-1]]) for name in (order[good], order[bad], order[-1])]
    gradual = ratios[2] > 1 and math.log(ratios[1] / ratios[0]) < (1 - _GRADUAL_SHARE) * math.log(ratios[2])
    finding = f"The first release that is worse than {order[0]} is {order[bad]} ({run.found(order[bad])})."
    if skipped := order[good + 1 : bad]:
        finding += f" {listing(skipped)} could not be tested, so the change may have come there."
    if steps.get(order[good]) == "undecided":
        finding += f" {order[good]} lies too near the margin to be called fine."
    if gradual:
        shown = [
            f"{ratio:.2f}× on {name}"
            for name, ratio in dict(zip((order[good], order[bad], order[-1]), ratios, strict=True)).items()
        ]
        finding += f" The change is gradual: {listing(shown)}."
    return Bisection(steps, models, None, order[bad], order[good], gradual, finding)


def _ratio(cases: list[Case], at_bad_end: list[Case]) -> float:
    """The ratio of the comparison that is worst at the bad end; 1 where there is none."""
    worst = min(at_bad_end, key=lambda case: case.worst.rank)
    same = [case for case in cases if case.pairing.baseline.id == worst.pairing.baseline.id]
    row = same[0].comparison(worst.worst.metric) if same else None
    return row.ratio if row and row.ratio else 1.0
