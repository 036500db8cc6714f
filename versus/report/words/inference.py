"""Sentences about running the engines that do not affect the verdict: start-up, batching, cheaper builds and drift."""

from versus.base.units import show_seconds, show_share
from versus.config.metrics import BUILD
from versus.explain.inference import Batching, EngineSeries, EngineStats, InferenceAnalysis, TradeOff
from versus.explain.soak import Shift, Soak
from versus.plan.case import Build
from versus.report.words.sentence import Names, Sentence, capitalized, on

_WORTH_KEEPING_RUNS, _NOTICED_SECONDS = 10, 0.1


def tuning_label(build: Build) -> str:
    """Names a build by its tuning settings, such as the optimization level, or as "the default" if it has none."""
    return ", ".join(part.label() for part in build.settings.tuning()) or "the default"


def start_up(engine: EngineStats) -> Sentence:
    """Says how long an engine takes to get ready, and whether its execution context is worth keeping between calls."""
    figures = engine.figures
    if "context_seconds" in figures:
        what, key = "a context", "context_seconds"
    else:
        what, key = "a session", "load_seconds"
    runs = figures[key] / max(engine.latency, 1e-9)
    text = f"Creating {what} takes {show_seconds(figures[key])}"
    if runs >= _WORTH_KEEPING_RUNS:
        text += f", as long as {runs:,.0f} inferences, so keep it between calls"
    if "next_context_seconds" in figures:
        text += f". Each further one takes {show_seconds(figures['next_context_seconds'])}"
    source = "the ONNX file"
    if engine.build.is_loaded:
        source = "the engine file"
    text += f". From {source} to the first result takes {show_seconds(figures['first_result_seconds'])}."
    return Sentence("start-up-cost", text, is_minor=runs < _WORTH_KEEPING_RUNS or figures[key] < _NOTICED_SECONDS)


def batching(result: Batching) -> Sentence:
    """Says whether a larger batch lowers the time per item, and if not, whether the GPU was already saturated."""
    smallest, best = result.smallest, result.best
    times = (
        f"an item takes {show_seconds(smallest.per_item)} at batch {smallest.build.settings.batch} "
        f"and {show_seconds(best.per_item)} at batch {best.build.settings.batch}"
    )
    if result.pays:
        return Sentence("batching-pays", f"Batching pays: {times}.")
    text = f"Batching does not pay: {times}."
    if result.gpu_was_full is not None:
        if result.gpu_was_full:
            text += " The GPU was already full"
        else:
            text += " The GPU was not full, so something else is the limit"
        text += f" ({smallest.figures['gpu_use_share']:.0%} busy at batch {smallest.build.settings.batch})."
    return Sentence("batching-does-not-pay", text)


def trade_off(result: TradeOff) -> Sentence:
    """Names the settings that build soonest while running about as fast as the fastest engine, if any save time."""
    cheapest, usual, margin = result.cheapest, result.usual, show_share(result.margin)
    if not result.saves:
        text = f"No cheaper build than {tuning_label(usual.build)} was shown to run within {margin} of the fastest."
        return Sentence("no-cheaper-build", text, is_minor=True)
    cheapest_build, usual_build = show_seconds(cheapest.figures[BUILD.name]), show_seconds(usual.figures[BUILD.name])
    latency, lowest_latency = show_seconds(cheapest.latency), show_seconds(result.fastest.latency)
    return Sentence(
        "cheapest-build",
        f"{capitalized(tuning_label(cheapest.build))} builds in {cheapest_build} in place of {usual_build}, "
        f"and was shown to run within {margin} of the fastest: {latency}, against {lowest_latency}.",
    )


def soak(result: Soak) -> Sentence:
    """Says whether an engine's latency shifted during a long series of inferences."""
    latency = show_seconds(result.latency)
    if result.is_too_short:
        text = f"{len(result.points)} runs are too few to tell a shift; the median latency was {latency}."
        return Sentence("soak-too-short", text)
    if result.shift:
        return Sentence("latency-shifted", _shift(result.shift))
    text = f"Latency did not shift: {latency} over {result.points[-1].run:,} runs."
    if result.is_slow_throughout:
        times = result.latency / max(result.steady, 1e-9)
        text += f" From the start, that is {times:.1f} times the {show_seconds(result.steady)} of the timed samples."
    return Sentence("latency-did-not-shift", text)


def _shift(shift: Shift) -> str:
    """Says when latency shifted, and whether the GPU's SM clock moved with it."""
    before, after = shift.before, shift.after
    text = (
        f"Latency shifted from {show_seconds(before.latency)} to {show_seconds(after.latency)} "
        f"at run {shift.first.run:,}, {show_seconds(shift.first.at)} in."
    )
    if shift.clock_moved_with_it is None:
        return f"{text} No GPU clock was read."
    if not shift.clock_moved_with_it:
        return f"{text} The SM clock did not move with it ({before.sm_mhz:.0f} and {after.sm_mhz:.0f} MHz)."
    text += f" The SM clock moved with it, from {before.sm_mhz:.0f} to {after.sm_mhz:.0f} MHz"
    if shift.throttled:
        text += f" (throttled: {', '.join(shift.throttled)})"
    return f"{text}."


def about(
    engine: EngineStats, sentence: Sentence, inference: InferenceAnalysis, names: Names, title: str = ""
) -> Sentence:
    """Puts the model and the target of an engine before a sentence about it. `title` replaces the model's name."""
    where = on(names, engine.build.target)
    if inference.spans_hosts:
        where += f" ({engine.host})"
    if not title:
        title = engine.title
        # With --vs, a side is called by its settings, and the title need not repeat them.
        settings = engine.build.settings.label()
        if settings and settings in where:
            title = engine.build.model
    return sentence._replace(text=f"{title} {where}: {sentence.text}", heading="Running")


def inference_findings(inference: InferenceAnalysis, names: Names) -> list[Sentence]:
    """All the sentences about running the engines. Advice that several targets share is minor but for the last."""

    def of_series(series: EngineSeries, sentence: Sentence) -> tuple[str, Sentence]:
        return series.title, about(series.engines[0], sentence, inference, names, series.title)

    advice = []
    for batches in inference.batching:
        advice.append(of_series(batches.series, batching(batches)))
    for trade in inference.trade_offs:
        advice.append(of_series(trade.series, trade_off(trade)))
    for engine in inference.start_up:
        advice.append((engine.build.model, about(engine, start_up(engine), inference, names)))
    last = {(title, sentence.code): sentence for title, sentence in advice}

    sentences = [about(engine, soak(result), inference, names) for engine, result in inference.soaks]
    for title, sentence in advice:
        if last[title, sentence.code] is sentence:
            sentences.append(sentence)
        else:
            sentences.append(sentence._replace(is_minor=True))
    return sentences
