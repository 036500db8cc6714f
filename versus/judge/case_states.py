"""Sums up each case and each model in one word, such as "regressed", and names cases for reports."""

from collections import defaultdict
from collections.abc import Sequence

from versus.base.outcome import Outcome
from versus.base.record import TextEnum
from versus.config.metrics import STATUS
from versus.judge.case import JudgedCase
from versus.judge.row import Row


class CaseState(TextEnum):
    """The one-word result of a case, worst first. A model has the worst state among its cases."""

    BROKEN = "broken"
    REGRESSED = "regressed"
    WRONG = "wrong on both sides"
    UNDECIDED = "undecided"
    NOT_MEASURED = "not measured"
    ACCEPTED = "accepted"
    BOTH_FAILING = "failing on both sides"
    FIXED = "fixed"
    IMPROVED = "improved"
    FINE = "fine"


def was_compared(row: Row) -> bool:
    """Whether the row is a measurement that counts for the verdict and passed, and so is evidence for a GO."""
    return row.gates and row.metric is not STATUS and row.outcome.is_good


def state_of(case: JudgedCase) -> CaseState:
    """Sums up the rows of a case in one state."""
    if case.is_bad:
        if STATUS in case.bad_metrics():
            return CaseState.BROKEN
        return CaseState.REGRESSED
    if case.shared_fault:
        return CaseState.WRONG
    gating = [row for row in case.rows if row.gates]
    outcomes = {row.outcome for row in gating}
    if Outcome.FLAKY in outcomes or any(row.is_open for row in gating):
        return CaseState.UNDECIDED
    if any(not row.allows_go(case.rules) and row.outcome is not Outcome.BOTH_FAILING for row in gating):
        return CaseState.NOT_MEASURED
    if case.acceptances:
        return CaseState.ACCEPTED
    for outcome in (Outcome.BOTH_FAILING, Outcome.FIXED, Outcome.IMPROVED):
        if outcome in outcomes:
            return CaseState[outcome.name]
    if any(map(was_compared, gating)):
        return CaseState.FINE
    return CaseState.NOT_MEASURED


def _by_model(cases: Sequence[JudgedCase]) -> dict[str, list[JudgedCase]]:
    cases_by_model = defaultdict(list)
    for case in cases:
        cases_by_model[case.planned.model].append(case)
    return cases_by_model


def states_of(models: Sequence[str], cases: Sequence[JudgedCase]) -> dict[str, CaseState]:
    """The state of each model, which is the worst state among its cases."""
    cases_by_model, worst_to_best = _by_model(cases), list(CaseState)
    states = {}
    for model in models:
        case_states = [state_of(case) for case in cases_by_model[model]]
        states[model] = min(case_states, key=worst_to_best.index, default=CaseState.NOT_MEASURED)
    return states


def models_built(cases: Sequence[JudgedCase]) -> list[str]:
    """The models that the candidate builds under every set of settings that was asked for."""
    built = []
    for model, model_cases in _by_model(cases).items():
        if all(case.candidate_builds for case in model_cases):
            built.append(model)
    return built


def titles_of(some: Sequence[JudgedCase], cases: Sequence[JudgedCase]) -> list[str]:
    """Names `some` of the `cases` for a report.

    A model's name stands for all its cases. If only some are meant, their settings and hosts are added.
    """
    titles, cases_by_model = [], _by_model(cases)
    for model, meant in _by_model(some).items():
        if len(meant) == len(cases_by_model[model]):
            titles.append(model)
            continue
        has_variants = len({case.planned.title for case in cases_by_model[model]}) > 1
        has_hosts = len({case.slot.host for case in cases_by_model[model]}) > 1
        for case in meant:
            title = model
            if has_variants:
                title += f" · {case.planned.settings.label() or 'default'}"
            if has_hosts:
                title += f" ({case.slot.host})"
            titles.append(title)
    return list(dict.fromkeys(titles))
