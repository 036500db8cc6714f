"""Decides which builds a case still needs. It reads the case's rows, so a run stops by the rules that judge it."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from versus.base.outcome import Outcome
from versus.config.metrics import BUILD, METRICS, STATUS, THROUGHPUT, TOTAL, Check, Phase
from versus.config.rules import Rules
from versus.judge.case import JudgedCase
from versus.judge.paired_samples import paired
from versus.judge.right_by_chance import BUILDS_AGAINST_CHANCE, independent_builds
from versus.judge.row import BOTH, NEITHER, ONLY_CANDIDATE, Row
from versus.judge.sequential import EARLY_LOOK, FIRST_LOOK, next_look
from versus.judge.tries import Tries
from versus.plan.case import Build, Case, NextRound, Pair, builds_of
from versus.plan.trial import TrialStep
from versus.store.sample import Sample, had_gpu_neighbour

REMEDY_ROUNDS = 8
MOST_ROUNDS_MADE_UP = 10
"""The most rounds that are added to the limit to make up for rounds in which a release failed."""
_ROOM_FOR_DRIFT = {BUILD.name: 2, TOTAL.name: 1.5}
"""The factor by which a time of the build must lie inside its margin, so that a drift between rounds cannot matter.

The recorded builds in tests/data drift by over 25% within a few rounds.
"""
_ROOM_FOR_DRIFT_AT_RUN_TIME = 1.25


class Need(NamedTuple):
    """A request for more builds of a case."""

    rounds: int
    """The fewest further rounds that could settle the result."""
    sides: Pair[bool] = BOTH
    """Whether those rounds must build the baseline, and whether they must build the candidate."""


def need_of(
    rows: Sequence[Row],
    samples: Pair[list[Sample]],
    case: Case,
    rules: Rules,
    first_look: int,
    segment: int,
    may_be_chance: bool,
) -> Need:
    """Combines the further builds that the rows of a case ask for, within the case's limit of rounds."""
    limit, rounds = rules.round_limit, len(paired(*samples))
    if case.remedy and not rules.settle_alternatives:
        limit = min(limit, REMEDY_ROUNDS)
    most_rounds = limit
    if limit >= FIRST_LOOK:
        most_rounds += MOST_ROUNDS_MADE_UP
    if rules.all_rounds:
        asked = [_in_all_rounds(row, rounds, limit) for row in rows if row.progress.can_grow]
    elif case.remedy and any(map(_rules_out_a_remedy, rows)):
        # Nobody would ship a remedy that has gone wrong once.
        asked = []
    else:
        asked = _asked_by(rows, samples, case, first_look, limit)
        if may_be_chance and not any(row.blocks for row in rows):
            asked.append(
                Need(min(BUILDS_AGAINST_CHANCE, limit) - independent_builds(samples.candidate), ONLY_CANDIDATE)
            )
    needs = _within_limit(asked, samples, most_rounds)
    sides = Pair(any(need.sides.baseline for need in needs), any(need.sides.candidate for need in needs))
    # Outputs are kept only while a segment lasts.
    is_run = any(row.metric.phase is Phase.RUN for row in rows)
    if needs and is_run and not any(sample.segment == segment for sample in samples.baseline):
        sides = BOTH
    return Need(max((need.rounds for need in needs), default=0), sides)


def _within_limit(asked: list[Need], samples: Pair[list[Sample]], most_rounds: int) -> list[Need]:
    """Cuts each request down to the rounds that the limit has left, and drops the requests that get none."""
    needs = []
    for need in asked:
        rounds_taken = len(paired(*samples))
        if need.sides != BOTH:
            # A request for one release alone is limited by the builds of that release.
            rounds_taken = len(samples[need.sides.index(True)])
        rounds_left = min(need.rounds, most_rounds - rounds_taken)
        if rounds_left > 0:
            needs.append(need._replace(rounds=rounds_left))
    return needs


def _in_all_rounds(row: Row, rounds: int, limit: int) -> Need:
    """The rounds that a row still needs when the user asked for a fixed number, with no early stop."""
    if row.metric is STATUS:
        return Need(1)
    if row.is_open:
        return Need(limit - row.progress.usable_rounds)
    return Need(limit - rounds)


def _shows_a_fault(row: Row) -> bool:
    """Whether the candidate has failed or given wrong outputs, confirmed or not."""
    if row.metric is STATUS:
        return row.gates and row.is_a_failure_of_the_candidate
    return (
        row.gates and row.metric.check is Check.OUTPUTS and (row.outcome.is_bad or row.progress.to_confirm != NEITHER)
    )


