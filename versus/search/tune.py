"""The search behind `versus tune`, for the quickest build or the fastest engine that passes against the reference.

It adds one change at a time to the settings that are in the lead, and gives each a single build. When nothing is left
to add, the leader is confirmed in fresh rounds. If it fails there, the search goes on from the next best.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from versus.base.outcome import Outcome
from versus.config.metrics import BUILD, INTERFACE, Check
from versus.config.settings import Settings
from versus.config.tuning import Goal, Tuning
from versus.judge.case import JudgedCase
from versus.judge.trials import FAR_PAST_A_MARGIN
from versus.plan.case import Case
from versus.plan.trial import TrialStep, TuningTrial
from versus.search import alternatives
from versus.search.experience import Experience
from versus.search.levers import Lever, Subject, Value, levers_for
from versus.search.tries import TriedSettings, TryResult, leader_of, tries_of
from versus.search.workshop import Workshop
from versus.store.run import offers_of

_WORTH_ANOTHER_TRY = 1.15
"""A build that was ended is tried again once the time to beat has grown by this factor."""


@dataclass(frozen=True)
class Tune:
    """The goal of a search for one case's best settings."""

    case: JudgedCase
    """The case of the model as it is."""
    workshop: Workshop
    tuning: Tuning
    experience: Experience

    def is_met(self, tried: list[JudgedCase]) -> bool:
        """Whether the leader is confirmed or there is none, and no change is left that might beat it."""
        return self._next(tried) is None

    def alternatives(self) -> Iterator[Case]:
        """Yields each case to measure. A case comes again, at its next step, when it is due more builds."""
        while case := self._next(self.workshop.judged_alternatives()):
            yield case

    def _next(self, tried: list[JudgedCase]) -> Case | None:
        tries = tries_of(self.workshop.judged_case(), tried, self.tuning.goal)
        start, leader = tries[0], leader_of(tries, self.tuning.goal)
        if not can_be_tuned(start.case):
            return _to_confirm(leader or start)
        if leader and leader.is_doubtful:
            # Nothing is tried on top of settings that may well fail.
            return _to_confirm(leader)
        if case := self._next_change(tries, leader):
            return case
        if leader is None:
            # Nothing passes, so the verdict is that of the model as it is.
            return _to_confirm(start)
        return _to_confirm(leader) or self._with_cache(leader, tried)

    def _next_change(self, tries: Sequence[TriedSettings], leader: TriedSettings | None) -> Case | None:
        """The likeliest change that has not been tried on the leader, or on the model as it is if there is none."""
        basis = leader or tries[0]
        levers = self._levers[self.tuning.goal]
        if leader is None:
            # A slow engine may pass at a higher level, however long that takes to build.
            levers = levers + self._levers[Goal.LATENCY]
        values = []
        for lever in levers:
            values += self._worth_trying(lever, tries, basis)
        by_build = {attempt.case.planned.candidate.id: attempt for attempt in tries}
        limit = self._build_limit(leader)
        for value in sorted(values, key=self.experience.expected_saving, reverse=True):
            case = self._varied(basis.case.planned, value.change)
            if case is None:
                continue
            earlier = by_build.get(case.candidate.id)
            if earlier is None or _was_ended_too_soon(earlier, limit):
                return case.but(
                    trial=TuningTrial(based_on=basis.case.planned.id, added=value.change, build_limit=limit)
                )
        return None

    @cached_property
    def _levers(self) -> dict[Goal, list[Lever]]:
        side, workshop = self.workshop.candidate, self.workshop
        environments = self.case.slot.environments
        subject = Subject(
            now=side.fitted,
            offers=side.offers,
            operators=workshop.operators(),
            has_dynamic_inputs=not all(tensor.has_fixed_shape for tensor in workshop.model.file.inputs),
            cores=int(environments[side.target.id].facts.get("Cores", 1)),
        )
        all_offers = offers_of(environments)
        return {goal: levers_for(goal, self.tuning, subject, all_offers) for goal in Goal}

    def _worth_trying(self, lever: Lever, tries: Sequence[TriedSettings], basis: TriedSettings) -> list[Value]:
        """A lever's values, without those that earlier builds of this model or of others have made pointless."""
        limit, changed = self._build_limit(basis), basis.case.planned.change
        values: list[Value] = []
        for value in lever.values:
            if not lever.is_listed and changed.plus(value.change) == changed:
                # The leader has this value, so the milder ones before it would be a step back.
                values = []
            elif not lever.is_listed and limit is not None and _was_far_too_slow(value.change, tries):
                # The values that go further would cost still more latency.
                break
            elif not _was_tried(value.change, tries, limit) and (lever.is_listed or not self._is_in_vain(value, basis)):
                values.append(value)
        return values

    def _is_in_vain(self, value: Value, basis: TriedSettings) -> bool:
        """Whether other models have shown that a change gains nothing. It may still make a failing model pass."""
        return basis.result.may_be_chosen and self.experience.is_in_vain(value.change)

    def _build_limit(self, leader: TriedSettings | None) -> float | None:
        """The seconds after which a new try has lost to the leader, or None if it cannot lose by its build time."""
        if leader is None or not leader.result.may_be_chosen or self.tuning.goal is not Goal.BUILD:
            return None
        return leader.figure(BUILD)

    def _varied(self, basis: Case, change: Settings) -> Case | None:
        """The alternative that adds a change to a case's settings, or None if the release cannot build that."""
        original, workshop = self.case.planned, self.workshop
        case = alternatives.on_top_of(basis, original, workshop.model, workshop.candidate, change)
        if not case.unsupported and workshop.convert_for(case.candidate):
            case = alternatives.on_top_of(basis, original, workshop.model, workshop.candidate, change)
        has_lost_its_file = case.candidate.file_key != basis.candidate.file_key and not change.precision
        if case.unsupported or has_lost_its_file:
            return None
        return case

    def _with_cache(self, choice: TriedSettings, tried: list[JudgedCase]) -> Case | None:
        """The case that builds the choice and the reference from their timing caches, unless it has been measured."""
        if not self.tuning.builds_with_cache or not self.workshop.candidate.offers.timing_cache:
            return None
        workshop, chosen = self.workshop, choice.case.planned
        case = alternatives.with_caches(
            chosen, self.case.planned, workshop.model, workshop.baseline, workshop.candidate
        )
        if any(earlier.planned.id == case.id for earlier in tried):
            return None
        return case.but(trial=TuningTrial(step=TrialStep.CACHE, based_on=chosen.id))


