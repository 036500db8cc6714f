"""Decides the order of timed samples. Each model gets a round in turn, and each round reverses the last one's order."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Protocol

from versus.base.units import show_seconds
from versus.measure.bench import Bench
from versus.measure.recorder import Recorder
from versus.measure.timing_caches import cold_builds_first
from versus.plan.case import Build, NextRound, builds_of, lead_builds
from versus.plan.trial import TrialStep, TuningTrial
from versus.store.sample import Diagnostic, Purpose, Sample

_MOST_ROUNDS_AHEAD = 4
"""Under --fail-fast, a model that looks worse gets this many rounds without waiting for the others."""
_VERBOSE_COST = 1.3
"""The time of a verbose build, as a multiple of a timed one. It allows for the log, and for restarting the workers."""


def task_name(recorder: Recorder) -> str:
    """Returns the title of the progress bar for the recorder's host and GPU."""
    if recorder.slot.place:
        return f"Measuring on {recorder.slot.place}"
    return "Measuring"


class StoppingRule(Protocol):
    """The rule that decides whether a model has enough samples for a verdict."""

    def next_round(self, model: str, samples: Sequence[Sample]) -> NextRound:
        """Returns the builds that a model still needs, given its timed samples so far."""

    def learn(self, samples: Sequence[Sample]) -> bool:
        """Takes in all the samples so far, and says whether that may change its answer for any model."""


class Rounds:
    """Takes the timed samples on one machine and GPU, round by round, until the stopping rule has enough."""

    def __init__(self, bench: Bench, recorder: Recorder, is_best: Callable[[Sample], bool] = lambda _: False) -> None:
        """The function `is_best` is given each new sample, and says whether --keep-engines should keep its engine."""
        self._bench, self._recorder, self._is_best = bench, recorder, is_best
        self._samples: dict[str, list[Sample]] = defaultdict(list)
        self._numbers: Counter[str] = Counter()
        """The number of each model's latest round in this run."""
        self._seconds: dict[str, float] = {}
        """The seconds that each build's latest sample took, keyed by the build's id."""
        self._to_explain: dict[str, float] = {}
        self._taken = 0
        self._turns: Counter[str] = Counter()
        for sample in recorder.samples():
            if sample.purpose is Purpose.TIMED or sample.step is Diagnostic.OUTRUN:
                self._note(sample)

    def _note(self, sample: Sample) -> None:
        self._samples[sample.model].append(sample)
        self._seconds[sample.build] = sample.metrics.get("wall_seconds", 0)
        if not sample.is_reused:
            self._numbers[sample.model] = max(sample.round, self._numbers[sample.model])
            self._taken += 1

    def measure(self, models: Sequence[str], rule: StoppingRule, fail_fast: bool = False) -> None:
        """Takes rounds until no model needs more. With `fail_fast`, stops as soon as one model is shown to be worse."""
        due: dict[str, NextRound] = {}

        def ask(about: Iterable[str]) -> None:
            answers = {model: rule.next_round(model, self._samples[model]) for model in about}
            due.update(answers)
            self._keep_time_to_explain(answers)

        def has_failed(model: str) -> bool:
            if fail_fast and due[model].is_worse and rule.learn(self._recorder.samples()):
                ask(models)
            return fail_fast and due[model].is_worse

        ask(models)
        if any(map(has_failed, models)):
            return
        while pending := [model for model in models if due[model].builds]:
            for model in self._next_turn(pending, due):
                while due[model].builds:
                    self._round(model, due)
                    ask([model])
                    if has_failed(model):
                        return
                    may_go_ahead = fail_fast and due[model].looks_worse and self._numbers[model] < _MOST_ROUNDS_AHEAD
                    if not may_go_ahead:
                        break
            if rule.learn(self._recorder.samples()):
                ask(models)
                if any(map(has_failed, models)):
                    return

    def _next_turn(self, pending: list[str], due: Mapping[str, NextRound]) -> list[str]:
        """Returns the models that have had the fewest rounds, cheapest first. They can fall behind after a resume."""

        def cost(model: str) -> tuple[float, int]:
            seconds = sum(self._seconds.get(build.id, 0) for build in due[model].builds)
            return seconds, self._bench.model(model).file.size

        fewest_rounds = min(self._numbers[model] for model in pending)
        behind = [model for model in pending if self._numbers[model] == fewest_rounds]
        return sorted(behind, key=cost)

    def _keep_time_to_explain(self, due: Mapping[str, NextRound]) -> None:
        """Reserves part of the time budget for the verbose builds that will explain actual or likely regressions."""
        for model, next_round in due.items():
            self._to_explain[model] = 0
            for build_id in next_round.to_explain:
                self._to_explain[model] += self._seconds.get(build_id, 0)
        self._bench.stop.keep_back(_VERBOSE_COST * sum(self._to_explain.values()))

    def _round(self, model: str, pending: Mapping[str, NextRound]) -> None:
        """Takes one sample of each build that the model still needs."""
        cases, builds = pending[model].cases, list(pending[model].builds)
        number = self._numbers[model] + 1
        lead = {build.id for build in lead_builds(cases)}
        # A choice of `versus tune` takes the place of its model's lead build.
        lead |= {case.candidate.id for case in cases if case.is_at(TrialStep.CONFIRM)}
        per_target = Counter(build.target for build in builds_of(cases))
        trials = {case.candidate.id: case.trial for case in cases if case.trial}
        to_go: Counter[str] = Counter()
        for next_round in pending.values():
            for build in next_round.builds:
                to_go[build.id] = next_round.rounds_to_go
        # The order alternates, so that a drift in the machine's speed favours neither side.
        if self._turns[model] % 2:
            builds.reverse()
        for build in cold_builds_first(builds, self._recorder):
            self._show(build, to_go)
            sample = self._bench.timed(
                build,
                self._recorder,
                round=pending[model].joining.get(build.id, number),
                baselines=[case.baseline.id for case in cases if case.candidate.id == build.id],
                run=build.id not in pending[model].not_to_run,
                keep_engine=build.id in lead,
                # One checksum of each engine tells whether settings made any difference.
                digest=bool(trials) or (per_target[build.target] > 1 and build.id not in self._seconds),
                verbose=build.id in pending[model].verbose,
                fresh_cache=build.id in pending[model].fresh_caches,
                build_limit=trials.get(build.id, TuningTrial()).build_limit,
                is_best=self._is_best,
            )
            self._note(sample)
            to_go[build.id] -= 1
        if len(builds) > 1:
            self._turns[model] += 1

    def _show(self, build: Build, to_go: Counter[str]) -> None:
        """Shows which sample is about to be taken. `to_go` has the number of samples that each build still needs."""
        total = self._taken + to_go.total()
        left = ""
        if self._seconds:
            typical = sum(self._seconds.values()) / len(self._seconds)
            seconds = sum(self._seconds.get(build_id, typical) * rounds for build_id, rounds in to_go.items())
            left = f", at least {show_seconds(min(seconds, self._bench.stop.seconds_left()))} left"
        what = build.model
        if label := build.settings.label():
            what += f" {label}"
        detail = f"sample {self._taken + 1} of {total}{left}: {what} on {build.target}"
        self._bench.show(task_name(self._recorder), self._taken, total, detail)
