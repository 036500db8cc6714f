"""The queue of a host with several GPUs: the cases that none of them has taken yet.

Waiting cases are stored in the slot of the whole host, which measures nothing itself. A case is always in exactly one
slot of the run folder, so one that no GPU reached is judged like any other that has no samples.
"""

import threading
from collections.abc import Sequence
from itertools import chain

from versus.base.events import Listener
from versus.base.units import count
from versus.jobs.reuse import take_over
from versus.judge.case import JudgedCase
from versus.judge.judge import Judge
from versus.measure.recorder import Recorder
from versus.plan.case import Case
from versus.plan.case_groups import CaseGroup, groups_of, largest_first
from versus.search.choice import with_choices
from versus.store.folder import RunFolder
from versus.store.run import Run, Slot


def groups_in(run: Run, cases: Sequence[Case]) -> list[CaseGroup]:
    """Divides cases into groups that must share a GPU, in the order in which they are handed out: largest first."""
    return largest_first(groups_of(cases, lambda model: run.spec.terms_for(model).sampling.infer), run.model)


def unfinished_groups(folder: RunFolder, slot: Slot) -> list[CaseGroup]:
    """Returns the groups of cases on one GPU that need more samples.

    The cases of a GPU share an estimate of its noise, so removing the unfinished groups can leave others unfinished.
    Those are included too.
    """
    samples = Recorder(folder, slot.id).samples()
    remaining = groups_in(folder.run, slot.pairings)
    unfinished: list[CaseGroup] = []
    while True:
        smaller_slot = slot.but(pairings=_cases_in(remaining))
        # A search that is not over has a choice that still needs rounds.
        cases = with_choices(Judge(folder.run, smaller_slot, samples).cases(samples), folder.run.spec.goal)
        due = _due(cases, folder.run.spec.try_remedies)
        if not due:
            return unfinished
        finished = []
        for group in remaining:
            if any(case.id in due for case in group):
                unfinished.append(group)
            else:
                finished.append(group)
        remaining = finished


def _cases_in(groups: Sequence[CaseGroup]) -> list[Case]:
    return list(chain.from_iterable(groups))


def _due(cases: Sequence[JudgedCase], try_remedies: bool) -> set[str]:
    """Returns the ids of the cases that need more rounds, or whose remedies are still to be tried."""
    due = {case.planned.id for case in cases if case.rounds_to_go}
    if try_remedies:
        remedied = {case.planned.alternative_to for case in cases if case.planned.remedy}
        worse = {case.planned.id for case in cases if case.is_bad and not case.planned.is_alternative}
        due |= worse - remedied
    return due


class Waiting:
    """The queue of cases that no GPU of a host has taken yet. The GPUs' threads may share one instance."""

    def __init__(self, folder: RunFolder, host_slot: str) -> None:
        self._folder, self._id, self._mutex = folder, host_slot, threading.Lock()

    @property
    def cases(self) -> list[Case]:
        return self._folder.slot(self._id).pairings

    def hand_out(self, slot: str) -> bool:
        """Moves the next group of waiting cases to a GPU's slot, and says whether there was one."""
        with self._mutex:
            if not self.cases:
                return False
            self._move(groups_in(self._folder.run, self.cases)[0], self._id, slot)
            return True

    def take_back(self, slot: str) -> list[CaseGroup]:
        """Puts the unfinished groups of a missing GPU back in the queue, to start anew, and returns them."""
        with self._mutex:
            groups = unfinished_groups(self._folder, self._folder.slot(slot))
            self._move([case.but(reuse=None) for case in _cases_in(groups)], slot, self._id)
            return groups

    def reuse(self, path: str, slots: Sequence[str], listener: Listener) -> None:
        """Gives each GPU the groups of cases for which the earlier run at `path` has results from that same GPU."""
        folder, earlier, obstacles = self._folder, RunFolder.open(path), []
        for name in slots:
            offered = folder.slot(name).but(pairings=self.cases)
            taken = take_over(earlier, folder.run.but(slots=[offered]), offered)
            cases: list[Case] = []
            for group in groups_in(folder.run, taken.cases):
                if any(case.reuse for case in group):
                    cases += group
            folder.take_kept(earlier, taken.engines.values(), taken.caches.values())
            folder.change_slot(name, engines=taken.engines, caches=taken.caches)
            self._move(cases, self._id, name)
            folder.add_all(taken.samples)
            obstacles += taken.obstacles
        planned = []
        for name in (self._id, *slots):
            planned += folder.slot(name).pairings
        reused = [case for case in planned if case.reuse]
        listener.say(f"Reusing {len(reused)} of {count(len(planned), 'case')} from {path}")
        # Every slot differs from those of the other GPUs, which is no news once one has found its own.
        if not reused:
            for obstacle in dict.fromkeys(obstacles):
                listener.warn(f"not reused for {obstacle}")

    def _move(self, cases: Sequence[Case], source: str, destination: str) -> None:
        """Moves cases from one slot to another. Both slots change in one write, so that a crash loses no case."""
        moved = {case.id for case in cases}

        def changed(slot: Slot) -> Slot:
            if slot.id not in (source, destination):
                return slot
            planned = [case for case in slot.pairings if case.id not in moved]
            if slot.id == destination:
                planned += cases
            if not slot.share:
                # The slot of the whole host keeps its list of all the models.
                return slot.but(pairings=planned)
            models = list(dict.fromkeys(case.model for case in planned))
            return slot.but(pairings=planned, models=models)

        self._folder.change_slots(changed)
