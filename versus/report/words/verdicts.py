"""The wording of a verdict: its reasons, what would settle an inconclusive one, and what it does not cover."""

from collections.abc import Sequence
from functools import partial

from versus.base.note import Note
from versus.base.units import count, listing
from versus.config.metrics import INTERFACE, SCORE, Metric, Phase
from versus.config.placement import Shard
from versus.judge.row import Row
from versus.judge.verdict import EffectOfChange, Judgement, Verdict
from versus.outputs.findings import OutputsJudged
from versus.plan.case import PlanNote
from versus.report.words import rows as row_words
from versus.report.words import verification
from versus.report.words.plan import plan_note
from versus.report.words.sentence import Names, Sentence, distinct
from versus.report.words.verdict_basis import shapes_left_out
from versus.report.words.wording import Wording, all_of, for_number, subject, titles, verb_ending, worded


def _within_margins(
    names: Names, fine: int, of: int, metrics: list[Metric], worse: int, undecided: int, wrong: int
) -> str:
    """The reason for a GO: how many models pass on which metrics, and how many have an accepted fault."""
    if worse and not fine:
        return "nothing is worse but what is accepted"
    who = f"{fine} of {count(of, 'model')} {for_number(fine, 'is', 'are')}"
    if fine == of:
        who = f"{all_of(of, 'model')} {for_number(of, 'is', 'are')}"
    elif not fine:
        who = "all that could be compared is"
    with_margins = [metric for metric in metrics if metric is not INTERFACE]
    if (undecided or not metrics) and not fine:
        text = "nothing was shown to be worse"
    elif with_margins:
        text = f"{who} within the margins on {titles(with_margins)}"
    else:
        text = f"{who} unchanged in interface"
    if worse:
        text += f"; {worse} worse in a way that is accepted"
    if wrong:
        text += f"; {wrong} wrong on both sides, which is accepted"
    if undecided:
        text += f"; {undecided} undecided, which is accepted"
    return text


def _moved(names: Names, cases: list[str], rows: list[Row], is_better: bool) -> str:
    """Says by how much some cases got better or worse on one metric. The first of `rows` has changed most."""
    metric, figures = rows[0].metric, rows[0].figures
    ratio = figures.ratio or 1
    if is_better:
        size, template = f"{abs(1 - ratio):.0%}", metric.better
    else:
        size, template = f"{ratio:.2f}×", metric.worse
    if len({row.figures.ratio for row in rows}) > 1:
        size = f"up to {size}"
    elif (figures.low is None) != (figures.high is None):
        size = f"at least {size}"
    who = subject(cases)
    if len(rows) == 1 and rows[0].workload.name:
        who += f" ({rows[0].workload.name})"
    text = f"{who} {metric.verb}{verb_ending(cases)} {template.format(size)}{_where(rows)}"
    if figures.typical and len(cases) == 1:
        text += f" ({' → '.join(map(metric.show, figures.typical))})"
    return text


def _newly_fails(names: Names, cases: list[str], phase: Phase = Phase.RUN, rows: Sequence[Row] = ()) -> str:
    """Says that some cases no longer build or run. `rows` are given if they fail only at certain input shapes."""
    return f"{subject(cases)} no longer {phase}{verb_ending(cases)}{_where(rows)}"


def _where(rows: Sequence[Row]) -> str:
    """Names the input shape at which some rows are bad. Empty unless every one of them is about a particular shape."""
    labels = set()
    for row in rows:
        if not row.shape or not row.shape.label:
            return ""
        labels.add(row.shape.label)
    if not labels:
        return ""
    if len(labels) == 1:
        return f" at {labels.pop()}"
    return " at some shapes"


def _outputs_agree(names: Names, cases: list[str], judged: list[OutputsJudged]) -> str:
    """Says that outputs agree, on real or generated inputs. An empty `cases` stands for all the cases."""
    text = "the outputs agree"
    if cases:
        text = f"the outputs of {subject(cases)} agree"
    kinds = []
    if any(outputs.real for outputs in judged):
        kinds.append("real")
    if any(outputs.generated for outputs in judged):
        kinds.append("generated")
    if kinds:
        text += f", on {listing(kinds)} inputs"
    return text


def _parts_missing(names: Names, shards: list[Shard], hosts: list[str]) -> str:
    shard_names = [f"shard {shard}" for shard in shards]
    return f"{listing([*shard_names, *hosts])} not measured"


