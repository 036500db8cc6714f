"""A made-up builder whose times depend on its settings, for driving `versus tune` through the real loop."""

from collections.abc import Callable
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from unittest import mock

from tests.support import fake_runtime
from tests.support.fake_runtime import Behaviour, FakeConnection, World, faked, files, measure_spec
from versus.config.options import Options
from versus.config.read.command import read_tuning
from versus.explain.analysis import analyse
from versus.store.sample import REFEREE

START_UP = 10
"""The seconds that TensorRT 8.6 takes to create its builder."""


@dataclass(frozen=True)
class Engine:
    """What one build costs, and what it makes."""

    seconds: float = 40
    latency: float = 1
    """In milliseconds."""
    digest: str | None = None
    acts: Behaviour = field(default_factory=Behaviour)


@dataclass
class Builder(World):
    make: Callable = lambda target, model, settings: Engine()
    """Gives the Engine of one build. `settings` has the fields of Settings."""
    cores: int = 1
    operators: frozenset = frozenset()
    builds: list = field(default_factory=list)
    """The target, model, settings and seconds of each build, with its start-up."""
    engines: dict = field(default_factory=dict)

    def tried(self, model="net", setting="level"):
        """The value of one setting in each cold build of a model, in order."""
        cold = [build for build in self.builds if build[1] == model and not build[2]["warm_cache"]]
        return [settings[setting] for _, _, settings, _ in cold]


class _Connection(FakeConnection):
    def ask(self, request):
        reply = super().ask(request)
        if "capabilities" in reply:
            reply["facts"] = {"Cores": str(self._world.cores)}
        return reply

    def _answer(self, request):
        world, target, model = self._world, self._target.id, Path(request["model"]).stem
        if model == "canary" or target == REFEREE:
            world.behave = lambda *_: Behaviour()
            return super()._answer(request)
        is_build = request["action"] == "build"
        key = target, request["engine_file"]
        if is_build:
            world.engines[key] = world.make(target, model, request["settings"])
        engine = world.engines[key]
        limit = request.get("build_limit") or engine.seconds
        factors = {"build_seconds": engine.seconds / 10} | dict.fromkeys(fake_runtime.RUN_METRICS[:2], engine.latency)
        more = {"builder_seconds": START_UP} | engine.acts.more
        acts = replace(engine.acts, factors=factors | engine.acts.factors, more=more)
        if is_build and engine.seconds > limit:
            acts = replace(acts, ends=("build", "timeout"))
        world.behave = lambda *_: acts
        reply = super()._answer(request)
        if is_build:
            world.builds.append((target, model, request["settings"], START_UP + min(limit, engine.seconds)))
            if request["digest"] and "details" in reply:
                reply["details"]["engine_digest"] = engine.digest or f"engine-{len(world.builds)}"
        return reply


@contextmanager
def building_with(builder):
    with (
        faked(builder),
        mock.patch.object(fake_runtime, "FakeConnection", _Connection),
        mock.patch("versus.jobs.workshop.operators", return_value=set(builder.operators)),
    ):
        yield builder


def tune(builder, models=("net",), targets=("8.6",), goal="build", **options):
    """The analysis of a tuned run, taken by the product's own loop. No report is written."""
    with building_with(builder):
        folder = measure_spec(read_tuning(targets, Options(model=files(*models), **options), goal))
    return analyse(folder.run, folder.samples)


def by_level(**engines):
    """A builder for which `level2=Engine(…)` says what level 2 makes. Other levels make the default Engine."""
    return Builder(make=lambda target, model, settings: engines.get(f"level{settings['level']}", Engine()))
