"""The charts of inference: batching, build time against latency, and soaks."""

from collections import defaultdict
from dataclasses import dataclass
from itertools import groupby

from versus.analysis.inference import Inference, Series, tuning_label
from versus.analysis.soak import Soak
from versus.report.charts import Chart, Point, chart, whole
from versus.units import show_seconds, show_share


@dataclass(frozen=True)
class Panel:
    title: str
    findings: list[str]
    charts: list[Chart | None]
    footnote: str = ""


def _by_title(series: list[Series], hosts: bool) -> dict[str, list[Series]]:
    groups = defaultdict(list)
    for each in series:
        groups[each.title + f" on {each.host}" * hosts].append(each)
    return groups


def _batching(title: str, group: list[Series]) -> Panel:
    sizes = sorted({engine.build.settings.batch or 1 for each in group for engine in each.engines})
    placed = {
        each.target: [(sizes.index(engine.build.settings.batch or 1), engine) for engine in each.engines]
        for each in group
    }
    times = {target: [(x, engine.per_item) for x, engine in line] for target, line in placed.items()}
    use = {
        target: [(x, e.figures["gpu_use_share"]) for x, e in line if "gpu_use_share" in e.figures]
        for target, line in placed.items()
    }
    labels = [str(size) for size in sizes]
    charts = [
        chart("Time per item", "batch", times, show_seconds, categories=labels),
        chart("GPU use", "batch", use, show_share, categories=labels),
    ]
    return Panel(title, [f"{each.target}: {each.finding}" for each in group], charts)


def _trade_off(title: str, group: list[Series]) -> Panel:
    points = {
        each.target: [(e.figures["build_seconds"], e.figures["latency_seconds"]) for e in each.engines]
        for each in group
    }
    names = {each.target: [tuning_label(engine.build)[:28] for engine in each.engines] for each in group}
    drawn = chart(
        "Latency against build time", "build time", points, show_seconds, show_seconds, names=names, joined=False
    )
    return Panel(title, [f"{each.target}: {each.finding}" for each in group], [drawn])


def _corners(line: list[Point]) -> list[Point]:
    """The ends of each level stretch are enough to draw it."""
    stretches = [list(stretch) for _, stretch in groupby(line, key=lambda point: point[1])]
    return [end for stretch in stretches for end in (stretch[0], stretch[-1])]


def _on_or_off(value: float) -> str:
    return {0.0: "off", 1.0: "on"}.get(value, "")


def _soak(soak: Soak, hosts: bool) -> Panel:
    rule = None if soak.shift_at is None else soak.points[soak.shift_at]["run"]
    readings = (
        ("Latency", "latency", show_seconds),
        ("SM clock", "sm_mhz", lambda mhz: f"{mhz:.0f} MHz"),
        ("Power state (0 is fastest)", "power_state", whole),
    )
    charts = [
        chart(
            title,
            "run",
            {soak.target: [(p["run"], p[key]) for p in soak.points if p.get(key) is not None]},
            show,
            marked=False,
            rule=rule,
        )
        for title, key, show in readings
    ]
    reasons = sorted({reason for point in soak.points for reason in point.get("throttled", ())})
    active = {reason: [(p["run"], float(reason in p["throttled"])) for p in soak.points] for reason in reasons}
    steps = {reason: _corners(line) for reason, line in active.items()}
    charts.append(chart("Throttle reasons", "run", steps, _on_or_off, marked=False, rule=rule))
    footnote = "The driver gave no reason for throttling." if not reasons and "throttled" in soak.points[0] else ""
    return Panel(f"{soak.title} on {soak.target}" + f" ({soak.host})" * hosts, [soak.finding], charts, footnote)


def panels(inference: Inference) -> dict[str, list[Panel]]:
    hosts = len({engine.host for engine in inference.engines}) > 1
    found = {
        "Does batching pay?": [_batching(*item) for item in _by_title(inference.batching, hosts).items()],
        "What does a cheaper build cost at run time?": [
            _trade_off(*item) for item in _by_title(inference.trade_offs, hosts).items()
        ],
        "Does it slow down over time?": [_soak(soak, hosts) for soak in inference.soaks],
    }
    return {heading: group for heading, group in found.items() if group}
