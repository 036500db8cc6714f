"""Loads the engine file of a side that builds nothing, and says why if the file cannot stand for its model there."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from versus.base.errors import InputError, MachineError
from versus.base.units import count, listing
from versus.config.metrics import SIZE
from versus.measure.open_target import OpenTarget, Task
from versus.measure.status import error_of, ran_out_of_gpu_memory, status_of
from versus.measure.wire import End, Reply
from versus.models.model import Sizes
from versus.models.port import Port
from versus.models.tensors import Input
from versus.store.run import Environment
from versus.store.sample import Details, Stage, Status
from versus.worker.tensor_types import can_convert

_HOST_CODE = re.compile(r"HostCodeAllowed|host[ _]code|host executable code", re.IGNORECASE)
_OTHER_RELEASE = re.compile(
    r"Version tag does not match|not compatible with this version of TensorRT|deserialization call on a newer plan"
)
_OTHER_GPU = re.compile(r"generated on an incompatible device|Platform specific tag mismatch")
_OTHER_MODEL_OF_GPU = re.compile(r"engine plan file across different models of devices")
"""Matches a mere warning. The engine then runs, with kernels that were chosen for another GPU."""
_NO_PLUGIN = re.compile(r"could not find plugin|Cannot find plugin|Cannot deserialize plugin", re.IGNORECASE)


class Unfit(NamedTuple):
    """The reason why an engine file cannot be used, and what the user can do about it."""

    cause: str
    """The end of a sentence that starts with the file's path."""
    fix: str
    may_be_right: bool = False
    """Whether nothing is known against the engine, which versus only declines to run."""


class EngineFiles:
    """Checks each engine file once, and remembers its size and interface for every sample that runs it."""

    def __init__(self, are_judged: bool) -> None:
        """With `are_judged`, the files are what the verdict is about, so an unfit one fails and is no wrong input."""
        self._are_judged = are_judged
        self._as_built: dict[str, Reply] = {}

    def as_built(self, target: OpenTarget, task: Task) -> Reply:
        """Returns the reply that stands in for a build. An unfit file gives a failure, or else InputError."""
        if task.build.id not in self._as_built:
            self._as_built[task.build.id] = self._checked(target, task)
        return self._as_built[task.build.id]

    def _checked(self, target: OpenTarget, task: Task) -> Reply:
        engine = task.build.engine(task.model)
        if engine.problem:
            return _failure(engine.problem, End.REFUSED)
        described = _described(target, task)
        unfit = _why_unfit(described, task, target.environment)
        if not unfit:
            return Reply(
                end=End.OK,
                stages=[Stage.START],
                metrics={SIZE.name: described.metrics[SIZE.name], "wall_seconds": 0},
                details=described.details.but(is_loaded=True),
            )
        if not self._are_judged:
            raise InputError(f"{task.model.name}: {engine.path} {unfit.cause}\n  {unfit.fix}")
        if unfit.may_be_right:
            return _failure(f"{engine.path} {unfit.cause}\n  {unfit.fix}", End.UNSUPPORTED)
        # The fix for a review would be to change the review. Here it is to build again, which the report says.
        return _failure(f"{engine.path} {unfit.cause}", End.REFUSED)


def _failure(message: str, end: End) -> Reply:
    """The reply of a sample whose engine file cannot be used."""
    return Reply(
        end=end,
        stages=[Stage.START, Stage.LOAD],
        error=message.replace("\n  ", ": "),
        metrics={"wall_seconds": 0},
        details=Details(is_loaded=True),
    )


def _described(target: OpenTarget, task: Task) -> Reply:
    """Has a worker load the task's engine file. Raises if the machine keeps that from telling anything of the file."""
    path = task.build.engine(task.model).path
    if not target.connection.gpu:
        raise InputError(
            f"{task.model.name}: {task.build.target} is to load {path}, and an engine loads only on a GPU\n"
            "  use --infer on a machine with the GPU that it was built for, or take engines out of the model's table"
        )
    described = target.describe(task)
    if _is_the_machines_fault(described):
        raise MachineError(
            f"{target.connection.name} could not load {path}: {error_of(described)}\n"
            "  check that `nvidia-smi` works, and that the GPU and the host have memory and time to spare"
        )
    return described


def _is_the_machines_fault(described: Reply) -> bool:
    """Whether loading an engine file failed for a reason that says nothing about the file."""
    if described.end is End.OK:
        return False
    if status_of(described) in (Status.START_ERROR, Status.OUT_OF_MEMORY, Status.TIMEOUT):
        return True
    return ran_out_of_gpu_memory(described)


