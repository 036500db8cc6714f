"""Lays out the tries of `versus tune`: a chart of build time against latency, a table, and keys of `report.json`."""

from dataclasses import dataclass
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
from versus.search.tries import TriedSettings, TryResult, figure_of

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


@dataclass(frozen=True, kw_only=True)
class Scatter:
    """A chart of build time against latency that is ready to draw, with every position in percent of its area."""

    x_ticks: list[tuple[float, str]]
    y_ticks: list[tuple[float, str]]
    margin: float
    """The y position of the highest latency that passes."""
    reference: Point
    points: list[tuple[Point, TryRow]]


def latency_ratio(attempt: TriedSettings, choice: Choice) -> float | None:
    """A try's latency ÷ the reference's, under the workload where that is worst. A CUDA graph counts if it gates."""
    ratios = []
    for row in attempt.case.rows:
        reference = choice.as_it_is.row_at(row.metric, row.workload.name) or row
        old, new = values_of(reference.samples.baseline, row.metric), values_of(row.samples.candidate, row.metric)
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
    ratios = [1, margin, *(ratio for _, ratio, _ in measured)]
    # The axis of latency starts at a round tenth below the best, since the differences that matter are small.
    bottom = int(min(ratios) * 10 - 0.2) / 10
    y_steps = steps_to(max(ratios) * 1.01 - bottom)

    def place(seconds: float, ratio: float) -> Point:
        return round(seconds / x_steps[-1] * 100, 1), round(100 - (ratio - bottom) / y_steps[-1] * 100, 1)

    # The choice is drawn last, so that nothing covers it.
    measured.sort(key=lambda point: point[2].is_chosen)
    return Scatter(
        x_ticks=[(place(seconds, 1)[0], f"{seconds:g} s") for seconds in x_steps],
        y_ticks=[(place(0, bottom + step)[1], f"{bottom + step:.3g}×") for step in y_steps],
        margin=place(0, margin)[1],
        reference=place(reference_seconds, 1),
        points=[(place(seconds, ratio), line) for seconds, ratio, line in measured],
    )


def document(analysis: Analysis) -> dict[str, Any]:
    """The value of the key `tuning` in `report.json`."""
    fleets = []
    for fleet in fleets_of(analysis.choices, analysis.run.spans_hosts):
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
