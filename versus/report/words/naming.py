"""Chooses the cases that a report's sentences are about, and names them no more fully than it must."""

from collections import defaultdict
from collections.abc import Callable

from versus.explain.analysis import Analysis, Explained
from versus.judge.case import JudgedCase
from versus.report.words.sentence import Names, Sentence, on

_MOST_MODELS = 3
_LONGEST_LABEL = 30


def short_title(case: JudgedCase, analysis: Analysis) -> str:
    """The name of a case's model, with its settings only if those tell the model's cases apart."""
    planned = case.planned
    for explained in analysis.gating():
        sibling = explained.case.planned
        if sibling.model == planned.model and sibling.title != planned.title:
            return planned.title
    return planned.model


def title(case: JudgedCase, analysis: Analysis) -> str:
    """The name of a case in a sentence. A long list of settings is dropped, unless it tells a model's cases apart."""
    if len(case.planned.settings.label()) <= _LONGEST_LABEL:
        return case.planned.title
    return short_title(case, analysis)


def cases_to_tell(analysis: Analysis, say: Callable[[Explained], Sentence | None]) -> list[Explained]:
    """Picks one case for each of the first few models that are worse, among the cases for which `say` has a sentence.

    The case with default settings is preferred, and then the worst.
    """
    by_model: dict[str, list[Explained]] = defaultdict(list)
    for explained in analysis.to_mend():
        if say(explained):
            by_model[explained.case.planned.model].append(explained)
    first_models = list(by_model.values())[:_MOST_MODELS]
    return [min(cases, key=_has_settings) for cases in first_models]


def _has_settings(explained: Explained) -> bool:
    return bool(explained.case.planned.settings.label())


def naming_its_case(sentence: Sentence, case: JudgedCase, analysis: Analysis, names: Names) -> Sentence:
    """Puts the name of a case before a sentence about it, unless the run has only that case."""
    if len(analysis.gating()) <= 1:
        return sentence
    where = ""
    if len(analysis.judgements) > 1:
        where = f" {on(names, case.candidate_id)}"
    return sentence.after(f"{title(case, analysis)}{where}: ", f"{short_title(case, analysis)}{where}: ")


def once_a_model(analysis: Analysis, names: Names, say: Callable[[Explained], Sentence | None]) -> list[Sentence]:
    """Collects the sentence that `say` gives for one case of each of the first few models that are worse."""
    lines = []
    for explained in cases_to_tell(analysis, say):
        if sentence := say(explained):
            lines.append(naming_its_case(sentence, explained.case, analysis, names))
    return lines