def _lacks_metric(names: Names, cases: list[str], metric: Metric) -> str:
    if metric.in_a_graph:
        return f"{subject(cases)} can no longer be captured in a CUDA graph"
    return f"the {metric.title} of {subject(cases)} could not be measured"


def _to_do_without_metric(names: Names, cases: list[str], metric: Metric) -> str:
    if metric.in_a_graph:
        return "Only a graph would show a slower kernel here. To judge without one, compare with --no-cuda-graph."
    if metric is SCORE:
        return "Find out whether the function or those outputs are at fault, and compare again."
    return f"The report says why, under each case. To judge the rest, leave {metric.key} out of --gate."


def _to_judge_outputs(names: Names, cases: list[str], some_are_wrong: bool, all_are_wrong: bool) -> str:
    cure = "Cure the outputs that are wrong on both sides: --try-remedies looks for a fix."
    look = "The row of each case's outputs says what would settle it."
    if all_are_wrong:
        return cure
    if some_are_wrong:
        return f"{look} {cure}"
    return look


def _why_not_expressible(names: Names, cases: list[str], why: PlanNote | str) -> str:
    """Says why a release cannot build with the settings asked for. `why` is a note of the plan, or an error message."""
    if isinstance(why, str):
        return f"{why}."
    return f"{plan_note(why, names)}."


def _failing_on_both_sides(names: Names, cases: list[str], only_to_run: bool) -> str:
    if only_to_run:
        return f"{listing(cases)} (running on neither side)"
    return f"{listing(cases)} (failing on both sides)"


def not_carried(names: Names, model: str, parts: Sequence[str]) -> str:
    """Names the parts of a model's production build that the review does not reproduce."""
    return f"{model} with {' '.join(parts)} (its real build has that, and the review does not)"


OBSTACLES: dict[str, tuple[Wording, Wording]] = {
    "parts-missing": (
        _parts_missing,
        "Measure what is missing (`versus resume` for a host), and report all parts together.",
    ),
    "undecided-with-time-outs": (
        "{cases:subject} {cases:is} undecided, with time-outs",
        "Run again with a longer --sample-timeout.",
    ),
    "failure-not-confirmed": ("{cases:subject} failed, which is not yet confirmed", "`versus resume` tries again."),
    "quick-look-only": (
        "a quick look gives no verdict on timings",
        "`versus resume` measures until the verdict is decided.",
    ),
    "stopped-early": (
        "{cases:subject} {cases:is} undecided, since the run stopped early",
        "`versus resume` finishes the run.",
    ),
    "outputs-not-judged": ("the outputs of {cases:subject} cannot be judged", _to_judge_outputs),
    "gpu-not-alone": (
        "the GPU memory of {cases:subject} was read beside other work",
        "Give the run a GPU to itself and use `versus resume`, or leave gpu-memory out of --gate.",
    ),
    "candidate-lacks-metric": (_lacks_metric, _to_do_without_metric),
    "still-undecided": (
        "{cases:subject} {cases:is} still undecided",
        "`versus resume` takes more rounds. If the ratio lies at the margin, only another --margin settles it.",
    ),
    "near-its-ceiling": (
        "{cases:subject} {cases:is} worse, perhaps by more than is accepted",
        "`versus resume` takes more rounds. If the ratio lies at up_to, only another up_to settles it.",
    ),
    "some-tries-failed": (
        "{cases:subject} failed on some tries",
        "Find the cause in the logs; a flaky build is worth a ticket.",
    ),
    "not-expressible": ("{cases:subject} cannot be expressed on both sides", _why_not_expressible),
    "fails-on-both-sides": ("{cases:subject} failed on both sides", "Mend those models, or leave them out."),
    "not-as-it-ships": (
        "{cases:subject} {cases:is} not built as shipped",
        "Test what not_carried names in another way, and then take it out of the review file; or drop --strict.",
    ),
    "all-outputs-ignored": (
        "nothing was compared, since every output of {cases:subject} is ignored",
        "Judge one of the outputs, or add another metric to --gate.",
    ),
    "nothing-gates": (
        "none of the metrics that decide the verdict can be compared between these targets",
        "Add --infer, to judge latency and outputs.",
    ),
    "nothing-measured": ("no case was measured on both sides", "Add a model that both versions build."),
}
"""For the code of each obstacle to a verdict, two wordings: the obstacle itself, and how the user can remove it."""

