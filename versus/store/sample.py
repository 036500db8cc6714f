"""The records in `samples.jsonl`. Each line is one sample: a build of an engine, and the inference that followed."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from versus.base.record import Record, TextEnum
from versus.base.units import MIB
from versus.config.metrics import Phase
from versus.models.model import Point
from versus.models.overflow import Overflow
from versus.models.port import Port
from versus.outputs.records import OutputCheck, OutputDistances

REFEREE = "reference"
"""The target id of the referee: the ONNX Runtime that computes reference outputs for both TensorRT versions."""
GPU_NEIGHBOUR_SIGNS = {
    "other_gpu_processes": 1,
    "other_gpu_bytes": 256 * MIB,
    "other_gpu_change_bytes": 16 * MIB,
    "other_gpu_use_share": 0.1,
}
"""The metrics that reveal another user of the GPU, each with the smallest value that counts.

They are read while no worker of ours runs. Even a bare CUDA context takes more memory than these thresholds.
"""


ReadBack = dict[str, dict[str, bool] | dict[str, str] | bool | int | str | None]


class Status(TextEnum):
    """The way in which a build or an inference ended."""

    OK = "ok"
    PARSE_ERROR = "parse-error"
    BUILD_ERROR = "build-error"
    LOAD_ERROR = "load-error"
    INFER_ERROR = "infer-error"
    CRASH = "crash"
    OUT_OF_MEMORY = "out-of-memory"
    GPU_REJECTED = "gpu-rejected"
    TIMEOUT = "timeout"
    UNSUPPORTED = "unsupported"
    START_ERROR = "start-error"
    """The worker failed because of the machine, such as a full disk, and not because of the model or the release."""


class Stage(TextEnum):
    """The steps that a worker process goes through to build and run an engine, in order."""

    START = "start"
    IMPORT = "import"
    BUILDER = "builder"
    PARSE = "parse"
    SETTINGS = "settings"
    BUILD = "build"
    CUDA = "cuda"
    LOAD = "load"
    CONTEXT = "context"
    BUFFERS = "buffers"
    FIRST_RUN = "first_run"
    INFER = "infer"
    SOAK = "soak"
    PROFILE = "profile"

    @property
    def phase(self) -> Phase:
        if self in _BUILD_STAGES:
            return Phase.BUILD
        return Phase.RUN


_BUILD_STAGES = (Stage.START, Stage.IMPORT, Stage.BUILDER, Stage.PARSE, Stage.SETTINGS, Stage.BUILD)


class Purpose(TextEnum):
    """The reason why a sample was taken: to be timed, to test a target, to fill a timing cache, or to diagnose."""

    TIMED = "timed"
    CANARY = "canary"
    PRIMING = "priming"
    DIAGNOSTIC = "diagnostic"


class Diagnostic(TextEnum):
    """The kinds of sample that are taken to explain a result, and that are not counted among the timings."""

    VERBOSE = "verbose"
    SOAK = "soak"
    PROFILE = "profile"
    DETAILED_PROFILE = "detailed-profile"
    """A per-layer profile of an engine that was specially built to report the ONNX nodes in each fused layer."""
    OUTPUTS = "outputs"
    RANGES = "ranges"
    """A run on ONNX Runtime that looks for values too large for FP16. It has the id of the build with wrong outputs."""
    CUT = "cut"
    """A timed sample that was cut short because the run's time budget ran out."""
    OUTRUN = "outrun"
    """A build that `versus tune` ended, because it had already taken longer than the best one."""
    FAULT = "fault"
    """A timed sample that failed because of the machine, and so does not count."""


class Node(NamedTuple):
    name: str
    operator: str


class LayerCost(Record):
    """The build time and the number of tactics that a verbose log shows for one layer or one builder backend."""

    seconds: float
    tactics: int


class SoakPoint(Record):
    """One measurement of a soak, which runs an engine for a long time to see whether its latency drifts."""

    run: int
    at: float
    """Seconds since the soak began."""
    latency: float
    sm_mhz: int | None = None
    power_state: int | None = None
    throttled: list[str] | None = None
    """The driver's reasons for throttling the GPU's clock, or None if there is no GPU to ask."""


class LeftOut(TextEnum):
    """The reason why a sweep, which runs an engine at several shapes of its profile, did not test a shape."""

    TOO_LARGE = "too-large"
    TOO_SLOW = "too-slow"
    BASELINE_FAILS = "baseline-fails"
    IMPOSSIBLE = "model-cannot-run"
    """The model itself does not take that shape, which is no fault of any release."""
    TELLS_NOTHING = "tells-nothing"
    """The outputs at that shape were constant or otherwise uninformative, so comparing them proves nothing."""


class ShapeRun(Record):
    """The result of running an engine once, untimed, at one input shape of its optimization profile."""

    point: Point
    left_out: LeftOut | None = None
    status: Status = Status.OK
    stages: dict[Stage, Status] = {}
    """The status of each stage that the worker entered. It is filled in only if the run failed."""
    error: str = ""
    seconds: float = 0
    """The time that the worker took for all the shapes that it ran together with this one."""
    limit_seconds: float | None = None
    output_check: OutputCheck | None = None

    @property
    def why_untested(self) -> LeftOut | None:
        """The reason why this run of a baseline gives a candidate nothing to be compared with, or None if it does."""
        if self.status is Status.OK:
            return self.left_out
        if self.status is Status.TIMEOUT:
            return LeftOut.TOO_SLOW
        return LeftOut.BASELINE_FAILS


class Scored(Record):
    """The details of scoring an engine's outputs with the user's function. The score itself is among the metrics."""

    samples: int
    """The number of the user's input samples that fit the optimization profile."""
    error: str = ""
    """The reason why no score could be computed, if none was."""
    of_referee: float | None = None
    """The score of ONNX Runtime's outputs for the same inputs."""


