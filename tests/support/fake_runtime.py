"""A runtime that starts nothing, so that the real bench and rounds can be driven in milliseconds.

`World.behave(target, model, attempt)` says what a worker does; Behaviour lists what it can.
"""

from collections import Counter
from collections.abc import Callable
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from unittest import mock

import numpy as np

from tests.support.made_up_runs import INTERFACE
from tests.support.scripted_models import scripted
from versus.base.events import BudgetSpent, Listener, Stop
from versus.config.options import Options
from versus.config.read.command import read_spec
from versus.explain.analysis import analyse
from versus.jobs.prepare import prepare
from versus.jobs.schedulers.table import scheduler_of
from versus.measure.open_target import OpenTarget
from versus.runtimes.connection import Connection
from versus.runtimes.runtime import Runtime
from versus.runtimes.table import RUNTIMES, RuntimeKind
from versus.store.folder import RunFolder
from versus.store.run import RunKind
from versus.store.sample import REFEREE
from versus.targets.capabilities import expected
from versus.targets.target import Origin

BUILD_STAGES = ["start", "import", "builder", "parse", "settings", "build"]
RUN_STAGES = ["start", "import", "cuda", "load", "context", "buffers", "first_run", "infer"]
HEALTHY = {
    "build_seconds": 10,
    "engine_bytes": 1e8,
    "peak_host_bytes": 1e9,
    "latency_seconds": 1e-3,
    "graph_latency_seconds": 1e-3,
    "peak_gpu_bytes": 1e9,
}
RUN_METRICS = ("latency_seconds", "graph_latency_seconds", "peak_gpu_bytes")


@dataclass(frozen=True)
class Behaviour:
    factors: dict = field(default_factory=dict)
    """How many times HEALTHY each metric is."""
    lacks: tuple = ()
    """Metrics that the worker does not write; `outputs` too."""
    ends: tuple | None = None
    """The stage that it does not finish, and how: refused, crash, timeout, …"""
    scale: float = 1
    """Its output is its input times this."""
    says: str = ""
    more: dict = field(default_factory=dict)
    """Further metrics."""
    needs_workspace: int = 0
    """In bytes. Its build fails under a lower limit."""
    interface: tuple = INTERFACE
    at_shape: Callable = lambda shape: None
    """In a sweep, how it behaves at a shape of its input, if that is otherwise: by `scale`, or by `ends`."""


@dataclass
class World:
    behave: Callable = lambda target, model, attempt: Behaviour()
    builds_left: float = float("inf")
    """The budget ends after this many builds of models."""
    opened: list = field(default_factory=list)
    runs: list = field(default_factory=list)
    """The target and the request of each inference."""
    attempts: Counter = field(default_factory=Counter)


