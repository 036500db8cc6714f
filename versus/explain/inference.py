"""Analyses inference beyond the verdict: start-up costs, batching, long runs, layers, and the cost of quick builds."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass

from versus.config.metrics import BUILD, GPU_MEMORY, LATENCY
from versus.config.rules import Rules
from versus.config.settings import Settings
from versus.explain.layers import Group, Outline, grouped, run_costs
from versus.explain.soak import Soak, study_soak
from versus.judge.case import JudgedCase
from versus.judge.paired_samples import paired, typical, values_in
from versus.judge.sequential import Question, estimate
from versus.plan.case import Build, Noise
from versus.store.sample import Diagnostic, Sample, Stage, had_gpu_neighbour

_TO_FIRST_RESULT = (Stage.IMPORT, Stage.BUILDER, Stage.PARSE, Stage.BUILD, Stage.LOAD, Stage.CONTEXT, Stage.FIRST_RUN)
_PAYS, _FULL = 0.9, 0.9
_CHEAPER = 0.8


@dataclass(frozen=True, kw_only=True)
class EngineStats:
    """The inference measurements of one model, built on one release with one set of settings, under one workload."""

    host: str
    build: Build
    workload: str
    change_of_file: str
    """The label of the remedy that replaced the ONNX file, if one did. The builder settings need not show that."""
    rules: Rules
    noise: dict[str, Noise]
    """The measurement noise as estimated from other cases, by metric name."""
    samples: list[Sample]
    figures: dict[str, float]
    """The typical value of each metric, and `first_result_seconds`: from the ONNX file to the first output."""

    @property
    def title(self) -> str:
        return self.title_with(self.build.settings)

    def title_with(self, settings: Settings) -> str:
        """The engine's title in a report, showing these settings in place of its own."""
        title = _title(self.build.model, settings, self.workload)
        if self.change_of_file:
            title += f" ({self.change_of_file})"
        return title

    @property
    def latency(self) -> float:
        return self.figures[LATENCY.name]

    @property
    def per_item(self) -> float:
        """The latency divided by the batch size."""
        return self.latency / (self.build.settings.batch or 1)


@dataclass(frozen=True, kw_only=True)
class EngineSeries:
    """The engines of one model on one release that differ only in batch size, or only in builder tuning."""

    host: str
    target: str
    title: str
    engines: list[EngineStats]


@dataclass(frozen=True)
class Batching:
    """How the latency of one model changes with the batch size."""

    series: EngineSeries
    """The engines, by rising batch size."""
    best: EngineStats
    """The engine with the least time per item, among all but the smallest batch."""

    @property
    def smallest(self) -> EngineStats:
        return self.series.engines[0]

    @property
    def pays(self) -> bool:
        """Whether a larger batch cuts the time per item by over 10%."""
        return self.best.per_item < _PAYS * self.smallest.per_item

    @property
    def gpu_was_full(self) -> bool | None:
        """Whether the smallest batch already kept the GPU busy. It is None if GPU utilization was not read."""
        use = self.smallest.figures.get("gpu_use_share")
        if use is None:
            return None
        return use >= _FULL


@dataclass(frozen=True)
class TradeOff:
    """How build time trades against latency for one model, across builder settings such as the optimization level."""

    series: EngineSeries
    """The engines, by rising build time."""
    cheapest: EngineStats
    """The engine that builds quickest, among those shown to stay within the margin of the best latency."""
    fastest: EngineStats
    margin: float

    @property
    def usual(self) -> EngineStats:
        """The engine that was built with default tuning, or else the fastest engine."""
        for engine in self.series.engines:
            if not engine.build.settings.tuning():
                return engine
        return self.fastest

    @property
    def saves(self) -> bool:
        """Whether the cheapest engine builds in under 80% of the time that the usual one takes."""
        return self.cheapest.figures[BUILD.name] < _CHEAPER * self.usual.figures[BUILD.name]


