"""The records in `run.json`. A change that breaks old folders needs a new FORMAT, and a step in migration.py."""

import os
import uuid
from collections.abc import Mapping, Sequence
from datetime import date
from functools import cached_property

from pydantic import Field

from versus.base.record import Record, TextEnum
from versus.config.placement import Placement, Shard
from versus.config.spec import Spec, Terms
from versus.models.model import Attachment, Model
from versus.models.request import script_and_function
from versus.plan.case import Build, Case
from versus.plan.side import as_found
from versus.plan.timing_caches import cache_choice
from versus.store.place import Place
from versus.store.reduction import Reduction
from versus.targets.capabilities import Capabilities, Offers
from versus.targets.hardware import Gpu
from versus.targets.target import Target

FORMAT = 4


class Environment(Record):
    """The TensorRT version, features, GPU and container image that a target was found to have when it started."""

    capabilities: Capabilities
    facts: dict[str, str] = {}
    gpu: Gpu | None = None
    image: str | None = None
    """The id of the container image, if the target ran in a container."""
    variables: dict[str, str] | None = None
    """A digest of each environment variable that may change a build. None where they were not recorded."""

    def identity(self, any_such_gpu: bool = False) -> dict[str, str | None]:
        """Returns the facts that must stay the same for samples to be comparable, keyed by their names in messages.

        With `any_such_gpu`, two GPUs of the same model count as the same.
        """
        facts = {"version": self.capabilities.full_name, "image": self.image, "GPU": None, "driver": None}
        if self.gpu:
            facts["driver"] = self.gpu.driver
            facts["GPU"] = f"{self.gpu.name} ({self.gpu.uuid})"
            if any_such_gpu:
                facts["GPU"] = self.gpu.name
        return facts

    def changed_variables(self, now: "Environment") -> list[str]:
        """Names the environment variables that are set, unset or different in `now`, compared with this record."""
        if self.variables is None or now.variables is None:
            return []
        names = self.variables.keys() | now.variables.keys()
        return sorted(name for name in names if self.variables.get(name) != now.variables.get(name))


def offers_of(environments: Mapping[str, Environment]) -> Offers:
    """The features that each target was found to have, by its id."""
    return {name: environment.capabilities for name, environment in environments.items()}


class KeptEngine(Record):
    """An engine file that --keep-engines saved in the run folder."""

    file: str
    """The path of the engine, relative to the run folder."""
    sha256: str
    size: int
    built_in: tuple[int, float] | None = None
    """The `round` and `time` of the sample that built the engine.

    Older folders have None. Their engine is from the first sample that ran every shape.
    """


class KeptCache(Record):
    """A timing cache in the run folder, which a build left or was built from."""

    file: str
    """The path of the cache, relative to the run folder."""
    sha256: str
    size: int
    target: str
    """The id of the target that made the cache. For a candidate that --vs added, it is that of the original target."""
    case: str
    """The `case` of the build that made the cache."""
    suite: str | None = None
    """The id of the suite whose models all build into this cache, or None if it is the cache of one build."""
    began_refused: bool = False
    """Whether the suite's cache began empty because the release did not take the team's file."""
    gave_wrong_outputs: bool = False
    """Whether the build gave wrong outputs with a warm cache. This cache then serves only its further rounds."""


class GpuShare(Record):
    """The GPU and the CPU cores that one slot may use, when a host divides its cases among several GPUs."""

    of: str
    """The id of the slot that stands for the whole host."""
    index: str
    uuid: str
    cores: list[int]


class Slot(Record):
    """The part of a run that one machine and GPU measure. Samples are only ever paired within a slot."""

    id: str
    host: str
    address: str | None = None
    """The address that was given to --host, or None for the local machine."""
    roaming: bool = False
    """Whether a scheduler such as Slurm picks the machine, so that a resumed run may get another of the same kind."""
    shard: Shard | None = None
    targets: list[str]
    models: list[str]
    environments: dict[str, Environment] = {}
    pairings: list[Case] = []
    """The cases that are planned for this slot. The list is empty until the targets have been probed."""
    engines: dict[str, KeptEngine] = {}
    """The engines that --keep-engines saved, keyed by the id of their build."""
    caches: dict[str, KeptCache] = {}
    """The timing cache of each build that has one, keyed by the build's id."""
    segments: int = 0
    """The number of times that measuring has begun: once at the start, and once for each resume."""
    waited: bool = False
    """Whether measuring had to wait for another versus process to finish with the machine."""
    referee_error: str | None = None
    """The reason why ONNX Runtime, which computes the reference outputs, could not be installed or started."""
    error: str | None = None
    """The error that stopped the latest attempt to measure this slot, if there was one."""
    comparison_count: int | None = None
    """The `comparison_count` of the slot's original run, if that run was joined with runs of other models."""
    skipped: bool = False
    """Whether the slot was given up: a bisection step whose release cannot run, or a GPU that the run does without."""
    is_shared_out: bool = False
    """Whether this slot stands for a host that hands its cases out to a slot for each GPU.

    `pairings` then holds only the cases that no GPU has taken yet.
    """
    share: GpuShare | None = None
    """The GPU and CPU cores of this slot, if it is one of several that divide a host's cases among them."""

    @classmethod
    def new(
        cls, targets: Sequence[Target], models: Sequence[str], address: str | None = None, shard: Shard | None = None
    ) -> "Slot":
        """Makes a slot with a new id. With `shard`, it gets only that shard's part of the models."""
        if shard:
            models = models[shard.number - 1 :: shard.total]
        return cls(
            id=uuid.uuid4().hex[:8],
            host=address or os.uname().nodename,
            address=address,
            shard=shard,
            targets=[target.id for target in targets],
            models=list(models),
        )

    @property
    def lacks_plan(self) -> bool:
        """Whether the slot's cases have yet to be planned."""
        return not (self.pairings or self.skipped or self.is_shared_out or self.share)

    @property
    def place(self) -> str | None:
        """The host and GPU of the slot, as a label that tells it from others that are measured at the same time."""
        if not self.share:
            return self.address
        if self.address:
            return f"GPU {self.share.index} of {self.address}"
        return f"GPU {self.share.index}"

    @property
    def gpu(self) -> Gpu | None:
        for environment in self.environments.values():
            if environment.gpu:
                return environment.gpu
        return None


