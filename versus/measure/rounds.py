"""The order of samples: round by round, every model in turn, each round the reverse of the last."""

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from versus.errors import InputError
from versus.measure.outputs import OutputStore
from versus.measure.station import Station
from versus.models.inspection import all_paths
from versus.models.model import Model
from versus.plan.planner import Build, Pairing, builds_of
from versus.plan.settings import Settings
from versus.store.records import REFERENCE, Sample

Wanted = Callable[[str, Sequence[Sample]], tuple[list[Build], int]]
"""The rule for stopping: given a model and its samples, the builds of its next round, and the fewest rounds to go."""
OnProgress = Callable[[int, int, float | None, Build], None]
"""Samples taken, the fewest still to take, the seconds they need if known, and the build about to be made."""


def lead_builds(pairings: Sequence[Pairing]) -> list[Build]:
    """One build per model and target: the one that is soaked and profiled."""
    lead: dict[tuple[str, str], Build] = {}
    for build in builds_of(pairing for pairing in pairings if pairing.gating):
        lead.setdefault((build.model, build.target), build)
    return list(lead.values())


def _stamp(model: Model) -> list[tuple[int, int]]:
    paths = [path for file in model.files() for path in all_paths(file)] + [Path(p.path) for p in model.plugins]
    return [(path.stat().st_size, path.stat().st_mtime_ns) if path.exists() else (0, 0) for path in paths]


class Rounds:
    """The timed samples of one slot."""

    def __init__(
        self,
        stations: Mapping[str, Station],
        models: Sequence[Model],
        earlier: Sequence[Sample],
        outputs: OutputStore,
        on_progress: OnProgress,
    ) -> None:
        self._stations, self._outputs, self._on_progress = stations, outputs, on_progress
        self._models = {model.name: model for model in models}
        self._stamps = {model.name: _stamp(model) for model in models}
        self._samples: dict[str, list[Sample]] = defaultdict(list)
        self._seconds: dict[str, float] = {}
        self._taken = 0
        self._turns: Counter[str] = Counter()
        self._refereed: set[str] = set()
        for sample in earlier:
            if sample.purpose == "timed":
                self._note(sample)

    def _note(self, sample: Sample) -> None:
        self._samples[sample.model].append(sample)
        self._seconds[sample.build] = sample.metrics.get("wall_seconds", 0)
        self._taken += 1

    def measure(self, pairings: Sequence[Pairing], wanted: Wanted) -> None:
        by_model: dict[str, list[Pairing]] = defaultdict(list)
        for pairing in pairings:
            by_model[pairing.model].append(pairing)
        pending = {name: wanted(name, self._samples[name]) for name in by_model}
        while pending := {name: wish for name, wish in pending.items() if wish[0]}:
            # Models that are behind, as after a resume, catch up first.
            behind = min(self._next_round(name) for name in pending)
            for name in [name for name in pending if self._next_round(name) == behind]:
                self._round(self._models[name], by_model[name], pending)
                pending[name] = wanted(name, self._samples[name])

    def _next_round(self, model: str) -> int:
        return self._samples[model][-1].round + 1 if self._samples[model] else 1

    def _round(self, model: Model, pairings: list[Pairing], pending: Mapping[str, tuple[list[Build], int]]) -> None:
        builds, number = pending[model.name][0], self._next_round(model.name)
        lead = {build.id for build in lead_builds(pairings)}
        per_target = Counter(build.target for build in builds_of(pairings))
        to_go = Counter({build.id: rounds for wished, rounds in pending.values() for build in wished})
        for build in builds[:: -1 if self._turns[model.name] % 2 else 1]:
            self._on_progress(self._taken, to_go.total(), self._time_for(to_go), build)
            station = self._stations[build.target]
            others = {
                pairing.baseline.id: pairing.baseline.id for pairing in pairings if pairing.candidate.id == build.id
            }
            others |= self._reference(model, build)
            result = station.timed(
                model, build, build.id in lead, per_target[build.target] > 1 and build.id not in self._seconds
            )
            if _stamp(model) != self._stamps[model.name]:
                raise InputError(
                    f"{model.file.path}, or a file that goes with it, changed during the run\n  put it back and resume"
                )
            self._note(
                station.keep(self._outputs.compare(station.runtime, result, build.id, others), build, "timed", number)
            )
            to_go[build.id] -= 1
        self._turns[model.name] += 1

    def _time_for(self, to_go: Counter[str]) -> float | None:
        if not self._seconds:
            return None
        typical = sum(self._seconds.values()) / len(self._seconds)
        return sum(self._seconds.get(build, typical) * rounds for build, rounds in to_go.items())

    def _reference(self, model: Model, build: Build) -> dict[str, str]:
        """Has the referee run the model once at this build's batch size, if there is a referee."""
        if REFERENCE not in self._stations:
            return {}
        referee, batch = self._stations[REFERENCE], build.settings.batch
        name = f"{REFERENCE}-{list(self._models).index(model.name)}-{batch}"
        if name not in self._refereed:
            self._refereed.add(name)
            plain = Build(id=name, target=REFERENCE, model=model.name, case=name, settings=Settings(batch=batch))
            result = self._outputs.compare(referee.runtime, referee.infer(model, plain, "outputs", ""), name, {})
            referee.keep(result, plain, "diagnostic", step="outputs")
        return {REFERENCE: name}