VERDICT_NOTES: dict[str, Wording] = {
    # Reasons
    "wrong-on-both-sides": "the outputs of {cases:subject} are wrong on both sides, which is no regression",
    "within-margins": _within_margins,
    "no-settings-pass": "{cases:subject} {cases:has} no settings that pass",
    "regressed": partial(_moved, is_better=False),
    "newly-fails": _newly_fails,
    "never-finishes": "{cases:subject} no longer end{cases:s} within the time limit",
    "candidate-rejects-gpu": "the candidate rejects this GPU, so {cases:subject} no longer {stage}{cases:s}",
    **{code: wording for code, (wording, _) in OBSTACLES.items()},
    # Gains
    "now-works": "{cases:subject} now {phase}{cases:s}",
    "improved": partial(_moved, is_better=True),
    "outputs-agree": _outputs_agree,
    # What was not tested
    "inference-not-run": "inference",
    "models-not-run": "inference and outputs of {models:list}",
    "failure-accepted": "{cases:list} (past an accepted failure)",
    "build-not-compared": "build time of {cases:list} (an engine file stands for a side)",
    "metrics-not-held": verification.not_held,
    "metric-not-measured": "{metric.title}",
    "baseline-lacks": "{metrics:titles} of {cases:list} (the baseline does not get that far)",
    "outputs-ignored": "outputs of {cases:list} (all ignored)",
    "cases-fail-on-both-sides": _failing_on_both_sides,
    "outputs-not-calibrated": "outputs of {cases:list} (INT8 with no calibration)",
    "not-carried": not_carried,
    "shapes-left-out": shapes_left_out,
    "cases-unsupported": "{cases:list} (unsupported)",
    # Alternatives
    "alternative-fails": "{change} fails on {models:list}",
    "alternative-changes-verdict": "With {change} the verdict would be {verdict:upper}",
}


def sentences(notes: list[Note], heading: str = "") -> list[Sentence]:
    """Words the notes of a candidate's judgement: its reasons, its gains, or what was not tested."""
    return [Sentence(note.code, worded(note, VERDICT_NOTES, {}), heading) for note in notes]


def effect(of_change: EffectOfChange, heading: str = "") -> Sentence:
    """Says that a change of settings fails, or which verdict it would bring."""
    if of_change.verdict:
        note = Note("alternative-changes-verdict", change=of_change.change, verdict=of_change.verdict)
    else:
        note = Note("alternative-fails", change=of_change.change, models=of_change.failing_models)
    return sentences([note], heading)[0]


def reasons(judgement: Judgement) -> list[Sentence]:
    """The reasons for the verdict. A fault that both sides share comes before them, although it decides nothing."""
    notes = list(judgement.reasons)
    if judgement.wrong_on_both_sides:
        notes.insert(0, Note("wrong-on-both-sides", cases=judgement.wrong_on_both_sides))
    if judgement.is_verification:
        return [Sentence(note.code, worded(note, VERDICT_NOTES | verification.REASONS, {})) for note in notes]
    return sentences(notes)


def reason(judgement: Judgement) -> str:
    """All the reasons for a candidate's verdict in one line."""
    return "; ".join(sentence.text for sentence in reasons(judgement))


def in_its_favour(judgement: Judgement) -> str:
    """One sentence on all that a candidate does well. Empty if there is nothing to say."""
    gains = "; ".join(sentence.text for sentence in sentences(judgement.gains))
    if not gains:
        return ""
    return f"In its favour: {gains}."


def headline(judgement: Judgement) -> str:
    """A candidate's verdict in capitals, qualified by outputs that are wrong on both sides and by accepted faults."""
    text = judgement.verdict.upper()
    if judgement.is_verification:
        text = verification.HEADLINES[judgement.verdict]
    if judgement.wrong_on_both_sides:
        if judgement.verdict is Verdict.GO:
            text = f"Wrong on both sides, otherwise {text}"
        else:
            text = f"Wrong on both sides, and {text}"
    if judgement.accepted:
        text += f", with {judgement.accepted} accepted"
    return text


def tone(judgement: Judgement) -> str:
    """The name of the headline's colour. A GO is not green while a model is wrong on both sides."""
    if judgement.wrong_on_both_sides and judgement.verdict is not Verdict.NO_GO:
        return "wrong"
    return row_words.tone(judgement.verdict)


def settle(judgement: Judgement, names: Names) -> list[Sentence]:
    """Tells the user how to remove each obstacle that keeps a candidate's verdict inconclusive."""
    fixes = {code: fix for code, (_, fix) in OBSTACLES.items()}
    if judgement.is_verification:
        fixes |= verification.TO_SETTLE
    return distinct(Sentence(note.code, worded(note, fixes, names), "To settle it") for note in judgement.obstacles)
