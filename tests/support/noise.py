"""Replays recorded and simulated build times through the product's own rounds and judge.

`python -m tests.support.noise` prints the table of error rates in docs/method.md.
"""

import math
import random
from collections import Counter
from functools import cache
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

from tests.support.made_up_runs import model, planned, sample
from versus.base.events import Stop
from versus.config.metrics import BUILD
from versus.config.rules import Method
from versus.config.spec import Terms
from versus.explain.analysis import judge_all
from versus.judge.judge import Judge
from versus.measure.rounds import Rounds
from versus.store.sample import Details

BUILDS = 40
"""Of one case, in 20 rounds."""
RECORDED, GPU_HOST, TENFOLD, ONE_NOISY = "recorded", "5%", "tenfold", "one noisy"
NOISES = (RECORDED, 0.03, 0.10, 0.20, TENFOLD)
_NOTHING_MORE = {"details": Details()}
"""Shared, since a default is copied for every sample."""


@cache
def recorded():
    """200 consecutive real builds, scaled from 0.4 s to 10 s, so that the floor passes none of them."""
    lines = (Path(__file__).parents[1] / "data/noise-squeezenet.csv").read_text().split()[1:]
    return [float(line) * 25 for line in lines]


def build_times(noise, case, rng):
    """Simulated builds take about 10 s, and drift by 1% each. On a noisy host one in 20 is slowed as well."""
    if noise == RECORDED:
        start = rng.randrange(len(recorded()) - BUILDS + 1)
        return recorded()[start : start + BUILDS][:: rng.choice([1, -1])]
    spreads = {GPU_HOST: rng.uniform(0.03, 0.07), TENFOLD: (0.02, 0.2)[case % 2], ONE_NOISY: 0.02 if case else 0.2}
    level, times, slowed = math.log(10), [], 0 if noise in (GPU_HOST, ONE_NOISY) else 0.05
    for _ in range(BUILDS):
        level += rng.gauss(0, 0.01)
        slowing = rng.uniform(1.2, 2) if rng.random() < slowed else 1
        times.append(math.exp(level + rng.gauss(0, spreads.get(noise, noise))) * slowing)
    return times


class Replay:
    """A bench and a recorder in one, whose builds take the given times."""

    def __init__(self, run, times, slowdown):
        self.folder, self.slot = SimpleNamespace(run=run), run.slots[0]
        self.model = run.model
        self.stop, self.taken = Stop(), []
        self._times, self._slowdown = {name: iter(each) for name, each in times.items()}, slowdown

    def samples(self):
        return self.taken

    def show(self, *_):
        pass

    def timed(self, build, recorder, *, round, **_):
        seconds = next(self._times[build.model]) * (1 if build.target == self.slot.targets[0] else self._slowdown)
        self.taken.append(sample(self.folder.run, build, round, {"metrics": {BUILD.name: seconds}, **_NOTHING_MORE}))
        return self.taken[-1]


@cache
def run_of(cases, method):
    run = planned(models=[model(str(case)) for case in range(cases)], gate="build").but(comparison_count=cases)
    return run.but(spec=run.spec.with_each_terms(lambda terms: terms.but(rules=terms.rules.but(method=method))))


def replayed(noise, slowdown, cases, rng, method=Method.POOLED):
    """The judged cases of one run."""
    run = run_of(cases, method)
    replay = Replay(run, {str(case): build_times(noise, case, rng) for case in range(cases)}, slowdown)
    # Only build time gates, and the rows of the other metrics would take most of the time.
    with mock.patch.object(Terms, "metrics", lambda _: [BUILD]):
        Rounds(replay, replay).measure(replay.slot.models, Judge(run, replay.slot, []))
        judged = judge_all(run, replay.taken)
    assert not any(case.rounds_to_go for case in judged)
    return judged


@cache
def rates(noise, slowdown, cases=20, runs=20):
    """Shares of cases by outcome, their mean pairs, and the shares of runs by verdict."""
    rng, outcomes, verdicts, pairs = random.Random(7), Counter(), Counter(), 0
    for _ in range(runs):
        judged = replayed(noise, slowdown, cases, rng)
        verdicts.update(
            {"go": all(case.outcome.is_good for case in judged), "no-go": any(case.is_bad for case in judged)}
        )
        for case in judged[:1] if noise == ONE_NOISY else judged:
            outcomes["pass" if case.outcome.is_good else case.outcome.value] += 1
            pairs += len(case.samples.candidate)
    return {
        **{outcome: outcomes[outcome] / outcomes.total() for outcome in ("pass", "regressed", "undecided")},
        "pairs": pairs / outcomes.total(),
        **{verdict: verdicts[verdict] / runs for verdict in ("go", "no-go")},
    }


if __name__ == "__main__":
    for cases, runs in ((20, 100), (1, 1000)):
        for slowdown in (1, 1.25, 1.5, 2):
            for noise in (GPU_HOST, *NOISES, ONE_NOISY) if cases > 1 else (GPU_HOST, *NOISES[:-1]):
                figures = " ".join(f"{key}={value:.3f}" for key, value in rates(noise, slowdown, cases, runs).items())
                print(f"{slowdown}x noise={noise} cases={cases}: {figures}", flush=True)
