"""Sends probe, build and inference requests to the supervisor process of one running TensorRT installation."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from versus.base.errors import TargetError
from versus.base.record import short_hash
from versus.config.output_rules import OutputRule
from versus.config.spec import Sampling
from versus.inputs.feeds import Feeds, InputSet
from versus.inputs.sweep_feeds import points_to_sweep, write_feeds_at, write_sweep_feeds
from versus.measure.status import error_of, status_of, was_crowded_out
from versus.measure.wire import BuildRequest, DescribeRequest, End, InferRequest, Mode, ProbeRequest, Reply, Request
from versus.models.model import Model, Point
from versus.plan.case import Build
from versus.plan.workloads import Workload
from versus.runtimes import scratch
from versus.runtimes.connection import Connection
from versus.store.run import Environment
from versus.store.sample import Status
from versus.targets.capabilities import expected
from versus.targets.target import Product, Target, numbers

ENGINE = "engine"
"""The file name, in the worker's folder, of an engine that the next build may overwrite."""
WARM_CACHE = "warm.cache"
"""The file name, in the worker's folder, of the timing cache that the next build with a warm cache starts from."""
NEW_CACHE = "new.cache"
"""The file name, in the worker's folder, of the timing cache that the latest build saved."""
_PROBE_SECONDS = 600
_SET_BY_IMAGES = ("CUDA_VERSION", "CUDNN_VERSION")
"""Variables that are trusted only inside a container. On a host they may describe some other installation."""


@dataclass(frozen=True)
class Task:
    """A planned build, together with the model and the options that are needed to build and run its engine."""

    build: Build
    model: Model
    sampling: Sampling
    workloads: Sequence[Workload] = ()
    """The ways in which the engine is run. If there are none, the engine is only built."""
    output_rules: Sequence[OutputRule] = ()
    is_brief: bool = False
    """Whether nobody reads the engine's speed, so that it needs to run only a few times."""

    def by_process(self) -> dict[str, "Task"]:
        """Splits the task by workload name. Workloads that have the same name run in the same worker process."""
        workloads_by_name: dict[str, list[Workload]] = {}
        for workload in self.workloads:
            workloads_by_name.setdefault(workload.name, []).append(workload)
        return {name: replace(self, workloads=workloads) for name, workloads in workloads_by_name.items()}

    def without_repeats(self) -> "Task":
        """Returns the task without the workloads that only run another workload's inputs again."""
        return replace(self, workloads=[workload for workload in self.workloads if not workload.is_a_repeat])

    @property
    def workload(self) -> Workload:
        """The main workload of a task that `by_process` returned. The task's other workloads use the same inputs."""
        return self.workloads[0]