class FakeConnection(Connection):
    def __init__(self, launch, world):
        super().__init__(launch.name, launch.stop)
        self.gpu, self._target, self._world, self._files = launch.gpu, launch.target, world, {}
        self.serves = launch.target.id
        """The id of the target that the next request is for. The variations of a release share its connection."""

    _launch = _write = start = close = lambda self, *_: None

    def stage(self, file):
        return file.path

    def put(self, name, source):
        self._files[name] = source.read_bytes()

    def get(self, name, destination):
        destination.write_bytes(self._files[name])

    def copy(self, name, destination):
        destination.write_text("engine")

    def ask(self, request):
        if request["action"] == "probe" or request.get("probes"):
            offers = expected(self._target.but(version=self._target.version or "1.23"))
            reply = self._answer(request) if request.get("probes") else {"end": "ok", "stages": ["start"]}
            return reply | {"capabilities": offers.model_dump()}
        return self._answer(request)

    def _answer(self, request):
        name, world, is_build = Path(request["model"]).stem, self._world, request["action"] == "build"
        if is_build and name != "canary":
            world.builds_left -= 1
            if world.builds_left < 0:
                raise BudgetSpent
        world.attempts[self.serves, name] += is_build
        acts = world.behave(self.serves, name, world.attempts[self.serves, name])
        if acts.needs_workspace > (request["settings"]["workspace"] or float("inf")):
            acts = Behaviour(ends=("build", "refused"), says=acts.says)
        stages = BUILD_STAGES if is_build else RUN_STAGES
        metrics = {"wall_seconds": 1, **acts.more}
        if acts.ends and acts.ends[0] in stages:
            stage, end = acts.ends
            reply = {"end": end, "error": acts.says or f"{end} in {stage}", "log": acts.says}
            return reply | {"stages": stages[: stages.index(stage) + 1], "metrics": metrics}
        metrics = {f"{stage}_seconds": 0.01 for stage in stages[1:]} | metrics
        for metric, value in HEALTHY.items():
            if (metric in RUN_METRICS) != is_build:
                metrics[metric] = value * acts.factors.get(metric, 1)
        reply = {"end": "ok", "stages": stages, "metrics": {k: v for k, v in metrics.items() if k not in acts.lacks}}
        if is_build:
            details = {"interface": list(acts.interface)}
            if saved_as := request["saves_cache_as"]:
                self._files[saved_as] = f"timings of {name}, build {world.attempts[self.serves, name]}".encode()
                details["saved_cache_bytes"] = len(self._files[saved_as])
            return reply | {"details": details}
        return reply | self._outputs(request, acts)

    def _outputs(self, request, acts):
        values = np.frombuffer(self._files[request["feeds_file"]], np.float32).copy()
        places, ending = [], {}
        self._world.runs.append((self.serves, request))
        for number, inputs in enumerate(request["sets"]):
            shape = next(iter(inputs.values()))["shape"] if inputs else []
            own = (request["output_room"] and acts.at_shape(shape)) or acts
            if own is not acts and own.ends:
                ending = {"end": own.ends[1], "error": own.says or "it cannot", "log": own.says, "sets_done": number}
                break
            for place in inputs.values():
                values[place["offset"] // 4 : (place["offset"] + place["size"]) // 4] *= np.float32(own.scale)
                places.append(place)
        self._files["outputs"] = values.tobytes()
        saved = [] if "outputs" in acts.lacks else [{"name": "y", "values": places}]
        return {"saved_outputs": saved, "sets_done": len(request["sets"])} | ending


class FakeRuntime(Runtime):
    world = World()

    @contextmanager
    def open(self, launch):
        self.world.opened.append(launch.target.id)
        yield FakeConnection(launch, self.world)

    def readiness(self, target):
        return None

    def clean(self):
        yield from ()

    def elsewhere(self):
        return "nowhere"


@contextmanager
def faked(world):
    """Every target runs in this world, the referee included."""
    kind = RuntimeKind(name="fake", implementation=f"{__name__}:FakeRuntime", runs=tuple(Origin), reaches_hosts=True)
    about = OpenTarget._about

    def about_and_for_whom(opened, task):
        opened.connection.serves = task.build.target
        return about(opened, task)

    with (
        mock.patch.object(OpenTarget, "_about", about_and_for_whom),
        mock.patch.dict(RUNTIMES, {"fake": kind}, clear=True),
        mock.patch.object(FakeRuntime, "world", world),
        mock.patch("os.fsync"),
    ):
        yield world


def files(*names):
    return [str(path if (path := Path(f"{name}.onnx")).exists() else scripted(path, {name: {}})) for name in names]


def by_side(behaviours):
    """A world in which each (target, model) has one Behaviour, or a list that its attempts go round."""

    def behave(target, model, attempt):
        own = behaviours.get((target, model), Behaviour())
        return own[(attempt - 1) % len(own)] if isinstance(own, list) else own

    assert all(target != REFEREE or not isinstance(own, list) for (target, _), own in behaviours.items())
    return World(behave)


def measure(world, models=("net",), targets=("8.0", "8.5"), **options):
    """The folder of a run, taken by the product's own loop. No report is written."""
    with faked(world):
        return measure_spec(read_spec(targets, Options(model=files(*models), **options)))


def measure_spec(spec):
    """The same as `measure`, for a spec, in a world that is faked already."""
    scheduler, stop = scheduler_of(spec), Stop()
    folder = RunFolder.create(spec.out, prepare(spec, RunKind.COMPARE, scheduler, Listener(), stop))
    scheduler.measure(folder, Listener(), stop)
    return folder


def outcome_of(world, *arguments, **options):
    folder = measure(world, *arguments, **options)
    return analyse(folder.run, folder.samples)
