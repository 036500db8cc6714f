"""Works out from the judged cases of a tuned run what was chosen for each model."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from versus.config.tuning import Goal
from versus.judge.case import JudgedCase, with_their_alternatives
from versus.plan.trial import TrialStep
from versus.search.tries import TriedSettings, TryResult, assess, leader_of, tries_of


@dataclass(frozen=True, kw_only=True)
class Choice:
    """The outcome of the search for one model's best settings."""

    tries: list[TriedSettings]
    """Every set of settings that was built, in the order tried. The first is the model as it is."""
    chosen: TriedSettings | None
    """The best settings that were shown to pass, or None if none were."""
    cached: TriedSettings | None
    """The chosen settings and the reference, each built once from its timing cache."""
    is_search_over: bool

    @property
    def as_it_is(self) -> JudgedCase:
        return self.tries[0].case

    @property
    def has_a_good_cache(self) -> bool:
        """Whether the engine that was built from the timing cache was right, and within the margins."""
        return self.cached is not None and self.cached.result.may_be_chosen

    def cases(self) -> list[JudgedCase]:
        """The cases as an ordinary review would have them.

        The chosen settings are the case that gates. If there are none, the model as it is gates, with its remedies.
        """
        if self.chosen:
            gating, remedies = self._as_gating(self.chosen.case), []
        else:
            gating = self.as_it_is
            remedies = [attempt.case for attempt in self.tries if attempt.case.planned.remedy]
        if not self.is_search_over:
            gating = replace(gating, rounds_to_go=max(gating.rounds_to_go, 1))
        return [gating, *remedies]

    def _as_gating(self, case: JudgedCase) -> JudgedCase:
        if not case.planned.is_alternative:
            return case
        planned = case.planned.but(
            alternative_to=None,
            remedy=False,
            trial=self.chosen and self.chosen.trial,
            settings=self.as_it_is.planned.settings,
            candidate_settings=case.planned.asked.candidate,
        )
        return replace(case, planned=planned)


def choice_of(as_it_is: JudgedCase, alternatives: Sequence[JudgedCase], goal: Goal) -> Choice:
    """Picks the best confirmed settings for one model."""
    tries = tries_of(as_it_is, alternatives, goal)
    chosen = leader_of([attempt for attempt in tries if attempt.result is TryResult.PASSES], goal)
    cached = None
    for case in alternatives:
        trial = case.planned.trial
        if chosen and trial and trial.step is TrialStep.CACHE and trial.based_on == chosen.case.planned.id:
            cached = assess(case, as_it_is)
    # Other margins may have reopened a search that had ended.
    leader = leader_of(tries, goal) or tries[0]
    is_over = tries[0].trial.is_search_over and leader.trial.step is TrialStep.CONFIRM
    return Choice(tries=tries, chosen=chosen, cached=cached, is_search_over=is_over)


def choices_of(cases: Sequence[JudgedCase], goal: Goal) -> list[Choice]:
    """The choice for each model of a run, on each of its machines."""
    return [choice_of(case, alternatives, goal) for case, alternatives in with_their_alternatives(cases)]


def with_choices(cases: list[JudgedCase], goal: Goal | None) -> list[JudgedCase]:
    """Replaces the cases of each search by its result. A run that has no goal keeps its cases."""
    if goal is None:
        return cases
    return cases_of(choices_of(cases, goal))


def cases_of(choices: Sequence[Choice]) -> list[JudgedCase]:
    """The cases that stand for these choices, as an ordinary review would have them."""
    cases = []
    for choice in choices:
        cases += choice.cases()
    return cases
