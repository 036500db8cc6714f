"""The requests to a worker process and its replies. The worker uses plain JSON, which these records validate."""

from typing import Any, Literal

from versus.base.record import Record, TextEnum
from versus.inputs.feeds import InputSet, TensorAt
from versus.models.model import Profile
from versus.plan.workloads import Workload
from versus.store.sample import GPU_NEIGHBOUR_SIGNS, Details, LayerCost, Stage
from versus.targets.capabilities import Capabilities
from versus.targets.hardware import Gpu
from versus.targets.target import Product

OUTPUTS_FILE = "outputs"


class Request(Record):
    """The fields that every request to a worker has."""

    product: Product | None
    """The library to use, such as TensorRT or TensorRT-RTX. With None, the worker takes the first that is installed."""
    gpu: str | None
    env: dict[str, str]
    timeout: float
    """The time limit in seconds, which applies to each stage separately."""
    memory_limit: int | None
    verbose: bool = False
    plugins: list[str] = []


class ProbeRequest(Request):
    action: Literal["probe"] = "probe"


class DescribeRequest(Request):
    """Asks what an engine file takes and gives, without running it."""

    action: Literal["describe"] = "describe"
    engine_file: str
    """The path of the engine file, as the worker sees it."""


class _AboutModel(Request):
    model: str
    """The path of the ONNX file, as the worker sees it."""
    settings: dict[str, Any]
    """The builder settings, keyed by the field names of `Settings`. The precision is among the builder flags."""
    profiles: list[Profile]


class BuildRequest(_AboutModel):
    action: Literal["build"] = "build"
    probes: bool = False
    """Whether the worker also reports its version, features and GPU before it builds."""
    engine_file: str | None = None
    """The name under which to save the engine in the worker's folder. With None, the engine is not saved."""
    build_limit: float | None = None
    """The seconds after which to end the build call, if that is sooner than `timeout`."""
    needs_profile: bool = False
    """Whether to add an optimization profile even if no input is dynamic."""
    calibration: str | None = None
    makes_up_ranges: bool = False
    """Whether to set made-up dynamic ranges, as an INT8 build needs if it has no calibration cache or Q/DQ nodes."""
    digest: bool = False
    """Whether to take the engine's checksum."""
    names_nodes: bool = False
    """Whether the engine is to say which ONNX nodes each layer holds. That makes it larger, so it is never timed."""
    timing_cache: str | None = None
    """The file that a build with a warm timing cache starts from. With None, it starts from an empty cache."""
    saves_cache_as: str | None = None
    """The name under which to save the timing cache after the build. A cold build that cannot do so still succeeds."""
    prime: bool = False
    """Whether the build is made to fill a timing cache, so that a miss in the cache must not be an error."""


class Mode(TextEnum):
    """The ways to run an engine: timed, only for its outputs, for a long time, or with a per-layer profiler."""

    STEADY = "steady"
    OUTPUTS = "outputs"
    SOAK = "soak"
    PROFILE = "profile"


class InferRequest(_AboutModel):
    action: Literal["infer"] = "infer"
    mode: Mode
    is_brief: bool
    """Whether the timing loops make only their fewest inferences. Several streams always run for the whole time."""
    engine_file: str
    profile: int
    """The index of the optimization profile to run."""
    workloads: list[Workload]
    """The ways to run the engine. The first is run in the given mode, and the others are only timed."""
    streams: int | None
    """The number of execution contexts that run at once, or None unless several streams are being measured."""
    has_profile: bool
    """Whether the engine may have been built with an optimization profile."""
    has_formats: bool
    """Whether the inputs and outputs may have another layout than the linear one."""
    feeds_file: str
    timed: InputSet
    sets: list[InputSet]
    """The sets of inputs whose outputs are saved."""
    soak: int | None
    output_room: int | None = None
    """The most bytes of outputs to save, when the engine is run at several shapes.

    If this is given, the worker reports after each set of inputs, so a crash does not lose the earlier outputs.
    """
    idle_seconds: float


