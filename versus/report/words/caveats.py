"""The wording of caveats: what a reader should know before trusting a report's figures."""

from versus.base.units import listing, show_seconds, show_share
from versus.config.settings import Settings
from versus.explain.analysis import Analysis
from versus.judge.sequential import FIRST_LOOK
from versus.plan.case import PlanNote
from versus.report.words.plan import QUIRKS, plan_notes
from versus.report.words.sentence import Names, Sentence, distinct
from versus.report.words.wording import Wording, worded
from versus.store.sample import Sample

_SAID_BY = {"quick-look": "quick-look-only", "partial-run": "stopped-early"}
"""Maps a caveat's code to the code of a verdict's reason that says the same. Beside that, the caveat is minor."""


def _reused(names: Names, created: str, cases: list[tuple[str, str]]) -> str:
    listed = listing([f"{title} on {names[candidate]}" for title, candidate in cases])
    return f"Reused from the run of {created[:16].replace('T', ' at ')} UTC, and not measured again: {listed}."


def _tolerance(share: float | None) -> str:
    if share is None:
        return "the precision's default"
    return show_share(share)


def _tolerance_changed(names: Names, before: float | None, after: float | None) -> str:
    return f"The tolerance for outputs was changed afterwards, from {_tolerance(before)} to {_tolerance(after)}."


def _outputs_renamed(names: Names, model: str, renamed: dict[str, str]) -> str:
    pairs = listing([f"{new_name} for {original}" for new_name, original in renamed.items()])
    return f"The files of {model} name their outputs differently, so they are matched by position: {pairs}."


def _cut_by_budget(names: Names, case: str, sample: Sample, other_side: float) -> str:
    text = (
        f"The budget ended while {names[sample.target]} was at {case}: its {sample.stage} stage "
        f"takes at least {show_seconds(sample.details.limit_seconds or 0)}"
    )
    if other_side:
        text += f"; the other side builds in {show_seconds(other_side)}"
    return f"{text}."


def _same_engine(names: Names, target: str, models: list[str], settings: list[Settings]) -> str:
    labels = [variant.label() or "the default" for variant in settings]
    return (
        f"On {names[target]}, settings made no difference to the engine of {listing(list(models))}: "
        f"{listing(labels)} gave the same bytes."
    )


def _gpus_differ(names: Names, host: str | None, cases: dict[str, list[str]]) -> str:
    by_gpu = "; ".join(f"{gpu} measured {listing(titles)}" for gpu, titles in cases.items())
    return f"The GPUs are of different kinds, and each case ran on only one: {by_gpu}."


def _not_alike(names: Names, alike: list[PlanNote], models: list[str]) -> str:
    """Says how the two sides of a case were built differently, after the names of any models given."""
    (text,) = plan_notes(alike, names)
    if models:
        return f"{listing(models)}: {text}"
    return text


