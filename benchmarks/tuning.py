"""Simulates `versus tune` on made-up models, whose costs and noise are like those recorded on an H100 with 8.6.

python -m benchmarks.tuning [RUNS] [FIRST_SEED]

The real search, rounds and judge run over a builder that builds nothing. Each run has ten models.
"""

import contextlib
import itertools
import math
import random
import sys
import tempfile
from dataclasses import dataclass

from tests.support.tuning import START_UP, Builder, Engine, tune

MODELS = 10
MARGIN = 1.10
THREADS = 8
TIME_NOISE = (0.019, 0.012, 0.033, 0.038, 0.022, 0.006, 0.02, 0.007, 0.036, 0.016)
LATENCY_NOISE = (0.018, 0.017, 0.018, 0.018, 0.016, 0.008, 0.034, 0.006, 0.033)
"""The spread between the builds of each case in `reports/h100-*`. One with two kinds of engine is left out."""


@dataclass(frozen=True)
class Model:
    """The true effect of each setting on one model, as factors on its build time and its latency."""

    seconds: float
    by_level: dict
    fewer_sources: tuple
    with_threads: float
    time_noise: float
    latency_noise: float

    @classmethod
    def draw(cls, rng):
        def loss():
            """Half of the milder settings cost no latency, a third cost up to 8%, and the rest up to 30%."""
            return 1 + rng.choices([0, rng.uniform(0, 0.08), rng.uniform(0.08, 0.3)], [3, 2, 1])[0]

        two = rng.uniform(0.55, 0.9), loss()
        one = two[0] * rng.uniform(0.85, 1), max(two[1], loss())
        zero = min(one[0], rng.uniform(0.22, 0.65)), max(one[1], rng.uniform(1.0, 1.65))
        return cls(
            seconds=rng.uniform(13, 70),
            by_level={0: zero, 1: one, 2: two, 3: (1, 1), 4: (1.4, 0.99), 5: (2.5, 0.97)},
            fewer_sources=(rng.choice([1, rng.uniform(0.75, 1)]), loss()),
            with_threads=rng.choice([1, rng.uniform(0.8, 1)]),
            time_noise=rng.choice(TIME_NOISE),
            latency_noise=rng.choice(LATENCY_NOISE),
        )

    def truth(self, level, has_fewer_sources, has_threads):
        seconds, latency = self.by_level[3 if level is None else level]
        if has_fewer_sources:
            seconds, latency = seconds * self.fewer_sources[0], latency * self.fewer_sources[1]
        if has_threads:
            seconds *= self.with_threads
        return seconds * self.seconds, latency

    def truth_of(self, settings):
        return self.truth(settings["level"], bool(settings["tactics"]), bool(settings["threads"]))

    def build(self, settings, rng):
        """One build, with its noise. One engine in thirty is 14% slower."""
        seconds, latency = self.truth_of(settings)
        latency *= math.exp(rng.gauss(0, self.latency_noise)) * rng.choices([1, 1.14], [29, 1])[0]
        if settings["warm_cache"]:
            seconds *= 0.45
        return Engine(seconds * math.exp(rng.gauss(0, self.time_noise)), latency)

    def grid(self, levels=range(6)):
        """Every combination of the settings that make a difference to this model."""
        return [self.truth(*settings) for settings in itertools.product(levels, (False, True), (False, True))]


def three_rounds_of(grid):
    return sum(3 * (START_UP + seconds) for seconds, _ in grid)


def one_run(seed):
    """Tunes ten models, and yields each with the seconds of each of its builds, and the true figures of its choice."""
    rng = random.Random(seed)
    models = {f"m{number}": Model.draw(rng) for number in range(MODELS)}
    builder = Builder(
        make=lambda target, name, settings: models[name].build(settings, rng), cores=THREADS, operators={"Conv"}
    )
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        analysis = tune(builder, list(models), out="run")
    for choice in analysis.choices:
        name = choice.as_it_is.planned.model
        spent = [seconds for _, model, _, seconds in builder.builds if model == name]
        yield models[name], spent, *models[name].truth_of(choice.chosen.case.planned.candidate.settings.model_dump())


def main(runs=100, first_seed=5000):
    results = [result for seed in range(first_seed, first_seed + runs) for result in one_run(seed)]
    models, builds, chosen_seconds, latencies = zip(*results, strict=True)
    spent = sum(map(sum, builds))
    print(f"{len(models)} models, {sum(map(len, builds)) / len(models):.1f} builds each")
    for name, levels in (("the full grid", range(6)), ("the grid without levels 4 and 5", range(4))):
        of_grid = sum(three_rounds_of(model.grid(levels)) for model in models)
        print(f"builder time ÷ that of {name} at three rounds: {spent / of_grid:.3f}")
    for most_latency in (MARGIN, 1.07):
        best = [min(seconds for seconds, latency in model.grid() if latency <= most_latency) for model in models]
        near = sum(chosen <= 1.1 * seconds for chosen, seconds in zip(chosen_seconds, best, strict=True))
        print(f"within 10% of the best build whose latency is at most {most_latency}×: {near / len(models):.1%}")
    for least_latency in (MARGIN, MARGIN + 0.05):
        past = sum(latency > least_latency for latency in latencies)
        print(f"choices whose latency is over {least_latency:.2f}×: {past / len(models):.2%}")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
