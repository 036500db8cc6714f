"""What inference shows beyond the verdict."""

from versus.analysis.inference import Batching, EngineStats, Inference, TradeOff
from versus.analysis.soak import Shift, Soak
from versus.plan.pairing import Build
from versus.report.words.sentence import Sentence
from versus.spec.metrics import BUILD
from versus.units import show_seconds, show_share


def tuning_label(build: Build) -> str:
    return ", ".join(part.label() for part in build.settings.tuning()) or "the default"


def start_up(engine: EngineStats) -> Sentence:
    figures = engine.figures

    def in_runs(seconds: float) -> str:
        runs = seconds / max(engine.latency, 1e-9)
        return f"{runs:,.0f}" if runs >= 10 else f"{runs:.1f}"

    what, key = ("a context", "context_seconds") if "context_seconds" in figures else ("a session", "load_seconds")
    text = f"Creating {what} costs as much as {in_runs(figures[key])} inferences ({show_seconds(figures[key])})"
    if "next_context_seconds" in figures:
        text += f", and each further one {in_runs(figures['next_context_seconds'])}"
    return Sentence(
        "start-up-cost",
        f"{engine.title} on {engine.build.target}: {text}, so keep it between calls. "
        f"From ONNX file to first result takes {show_seconds(figures['first_result_seconds'])}.",
    )


def batching(found: Batching) -> Sentence:
    smallest, best = found.smallest, found.best
    times = (
        f"an item takes {show_seconds(smallest.per_item)} at batch {smallest.build.settings.batch} "
        f"and {show_seconds(best.per_item)} at batch {best.build.settings.batch}"
    )
    if found.pays:
        return Sentence("batching-pays", f"Batching pays: {times}.")
    text = f"Batching does not pay: {times}."
    if found.gpu_was_full is not None:
        state = "was already full" if found.gpu_was_full else "was not full, so something else is the limit"
        text += (
            f" The GPU {state} ({smallest.figures['gpu_use_share']:.0%} busy at batch {smallest.build.settings.batch})."
        )
    return Sentence("batching-does-not-pay", text)


def trade_off(found: TradeOff) -> Sentence:
    cheapest = found.cheapest
    return Sentence(
        "cheapest-build",
        f"The cheapest build shown to stay within {show_share(found.margin)} of the best latency is "
        f"{tuning_label(cheapest.build)}: {show_seconds(cheapest.figures[BUILD.name])} to build, "
        f"{show_seconds(cheapest.latency)} to run.",
    )


def soak(found: Soak) -> Sentence:
    latency = show_seconds(found.latency)
    if found.is_too_short:
        text = f"{len(found.points)} runs are too few to tell a shift; the median latency was {latency}."
        return Sentence("soak-too-short", text)
    if found.shift:
        return Sentence("latency-shifted", _shift(found.shift))
    text = f"Latency did not shift: {latency} over {found.points[-1].run:,} runs."
    if found.is_slow_throughout:
        times = found.latency / max(found.steady, 1e-9)
        text += f" From the start, that is {times:.1f} times the {show_seconds(found.steady)} of the timed samples."
    return Sentence("latency-did-not-shift", text)


def _shift(shift: Shift) -> str:
    before, after = shift.before, shift.after
    text = (
        f"Latency shifted from {show_seconds(before.latency)} to {show_seconds(after.latency)} "
        f"at run {shift.first.run:,}, {show_seconds(shift.first.at)} in."
    )
    if shift.clock_moved_with_it is None:
        return f"{text} No GPU clock was read."
    if not shift.clock_moved_with_it:
        return f"{text} The SM clock did not move with it ({before.sm_mhz:.0f} and {after.sm_mhz:.0f} MHz)."
    because = f" (throttled: {', '.join(shift.throttled)})" if shift.throttled else ""
    return f"{text} The SM clock moved with it, from {before.sm_mhz:.0f} to {after.sm_mhz:.0f} MHz{because}."


def inference_findings(inference: Inference) -> list[Sentence]:
    def about(title: str, target: str, host: str, said: Sentence) -> Sentence:
        where = f"{target} ({host})" if inference.spans_hosts else target
        return Sentence(said.code, f"{title} on {where}: {said.text}")

    return [
        *(
            about(each.series.title, each.series.target, each.series.host, batching(each))
            for each in inference.batching
        ),
        *(
            about(each.series.title, each.series.target, each.series.host, trade_off(each))
            for each in inference.trade_offs
        ),
        *(about(engine.title, engine.build.target, engine.host, soak(each)) for engine, each in inference.soaks),
        *map(start_up, inference.start_up),
    ]
