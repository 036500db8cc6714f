"""What inference shows beyond the verdict: start-up costs, batching, soaks, layers, and what a cheaper build costs."""

from collections import defaultdict
from dataclasses import dataclass
from statistics import median

from versus.analysis import soak
from versus.analysis.comparison import Case, paired
from versus.analysis.sequential import estimate
from versus.plan.planner import Build
from versus.plan.rules import BUILD, LATENCY, Rules
from versus.store.records import Sample
from versus.units import show_seconds, show_share

_TO_FIRST_RESULT = ("parse", "build", "load", "context", "first_run")
_PAYS, _FULL = 0.9, 0.9


@dataclass(frozen=True)
class Engine:
    """One build that ran, with the median of each of its figures."""

    host: str
    build: Build
    samples: list[Sample]
    figures: dict[str, float]

    @property
    def title(self) -> str:
        return " · ".join(filter(None, [self.build.model, self.build.settings.label()]))

    @property
    def per_item(self) -> float:
        return self.figures[LATENCY.name] / (self.build.settings.batch or 1)


@dataclass(frozen=True)
class Series:
    """The engines of one model on one target that differ in one respect."""

    host: str
    target: str
    title: str
    engines: list[Engine]
    finding: str


@dataclass(frozen=True)
class Layers:
    host: str
    title: str
    targets: list[str]
    rows: list[tuple[str, list[float | None]]]
    """Slowest first. A layer that a version fused differently has no time there."""


@dataclass(frozen=True)
class Inference:
    engines: list[Engine]
    start_up: list[str]
    batching: list[Series]
    trade_offs: list[Series]
    soaks: list[soak.Soak]
    layers: list[Layers]

    def findings(self) -> list[str]:
        hosts = len({engine.host for engine in self.engines}) > 1
        parts: list[Series | soak.Soak] = [*self.batching, *self.trade_offs, *self.soaks]
        return [f"{p.title} on {p.target}{f' ({p.host})' * hosts}: {p.finding}" for p in parts] + self.start_up


def study(cases: list[Case], samples: list[Sample], rules: Rules) -> Inference:
    engines: dict[tuple[str, str], Engine] = {}
    for case in cases:
        for build, taken in ((case.pairing.baseline, case.baseline), (case.pairing.candidate, case.candidate)):
            if (case.slot.id, build.id) not in engines and (
                ran := [sample for sample in taken if sample.ok and LATENCY.name in sample.metrics]
            ):
                engines[case.slot.id, build.id] = Engine(case.slot.host, build, ran, _figures(ran))
    found = list(engines.values())
    extra = [
        (sample, engines[key]) for sample in samples if sample.ok and (key := (sample.slot, sample.build)) in engines
    ]
    soaks = []
    for sample, engine in extra:
        if points := sample.details.get("soak"):
            at = soak.find_shift([point["latency"] for point in points])
            finding = soak.describe(points, at, engine.figures[LATENCY.name])
            soaks.append(soak.Soak(engine.host, sample.target, engine.title, points, at, finding))
    return Inference(found, _start_up(found), _batching(found), _trade_offs(found, rules), soaks, _layers(extra))


def _figures(samples: list[Sample]) -> dict[str, float]:
    figures = {
        name: median(sample.metrics[name] for sample in samples if name in sample.metrics)
        for name in samples[0].metrics
    }
    # ONNX Runtime's load is its build over again.
    stages = [stage for stage in _TO_FIRST_RESULT if stage != "load" or "context_seconds" in figures]
    return figures | {"first_result_seconds": sum(figures.get(f"{stage}_seconds", 0) for stage in stages)}


def _runs(number: float) -> str:
    return f"{number:,.0f}" if number >= 10 else f"{number:.1f}"


