"""Whether latency shifted during a soak, when, and whether the GPU's clock moved with it."""

import math
from dataclasses import dataclass
from itertools import pairwise
from statistics import median
from typing import Any

from versus.units import show_seconds

Point = dict[str, Any]
_BLOCKS, _LEAST_BLOCK, _LEAST_SIDE = 20, 5, 2
_SHIFT, _CLOCK_SHIFT, _TIMES_SPREAD, _SLOWED = 0.1, 0.05, 5, 1.5


@dataclass(frozen=True)
class Soak:
    host: str
    target: str
    title: str
    points: list[Point]
    shift_at: int | None
    """The position of the first point after the shift."""
    finding: str


def _split(values: list[float], positions: range) -> int:
    """Where two levels fit the values best, by absolute deviations."""

    def misfit(part: list[float]) -> float:
        middle = median(part)
        return sum(abs(value - middle) for value in part)

    return min(positions, key=lambda at: misfit(values[:at]) + misfit(values[at:]))


def find_shift(latencies: list[float]) -> int | None:
    """A lasting step or drift: over 10%, and far more than the medians of stretches differ on either side of it."""
    size = max(_LEAST_BLOCK, len(latencies) // _BLOCKS)
    logs = [math.log(max(latency, 1e-9)) for latency in latencies]
    blocks = [median(logs[start : start + size]) for start in range(0, len(logs) - size + 1, size)]
    if len(blocks) < 3 * _LEAST_SIDE:
        return None
    at = _split(blocks, range(_LEAST_SIDE, len(blocks) - _LEAST_SIDE + 1))
    sides = blocks[:at], blocks[at:]
    step = abs(median(sides[1]) - median(sides[0]))
    wobble = median(abs(after - before) for before, after in pairwise(blocks))
    middle = (median(sides[0]) + median(sides[1])) / 2
    strays = sum((value > middle) != (median(side) > middle) for side in sides for value in side)
    if step < max(math.log(1 + _SHIFT), _TIMES_SPREAD * wobble) or strays > len(blocks) // 10:
        return None
    return _split(logs, range((at - 1) * size, (at + 1) * size))


def describe(points: list[Point], at: int | None, steady: float) -> str:
    """`steady` is the engine's latency in the timed samples, which run without pauses."""

    def middle(part: list[Point], key: str) -> float | None:
        values = [point[key] for point in part if point.get(key) is not None]
        return median(values) if values else None

    def latency(part: list[Point]) -> str:
        return show_seconds(middle(part, "latency") or 0)

    if len(points) < 3 * _LEAST_SIDE * _LEAST_BLOCK:
        return f"{len(points)} runs are too few to tell a shift; the median latency was {latency(points)}."
    if at is None:
        text = f"Latency did not shift: {latency(points)} over {points[-1]['run']:,} runs."
        times = (middle(points, "latency") or 0) / max(steady, 1e-9)
        slowed = f" From the start, that is {times:.1f} times the {show_seconds(steady)} of the timed samples."
        return text + slowed * (times > _SLOWED)
    before, after = points[:at], points[at:]
    text = (
        f"Latency shifted from {latency(before)} to {latency(after)} at run {after[0]['run']:,}, "
        f"{show_seconds(after[0]['at'])} in."
    )
    old, new = middle(before, "sm_mhz"), middle(after, "sm_mhz")
    if not old or not new:
        return f"{text} No GPU clock was read."
    slower = (middle(after, "latency") or 0) > (middle(before, "latency") or 0)
    if abs(new / old - 1) < _CLOCK_SHIFT or (new < old) != slower:
        return f"{text} The SM clock did not move with it ({old:.0f} and {new:.0f} MHz)."
    reasons = sorted({reason for point in after for reason in point.get("throttled", ())})
    because = f" (throttled: {', '.join(reasons)})" if reasons else ""
    return f"{text} The SM clock moved with it, from {old:.0f} to {new:.0f} MHz{because}."
