"""The first lines of a report: which version to take, and how the models stand with each."""

from collections import Counter

from versus.base.units import count, listing, show_seconds
from versus.config.metrics import BUILD
from versus.explain.analysis import Analysis
from versus.explain.shipping import is_cured
from versus.judge.case_states import CaseState
from versus.judge.recommendation import Recommendation
from versus.judge.verdict import Judgement, Verdict
from versus.report.words import rows, tuning, verdicts, verification
from versus.report.words.sentence import Names
from versus.report.words.wording import all_of, for_number, subject, titles

_WITH_THE_FIX = "with the fix that `versus export` writes"


def verdict_of(analysis: Analysis) -> Verdict:
    """The verdict that a report opens with.

    With several candidates it may be better than the run's verdict, which is that of the worst candidate.
    """
    if analysis.recommended:
        return analysis.recommended.verdict
    if all(judgement.verdict is Verdict.NO_GO for judgement in analysis.judgements):
        return analysis.verdict
    return Verdict.INCONCLUSIVE


def in_focus(analysis: Analysis) -> list[Judgement]:
    """The candidate that a report describes in full: the recommended one, or else the last.

    The list is empty if no candidate was judged. Of the other candidates, a report tells only the faults.
    """
    if analysis.recommended:
        return [analysis.recommended]
    return analysis.judgements[-1:]


def tone(analysis: Analysis) -> str:
    """The name of the colour for a report's first line: good, bad, open or wrong."""
    if any(verdicts.tone(judgement) == "wrong" for judgement in in_focus(analysis)):
        return "wrong"
    return rows.tone(verdict_of(analysis))


def _although_wrong(analysis: Analysis, names: Names) -> str | None:
    """A report's first line if the version that it would advise gives wrong outputs, and otherwise None."""
    (judgement,) = in_focus(analysis)
    verdict = verdict_of(analysis)
    candidate, shared = names[judgement.candidate], judgement.wrong_on_both_sides
    on_baseline: list[str] = []
    for judged in analysis.judgements:
        on_baseline += judged.wrong_on_baseline
    if shared:
        fault = f"{subject(shared)} {for_number(len(shared), 'is', 'are')} wrong on both sides"
    elif on_baseline and verdict is Verdict.NO_GO:
        fault = f"{names[analysis.run.targets[0].id]} gives wrong outputs for {subject([*dict.fromkeys(on_baseline)])}"
    else:
        return None
    if is_cured(analysis, judgement):
        return f"{fault}, so take {candidate} {_WITH_THE_FIX}"
    if verdict is Verdict.GO:
        return f"{fault}, so cure {for_number(len(shared), 'it', 'them')} before you take {candidate}"
    return f"{fault}, so no side is fit to ship as it is"


def answer(analysis: Analysis, names: Names) -> str:
    """A report's first line, which says what to do, such as "Take 8.6" or "Stay with 8.5"."""
    recommendation, verdict = analysis.recommendation, verdict_of(analysis)
    if analysis.run.spec.verification:
        return verification.ANSWERS[analysis.verdict]
    if analysis.choices:
        return tuning.answer(analysis)
    if analysis.judgements and (warning := _although_wrong(analysis, names)):
        return warning
    if verdict is Verdict.NO_GO:
        stay = f"Stay with {names[analysis.run.targets[0].id]}"
        if len(analysis.judgements) == 1 and (cured := _cured(analysis, names)):
            return f"{stay}, or take {cured[0]} {_WITH_THE_FIX}"
        return stay
    if not recommendation or (verdict is not Verdict.GO and len(analysis.judgements) == 1):
        return "No answer yet"
    best = [names[recommendation.best.candidate]]
    if not recommendation.is_newest:
        best += [names[tie.candidate] for tie in recommendation.ties]
    if verdict is Verdict.GO:
        return f"Take {' or '.join(best)}"
    return f"{listing(best)} {for_number(len(best), 'is', 'are')} the best so far"


def _cured(analysis: Analysis, names: Names) -> list[str]:
    """The names of the candidates that can be shipped with a remedy that the run proved."""
    return [names[judgement.candidate] for judgement in analysis.judgements if is_cured(analysis, judgement)]


def grounds(analysis: Analysis, names: Names) -> str:
    """Explains the choice among several candidates, and names those that could be taken with a fix."""
    text, cured = _why_the_answer(analysis, names), _cured(analysis, names)
    if not cured:
        return text
    return f"{text} {listing(cured)} can be taken with a fix, which `versus export --target …` writes."


