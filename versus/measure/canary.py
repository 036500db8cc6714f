"""The canary: a tiny model that any working TensorRT can build, which tells a broken machine from a failing model."""

from versus.base.units import GIB
from versus.config.settings import Settings
from versus.config.spec import Sampling
from versus.measure.open_target import Task
from versus.models import shapes, starter
from versus.models.inspection import inspect
from versus.models.model import ONLY_PROFILE, Model
from versus.models.request import ShapeRequest
from versus.plan.case import Build
from versus.plan.workloads import Workload

_CANARY_SECONDS = 600


def canary_model() -> Model:
    file = inspect(starter.generated("canary"))
    sizes = shapes.resolve("canary", file.inputs, ShapeRequest()).sizes
    return Model(name="canary", file=file, source=file.path, profiles={ONLY_PROFILE: sizes})


def canary_task(model: Model, target: str, infer: bool) -> Task:
    """Returns the task of building the canary on a target and, with `infer`, of running its engine."""
    build = Build(id="canary", target=target, model="canary", case="canary", settings=Settings(workspace=GIB))
    workloads = []
    if infer:
        workloads.append(Workload())
    return Task(build, model, Sampling(timeout_seconds=_CANARY_SECONDS), workloads, is_brief=True)
