"""The metrics, and the rules by which a run is judged."""

from collections.abc import Callable
from dataclasses import dataclass

from versus.errors import InputError, suggest
from versus.options import Options
from versus.record import Record
from versus.units import KIB, MIB, parse_share, show_bytes, show_seconds, show_share

MAX_ROUNDS, MOST_ROUNDS = 20, 1000


@dataclass(frozen=True)
class Metric:
    name: str
    key: str
    title: str
    worse: str
    """Completes "2 of 3 models …", with the margin in place of {}."""
    margin: float
    floor: float
    show: Callable[[float], str]
    gates: bool = True
    needs_inference: bool = False


BUILD = Metric("build_seconds", "build", "build time", "build more than {} slower", 0.25, 0.1, show_seconds)
LATENCY = Metric(
    "latency_seconds", "latency", "latency", "run more than {} slower", 0.1, 10e-6, show_seconds, True, True
)
OUTPUTS = Metric("outputs", "outputs", "outputs", "give wrong outputs", 0, 0, show_share, True, True)
METRICS = {
    metric.name: metric
    for metric in (
        BUILD,
        Metric("engine_bytes", "size", "size", "give an engine more than {} larger", 0.5, 256 * KIB, show_bytes),
        Metric(
            "peak_host_bytes",
            "host-memory",
            "host memory",
            "take over {} more host memory",
            0.5,
            64 * MIB,
            show_bytes,
            False,
        ),
        LATENCY,
        Metric(
            "peak_gpu_bytes",
            "gpu-memory",
            "GPU memory",
            "take over {} more GPU memory",
            0.5,
            64 * MIB,
            show_bytes,
            True,
            True,
        ),
        OUTPUTS,
    )
}


class Rules(Record):
    margins: dict[str, float]
    gates: list[str]
    infer: bool = False
    strict: bool = False
    tolerance: float | None = None
    limit: int = MAX_ROUNDS
    """The most rounds that a case gets."""
    fixed: bool = False
    """Whether it gets them all, even when decided."""
    settle_alternatives: bool = False

    def metrics(self) -> list[Metric]:
        return [metric for metric in METRICS.values() if self.infer or not metric.needs_inference]


def read_rules(options: Options) -> Rules:
    needs_infer = {"--batch": options.batch, "--soak": options.soak, "--idle": options.idle, "--inputs": options.inputs}
    for flag, value in needs_infer.items():
        if value not in (None, (), []) and not options.infer:
            raise InputError(f"{flag} is about inference\n  add --infer")
    rules = Rules(
        margins={name: metric.margin for name, metric in METRICS.items() if metric is not OUTPUTS},
        gates=[
            name for name, metric in METRICS.items() if metric.gates and (options.infer or not metric.needs_inference)
        ],
        infer=options.infer,
    )
    return amended(rules, options)


def amended(rules: Rules, options: Options) -> Rules:
    """The rules, changed by those judging options that were given."""
    if options.margin is not None:
        rules = rules.but(margins=rules.margins | _margins(options.margin))
    if options.gate is not None:
        rules = rules.but(gates=[_metric(key, "--gate").name for key in options.gate.split(",")])
    if options.tolerance is not None:
        rules = rules.but(tolerance=parse_share(options.tolerance, "--tolerance"))
    if not rules.infer and (options.tolerance or any(METRICS[name].needs_inference for name in rules.gates)):
        raise InputError(
            "latency, GPU memory and outputs are only measured with --infer\n  compare with --infer to judge them"
        )
    if options.rounds is not None and options.max_rounds is not None:
        raise InputError("--rounds fixes the number of rounds, so --max-rounds has no say\n  give one of them")
    for flag, limit in (("--rounds", options.rounds), ("--max-rounds", options.max_rounds)):
        if limit is not None:
            if not 1 <= limit <= MOST_ROUNDS:
                raise InputError(
                    f"{flag} {limit} is out of range\n  give 1 to {MOST_ROUNDS}; a verdict needs 3 or more"
                )
            rules = rules.but(limit=limit, fixed=flag == "--rounds")
    return rules.but(strict=rules.strict or options.strict)


def _metric(typed: str, flag: str) -> Metric:
    key = typed.strip().lower()
    for metric in METRICS.values():
        if key == metric.name or key.replace("_", "-") == metric.key:
            return metric
    keys = [metric.key for metric in METRICS.values()]
    raise InputError(f"{flag}: there is no metric {typed!r}{suggest(key, keys)}\n  the metrics are: {', '.join(keys)}")


def _margins(text: str) -> dict[str, float]:
    margins = {}
    for item in text.split(","):
        key, _, share = item.rpartition("=")
        metric = _metric(key, "--margin") if key else BUILD
        if metric is OUTPUTS:
            raise InputError("outputs have a tolerance, not a margin\n  use --tolerance")
        if metric.name in margins:
            raise InputError(
                f"--margin {text} gives {metric.key} two margins\n  write, for example: build=12.5%,size=50%"
            )
        margins[metric.name] = parse_share(share, "--margin")
    return margins
