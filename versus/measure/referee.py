"""The referee: ONNX Runtime on this machine's CPU, which computes reference outputs and a model's inner tensors."""

import sys
import uuid
from collections.abc import Sequence
from pathlib import Path

from versus.base.arrays import Array
from versus.base.record import short_hash
from versus.config.settings import Settings
from versus.config.spec import Sampling
from versus.measure.open_target import OpenTarget, Task
from versus.measure.output_store import OutputStore
from versus.measure.wire import Mode
from versus.models.inspection import inspect
from versus.models.model import Model
from versus.plan.case import Build
from versus.plan.workloads import Workload
from versus.store.sample import REFEREE
from versus.targets.target import Origin, Product, Target

TARGET = Target(id=REFEREE, asked=REFEREE, origin=Origin.PYTHON, source=sys.executable, product=Product.ORT)


def build_of(model: Model, batch: int | None = None) -> Build:
    """Returns the `Build` record under which ONNX Runtime's runs of a model are stored. Nothing is really built."""
    name = f"{REFEREE}-{short_hash(model.name, batch)}"
    settings = Settings(batch=batch)
    return Build(id=name, target=REFEREE, model=model.name, case=name, settings=settings)


def tap_of(model: Model, path: Path) -> Model:
    """Returns a model that gets the same inputs as `model`, but runs the file `path`, which exposes inner tensors."""
    # With the inputs as the whole model has them, the same values are generated.
    file = inspect(path).but(inputs=model.file.inputs)
    name = f"tap-{uuid.uuid4().hex}"
    return model.but(name=name, file=file, plugins=[], calibration=None, target_calibrations={}, timing_caches={})


class Referee:
    """Runs models on ONNX Runtime, and reads their outputs back as arrays."""

    def __init__(self, target: OpenTarget, outputs: OutputStore) -> None:
        self._target, self._outputs = target, outputs

    def values(self, model: Model, profile: str, sampling: Sampling, sets: Sequence[int]) -> list[list[Array]]:
        """Runs a model, and returns each output's arrays for the sets of inputs whose indices are in `sets`.

        An index past the last set is ignored. The result is empty if ONNX Runtime cannot run the model.
        """
        reply = self._target.infer(Task(build_of(model), model, sampling, [Workload(profile)]), Mode.OUTPUTS, "")
        if not reply.saved_outputs:
            return []
        return self._outputs.read(self._target, reply.saved_outputs, sets)