class Details(Record):
    """Everything that a sample records besides its status and its numeric metrics."""

    read_back: ReadBack = {}
    """The settings as the builder reported them, by name."""
    interface: list[Port] = []
    """The inputs and outputs of the network, as the ONNX parser made them."""
    binding_order: list[str] = []
    """The names of the loaded engine's inputs and outputs, by index. Empty if the engine was not loaded to see them."""
    engine_digest: str | None = None
    repeats_cache: bool = False
    """Whether an earlier sample was built from the same timing cache, and so with the same tactics."""
    is_loaded: bool = False
    """Whether the engine came from a file. All such samples of a side are runs of one build."""
    refused_cache: bool = False
    """Whether the release did not take the timing cache that it was given, and so started from an empty one."""
    saved_cache_bytes: int | None = None
    """The size of the timing cache that the build saved, if it saved one."""
    phases: dict[str, float] | None = None
    """The seconds that the builder spent in each of its phases. Only a verbose build records them."""
    backends: dict[str, LayerCost] = {}
    timed_layers: dict[str, LayerCost] = {}
    nodes: list[Node] = []
    """The model's ONNX nodes, so that layers and errors can be traced to nodes without the model's file."""
    limit_seconds: float | None = None
    """The time limit that the worker exceeded, if it timed out."""
    output_check: OutputCheck | None = None
    outputs: OutputDistances | None = None
    """The differences between outputs as folders of format 1 stored them, in place of `output_check`."""
    score: Scored | None = None
    shapes: dict[str, ShapeRun] = {}
    """The untimed runs at other shapes of the profile, keyed by label. Only a build's first samples have any."""
    overflow: Overflow | None = None
    soak: list[SoakPoint] = []
    layers: dict[str, float] = {}
    """The seconds that each layer takes in one inference, keyed by the layer's name."""
    layer_nodes: dict[str, list[str]] = {}
    """The names of the ONNX nodes in each layer, if the engine reports them."""


class WorkloadRun(Record):
    """The result of running an engine in one named way, such as at one profile, in a process of its own."""

    status: Status
    stages: dict[Stage, Status]
    error: str = ""
    metrics: dict[str, float] = {}
    details: Details = Details()


class Sample(Record):
    """The result of building one engine on one target, and of running it if inference was asked for."""

    format: int
    """The format version of this line. A resumed run keeps the lines that an older release wrote, so lines differ."""
    slot: str
    host: str
    gpu: str | None = None
    target: str
    model: str
    case: str
    build: str
    segment: int
    round: int
    purpose: Purpose
    step: Diagnostic | None = None
    time: float
    status: Status
    stages: dict[Stage, Status] = {}
    error: str = ""
    signal: str | None = None
    errors: list[str] = []
    warnings: list[str] = []
    metrics: dict[str, float] = {}
    details: Details = Details()
    log: str | None = None
    profile_runs: dict[str, WorkloadRun] = {}
    """The results of named workloads. If there are any, the fields above describe only the build and any failure."""

    @property
    def ok(self) -> bool:
        return self.status is Status.OK

    @property
    def ran_every_shape(self) -> bool:
        """Whether the sample succeeded, and its engine also failed at none of the other shapes that were tried."""
        if not self.ok:
            return False
        for workload_sample in self.by_workload().values():
            for shape_run in workload_sample.details.shapes.values():
                if shape_run.status is not Status.OK:
                    return False
        return True

    @property
    def is_reused(self) -> bool:
        """Whether --reuse copied this sample from an earlier run."""
        return self.segment < 0

    @property
    def stage(self) -> Stage:
        """The last stage that the worker entered."""
        return next(reversed(self.stages), Stage.START)

    def under(self, workload: str | None) -> "Sample":
        """Returns the sample as it would be if its engine had run only the workload of this name."""
        run = self.profile_runs.get(workload or "")
        if not run:
            return self
        return self.model_copy(update={**dict(run), "metrics": self.metrics | run.metrics, "profile_runs": {}})

    def at(self, shape: str) -> "Sample | None":
        """Returns the sample as it would be if its engine had run only this shape, or None if the shape was not run."""
        run = self.details.shapes.get(shape)
        if run is None or run.left_out:
            return None
        stages = self.stages
        if run.stages:
            build_stages = {stage: status for stage, status in self.stages.items() if stage.phase is Phase.BUILD}
            stages = build_stages | run.stages
        changes = {
            "status": run.status,
            "stages": stages,
            "error": run.error,
            "errors": [],
            "metrics": self.metrics | {"infer_seconds": run.seconds},
            "details": Details(output_check=run.output_check, limit_seconds=run.limit_seconds),
        }
        return self.model_copy(update=changes)

    def by_workload(self) -> dict[str, "Sample"]:
        """Splits the sample into one for each named workload. A sample without any is returned under the name ""."""
        if not self.profile_runs:
            return {"": self}
        return {name: self.under(name) for name in self.profile_runs}

    def line(self) -> str:
        return self.model_dump_json(exclude_defaults=True) + "\n"


def read_back_of(samples: Iterable[Sample]) -> ReadBack:
    """The builder settings that were read back in the first of one side's samples that got so far."""
    return next((sample.details.read_back for sample in samples if sample.details.read_back), {})


def had_gpu_neighbour(metrics: Mapping[str, float]) -> bool:
    """Whether another process used the GPU. A container cannot list such processes, but sees their memory and load."""
    return any(metrics.get(name, 0) >= least for name, least in GPU_NEIGHBOUR_SIGNS.items())