CAVEATS: dict[str, Wording] = {
    "partial-run": "This report is partial: the run stopped early, and `versus resume` finishes it.",
    "failed-fast": "--fail-fast stopped the run at its first NO-GO. There may be more: `versus resume` goes on.",
    "cases-reused": _reused,
    "not-in-the-export": "The export left out {models:list}, so no engine of that was verified.",
    "one-shard": "This is one shard's share of the models. `versus report RUN… --out DIR` judges all shards together.",
    "quick-look": f"This is a quick look: under {FIRST_LOOK} rounds give no interval, and no verdict on timings.",
    "margin-changed": "The margin for {metric.title} was changed afterwards, from {before:share} to {after:share}.",
    "gates-changed": "--gate was changed afterwards. Before that, the verdict went by {before:titles}.",
    "tolerance-changed": _tolerance_changed,
    "measures-changed": "How outputs are judged was changed afterwards: {rules:list}.",
    "strictness-changed": "--strict was changed afterwards, from {before:on} to {after:on}.",
    "may-be-right-by-chance": (
        "Some nodes of {cases:list} have values that FP16 cannot hold, and are not pinned. These engines were right, "
        "but the builder picks precisions by timing, so the next may not be: pin the layers that report.json lists "
        "under overflows, or ship an engine that --keep-engines has kept."
    ),
    "outputs-renamed": _outputs_renamed,
    "one-scale-per-tensor": (
        "Outputs were measured by versus 0.1, on one sample and one scale per tensor, which hides errors "
        "in small values beside large ones. Run the comparison again to check them."
    ),
    "one-side-loads-lazily": (
        "CUDA modules load lazily on {lazy:names}, and all at once on {eager:names}. That moves time between start-up "
        "and the build call, and changes memory: go by the total time, or set CUDA_MODULE_LOADING=EAGER."
    ),
    "build-cut-by-budget": _cut_by_budget,
    "waited-for-turn": "Another versus was using this machine, and this run waited for its turn.",
    "cpu-disturbed": (
        "The machine was disturbed: other work took about {share:.0%} of the CPU during {samples} of {of} samples."
    ),
    "gpu-shared": "The machine was disturbed: other processes were on the GPU during {samples} of {of} samples.",
    "gpus-differ": _gpus_differ,
    "gpu-left-out": "GPU {index} was left out: {error}",
    "ended-early": "The run ended early: {error}",
    "no-referee": "ONNX Runtime could not be had, so the outputs were not checked against it: {error}",
    "diagnostic-failed": "The {sample.step} of {sample.model} on {sample.target:name} did not finish: {sample.error}",
    "different-products": (
        "These are different products, whose builds do different work: build time, "
        "size and host memory are shown, and do not count toward the verdict."
    ),
    "batch-assumed": "No batch size was given for {models:list}, so it is 1.",
    "referee-cannot-run": "ONNX Runtime cannot run {models:list}, so only the two sides' outputs were compared.",
    "bound-by-enqueue": (
        "Launching the kernels takes most of the latency of {cases:list}, so the CPU may set the pace there, "
        "and hide a slower kernel. A CUDA graph would show it, and none was measured."
    ),
    "load-bound-by-host": (
        "Under load, the CPU limits the speed of {cases:subject}, since launching the kernels takes most of each "
        "inference. So p99 and the throughput measure the CPU and the driver, and the GPU may be able to do more."
    ),
    "graph-lost": (
        "{cases:list} can no longer be captured in a CUDA graph. If you run it in one, compare with --cuda-graph."
    ),
    "same-engine": _same_engine,
    **{quirk.value: _not_alike for quirk in QUIRKS},
}
_BRIEFS = {
    "may-be-right-by-chance": "The next build of {cases:list} may be wrong, since some of its values overflow FP16.",
    "one-scale-per-tensor": "The outputs were measured by versus 0.1, which misses some errors.",
    "one-side-loads-lazily": "Only one side loads CUDA modules lazily, so go by the total time.",
    "bound-by-enqueue": "The CPU may set the pace of {cases:list}, which would hide a slower kernel.",
    "load-bound-by-host": "Under load the CPU sets the pace, so the GPU may be able to do more than was measured.",
}
"""The short forms of the caveats that are too long for the first screen."""


def caveats(analysis: Analysis, names: Names) -> list[Sentence]:
    """A sentence for each caveat of a run. Caveats that a short report can do without are marked as minor."""
    obstacles: set[str] = set()
    for judgement in analysis.judgements:
        obstacles.update(obstacle.code for obstacle in judgement.obstacles)
    sentences = []
    for note in analysis.caveats:
        is_harmless_wait = note.code == "waited-for-turn" and not analysis.partial
        repeats_the_verdict = _SAID_BY.get(note.code) in obstacles
        sentence = Sentence(note.code, worded(note, CAVEATS, names), "Note", is_harmless_wait or repeats_the_verdict)
        if note.code in _BRIEFS:
            sentence = sentence._replace(brief=worded(note, _BRIEFS, names))
        if host := note.facts.get("host"):
            sentence = sentence.after(f"{host}: ")
        sentences.append(sentence)
    return distinct(sentences)