class OpenTarget:
    """A running TensorRT or ONNX Runtime installation, which builds and runs models on request."""

    def __init__(
        self,
        target: Target,
        connection: Connection,
        memory_limit: int | None,
        wants_gpu: Callable[[Product], bool],
        canary: Task | None,
    ) -> None:
        """Probes the target. If it turns out to be a product that needs no GPU here, it gets none.

        The probe's process goes on to build the canary, since creating a builder can take ten seconds.
        """
        self.target, self.connection = target, connection
        self._memory_limit = None if connection.limits_memory else memory_limit
        self._product = target.product
        self._files: set[str] = set()
        """The names of the engines that were made in the worker's folder since the last restart."""
        self._feeds: dict[str, Feeds] = {}
        self._points: dict[str, dict[str, Point]] = {}
        self._sweep_feeds: dict[str, dict[str, Feeds]] = {}
        self._first_build: Reply | None = None
        self.environment = self._probe(wants_gpu, canary)

    def take_first_build(self) -> Reply | None:
        """Returns the reply of the tiny test model that was built during the probe. Later calls return None."""
        reply, self._first_build = self._first_build, None
        return reply

    def _common(self, timeout: float) -> dict[str, Any]:
        """Returns the fields that every request has."""
        # Images differ in these defaults, so both sides are told.
        env = {
            "CUDA_MODULE_LOADING": os.environ.get("CUDA_MODULE_LOADING", "LAZY"),
            "CUDA_CACHE_DISABLE": "1",
            "CUDA_VISIBLE_DEVICES": self.connection.gpu or "",
            "PYTHONUTF8": "1",
        }
        gpu = self.connection.gpu
        return {
            "product": self._product,
            "gpu": gpu,
            "env": env,
            "timeout": timeout,
            "memory_limit": self._memory_limit,
        }

    def _about(self, task: Task) -> dict[str, Any]:
        """Returns the request fields that describe the task's model and settings, and sends its files to the target."""
        build, model = task.build, task.model
        return self._common(task.sampling.timeout_seconds) | {
            "model": self.connection.stage(build.file(model)),
            "plugins": self._plugins(task),
            "settings": build.settings.for_the_worker(),
            "profiles": [model.sizes_at(build.settings.batch, name) for name in model.profiles],
        }

    def _plugins(self, task: Task) -> list[str]:
        """Sends the task's plugin libraries to the target, and returns their paths there."""
        return [self.connection.stage(plugin) for plugin in task.build.plugin_files(task.model)]

    def _to_build(self, task: Task) -> dict[str, Any]:
        """Returns the fields that every build request for this task has."""
        fields = self._about(task)
        calibration_path = None
        if cache := task.build.calibration(task.model):
            calibration_path = self.connection.stage(cache)
        return fields | {
            "needs_profile": task.build.file(task.model).has_selected_outputs,
            "calibration": calibration_path,
            "makes_up_ranges": task.build.makes_up_ranges(task.model),
        }

    def _ask(self, request: Request) -> Reply:
        reply = Reply.model_validate(self.connection.ask(request.model_dump(mode="json")))
        if reply.end is End.TIMEOUT:
            return reply.but(details=reply.details.but(limit_seconds=request.timeout))
        return reply

    def _probe(self, wants_gpu: Callable[[Product], bool], canary: Task | None) -> Environment:
        """Asks the target for its version, features and GPU. Raises if it cannot say."""
        if canary:
            reply = self._ask(BuildRequest(**self._to_build(canary), engine_file=ENGINE, probes=True))
            self._first_build = reply
        else:
            reply = self._ask(ProbeRequest(**self._common(_PROBE_SECONDS)))
        capabilities = reply.capabilities
        if not capabilities and status_of(reply) is Status.GPU_REJECTED:
            capabilities = expected(self.target)
        if not capabilities:
            raise self.cannot_run(reply)
        self._product = capabilities.product
        if self.connection.gpu and not wants_gpu(capabilities.product):
            self.connection.gpu = None
            self._first_build = None
        facts = dict(reply.facts)
        if not self.connection.image:
            for name in _SET_BY_IMAGES:
                facts.pop(name, None)
        if reply.gpu and numbers(reply.gpu.compute_capability) < (8,):
            capabilities = capabilities.but(gpu_has_bf16=False)
        return Environment(
            capabilities=capabilities,
            facts=self.connection.facts | facts,
            variables=reply.variables,
            gpu=reply.gpu if self.connection.gpu else None,
            image=self.connection.image,
        )

    def cannot_run(self, reply: Reply) -> TargetError:
        """Makes the error that says why this target does not work here, with the likeliest fix."""
        status, error = status_of(reply), error_of(reply)
        fix = "run `versus doctor` with the same targets, and check that `nvidia-smi` works"
        if status is Status.OUT_OF_MEMORY:
            fix = "raise --memory-limit, or free some memory"
        elif status is Status.GPU_REJECTED:
            fix = "it does not support this GPU; `versus doctor` names the releases that do"
        elif was_crowded_out(reply):
            fix = "something else is using the GPU: wait for it, or choose another with --gpu"
        elif "have loaded the library" in error:
            fix = "take that library out of LD_LIBRARY_PATH and LD_PRELOAD, or install the bindings that go with it"
        elif "cannot import" in error:
            fix = "install it there, or name another target"
        elif reply.end is End.DISK or "space" in error or "quota" in error:
            fix = "free some disk space; VERSUS_CACHE moves the folder that workers write to"
        return TargetError(f"{self.connection.name} cannot run here: {error}\n  {fix}")

    def restart(self) -> None:
        self.connection.close()
        self._files.clear()
        self._feeds.clear()
        self._sweep_feeds.clear()
        self.connection.start()

    def holds(self, name: str) -> bool:
        return name in self._files

    def prime(self, task: Task, cache: str | None = None) -> Reply:
        """Builds the task's engine in order to fill a timing cache, which the worker saves as `NEW_CACHE`.

        `cache` is the worker's path of a cache to start from, which is only read.
        """
        return self._ask(BuildRequest(**self._to_build(task), timing_cache=cache, saves_cache_as=NEW_CACHE, prime=True))

    def build(self, task: Task, **wanted: Any) -> Reply:
        """Builds the task's engine. `wanted` are further fields of the `BuildRequest`."""
        cache = None
        if task.build.settings.warm_cache:
            cache = WARM_CACHE
        request = BuildRequest(**self._to_build(task), timing_cache=cache, **wanted)
        reply = self._ask(request)
        if reply.end is End.OK and request.engine_file:
            self._files.add(request.engine_file)
        return reply

    def describe(self, task: Task) -> Reply:
        """Loads the engine file of a side that builds nothing, and asks for its size, interface and profiles."""
        build, model = task.build, task.model
        request = DescribeRequest(
            **self._common(task.sampling.timeout_seconds),
            engine_file=self.connection.stage(build.engine(model)),
            plugins=self._plugins(task),
        )
        return self._ask(request)

    def infer(self, task: Task, mode: Mode, engine_file: str) -> Reply:
        sampling, feeds = task.sampling, self.feeds(task)
        request = self._to_infer(task, mode, engine_file, feeds.path.name, feeds.timed, feeds.sets)
        if mode is Mode.SOAK:
            request = request.but(timeout=request.timeout + (sampling.soak or 0) * sampling.idle_seconds)
        return self._ask(request)

    def sweep(
        self, task: Task, engine_file: str, labels: Sequence[str], *, seconds: float, memory: int, room: int
    ) -> Reply:
        """Runs an engine once at each labelled shape, within `seconds`, `memory` bytes and `room` bytes of outputs."""
        sets = [self.sweep_feeds(task)[label].timed for label in labels]
        request = self._to_infer(task, Mode.OUTPUTS, engine_file, _file_of("sweep", task), sets[0], sets)
        if request.memory_limit:
            memory = min(memory, request.memory_limit)
        return self._ask(request.but(timeout=seconds, memory_limit=memory, output_room=room))

    def _to_infer(
        self, task: Task, mode: Mode, engine_file: str, feeds_file: str, timed: InputSet, sets: list[InputSet]
    ) -> InferRequest:
        file = task.build.file(task.model)
        has_dynamic_input = any(not item.has_fixed_shape or item.could_be_shape_tensor for item in file.inputs)
        return InferRequest(
            **self._about(task),
            mode=mode,
            is_brief=task.is_brief,
            engine_file=engine_file,
            profile=list(task.model.profiles).index(task.workload.profile),
            workloads=list(task.workloads),
            streams=task.workload.streams,
            has_profile=file.has_selected_outputs or has_dynamic_input,
            has_formats=task.build.settings.has_formats,
            feeds_file=feeds_file,
            timed=timed,
            sets=sets,
            soak=task.sampling.soak,
            idle_seconds=task.sampling.idle_seconds,
        )

    def feeds(self, task: Task) -> Feeds:
        """Returns the task's input tensors. The first call writes them and sends them to the worker's folder."""
        model, batch, profile = task.model, task.build.settings.batch, task.workload.profile
        name = _file_of("inputs", task)
        if name not in self._feeds:
            with scratch.temporary() as folder:
                feeds = write_feeds_at(
                    model, task.build.file(model), batch, profile, model.run_at.get(profile), folder / name
                )
                self.connection.put(name, feeds.path)
            self._feeds[name] = feeds
        return self._feeds[name]

    def points(self, task: Task) -> dict[str, Point]:
        """Returns the shapes of the profile to try besides those of the task's own inputs, keyed by their labels."""
        name = _file_of("sweep", task)
        if name not in self._points:
            batch, profile = task.build.settings.batch, task.workload.profile
            self._points[name] = points_to_sweep(task.model, batch, profile, self.feeds(task).sets)
        return self._points[name]

    def sweep_feeds(self, task: Task) -> dict[str, Feeds]:
        """Returns input tensors for each shape from `points` that is not too large. The first call sends them."""
        model, build, name = task.model, task.build, _file_of("sweep", task)
        if name not in self._sweep_feeds:
            with scratch.temporary() as folder:
                feeds = write_sweep_feeds(
                    model,
                    build.file(model),
                    build.settings.batch,
                    task.workload.profile,
                    self.points(task),
                    folder / name,
                )
                self.connection.put(name, folder / name)
            self._sweep_feeds[name] = feeds
        return self._sweep_feeds[name]


def _file_of(kind: str, task: Task) -> str:
    build = task.build
    return f"{kind}-{short_hash(task.model.name, build.file_key, build.settings.batch, task.workload.profile)}"
