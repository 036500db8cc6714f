"""A verdict: its reasons, what would settle it, and what it does not cover."""

from collections.abc import Sequence

from versus.analysis import verdict_notes as notes
from versus.analysis.comparison import Outcome
from versus.analysis.verdict import Judgement, Verdict
from versus.report.words.plan import plan_note
from versus.report.words.sentence import Sentence, distinct
from versus.spec.metrics import METRICS
from versus.units import count, listing, show_seconds, show_share


def _share(share: notes.Share) -> str:
    return f"{share.some} of {count(share.of, 'model' if share.are_models else 'case')}"


def _does(share: notes.Share, verb: str) -> str:
    return f"{verb}s" if share.some == 1 else verb


def _obstacle(obstacle: notes.Obstacle) -> tuple[str, str]:
    """What is in the way, and what would remove it."""
    match obstacle:
        case notes.PartsMissing():
            parts = listing([*(f"shard {shard}" for shard in obstacle.shards), *obstacle.hosts])
            fix = "Measure what is missing (`versus resume` for a host), and report all parts together."
            return f"{parts} not measured", fix
        case notes.UndecidedWithTimeOuts():
            return f"{_share(obstacle.share)} undecided, with time-outs", "Run again with a longer --sample-timeout."
        case notes.QuickLookOnly():
            return "a quick look gives no verdict on timings", "`versus resume` measures until it is decided."
        case notes.StoppedEarly():
            return f"{_share(obstacle.share)} undecided when the run stopped", "`versus resume` finishes the run."
        case notes.OutputsNotJudged():
            fix = "Give real input values with --inputs, or choose a measure with --output; each case says which."
            return f"the outputs of {_share(obstacle.share)} cannot be judged", fix
        case notes.GpuNotAlone():
            fix = "Give the run a GPU to itself and use `versus resume`, or leave gpu-memory out of --gate."
            return f"the GPU memory of {_share(obstacle.share)} was read beside other work", fix
        case notes.CandidateLacksMetric():
            metric = METRICS[obstacle.metric]
            fix = f"The report says why, under each case. To judge the rest, leave {metric.key} out of --gate."
            return f"the {metric.title} of {_share(obstacle.share)} could not be measured", fix
        case notes.StillUndecided():
            fix = (
                "`versus resume` takes more rounds. If the ratio lies at the margin, only another --margin settles it."
            )
            return f"{_share(obstacle.share)} still undecided", fix
        case notes.SomeTriesFailed():
            fix = "Find the cause in the logs; a flaky build is worth a ticket."
            return f"{_share(obstacle.share)} failed on some tries", fix
        case notes.NotExpressible():
            why = obstacle.why if isinstance(obstacle.why, str) else plan_note(obstacle.why)
            return f"{_share(obstacle.share)} cannot be expressed on both sides", f"{why}."
        case notes.FailsOnBothSides():
            return f"{_share(obstacle.share)} failed on both sides", "Mend those models, or leave them out."
        case notes.NothingGates():
            return (
                "nothing that gates can be compared between these targets",
                "Add --infer, to judge latency and outputs.",
            )
        case notes.NothingMeasured():
            return "no case was measured on both sides", "Add a model that both versions build."


def _reason(reason: notes.Reason) -> str:
    match reason:
        case notes.WithinMargins():
            titles = [METRICS[name].title for name in reason.metrics]
            if reason.accepted and not reason.share.some:
                return "nothing is worse but what is accepted"
            text = f"{_share(reason.share)} within the margins on {listing(titles, len(titles))}"
            return f"{text}; {reason.accepted} worse in a way that is accepted" if reason.accepted else text
        case notes.NewlyFails():
            return f"{_share(reason.share)} newly {_does(reason.share, 'fail')}"
        case notes.NeverFinishes():
            return f"{_share(reason.share)} no longer {_does(reason.share, 'end')} within the time limit"
        case notes.CandidateRejectsGpu():
            return "the candidate rejects this GPU" + (", so its engines do not load" if reason.only_on_loading else "")
        case notes.Regressed():
            metric = METRICS[reason.metric]
            margin = "their margins" if reason.margin is None else show_share(reason.margin)
            return f"{_share(reason.share)} {_does(reason.share, metric.verb)} {metric.worse.format(margin)}"
        case _:
            return _obstacle(reason)[0]


def headline(verdict: Verdict, judgements: Sequence[Judgement]) -> str:
    accepted = sum(each.accepted for each in judgements)
    return f"{verdict.upper()}, with {accepted} accepted" if accepted else verdict.upper()


def reasons(judgement: Judgement) -> list[Sentence]:
    return [Sentence(each.code, _reason(each)) for each in judgement.reasons]


def reason(judgement: Judgement) -> str:
    return "; ".join(each.text for each in reasons(judgement))


def settle(judgement: Judgement) -> list[Sentence]:
    return distinct(Sentence(each.code, _obstacle(each)[1], "To settle it") for each in judgement.obstacles)


def _not_tested(gap: notes.NotTested) -> str:
    match gap:
        case notes.InferenceNotRun():
            return "inference"
        case notes.ModelsNotRun():
            return f"inference and outputs of {listing(gap.models)}"
        case notes.FailureAccepted():
            return f"{listing(gap.cases)} (past an accepted failure)"
        case notes.MetricNotMeasured():
            return METRICS[gap.metric].title
        case notes.BaselineLacks():
            titles = listing([METRICS[name].title for name in gap.metrics], len(gap.metrics))
            return f"{titles} of {listing(gap.cases)} (the baseline does not get that far)"
        case notes.CasesFailOnBothSides():
            return f"{listing(gap.cases)} ({'running on neither side' if gap.only_to_run else 'failing on both sides'})"
        case notes.CasesUnsupported():
            return f"{listing(gap.cases)} (unsupported)"


def not_tested(judgement: Judgement) -> list[Sentence]:
    return [Sentence(each.code, _not_tested(each)) for each in judgement.not_tested]


def _alternative(note: notes.AlternativeNote) -> str:
    match note:
        case notes.AlternativeFails():
            return f"{note.change} fails on {listing(note.models)}"
        case notes.AlternativeChangesVerdict():
            return f"{note.verdict.upper()} as is; {note.with_change.upper()} with {note.change}"


def alternatives(judgement: Judgement) -> list[Sentence]:
    return [Sentence(each.code, _alternative(each), "Alternative") for each in judgement.alternatives]


def tally(judgement: Judgement) -> str:
    counts = judgement.counts
    undecided = sum(
        counts[each] for each in (Outcome.UNDECIDED, Outcome.FLAKY, Outcome.UNSUPPORTED, Outcome.NOT_MEASURED)
    )
    parts = [
        f"{counts[Outcome.NEWLY_FAILING]} broken",
        f"{counts[Outcome.REGRESSED]} regressed",
        f"{undecided} undecided",
        *([f"{judgement.accepted_cases} accepted"] if judgement.accepted_cases else []),
        f"{sum(number for outcome, number in counts.items() if outcome.is_good)} fine",
    ]
    if seconds := judgement.build_seconds:
        parts.append(f"all builds: {show_seconds(seconds.baseline)} → {show_seconds(seconds.candidate)}")
    return " · ".join(parts)