def can_be_tuned(as_it_is: JudgedCase) -> bool:
    """Whether other settings could be shown to pass.

    They cannot if the reference lacks a figure that gates, if the outputs cannot be judged, or if the engine's
    interface has changed, which no setting undoes.
    """
    if as_it_is.planned.unsupported or INTERFACE in as_it_is.bad_metrics():
        return False
    for row in as_it_is.rows:
        is_stuck = row.outcome is Outcome.UNDECIDED and not row.progress.can_grow and not row.has_wrong_outputs
        if row.gates and (row.is_excused or (is_stuck and row.metric.check is Check.OUTPUTS)):
            return False
    return True


def _to_confirm(attempt: TriedSettings) -> Case | None:
    """The try's case at the step of confirmation, or None if it has reached that step."""
    if attempt.trial.step is TrialStep.CONFIRM:
        return None
    return attempt.case.planned.but(trial=attempt.trial.but(step=TrialStep.CONFIRM, build_limit=None))


def _was_far_too_slow(change: Settings, tries: Sequence[TriedSettings]) -> bool:
    """Whether a change took settings that were about within the margins far past one."""
    excess_by_id = {attempt.case.planned.id: attempt.excess for attempt in tries}
    for attempt in tries:
        if attempt.trial.added == change:
            before = max(1, excess_by_id.get(attempt.trial.based_on or "", 1))
            if attempt.excess > FAR_PAST_A_MARGIN * before:
                return True
    return False


def _was_tried(change: Settings, tries: Sequence[TriedSettings], limit: float | None) -> bool:
    """Whether a change has had its build. One on top of settings that have since failed does not count."""
    standing = [attempt for attempt in tries if attempt is tries[0] or attempt.result.may_be_chosen]
    standing_ids = {attempt.case.planned.id for attempt in standing}
    for attempt in tries:
        is_valid = attempt.trial.based_on in standing_ids and not _was_ended_too_soon(attempt, limit)
        if attempt.trial.added == change and is_valid:
            return True
    return False


def _was_ended_too_soon(attempt: TriedSettings, limit: float | None) -> bool:
    """Whether a build was ended for losing to a leader that has since dropped out, and might beat the present one."""
    if attempt.result is not TryResult.ENDED or attempt.case.ended_at is None:
        return False
    return limit is None or limit > _WORTH_ANOTHER_TRY * attempt.case.ended_at
