"""What `run.json` and `samples.jsonl` hold. A change that breaks old folders needs a new FORMAT and a migration."""

from typing import Any, Literal

from versus.models.model import Model
from versus.options import Options
from versus.plan.planner import Pairing
from versus.plan.rules import Rules
from versus.record import Record
from versus.targets.capabilities import Capabilities
from versus.targets.target import ENGINE_NAMES, Target

FORMAT = 1
REFERENCE = "reference"
"""The target id of ONNX Runtime as the referee of outputs."""
Purpose = Literal["timed", "canary", "priming", "diagnostic"]


class Gpu(Record):
    index: int
    uuid: str
    name: str
    driver: str
    compute_capability: str
    persistence: bool | None = None
    max_sm_mhz: int | None = None


class Environment(Record):
    """What a target turned out to be."""

    capabilities: Capabilities
    facts: dict[str, str] = {}
    gpu: Gpu | None = None
    image: str | None = None
    """The image's id, where it ran in Docker."""

    @property
    def product(self) -> str:
        return f"{ENGINE_NAMES[self.capabilities.engine]} {self.capabilities.version}"


class Slot(Record):
    """The part of a run that one machine and GPU measure. Samples are only ever paired within a slot."""

    id: str
    host: str
    address: str | None = None
    """What was given to --host."""
    shard: tuple[int, int] | None = None
    targets: list[str]
    models: list[str]
    environments: dict[str, Environment] = {}
    pairings: list[Pairing] = []
    segments: int = 0
    notes: list[str] = []
    error: str | None = None
    """Why its last segment ended early."""
    skipped: bool = False
    """A step of a bisection whose release cannot run."""

    @property
    def gpu(self) -> Gpu | None:
        return next((found.gpu for found in self.environments.values() if found.gpu), None)


class Run(Record):
    format: int = FORMAT
    versus: str
    created: str
    kind: Literal["compare", "bisect", "joined"] = "compare"
    options: Options
    rules: Rules
    targets: list[Target]
    models: list[Model]
    cases: int
    """Cases × candidates × hosts, over all shards: what the risk of a false NO-GO is shared among."""
    inputs_digest: str | None = None
    slots: list[Slot]

    @property
    def spans_hosts(self) -> bool:
        return len({slot.host for slot in self.slots}) > 1

    def model(self, name: str) -> Model:
        return next(model for model in self.models if model.name == name)

    def target(self, name: str) -> Target:
        return next(target for target in self.targets if target.id == name)

    def environment(self, target: str) -> Environment | None:
        return next((slot.environments[target] for slot in self.slots if target in slot.environments), None)

    def found(self, target: str) -> str | None:
        environment = self.environment(target)
        return environment.capabilities.version if environment else None


class Sample(Record):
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
    step: str = ""
    """Which diagnostic: verbose, soak, profile, outputs, or a fault of the machine."""
    time: float
    status: str
    """ok, parse-error, build-error, load-error, infer-error, crash, out-of-memory, gpu-rejected, timeout, unsupported,
    or start-error (the machine's fault)."""
    stages: dict[str, str] = {}
    error: str = ""
    signal: str | None = None
    errors: list[str] = []
    warnings: list[str] = []
    metrics: dict[str, float] = {}
    details: dict[str, Any] = {}
    log: str | None = None

    @property
    def ok(self) -> bool:
        return self.status == "ok"

    @property
    def stage(self) -> str:
        """The last stage that was entered."""
        return next(reversed(self.stages), "start")
