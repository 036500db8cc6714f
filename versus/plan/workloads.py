"""The ways in which an engine is run.

Only this module, the worker and the code that spells a workload out for another program know what kinds there are. All
else asks a workload what it does.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from statistics import median
from typing import Any

from versus.base.units import count
from versus.config.metrics import GRAPH_LATENCY, LATENCY, OUTPUTS, Metric, Phase
from versus.config.spec import Sampling, Terms
from versus.models.model import ONLY_PROFILE, Model

_ENQUEUE_SHARE = 0.8


@dataclass(frozen=True)
class Workload:
    """One way to run an engine at one optimization profile: plainly, in a CUDA graph or on several streams."""

    profile: str = ONLY_PROFILE
    """The name of the optimization profile."""
    in_a_graph: bool = False
    streams: int | None = None
    """The number of execution contexts that run at once, or None for one inference at a time."""
    is_asked_for: bool = True
    """Whether the user asked for the workload. If not, it counts only where CPU launch time dominates the latency."""

    @property
    def name(self) -> str:
        """The name under which rows and samples hold the workload's results. The usual workload has none."""
        parts = []
        if self.profile:
            parts.append(self.profile)
        if self.streams:
            parts.append(count(self.streams, "stream"))
        return ", ".join(parts)

    @property
    def is_extra(self) -> bool:
        """Whether the workload is optional, so that being unable to run it is no failure.

        It runs after the main workload of the same name, in the same process.
        """
        return self.in_a_graph

    @property
    def is_a_repeat(self) -> bool:
        """Whether the workload only reuses the default workload's inputs, and so gets no extra shapes and no score."""
        return bool(self.streams)

    @property
    def worker_modules(self) -> list[str]:
        """The modules of the worker that this workload needs, beyond those that every workload does."""
        if self.streams:
            return ["multi_stream", "trt_multi_stream", "ort", "machine"]
        return []

    def as_json(self) -> dict[str, str | int | None]:
        """The keys that name the workload of a row in `report.json` and in a manifest."""
        return {"profile": self.profile or None, "streams": self.streams}

    @classmethod
    def from_json(cls, keys: Mapping[str, Any]) -> "Workload":
        """The workload of a row of a manifest, from the keys that `as_json` gave it."""
        return cls(keys.get("profile") or ONLY_PROFILE, streams=keys.get("streams"))

    def asked_for_in(self, sampling: Sampling) -> Sampling:
        """Narrows the sampling options to this workload: a multi-stream run is kept only if this workload is one."""
        return sampling.but(streams=self.streams)

    def measures(self, metric: Metric) -> bool:
        """Whether running this workload gives values of the metric."""
        if self.streams:
            return metric.under_load or metric is OUTPUTS
        return metric.phase is Phase.RUN and metric.in_a_graph == self.in_a_graph and not metric.under_load

    def is_needed(self, sides: Sequence[Sequence[Mapping[str, float]]]) -> bool:
        """Whether a verdict needs the workload, given the metrics of each side's samples."""
        return self.is_asked_for or any(map(is_bound_by_enqueue, sides))


def workloads_of(model: Model, terms: Terms) -> list[Workload]:
    """The ways in which a model's engines are run. There are none without `--infer`.

    Each optimization profile is run plainly, in a CUDA graph unless that is off, and on several streams if asked.
    """
    if not terms.sampling.infer:
        return []
    wants_graph = bool(terms.sampling.cuda_graph) or GRAPH_LATENCY.name in terms.rules.gates
    workloads = []
    for profile in model.profiles:
        workloads.append(Workload(profile))
        if wants_graph or terms.sampling.cuda_graph is None:
            workloads.append(Workload(profile, in_a_graph=True, is_asked_for=wants_graph))
        if terms.sampling.streams:
            workloads.append(Workload(profile, streams=terms.sampling.streams))
    return workloads


def stream_counts(workloads: Iterable[Workload]) -> list[int]:
    """The numbers of streams on which any of the workloads runs, the smallest first."""
    return sorted({workload.streams for workload in workloads if workload.streams})


def is_bound_by_enqueue(metrics: Sequence[Mapping[str, float]]) -> bool:
    """Whether the CPU's enqueueing takes most of the latency. Only a CUDA graph then shows a slower kernel."""
    excesses = []
    for sample in metrics:
        if "enqueue_seconds" in sample and LATENCY.name in sample:
            excesses.append(sample["enqueue_seconds"] - _ENQUEUE_SHARE * sample[LATENCY.name])
    return bool(excesses) and median(excesses) > 0


def is_load_bound_by_host(metrics: Sequence[Mapping[str, float]]) -> bool:
    """Whether, on several streams, the GPU waits for the CPU threads that feed it."""
    shares = [sample["host_share"] for sample in metrics if "host_share" in sample]
    return bool(shares) and median(shares) > _ENQUEUE_SHARE
