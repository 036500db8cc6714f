"""Remembers what each change of settings did for the models that were tuned, to order the tries of the next one."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from versus.config.settings import Settings
from versus.config.tuning import Goal
from versus.search.levers import Value
from versus.search.tries import TriedSettings, TryResult, is_better

_ENOUGH_SAME_ENGINES = 2
_ENOUGH_TRIES_IN_VAIN = 12


@dataclass(frozen=True, kw_only=True)
class _Lesson:
    """What one change did for one model."""

    saving: float
    """The share of the goal's figure that it saved, or 0 if its engine could not be chosen."""
    had_no_effect: bool
    """Whether the goal's figure was no better, whatever else the engine did."""
    gave_the_same_engine: bool


class Experience:
    """The results of every change that was tried on earlier models."""

    def __init__(self) -> None:
        self._lessons: dict[str, list[_Lesson]] = defaultdict(list)

    def learn(self, tries: Sequence[TriedSettings], goal: Goal) -> None:
        """Takes in all the tries of one model."""
        by_id = {attempt.case.planned.id: attempt for attempt in tries}
        lessons = {}
        for attempt in tries:
            if basis := by_id.get(attempt.trial.based_on or ""):
                lessons[_key(attempt.trial.added)] = _lesson(attempt, basis, goal)
        for key, lesson in lessons.items():
            self._lessons[key].append(lesson)

    def expected_saving(self, value: Value) -> float:
        """The mean of what a change has saved so far, in which our first guess counts as one model."""
        savings = [lesson.saving for lesson in self._lessons[_key(value.change)]]
        return (value.expected_saving + sum(savings)) / (1 + len(savings))

    def is_in_vain(self, change: Settings) -> bool:
        """Whether a change has never had any effect, in enough models to stop trying it."""
        lessons = self._lessons[_key(change)]
        if not all(lesson.had_no_effect for lesson in lessons):
            return False
        if all(lesson.gave_the_same_engine for lesson in lessons):
            return len(lessons) >= _ENOUGH_SAME_ENGINES
        return len(lessons) >= _ENOUGH_TRIES_IN_VAIN


def _key(change: Settings) -> str:
    return change.model_dump_json(exclude_defaults=True)


def _lesson(attempt: TriedSettings, basis: TriedSettings, goal: Goal) -> _Lesson:
    before, after = basis.figure(goal.metric), attempt.figure(goal.metric)
    saving = 0.0
    if before and after and attempt.result.may_be_chosen:
        saving = max(0.0, 1 - after / before)
    has_no_gain = after is not None and not is_better(attempt, basis, goal)
    return _Lesson(
        saving=saving,
        had_no_effect=has_no_gain or attempt.result is TryResult.ENDED,
        gave_the_same_engine=bool(attempt.digests & basis.digests),
    )