def _why_unfit(described: Reply, task: Task, environment: Environment) -> Unfit | None:
    """Finds what is wrong with an engine file, from the reply of the worker that loaded it. None means that it fits."""
    gpu = "this GPU"
    if environment.gpu:
        gpu = f"this {environment.gpu.name}"
    is_rejected = status_of(described) is Status.GPU_REJECTED
    if is_rejected or _OTHER_GPU.search(described.log) or _OTHER_MODEL_OF_GPU.search(described.log):
        return Unfit(
            f"was built for another GPU or platform than {gpu}",
            "use the kind of machine that it was built on, or build it again on this one",
        )
    if described.end is not End.OK:
        return _why_it_does_not_load(described, environment.capabilities.full_name)
    return next(_misfits(described, task), None)


def _why_it_does_not_load(described: Reply, release: str) -> Unfit:
    error = error_of(described)
    if _HOST_CODE.search(described.log):
        return Unfit(
            "carries host code, which versus does not run from a file",
            "build it without version compatibility, or with the flag EXCLUDE_LEAN_RUNTIME",
            may_be_right=True,
        )
    if _OTHER_RELEASE.search(described.log):
        return Unfit(
            f"was built by another release than {release} ({error})",
            "name the very release that built it as the target, or build it again with this one",
        )
    if _NO_PLUGIN.search(described.log):
        return Unfit(f"needs a plugin that is not loaded ({error})", "give the plugin's library under plugins")
    if status_of(described) is Status.UNSUPPORTED:
        return Unfit(f"cannot be run by versus ({error})", "test it in another way", may_be_right=True)
    return Unfit(
        f"is damaged, or is no engine of {release} ({error})",
        "give the file whole, as TensorRT wrote it, name the release that built it, or build it again",
    )


def _misfits(described: Reply, task: Task) -> Iterator[Unfit]:
    """Yields each way in which a loaded engine's inputs, outputs or profiles do not fit the model."""
    model, file, ports = task.model, task.build.file(task.model), described.details.interface
    another_model = f"give the engine that was built from {file.path}"
    inputs = {port.name: port for port in ports if port.is_input}
    outputs = [port.name for port in ports if not port.is_input]
    for kind, in_engine, in_model in (
        ("input", list(inputs), [tensor.name for tensor in file.inputs]),
        ("output", outputs, [tensor.name for tensor in file.outputs]),
    ):
        if set(in_engine) != set(in_model):
            names = f"has the {kind}s {listing(in_engine, 12)}, and the model has {listing(in_model, 12)}"
            yield Unfit(names, another_model)
            return
    for tensor in file.inputs:
        if cause := _other_input(inputs[tensor.name], tensor):
            yield Unfit(cause, another_model)
            return
    for port in ports:
        if port.format != "linear" and not task.build.settings.has_formats:
            yield Unfit(
                f"has {port.name} in the format {port.format}, which the model's settings do not ask for",
                "give the model the input_format and output_format that the engine was built with",
            )

    other_shapes = "give the model the shapes that the engine was built for, or build the engine for the model's"
    engine_profiles = described.engine_ranges
    if engine_profiles and len(engine_profiles) < len(model.profiles):
        has = count(len(engine_profiles), "optimization profile")
        yield Unfit(f"has {has}, and the model has {len(model.profiles)}", other_shapes)
        return
    for index, profile in enumerate(model.profiles):
        for name, sizes in model.sizes_at(task.build.settings.batch, profile).items():
            built_for = None
            if engine_profiles:
                built_for = engine_profiles[index].get(name)
            if cause := _other_shapes(inputs[name], built_for, sizes):
                yield Unfit(cause, other_shapes)


def _other_input(port: Port, tensor: Input) -> str | None:
    """Says how an engine's input differs in type or rank from the model's, or returns None if it can be fed alike."""
    # Releases before 9 narrow some types by themselves, which `can_convert` allows.
    if not can_convert(tensor.dtype, port.dtype):
        return f"takes {port.name} as {port.dtype}, and the model as {tensor.dtype}"
    if tensor.dims is not None and port.rank is not None and port.rank != len(tensor.dims):
        return f"takes {port.name} with rank {port.rank}, and the model with rank {len(tensor.dims)}"
    return None


def _other_shapes(port: Port, built_for: list[list[int]] | None, sizes: Sizes) -> str | None:
    """Says which of the model's shapes an engine's input does not take, or returns None if it takes them all."""
    least, _, most = sizes.shapes
    if built_for:
        low, high = built_for[0], built_for[-1]
    elif port.sizes is not None and len(port.sizes) == len(least):
        # Only the fixed axes are known.
        low = [wanted if size is None else size for size, wanted in zip(port.sizes, least, strict=True)]
        high = [wanted if size is None else size for size, wanted in zip(port.sizes, most, strict=True)]
    else:
        return None
    ends = zip(low, least, most, high, strict=False)
    if all(lowest <= smallest and largest <= highest for lowest, smallest, largest, highest in ends):
        return None
    return f"takes {port.name} {_span(low, high)}, and the model is to run {_span(least, most)}"


def _span(low: list[int], high: list[int]) -> str:
    if low == high:
        return f"at {low}"
    return f"from {low} to {high}"