@dataclass(frozen=True, kw_only=True)
class Layers:
    """The per-layer inference times of one model on each release."""

    host: str
    model: str
    workload: str
    targets: list[str]
    groups: list[Group]
    """The layers that got slower, by falling growth. With only one release, all layers, the slowest first."""

    @property
    def title(self) -> str:
        return _title(self.model, Settings(), self.workload)


@dataclass(frozen=True, kw_only=True)
class InferenceAnalysis:
    """All that a report says of inference besides the verdict."""

    engines: list[EngineStats]
    start_up: list[EngineStats]
    """The engines whose start-up costs are shown: one for each model and release."""
    batching: list[Batching]
    trade_offs: list[TradeOff]
    soaks: list[tuple[EngineStats, Soak]]
    layers: list[Layers]

    @property
    def spans_hosts(self) -> bool:
        return len({engine.host for engine in self.engines}) > 1


def _title(model: str, settings: Settings, workload: str) -> str:
    return " · ".join(filter(None, [model, settings.label(), workload]))


def study(cases: list[JudgedCase], samples: list[Sample]) -> InferenceAnalysis:
    """Analyses the inference measurements of a run."""
    by_build = _engines_by_build(cases)
    engines = list(by_build.values())
    first_engines: dict[tuple[str, str], EngineStats] = {}
    for engine in engines:
        first_engines.setdefault((engine.build.model, engine.build.target), engine)

    finished = []
    for whole_sample in samples:
        for workload, sample in whole_sample.by_workload().items():
            key = (sample.slot, sample.build, workload)
            if sample.ok and key in by_build:
                finished.append((sample, by_build[key]))
    soaks = []
    for sample, engine in finished:
        if sample.details.soak:
            soaks.append((engine, study_soak(sample.details.soak, engine.latency)))
    targets = []
    for case in cases:
        targets += [case.planned.baseline.target, case.planned.candidate.target]
    return InferenceAnalysis(
        engines=engines,
        start_up=list(first_engines.values()),
        batching=_batching(engines),
        trade_offs=_trade_offs(engines),
        soaks=soaks,
        layers=_layers(finished, samples, list(dict.fromkeys(targets))),
    )


def _engines_by_build(cases: list[JudgedCase]) -> dict[tuple[str, str, str], EngineStats]:
    """The measurements of every build that has a latency, by slot id, build id and workload name."""
    by_build = {}
    asked_for = {case.planned.id: case.planned.candidate for case in cases}
    for case in cases:
        for workload, sides in case.samples_by_workload().items():
            for build, samples in zip(case.planned.builds, sides, strict=True):
                key = (case.slot.id, build.id, workload)
                ran = [sample for sample in samples if sample.ok and LATENCY.name in sample.metrics]
                is_a_record = case.planned.is_verification and build is case.planned.baseline
                if not ran or key in by_build or is_a_record:
                    continue
                by_build[key] = EngineStats(
                    host=case.slot.host,
                    build=build,
                    workload=workload,
                    change_of_file=_change_of_file(case, build, asked_for),
                    rules=case.rules,
                    noise=case.noise,
                    samples=ran,
                    figures=_figures(ran),
                )
    return by_build


def _change_of_file(case: JudgedCase, build: Build, asked_for: dict[str, Build]) -> str:
    """The label of an alternative, if this build of it uses another ONNX file than the original case.

    Else it is empty.
    """
    varied = asked_for.get(case.planned.alternative_to or "")
    if varied and build.id == case.planned.candidate.id and build.file_key != varied.file_key:
        return case.planned.change_label
    return ""


