"""Lays out the tries of `versus tune`: a chart of build time against latency, a table, and keys of `report.json`."""

import math
from dataclasses import dataclass, field
from typing import Any

from versus.config.metrics import BUILD, LATENCY
from versus.config.write import as_keys, setting_values
from versus.explain.analysis import Analysis
from versus.explain.tuning import cached_seconds, cold_seconds, fleets_of
from versus.judge.paired_samples import typical, values_of
from versus.judge.trials import most_that_passes
from versus.plan.case import Pair
from versus.report.charts import Point, steps_to
from versus.report.words import tuning as words
from versus.search.choice import Choice
from versus.search.tries import TriedSettings, TryResult, figure_of, reference_samples

_POINT_WIDTH, _POINT_HEIGHT = 4, 8
"""The size of a point, in percent of a chart's area."""
_TONES = {
    TryResult.PAST_A_MARGIN: "bad",
    TryResult.WRONG_OUTPUTS: "bad",
    TryResult.FAILS: "bad",
    TryResult.UNDECIDED: "open",
}


@dataclass(frozen=True, kw_only=True)
class TryRow:
    """One try, as a line of the table below a model's chart."""

    number: int
    label: str
    build_seconds: float | None
    latency_ratio: float | None
    """The latency ÷ the reference's, under the workload where that is worst."""
    builds: int
    result: str
    tone: str
    is_chosen: bool


@dataclass(kw_only=True)
class TryPoint:
    """One try in a model's chart."""

    place: Point
    line: TryRow
    is_covered: bool = False
    """Whether it lies under another point, which then shows its number."""
    covers: list[int] = field(default_factory=list)
    """The numbers of the tries that lie under it."""


@dataclass(frozen=True, kw_only=True)
class Scatter:
    """A chart of build time against latency that is ready to draw, with every position in percent of its area."""

    x_ticks: list[tuple[float, str]]
    y_ticks: list[tuple[float, str]]
    margin: float
    """The y position of the highest latency that passes."""
    reference: Point
    points: list[TryPoint]
    """The tries, from the one that is drawn on top to the one that is drawn lowest."""


def latency_ratio(attempt: TriedSettings, choice: Choice) -> float | None:
    """A try's latency ÷ the reference's, under the workload where that is worst. A CUDA graph counts if it gates."""
    ratios = []
    for row in attempt.case.rows:
        old = values_of(reference_samples(row, choice.as_it_is), row.metric)
        new = values_of(row.samples.candidate, row.metric)
        is_a_latency = row.metric is LATENCY or (row.metric.follows is LATENCY and row.gates)
        if is_a_latency and old and new and typical(old) > 0:
            ratios.append(typical(new) / typical(old))
    return max(ratios, default=None)


def try_rows(choice: Choice) -> list[TryRow]:
    """A line for each of a model's tries, in the order in which they were made."""
    lines = []
    for number, attempt in enumerate(choice.tries, 1):
        tone = _TONES.get(attempt.result, "none")
        if attempt is choice.chosen:
            tone = "good"
        line = TryRow(
            number=number,
            label=words.label(attempt),
            build_seconds=attempt.figure(BUILD),
            latency_ratio=latency_ratio(attempt, choice),
            builds=len(attempt.case.samples.candidate),
            result=words.result(attempt, choice),
            tone=tone,
            is_chosen=attempt is choice.chosen,
        )
        lines.append(line)
    return lines


def scatter(choice: Choice) -> Scatter | None:
    """Lays out a model's chart, or returns None if no latency was measured."""
    samples, row = choice.as_it_is.samples.baseline, choice.as_it_is.row_of(LATENCY)
    reference_seconds, reference_latency = figure_of(samples, BUILD), figure_of(samples, LATENCY)
    measured = []
    for line in try_rows(choice):
        if line.build_seconds and line.latency_ratio:
            measured.append((line.build_seconds, line.latency_ratio, line))
    if not (row and measured and reference_seconds and reference_latency):
        return None
    margin = most_that_passes(row, reference_latency)
    x_steps = steps_to(max(reference_seconds, *(seconds for seconds, _, _ in measured)))
    y_steps = _ratio_steps([1, margin, *(ratio for _, ratio, _ in measured)])

    def place(seconds: float, ratio: float) -> Point:
        height = (ratio - y_steps[0]) / (y_steps[-1] - y_steps[0])
        return round(seconds / x_steps[-1] * 100, 1), round(100 - height * 100, 1)

    # The choice is drawn on top, so that nothing covers it.
    measured.sort(key=lambda point: not point[2].is_chosen)
    points = [TryPoint(place=place(seconds, ratio), line=line) for seconds, ratio, line in measured]
    _name_covered_points(points)
    return Scatter(
        x_ticks=[(place(seconds, 1)[0], f"{seconds:g} s") for seconds in x_steps],
        y_ticks=[(place(0, ratio)[1], f"{ratio:.3g}×") for ratio in y_steps],
        margin=place(0, margin)[1],
        reference=place(reference_seconds, 1),
        points=points,
    )


def _ratio_steps(ratios: list[float]) -> list[float]:
    """Round values for the ticks of an axis that holds the ratios with some room. They do not start at zero."""
    low, high = min(ratios) - 0.02, max(ratios) * 1.01
    step = steps_to(high - low)[1]
    return [step * index for index in range(max(0, math.floor(low / step)), math.ceil(high / step) + 1)]


def _name_covered_points(points: list[TryPoint]) -> None:
    """Gives the number of each point that lies under an earlier one to that point."""
    for index, point in enumerate(points):
        for upper in points[:index]:
            across, down = abs(upper.place[0] - point.place[0]), abs(upper.place[1] - point.place[1])
            if not upper.is_covered and across < _POINT_WIDTH and down < _POINT_HEIGHT:
                point.is_covered = True
                upper.covers.append(point.line.number)
                break


def document(analysis: Analysis) -> dict[str, Any]:
    """The value of the key `tuning` in `report.json`."""
    fleets = []
    for fleet in fleets_of(analysis.choices):
        seconds = _seconds(fleet.cold, fleet.cached)
        fleets.append({"host": fleet.host or None, "models": fleet.tuned, **seconds})
    return {"for": analysis.run.spec.goal, "fleets": fleets, "models": list(map(_model, analysis.choices))}


def _seconds(cold: Pair[float] | None, cached: Pair[float] | None) -> dict[str, Any]:
    keys: dict[str, Any] = {}
    for name, seconds in (("cold_seconds", cold), ("cached_seconds", cached)):
        keys[name] = None
        if seconds:
            keys[name] = {"before": seconds.baseline, "after": seconds.candidate}
    return keys


def _model(choice: Choice) -> dict[str, Any]:
    tries = []
    for attempt in choice.tries:
        tries.append(
            {
                "label": words.label(attempt),
                "settings": as_keys(setting_values(attempt.case.planned.change)),
                "result": attempt.result.value,
                "builds": len(attempt.case.samples.candidate),
                "build_seconds": attempt.figure(BUILD),
                "latency_seconds": attempt.figure(LATENCY),
                "latency_ratio": latency_ratio(attempt, choice),
            }
        )
    chosen = None
    if choice.chosen:
        chosen = tries[choice.tries.index(choice.chosen)]
    planned = choice.as_it_is.planned
    return {
        "model": planned.model,
        "batch": planned.settings.batch,
        "host": choice.as_it_is.slot.host,
        "choice": chosen,
        "is_search_over": choice.is_search_over,
        **_seconds(cold_seconds(choice), cached_seconds(choice)),
        "tries": tries,
    }