class Beat(Record):
    """The heartbeat that a worker's supervisor sends about once a second, while a request runs."""

    stage: Stage
    seconds: float
    """The seconds that the worker has spent in its current stage."""
    phase: str | None = None


class End(TextEnum):
    """The way in which a worker process ended."""

    OK = "ok"
    UNSUPPORTED = "unsupported"
    REFUSED = "refused"
    RAISED = "raised"
    DISK = "disk"
    CRASH = "crash"
    TIMEOUT = "timeout"
    OUT_OF_MEMORY = "out-of-memory"


class SavedOutput(Record):
    """One output of an engine, as the worker saved it in its file of outputs."""

    name: str
    values: list[TensorAt | None] | None
    """The output's place in the file for each set of inputs, or None for a set where it was too large to save.

    The whole is None if the output is not a tensor of numbers.
    """
    follows_data: bool = False
    """Whether the output's shape depends on the values of the inputs."""


class Reply(Record):
    """A worker's answer to one request: how it ended, what it logged and what it measured."""

    end: End
    stages: list[Stage]
    """The stages that the worker entered, in order."""
    error: str = ""
    signal: str | None = None
    log: str = ""
    errors: list[str] = []
    warnings: list[str] = []
    metrics: dict[str, float] = {}
    details: Details = Details()
    backends: dict[str, LayerCost] = {}
    timed_layers: dict[str, LayerCost] = {}
    saved_outputs: list[SavedOutput] | None = None
    sets_done: int = 0
    """The number of sets of inputs that the worker finished, when it ran the engine at several shapes."""
    engine_ranges: list[dict[str, list[list[int]]]] = []
    """For each profile of an engine file, the minimum, optimum and maximum shape of each dynamic input, if known."""
    is_over_our_memory_limit: bool = False
    facts: dict[str, str] = {}
    variables: dict[str, str] = {}
    gpu: Gpu | None = None
    capabilities: Capabilities | None = None
    by_workload: dict[str, "Reply"] = {}

    @property
    def stage(self) -> Stage:
        return self.stages[-1]

    def with_runs(self, runs: dict[str, "Reply"]) -> "Reply":
        """Merges this reply of a build with the replies of its engine's runs, which are keyed by workload name."""
        if list(runs) == [""]:
            return self.followed_by(runs[""])
        # Failed runs are merged last, so that the merged reply ends as a failure.
        succeeded = [run for run in runs.values() if run.end is End.OK]
        failed = [run for run in runs.values() if run.end is not End.OK]
        merged = self
        for run in succeeded + failed:
            shared = {name: value for name, value in run.metrics.items() if name in ("wall_seconds", *_DISTURBANCES)}
            merged = merged.but(stages=self.stages).followed_by(run.but(metrics=shared, details=Details()))
        by_workload = {name: self.followed_by(run) for name, run in runs.items()}
        return merged.but(details=self.details, by_workload=by_workload)

    def followed_by(self, ran: "Reply") -> "Reply":
        """Merges this reply of a build with the reply of the separate process that then ran its engine."""
        metrics = ran.metrics | self.metrics
        metrics["wall_seconds"] = self.metrics["wall_seconds"] + ran.metrics["wall_seconds"]
        for name in _DISTURBANCES:
            if name in metrics:
                metrics[name] = max(self.metrics.get(name, 0), ran.metrics.get(name, 0))
        # The build has been through the first stages already. A run that got no further counts as failing at CUDA.
        run_stages = [stage for stage in ran.stages if stage not in (Stage.START, Stage.IMPORT)]
        if not run_stages:
            run_stages = [Stage.CUDA]
        run_details = {name: value for name, value in ran.details if value}
        return ran.but(
            stages=self.stages + run_stages,
            metrics=metrics,
            details=self.details.but(**run_details),
            log=self.log + ran.log,
            errors=self.errors + ran.errors,
            warnings=self.warnings + ran.warnings,
        )


_DISTURBANCES = ("other_cpu_share", *GPU_NEIGHBOUR_SIGNS)
