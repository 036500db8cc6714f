"""Replays the stopping rule on recorded and simulated noise. `python -m tests.support.noise` prints the error rates."""

import math
import random
from collections import Counter
from functools import cache
from pathlib import Path

from versus.analysis.sequential import LOOKS, Question, estimate
from versus.plan.pairing import Pair

MARGIN, LIMIT = 0.25, 20
# A quarter of the recorded builds' 0.4 s is the floor itself, which would pass them whatever the test said.
NO_FLOOR = 1e-6
RECORDED = "recorded"
NOISES = (RECORDED, 0.03, 0.10, 0.20)


def recorded():
    """Every window of 40 consecutive real builds, forwards and backwards."""
    series = [float(line) for line in (Path(__file__).parents[1] / "data/noise-squeezenet.csv").read_text().split()[1:]]
    return [times[start : start + 2 * LIMIT] for times in (series, series[::-1]) for start in range(161)]


def simulated(noise, cases=4000):
    """Builds of about 10 s that drift by 1% each, one in 20 of them slowed 1.2 to 2 times."""
    rng = random.Random(7)
    for _ in range(cases):
        level, times = math.log(10), []
        for _ in range(2 * LIMIT):
            level += rng.gauss(0, 0.01)
            times.append(math.exp(level + rng.gauss(0, noise)) * (rng.uniform(1.2, 2) if rng.random() < 0.05 else 1))
        yield times


@cache
def series(noise):
    return recorded() if noise == RECORDED else list(simulated(noise))


def replay(times, slowdown, cases, floor):
    """Deals the builds AB, BA, … and stops at the first look that decides."""
    dealt = [Pair(times[2 * i + i % 2], times[2 * i + 1 - i % 2] * slowdown) for i in range(LIMIT)]
    for look in LOOKS[: LOOKS.index(LIMIT) + 1]:
        found = estimate(dealt[:look], Question(margin=MARGIN, floor=floor, round_limit=LIMIT, comparisons=cases))
        if found.outcome != "undecided":
            break
    return {"within-margin": "pass", "improved": "pass"}.get(found.outcome, found.outcome), found.figures.pairs


@cache
def rates(noise, slowdown, cases=1, floor=NO_FLOOR):
    """Shares of cases by outcome, their mean pairs, and the shares of runs of that many cases by verdict."""
    results = [replay(times, slowdown, cases, floor) for times in series(noise)]
    outcomes = [outcome for outcome, _ in results]
    counts = Counter(outcomes)
    rng = random.Random(7)
    runs = [set(rng.sample(outcomes, cases)) for _ in range(2000)]
    return {
        **{outcome: counts[outcome] / len(results) for outcome in ("pass", "regressed", "undecided")},
        "pairs": sum(pairs for _, pairs in results) / len(results),
        "go": sum(run == {"pass"} for run in runs) / len(runs),
        "no-go": sum("regressed" in run for run in runs) / len(runs),
    }


if __name__ == "__main__":
    for slowdown in (1, 1.25, 1.5, 2):
        for noise in NOISES:
            for cases in (1, 20):
                figures = " ".join(f"{key}={value:.3f}" for key, value in rates(noise, slowdown, cases).items())
                print(f"{slowdown}x noise={noise} cases={cases}: {figures}")