class RunKind(TextEnum):
    COMPARE = "compare"
    BISECT = "bisect"
    REDUCE = "reduce"
    JOINED = "joined"
    """A run that `versus report` merged from several others."""


class Run(Record):
    """Everything that is stored about a run except its samples: the request, the models, and each machine's plan."""

    format: int = FORMAT
    versus: str
    """The version of versus that started the run."""
    created: str
    kind: RunKind = RunKind.COMPARE
    spec: Spec
    models: list[Model]
    comparison_count: int
    """Cases × candidates × hosts, over all shards. The risk of a false NO-GO is divided among these."""
    slots: list[Slot]
    reduction: Reduction | None = None
    place: Place | None = None
    """Where the run's files lie. In `run.json` it is where they lay, and formats 1 to 3 did not record it."""
    judged_on: date = Field(default_factory=date.today, exclude=True)
    """The day on which the run was opened, which decides whether `[[accept]]` entries have expired. Never stored."""

    @property
    def targets(self) -> list[Target]:
        return self.spec.targets

    @property
    def spans_hosts(self) -> bool:
        return len({slot.host for slot in self.slots}) > 1

    @property
    def host_slots(self) -> list[Slot]:
        """The slots that stand for a whole host. The slots for the single GPUs of a multi-GPU host are left out."""
        return [slot for slot in self.slots if not slot.share]

    def gpu_slots(self, host: Slot) -> list[Slot]:
        return [slot for slot in self.slots if slot.share and slot.share.of == host.id]

    def placement_of(self, slot: Slot) -> Placement:
        """Returns the options that say where the run measures, narrowed to this slot's GPU if the run uses several."""
        placement = self.spec.placement
        if not placement.gpus:
            return placement
        # The slot of a whole host uses the first of the host's GPUs.
        for gpu_slot in (slot, *self.gpu_slots(slot)):
            if gpu_slot.share:
                return placement.but(gpus=[], gpu=gpu_slot.share.index)
        return placement.but(gpus=[], gpu=None)

    @cached_property
    def _models(self) -> dict[str, Model]:
        return {model.name: model for model in self.models}

    def case_count_in(self, slot: Slot) -> int:
        """Returns the number of comparisons among which the risk of a false NO-GO is divided, for this slot's cases."""
        return slot.comparison_count or self.comparison_count

    def model(self, name: str) -> Model:
        return self._models[name]

    @property
    def has_private_part_inputs(self) -> bool:
        """Whether the run's model is a subgraph whose inputs were computed from the user's data, and so not stored."""
        reduction = self.reduction
        if not reduction or not reduction.finding:
            return False
        return bool(reduction.source.input_files and reduction.finding.nodes)

    def models_on_disk(self) -> list[Model]:
        """Returns the run's models, without any input files that were left unstored for privacy."""
        if self.has_private_part_inputs:
            return [model.but(input_files=[]) for model in self.models]
        return self.models

    def target(self, name: str) -> Target:
        return next(target for target in self.targets if target.id == name)

    def environment(self, target: str) -> Environment | None:
        """Returns the target's environment from the first slot that probed it, or None if no slot has."""
        for slot in self.slots:
            if target in slot.environments:
                return slot.environments[target]
        return None

    def found(self, target: str) -> str | None:
        """Returns the version that the target reported when it was probed, or None if it has not been probed."""
        environment = self.environment(target)
        if not environment:
            return None
        return environment.capabilities.version

    def as_found(self, target: str) -> Target:
        """Returns the target, with the product and version that it reported if it has been probed."""
        environment = self.environment(target)
        if not environment:
            return self.target(target)
        return as_found(self.target(target), environment.capabilities)

    def installation(self, target: str) -> str:
        """Returns the id of the target itself, or of the one that --vs copied it from."""
        return self.target(target).varies or target

    def cache_choice(self, build: Build) -> Attachment | str:
        """Returns the team's file that a warm build is to start from, or else `OWN_CACHE` or `SHARED_CACHE`."""
        return cache_choice(self.model(build.model), self.as_found(build.target))

    def score_identity(self, model: str) -> object:
        """Returns a value that is equal for two runs if they score the model with the same function.

        A script is identified by its contents and the function's name, so its path does not matter.
        """
        score = self.spec.terms_for(model).sampling.score or ""
        script = self.model(model).score_script
        if not script:
            return score
        _, function_name = script_and_function(score)
        return script.digest, function_name

    def terms_for(self, model: str, target: str) -> Terms:
        """Returns the settings, sampling and rules of a model on a target. The candidate's rules judge a case."""
        if not self.spec.overrides:
            return self.spec.terms_for(model, None)
        return self.spec.terms_for(model, self.as_found(target))
