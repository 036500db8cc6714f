"""The first lines of a report: which version to take, and how the models stand with each."""

from collections import Counter

from versus.analysis.analyse import Analysis
from versus.analysis.standing import State
from versus.analysis.verdict import Judgement, Verdict
from versus.report.words.sentence import Names
from versus.units import count, listing, show_seconds


def verdict_of(analysis: Analysis) -> Verdict:
    """That of the answer. With several candidates it may be better than the run's, which is the worst of theirs."""
    if analysis.recommended:
        return analysis.recommended.verdict
    is_hopeless = all(each.verdict is Verdict.NO_GO for each in analysis.judgements)
    return analysis.verdict if is_hopeless else Verdict.INCONCLUSIVE


def in_focus(analysis: Analysis) -> list[Judgement]:
    """The candidate of which more is told than its faults: the one recommended, or else the last."""
    return [analysis.recommended] if analysis.recommended else analysis.judgements[-1:]


def answer(analysis: Analysis, names: Names) -> str:
    best, verdict = analysis.recommended, verdict_of(analysis)
    if best and verdict is Verdict.GO:
        return f"Take {names[best.candidate]}"
    if verdict is Verdict.NO_GO:
        return f"Stay with {names[analysis.run.targets[0].id]}"
    if best and len(analysis.judgements) > 1:
        return f"{names[best.candidate]} is the best so far"
    return "No answer yet"


def grounds(analysis: Analysis, names: Names) -> str:
    """Why that is the answer, among several candidates."""
    best, every = analysis.recommended, analysis.judgements
    if not best:
        is_hopeless = verdict_of(analysis) is Verdict.NO_GO
        text = "Every candidate is NO-GO." if is_hopeless else "No candidate has been shown to be fit."
        fullest, *others = sorted(every, key=lambda each: -len(each.built))
        if len(fullest.built) > len(others[0].built):
            text += f" Only {names[fullest.candidate]} builds {_of_the_models(fullest)}."
        return text
    left = [each for each in every if each.verdict is not Verdict.NO_GO]
    if len(left) == 1:
        text = "It is the only candidate that is not NO-GO"
    elif sum(len(each.built) == len(best.built) for each in left) == 1:
        text = f"Of those that are not NO-GO, it alone builds {_of_the_models(best)}"
    elif sum(each.verdict is Verdict.GO for each in left) == 1 and best.verdict is Verdict.GO:
        text = "It is the only GO"
    else:
        kind = "GO" if best.verdict is Verdict.GO else "not NO-GO"
        text = f"Of those that are {kind} and build {_of_the_models(best)}, it is the newest"
    text += "." if best.verdict is Verdict.GO else ", but it is not yet a GO."
    if fuller := [names[each.candidate] for each in every if len(each.built) > len(best.built)]:
        text += f" It builds only {_of_the_models(best)}; more are built by {listing(fuller)}."
    return text


def _of_the_models(judgement: Judgement) -> str:
    built, total = len(judgement.built), len(judgement.states)
    if built < total:
        return f"{built} of the {count(total, 'model')}"
    return {1: "the model", 2: "both models"}.get(total, f"all {total} models")


def tally(judgement: Judgement) -> str:
    """Every model is counted once."""
    counts = Counter(judgement.states.values())
    text = f"{count(len(judgement.states), 'model')}: "
    text += ", ".join(f"{counts[state]} {state}" for state in State if counts[state])
    if seconds := judgement.build_seconds:
        text += f" · all builds: {show_seconds(seconds.baseline)} → {show_seconds(seconds.candidate)}"
    return text