def _why_the_answer(analysis: Analysis, names: Names) -> str:
    recommendation, judgements = analysis.recommendation, analysis.judgements
    if not recommendation:
        return _why_none_is_recommended(analysis, names)
    best = recommendation.best
    text = _why_the_best(recommendation, judgements, names)
    if best.verdict is Verdict.GO:
        text += "."
    else:
        text += ", but it is not yet a GO."
    build_more = [names[judgement.candidate] for judgement in judgements if len(judgement.built) > len(best.built)]
    if build_more:
        text += f" It builds only {_of_the_models(best)}; more are built by {listing(build_more)}."
    return text


def _why_none_is_recommended(analysis: Analysis, names: Names) -> str:
    if verdict_of(analysis) is Verdict.NO_GO:
        text = "Every candidate is NO-GO."
    else:
        text = "No candidate has been shown to be fit."
    fullest, *others = sorted(analysis.judgements, key=lambda judgement: -len(judgement.built))
    if len(fullest.built) > len(others[0].built):
        text += f" Only {names[fullest.candidate]} builds {_of_the_models(fullest)}."
    return text


def _why_the_best(recommendation: Recommendation, judgements: list[Judgement], names: Names) -> str:
    if recommendation.rivals:
        return _among_rivals(recommendation, names)
    return _without_rival(recommendation.best, judgements)


def _without_rival(best: Judgement, judgements: list[Judgement]) -> str:
    """Explains why a candidate is recommended when it won before any measured figures had to be compared."""
    eligible = [judgement for judgement in judgements if judgement.verdict is not Verdict.NO_GO]
    build_as_many = [judgement for judgement in eligible if len(judgement.built) == len(best.built)]
    if len(eligible) == 1:
        return "It is the only candidate that is not NO-GO"
    if len(build_as_many) == 1:
        return f"Of those that are not NO-GO, it alone builds {_of_the_models(best)}"
    if sum(judgement.verdict is best.verdict for judgement in build_as_many) == 1:
        if build_as_many == eligible:
            return "It is the only GO"
        return f"It is the only GO that builds {_of_the_models(best)}"
    if any(len(judgement.wrong_on_both_sides) > len(best.wrong_on_both_sides) for judgement in build_as_many):
        return "It has the fewest models that are wrong on both sides"
    return "It has the least to accept"


def _among_rivals(recommendation: Recommendation, names: Names) -> str:
    """Explains why a candidate is recommended over others that have its verdict and build as many models."""
    best = recommendation.best
    among = f"the {len(recommendation.rivals) + 1} candidates that pass"
    if best.verdict is not Verdict.GO:
        among = f"the {len(recommendation.rivals) + 1} candidates that may still pass"
    if len(best.built) < len(best.states):
        among += f" and build {_of_the_models(best)}"
    if not recommendation.ties:
        return f"It does best on {titles(recommendation.wins_on) or 'what was measured'}, among {among}"
    tied = listing([names[judgement.candidate] for judgement in (best, *recommendation.ties)])
    text = f"{tied} tie on what was measured"
    if recommendation.is_newest:
        text += f", and {names[best.candidate]} is the newest"
    return text


def _of_the_models(judgement: Judgement) -> str:
    """A phrase for how many models a candidate builds, such as "4 of the 5 models" or "both models"."""
    built, total = len(judgement.built), len(judgement.states)
    if built < total:
        return f"{built} of the {count(total, 'model')}"
    return all_of(total, "model")


def tally(judgement: Judgement) -> str:
    """One line that counts a candidate's models by their result, and sums the build times of each side."""
    counts = Counter(judgement.states.values())
    text = f"{count(len(judgement.states), 'model')}: "
    text += ", ".join(f"{counts[state]} {state}" for state in CaseState if counts[state])
    # A tuned run has a sentence of its own on the time of all builds.
    if any(case.planned.trial for case in judgement.cases):
        return text
    build_times = []
    for case in judgement.cases:
        row = case.row_of(BUILD)
        if row and row.figures.typical:
            build_times.append(row.figures.typical)
    if len(build_times) > 1:
        on_baseline = sum(seconds.baseline for seconds in build_times)
        on_candidate = sum(seconds.candidate for seconds in build_times)
        text += f" · all builds: {show_seconds(on_baseline)} → {show_seconds(on_candidate)}"
    return text