def _rules_out_a_remedy(row: Row) -> bool:
    """Whether the row shows a failure or wrong outputs, after which a remedy is not worth measuring further."""
    return _shows_a_fault(row) or (row.is_wrong_on_both_sides and not row.is_accepted)


def _asked_by(rows: Sequence[Row], samples: Pair[list[Sample]], case: Case, first_look: int, limit: int) -> list[Need]:
    """The further builds that each row asks for, when the case may stop as soon as its result is clear."""
    rounds = len(paired(*samples))
    is_failing = any(row.metric is STATUS and row.progress.to_confirm != NEITHER for row in rows)
    # What does not gate gets a first look too, so that the report has its figures. That is spared where it is no news.
    is_sparing = case.remedy or any(map(_shows_a_fault, rows))
    # A failure or wrong outputs decide the case. After the first look, only a sign of another fault is followed up.
    is_decided = any(row.blocks and _shows_a_fault(row) for row in rows)
    asked = []
    for row in rows:
        if row.progress.to_confirm != NEITHER:
            asked.append(Need(1, row.progress.to_confirm))
        elif not row.progress.can_grow or (is_sparing and not row.gates):
            continue
        elif row.metric is STATUS and case.remedy and samples.baseline:
            asked.append(Need(1, ONLY_CANDIDATE))
        elif row.metric is STATUS:
            asked.append(Need(1, BOTH))
        elif is_failing and not row.progress.usable_rounds:
            continue
        elif case.remedy and row.metric.check is Check.OUTPUTS and not row.is_open:
            asked.append(Need(EARLY_LOOK - len(samples.candidate), ONLY_CANDIDATE))
        else:
            asked.append(Need(min(first_look, limit) - rounds))
            if row.is_open and (not is_decided or row.share_of_limit > 1):
                asked.append(
                    Need(next_look(row.progress.usable_rounds, limit, first_look) - row.progress.usable_rounds)
                )
    return asked


def with_alternatives_limited(cases: list[JudgedCase]) -> list[JudgedCase]:
    """Returns the cases, with a cap on the rounds of each case that only tries alternative settings.

    An alternative gets two builds, and then no more rounds than the case that it varies. Remedies and the tries of
    `versus tune` have limits of their own.
    """
    to_go = {case.planned.id: case.rounds_to_go for case in cases}

    def adjusted(case: JudgedCase) -> JudgedCase:
        planned = case.planned
        if planned.alternative_to is None or planned.remedy or planned.trial or case.rules.settle_alternatives:
            return case
        least = EARLY_LOOK - len(case.samples.candidate)
        if case.left_to_chance:
            least = BUILDS_AGAINST_CHANCE - independent_builds(case.samples.candidate)
        allowed = max(to_go[planned.alternative_to], least)
        return replace(case, rounds_to_go=min(case.rounds_to_go, allowed))

    return [adjusted(case) for case in cases]


def next_round(cases: Sequence[JudgedCase]) -> NextRound:
    """Works out from one model's judged cases which builds the next round must make, and how."""
    due, by_id = [case for case in cases if case.rounds_to_go], {case.planned.id: case for case in cases}
    wanted: set[str] = set()
    joining: dict[str, int] = {}
    for case in due:
        varied = by_id.get(case.planned.alternative_to or "")
        if spare := _spare_round(case, varied):
            joining[case.planned.candidate.id] = spare
            continue
        wanted |= {build.id for build in _due_builds(case)}
        # How much of a gap an alternative closes is seen in the rounds that it shares with the case.
        if varied and not case.planned.trial and case.sides_to_build == BOTH and _has_a_gap_to_close(varied):
            wanted |= {build.id for build in varied.planned.builds}
    verbose = set()
    for case in due:
        if case.planned.baseline.id not in wanted and any(map(_confirms_an_error, case.rows)):
            verbose.add(case.planned.candidate.id)
    to_explain = set()
    for case in cases:
        if _needs_verbose_build(case):
            to_explain |= {case.planned.baseline.id, case.planned.candidate.id}
    planned_cases = [case.planned for case in cases]
    return NextRound(
        cases=planned_cases,
        builds=[build for build in builds_of(planned_cases) if build.id in wanted or build.id in joining],
        rounds_to_go=max((case.rounds_to_go for case in due), default=0),
        not_to_run=_hanging(cases),
        is_worse=any(case.is_bad for case in cases if not case.planned.is_alternative),
        to_explain=to_explain,
        looks_worse=any(map(_suspect_rows, cases)),
        joining={name: number for name, number in joining.items() if name not in wanted},
        verbose=verbose,
        fresh_caches={case.planned.candidate.id for case in due if case.left_to_chance},
    )


