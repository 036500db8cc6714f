"""The search for better builds. It measures the alternatives that an `Aim` proposes, one by one, until that is met."""

from collections.abc import Iterator
from typing import Protocol

from versus.judge.case import JudgedCase
from versus.plan.case import Case
from versus.search.workshop import Workshop


class Aim(Protocol):
    """The goal of a search for better builds. It chooses and orders the alternatives, and says when to stop."""

    @property
    def case(self) -> JudgedCase:
        """The gating case to which alternatives are sought."""

    def alternatives(self) -> Iterator[Case]:
        """The alternatives in the order to try them. The next is only asked for once the last has been measured."""

    def is_met(self, tried: list[JudgedCase]) -> bool:
        """Whether the alternatives that were tried so far are good enough to end the search."""


def search(aim: Aim, workshop: Workshop) -> None:
    """Tries alternatives until the aim is met or none is left. Their samples in the run folder are the result."""
    original = aim.case.planned
    alternatives = aim.alternatives()
    # The aim is asked first, since a resumed run may have met it, and to work out an alternative can take builds.
    while not aim.is_met(workshop.judged_alternatives()):
        alternative = next(alternatives, None)
        if alternative is None:
            return
        changes_nothing = alternative.is_alternative and alternative.candidate.id == original.candidate.id
        if alternative.unsupported or changes_nothing:
            continue
        _add_to_the_plan(alternative, workshop)
        workshop.measure()


def _add_to_the_plan(alternative: Case, workshop: Workshop) -> None:
    """Plans the alternative, unless it is a remedy that an earlier search of the same case has planned."""
    planned = {case.id: case for case in workshop.planned()}
    if alternative.id in planned and planned[alternative.id].alternative_to != alternative.alternative_to:
        # The alternative is a case of its own already. That case stays, and the two share their builds.
        alternative = alternative.but(id=f"{alternative.id}-{alternative.alternative_to}")
    if alternative.id not in planned or not planned[alternative.id].remedy:
        workshop.plan(alternative)