def _start_up(engines: list[Engine]) -> list[str]:
    first: dict[tuple[str, str], Engine] = {}
    for engine in engines:
        first.setdefault((engine.build.model, engine.build.target), engine)
    lines = []
    for engine in first.values():
        figures, latency = engine.figures, max(engine.figures[LATENCY.name], 1e-9)
        what, key = ("a context", "context_seconds") if "context_seconds" in figures else ("a session", "load_seconds")
        text = f"Creating {what} costs as much as {_runs(figures[key] / latency)} inferences"
        text += f" ({show_seconds(figures[key])})"
        if "next_context_seconds" in figures:
            text += f", and each further one {_runs(figures['next_context_seconds'] / latency)}"
        lines.append(
            f"{engine.title} on {engine.build.target}: {text}, so keep it between calls. "
            f"From ONNX file to first result takes {show_seconds(figures['first_result_seconds'])}."
        )
    return lines


def _grouped(engines: list[Engine], by_batch: bool) -> dict[tuple[str, str, str], list[Engine]]:
    groups: dict[tuple[str, str, str], list[Engine]] = defaultdict(list)
    for engine in engines:
        settings = engine.build.settings
        shared = settings.but(batch=None) if by_batch else settings.keeping([])
        groups[engine.host, engine.build.target, " · ".join(filter(None, [engine.build.model, shared.label()]))].append(
            engine
        )
    return {key: group for key, group in groups.items() if len(group) > 1}


def _batching(engines: list[Engine]) -> list[Series]:
    found = []
    for key, group in _grouped(engines, by_batch=True).items():
        group.sort(key=lambda engine: engine.build.settings.batch or 1)
        first, best = group[0], min(group[1:], key=lambda engine: engine.per_item)
        times = (
            f"an item takes {show_seconds(first.per_item)} at batch {first.build.settings.batch} "
            f"and {show_seconds(best.per_item)} at batch {best.build.settings.batch}"
        )
        use = first.figures.get("gpu_use_share")
        if best.per_item < _PAYS * first.per_item:
            finding = f"Batching pays: {times}."
        elif use is None:
            finding = f"Batching does not pay: {times}."
        else:
            state = "was already full" if use >= _FULL else "was not full, so something else is the limit"
            finding = (
                f"Batching does not pay: {times}. "
                f"The GPU {state} ({use:.0%} busy at batch {first.build.settings.batch})."
            )
        found.append(Series(*key, group, finding))
    return found


def _trade_offs(engines: list[Engine], rules: Rules) -> list[Series]:
    found, margin = [], rules.margins[LATENCY.name]
    for key, group in _grouped(engines, by_batch=False).items():
        group.sort(key=lambda engine: engine.figures[BUILD.name])
        fastest = min(group, key=lambda engine: engine.figures[LATENCY.name])

        def is_shown_within(engine: Engine, fastest: Engine = fastest, cases: int = len(group)) -> bool:
            pairs = [
                (a.metrics[LATENCY.name], b.metrics[LATENCY.name]) for a, b in paired(fastest.samples, engine.samples)
            ]
            return bool(pairs) and estimate(pairs, margin, LATENCY.floor, rules.limit, cases).outcome in (
                "within-margin",
                "improved",
            )

        cheapest = next(engine for engine in group if engine is fastest or is_shown_within(engine))
        finding = (
            f"The cheapest build shown to stay within {show_share(margin)} of the best latency is "
            f"{tuning_label(cheapest.build)}: "
            f"{show_seconds(cheapest.figures[BUILD.name])} to build, "
            f"{show_seconds(cheapest.figures[LATENCY.name])} to run."
        )
        found.append(Series(*key, group, finding))
    return found


def tuning_label(build: Build) -> str:
    return ", ".join(build.settings.tuning()) or "the default"


def _layers(extra: list[tuple[Sample, Engine]]) -> list[Layers]:
    groups: dict[tuple[str, str], dict[str, dict[str, float]]] = defaultdict(dict)
    for sample, engine in extra:
        if sample.details.get("layers"):
            groups[engine.host, engine.build.model][sample.target] = sample.details["layers"]
    found = []
    for (host, model), by_target in groups.items():
        names = {name: None for layers in by_target.values() for name in layers}
        rows = [(name, [layers.get(name) for layers in by_target.values()]) for name in names]
        found.append(
            Layers(host, model, list(by_target), sorted(rows, key=lambda row: -max(time or 0 for time in row[1])))
        )
    return found
