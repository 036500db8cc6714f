"""What `versus verify` holds engines against: the record that an export's manifest has of the builds that passed."""

from versus.base.record import Record
from versus.config.metrics import GPU_MEMORY, INTERFACE, SIZE, Metric, Phase
from versus.models.port import Port
from versus.targets.target import Product

MANIFEST = "manifest"
"""The id of a verification's baseline, which is a record and is never run."""
MANIFEST_FORMAT = 1
"""The format of the `manifest.json` that `versus export` writes and `versus verify` reads."""


def is_verified(metric: Metric) -> bool:
    """Whether a verification judges a metric. GPU memory is read from the whole GPU, which may be serving."""
    return metric in (SIZE, INTERFACE) or (metric.phase is Phase.RUN and metric is not GPU_MEMORY)


class Figure(Record):
    """One metric's values over the builds that a review judged."""

    typical: float
    worst: float

    def reference(self, metric: Metric, margin: float) -> float:
        """The value that an engine is held against: the worst that passed, but within one margin of the typical.

        The engine is measured on another day, so the spread among the judged builds must not count against it. The cap
        keeps one disturbed sample from excusing a slow engine.
        """
        if metric.higher_is_better:
            return max(self.worst, self.typical / metric.limit(margin))
        return min(self.worst, self.typical * metric.limit(margin))


class MeasuredOn(Record):
    """The figures that a review measured of one build, on one model of GPU."""

    gpu: str | None
    figures: dict[str, dict[str, Figure]] = {}
    """The figures by the name of the workload, and then by the name of the metric."""


class Expected(Record):
    """All that a manifest says of the engine of one exported build. An older manifest leaves some of it empty."""

    interface: list[Port] = []
    binding_order: list[str] = []
    """The names of the inputs and outputs by index, if all the judged engines had the same order."""
    output_errors: dict[str, float] = {}
    """The largest distance of the judged engines from the referee, for each output by its own measure."""
    scores: dict[str, float] = {}
    """The lowest score of the judged engines, by the name of the workload."""
    shapes: dict[str, dict[str, list[list[int]]]] = {}
    """For each profile and input: the minimum, optimum and maximum shape, and the one that was timed."""
    measured: list[MeasuredOn] = []

    def on(self, gpu: str | None) -> MeasuredOn | None:
        """The figures that were measured on this model of GPU, or None if the review did not use one."""
        for measured in self.measured:
            if gpu is not None and measured.gpu == gpu:
                return measured
        return None


class Verification(Record):
    """The part of an export's manifest that a run of `versus verify` keeps, so that it can be judged again."""

    product: Product
    versions: list[str]
    """The exact versions on which the builds were judged. There are several only if the run's hosts differed."""
    expected: dict[str, Expected]
    """What is expected of each engine, by the name of its model in the export."""
    left_out: list[str] = []
    """The names of the builds that the export left out, and so has no engine for."""