def _figures(samples: list[Sample]) -> dict[str, float]:
    """The typical value of each metric over these samples, and the time from the ONNX file to the first output."""
    figures = {}
    for name in samples[0].metrics:
        figures[name] = typical([sample.metrics[name] for sample in samples if name in sample.metrics])
    if any(had_gpu_neighbour(sample.metrics) for sample in samples):
        # It is read from the whole GPU, so it may be the neighbour's.
        figures.pop(GPU_MEMORY.name, None)
    # ONNX Runtime's load is its build over again.
    stages = [stage for stage in _TO_FIRST_RESULT if stage is not Stage.LOAD or "context_seconds" in figures]
    return figures | {"first_result_seconds": sum(figures.get(f"{stage}_seconds", 0) for stage in stages)}


def _series(
    engines: list[EngineStats], shared: Callable[[Settings], Settings], order: Callable[[EngineStats], float]
) -> list[EngineSeries]:
    """Groups engines that differ in one setting, and sorts each group by `order`. Groups of one are dropped.

    `shared` reduces an engine's settings to those that its group has in common.
    """
    groups: dict[tuple[str, str, str], list[EngineStats]] = defaultdict(list)
    for engine in engines:
        title = engine.title_with(shared(engine.build.settings))
        groups[engine.host, engine.build.target, title].append(engine)
    series = []
    for (host, target, title), group in groups.items():
        if len(group) > 1:
            series.append(EngineSeries(host=host, target=target, title=title, engines=sorted(group, key=order)))
    return series


def _batching(engines: list[EngineStats]) -> list[Batching]:
    sized = [engine for engine in engines if engine.build.settings.batch]
    all_series = _series(
        sized, shared=lambda settings: settings.but(batch=None), order=lambda engine: engine.build.settings.batch or 1
    )
    batchings = []
    for series in all_series:
        batch_sizes = {engine.build.settings.batch for engine in series.engines}
        if len(batch_sizes) > 1:
            batchings.append(Batching(series, best=min(series.engines[1:], key=lambda engine: engine.per_item)))
    return batchings


def _trade_offs(engines: list[EngineStats]) -> list[TradeOff]:
    built = [engine for engine in engines if not engine.build.is_loaded]
    all_series = _series(
        built, lambda settings: settings.without(settings.tuning()), lambda engine: engine.figures[BUILD.name]
    )
    return [_trade_off(series) for series in all_series]


def _trade_off(series: EngineSeries) -> TradeOff:
    """Finds the engine that builds quickest among those that run as fast as the fastest, within the margin."""
    fastest = min(series.engines, key=lambda engine: engine.latency)
    question = Question.about(LATENCY, fastest.rules, len(series.engines), fastest.noise)

    def is_shown_within(engine: EngineStats) -> bool:
        pairs = values_in(paired(fastest.samples, engine.samples), LATENCY)
        return bool(pairs) and estimate(pairs, question).outcome.is_good

    cheapest = next(engine for engine in series.engines if engine is fastest or is_shown_within(engine))
    return TradeOff(series, cheapest, fastest, fastest.rules.margin(LATENCY))


def _layers(finished: list[tuple[Sample, EngineStats]], samples: list[Sample], targets: list[str]) -> list[Layers]:
    """Compares per-layer times across releases, using each model's first profiled build on each release."""
    outlines = {sample.model: sample.details.nodes for sample in samples if sample.details.nodes}
    profiled: dict[tuple[str, str, str], dict[str, Sample]] = defaultdict(dict)
    detailed_first = sorted(finished, key=lambda pair: pair[0].step is not Diagnostic.DETAILED_PROFILE)
    for sample, engine in detailed_first:
        if sample.details.layers:
            profiled[engine.host, engine.build.model, engine.workload].setdefault(sample.target, sample)
    comparisons = []
    for (host, model, workload), by_target in profiled.items():
        names = [name for name in targets if name in by_target]
        groups = grouped([run_costs(by_target[name]) for name in names], Outline(outlines.get(model, [])))
        comparisons.append(
            Layers(
                host=host,
                model=model,
                workload=workload,
                targets=names,
                groups=[group for group in groups if group.growth > 0],
            )
        )
    return comparisons
