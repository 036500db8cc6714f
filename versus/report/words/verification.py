"""The words in which a report of `versus verify` differs from that of an upgrade."""

from collections.abc import Sequence

from versus.base.units import listing
from versus.config.metrics import Metric, Phase
from versus.judge.evidence import NotHeld
from versus.judge.row import Row
from versus.judge.verdict import Judgement, Verdict
from versus.report.words.sentence import Names, Sentence
from versus.report.words.wording import Wording, all_of, for_number, subject, titles

HEADLINES = {Verdict.GO: "VERIFIED", Verdict.NO_GO: "FAILED", Verdict.INCONCLUSIVE: "INCONCLUSIVE"}
ANSWERS = {Verdict.GO: "Fit to deploy", Verdict.NO_GO: "Do not deploy", Verdict.INCONCLUSIVE: "Not shown to be right"}
_WHY_NOT_HELD = {
    NotHeld.OTHER_GPU: "the manifest has no figures for this model of GPU",
    NotHeld.NOT_RECORDED: "the manifest does not record it",
    NotHeld.BOUND_BY_HOST: "the CPU sets the pace, so the figure depends on the machine",
}


def why_not_held(names: Names, why: NotHeld) -> str:
    return _WHY_NOT_HELD[why]


def not_held(names: Names, metrics: Sequence[Metric], cases: list[str], why: NotHeld) -> str:
    """Names the metrics of some engines that were not held against the manifest, with the reason."""
    return f"{titles(metrics)} of {listing(cases)} ({_WHY_NOT_HELD[why]})"


def _passes(names: Names, fine: int, of: int, metrics: list[Metric], worse: int, undecided: int, wrong: int) -> str:
    """The reason for a verdict of VERIFIED: on what the engines pass, and how many have something accepted."""
    text = "nothing is wrong but what is accepted"
    if metrics:
        who = f"{all_of(of, 'engine')} {for_number(of, 'passes', 'pass')}"
        if fine != of:
            who = "all that could be checked passes"
        text = f"{who} on {titles(metrics)}"
    if accepted := worse + undecided + wrong:
        text += f"; {accepted} not shown to be right, which is accepted"
    return text


def _fails(names: Names, cases: list[str], phase: Phase = Phase.RUN, rows: Sequence[Row] = ()) -> str:
    """Says that some models have no engine that runs. `rows` are given if they fail only at certain input shapes."""
    text = f"{subject(cases)} {for_number(len(cases), 'has', 'have')} no engine that runs"
    if rows:
        return f"{text} over the whole profile"
    return text


REASONS: dict[str, Wording] = {
    "within-margins": _passes,
    "newly-fails": _fails,
    "never-finishes": "the engine of {cases:subject} does not end within the time limit",
    "candidate-rejects-gpu": "the engine of {cases:subject} does not run on this GPU",
    "not-expressible": "the engine of {cases:subject} cannot be run by versus",
    "gpu-not-alone": "the engine of {cases:subject} was timed beside other work",
    "nothing-measured": "no engine was run",
}
"""The wordings that replace those of `VERDICT_NOTES` for the same codes."""
TO_SETTLE: dict[str, Wording] = {
    "gpu-not-alone": "Give it a GPU to itself, and verify again.",
    "nothing-measured": "Verify again, with any --budget raised.",
    "outputs-not-judged": (
        "The row of each engine's outputs says what would settle it. Where ONNX Runtime cannot run a model, test its "
        "engine in another way, and say so in an [[accept]] entry for its outputs in the export's review.toml."
    ),
}
"""The wordings that replace the advice of `OBSTACLES` for the same codes."""


def fix(judgement: Judgement) -> list[Sentence]:
    """Says what to do about engines that failed."""
    if judgement.verdict is not Verdict.NO_GO:
        return []
    text = (
        "Build again with the export's build.sh or build.py as it was written, with this release and on this GPU. "
        "If a new engine fails too, compare and export again on this machine."
    )
    brief = "Build the engine again on this machine, with the export's script as it was written."
    return [Sentence("build-again", text, "Fix", brief=brief)]
