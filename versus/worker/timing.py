"""The loops that time inferences, which every release and product shares."""

import math
import statistics
import time
from typing import Callable, List, Sequence, TypeVar

from . import nvml
from .journal import Journal, Json

Once = Callable[[], float]
"""A function that runs one inference to its end and returns its latency in seconds."""
Result = TypeVar("Result")

WARM_UP_SECONDS, STEADY_SECONDS, LEAST_RUNS = 0.2, 0.5, 10
PROFILED_RUNS = 20
_MOST_SOAK_POINTS = 2000


def repeat(once: Callable[[], Result], seconds: float, least: int) -> List[Result]:
    """Calls `once` again and again for `seconds`, and at least `least` times. Returns the result of each call."""
    end = time.perf_counter() + seconds
    values: List[Result] = []
    while len(values) < least or time.perf_counter() < end:
        values.append(once())
    return values


def warm_up(once: Once) -> None:
    repeat(once, WARM_UP_SECONDS, 3)


def steady_seconds(request: Json) -> float:
    """The least time for which an engine is run to measure its speed."""
    if request["is_brief"]:
        return 0
    return STEADY_SECONDS


def latencies(once: Once, request: Json) -> List[float]:
    """Warms up, unless the request is for a brief run, and then times inferences."""
    if not request["is_brief"]:
        warm_up(once)
    return repeat(once, steady_seconds(request), LEAST_RUNS)


def steady(once: Once, request: Json, journal: Journal) -> float:
    """Times inferences. Records the median and the 99th percentile of latency, and returns the median."""
    values = latencies(once, request)
    median = statistics.median(values)
    journal.metric(latency_seconds=median, latency_p99_seconds=p99(values))
    return median


def p99(values: Sequence[float]) -> float:
    return sorted(values)[math.ceil(0.99 * len(values)) - 1]


def soak(once: Once, request: Json, journal: Journal) -> None:
    """Records latency and GPU clocks over a long series of inferences, with a pause after each.

    To limit the number of points, a very long series is recorded as the medians of equal stretches.
    """
    gpu = nvml.find(request["gpu"])
    runs, stride = request["soak"], math.ceil(request["soak"] / _MOST_SOAK_POINTS)
    warm_up(once)
    began, points, stretch = time.perf_counter(), [], []
    for run in range(1, runs + 1):
        stretch.append(once())
        finished = time.perf_counter()
        if run % stride == 0 or run == runs:
            point = {"run": run, "at": round(finished - began, 4), "latency": statistics.median(stretch)}
            if gpu:
                point.update(gpu.clocks())
            points.append(point)
            stretch = []
        # Reading the clocks is part of the pause.
        time.sleep(max(0.0, finished + request["idle_seconds"] - time.perf_counter()))
    journal.detail(soak=points)