def _due_builds(case: JudgedCase) -> list[Build]:
    return [build for build, is_due in zip(case.planned.builds, case.sides_to_build, strict=True) if is_due]


def _has_a_gap_to_close(case: JudgedCase) -> bool:
    """Whether alternatives to a case are about its figures, and not about a failure or wrong outputs."""
    is_only_wrong_on_both_sides = case.shared_fault is not None and not case.is_bad
    return not is_only_wrong_on_both_sides and not any(map(_shows_a_fault, case.rows))


def _spare_round(case: JudgedCase, varied: JudgedCase | None) -> int | None:
    """Finds an earlier round whose baseline sample a remedy or a try can be paired with, to save a build.

    Returns None if there is none. Build time drifts between rounds. So where it counts for the verdict, a round is
    only taken while both the remedy and the case that it varies, `varied`, are too fast for drift to matter.
    Other work on the GPU may have ended since, so a round that it slowed is not taken to decide on a speed.
    """
    if not case.planned.trial and not (case.planned.remedy and varied):
        return None
    gates = [METRICS[name] for name in case.rules.gates]
    if varied and any(metric.is_a_time and metric.phase is Phase.BUILD for metric in gates):
        is_timed = any(row.figures.pairs for row in _gating_speeds(varied))
        if not is_timed or not _is_clear_of_drift(varied) or not _is_clear_of_drift(case):
            return None
    segment = case.slot.segments
    baseline_rounds = {sample.round for sample in case.samples.baseline if sample.segment == segment}
    candidate_rounds = {sample.round for sample in case.samples.candidate if sample.segment == segment}
    if case.planned.is_at(TrialStep.CONFIRM) or (case.planned.remedy and _gating_speeds(case)):
        baseline_rounds -= {sample.round for sample in case.samples.baseline if had_gpu_neighbour(sample.metrics)}
    return min(baseline_rounds - candidate_rounds, default=None)


def _gating_speeds(case: JudgedCase) -> list[Row]:
    """The rows of times and rates that count for a case's result. They depend on the machine's speed at the moment."""
    return [row for row in case.rows if row.gates and (row.metric.is_a_time or row.metric is THROUGHPUT)]


def _is_clear_of_drift(case: JudgedCase) -> bool:
    """Whether each speed that was measured so far would be within its margin even after a drift of the machine."""
    for row in _gating_speeds(case):
        room = _ROOM_FOR_DRIFT.get(row.metric.name, _ROOM_FOR_DRIFT_AT_RUN_TIME)
        if row.figures.pairs and row.share_of_limit * room >= 1:
            return False
    return True


def _confirms_an_error(row: Row) -> bool:
    """Whether the candidate's next build is expected to fail.

    Such a build has no timing to spoil, so it can write the verbose log that a bug report needs.
    """
    return row.metric is STATUS and row.progress.to_confirm == ONLY_CANDIDATE and not row.has_timed_out


def _hanging(cases: Sequence[JudgedCase]) -> set[str]:
    """The ids of the builds whose engines are known to time out under every workload."""
    build_ids = set()
    for case in cases:
        for side, build in enumerate(case.planned.builds):
            runs = [Tries.of(samples[side], Phase.RUN) for samples in case.samples_by_workload().values()]
            if runs and all(tries.fails and tries.timeouts for tries in runs):
                build_ids.add(build.id)
    return build_ids


def _suspect_rows(case: JudgedCase) -> list[Row]:
    """The rows in which the candidate is worse, or looks worse so far.

    Alternatives have none, and neither do runs with too few rounds for a verdict.
    """
    if case.planned.is_alternative or case.rules.round_limit < FIRST_LOOK:
        return []
    suspects = [row for row in case.rows if row.blocks]
    for row in case.rows:
        is_undecided = row.gates and row.outcome is Outcome.UNDECIDED
        if is_undecided and (row.share_of_limit > 1 or _shows_a_fault(row)):
            suspects.append(row)
    return suspects


def _needs_verbose_build(case: JudgedCase) -> bool:
    """Whether the candidate looks slower or timed out, so that the report will need verbose build logs."""
    return any(row.metric.is_a_time or row.has_timed_out for row in _suspect_rows(case))
