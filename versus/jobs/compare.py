"""Carries out `versus compare`, `versus bisect` and `versus resume`, from the options to the written reports."""

from collections.abc import Callable
from pathlib import Path

from versus.base.errors import InputError, OutOfTime
from versus.base.events import BudgetSpent, Listener, Stop
from versus.base.outcome import Outcome
from versus.config.rules import DEFAULT_ROUND_LIMIT, HIGHEST_ROUND_LIMIT, RuleChanges
from versus.config.spec import Spec
from versus.explain.analysis import is_partial, judge_all, stopped_at_a_fault
from versus.jobs.bisect import search
from versus.jobs.judged_run import JudgedRun, conclude
from versus.jobs.prepare import prepare
from versus.jobs.restoring import restore_files
from versus.jobs.schedulers.table import scheduler_of
from versus.judge.sequential import FIRST_LOOK
from versus.models.model import refuse_if_changed
from versus.report.publish import junit_destination
from versus.store.folder import RunFolder
from versus.store.run import RunKind


def compare(spec: Spec, listener: Listener, kind: RunKind = RunKind.COMPARE) -> JudgedRun:
    stop, scheduler = Stop(spec.budget_seconds), scheduler_of(spec)
    try:
        run = prepare(spec, kind, scheduler, listener, stop)
    except BudgetSpent:
        raise OutOfTime(
            "the budget ended before the models were downloaded and checked, so nothing was measured\n"
            "  run it again with a larger --budget; finished downloads are kept"
        ) from None
    folder = RunFolder.create(spec.out, run)
    return conclude(
        folder,
        lambda: _measure(folder, listener, stop),
        discard_if_empty=not scheduler.leaves_logs,
        junit=spec.junit,
    )


def resume(
    path: str | Path,
    changes: RuleChanges,
    listener: Listener,
    *,
    budget_seconds: float | None,
    junit: str | None,
    extend: bool,
    go_on_reducing: Callable[[RunFolder, Listener, Stop], None],
    try_remedies: bool | None = None,
) -> JudgedRun:
    """Finishes a run; or, with `extend`, gives a finished run's undecided comparisons more rounds."""
    stop, folder = Stop(budget_seconds), RunFolder.open(path)
    junit = junit or folder.run.spec.junit
    junit_destination(junit, folder.path)
    if folder.run.kind is RunKind.JOINED:
        raise InputError(f"{path} joins other runs\n  resume those, and join them again")
    restore_files(folder.run, [model.name for model in folder.run.models], listener)
    refuse_if_changed(folder.run.models_on_disk())

    def work() -> None:
        spec = folder.run.spec
        # Whoever asks for remedies is not asking for more rounds of the rest.
        wants_more_rounds = extend and not try_remedies
        rule_changes = changes
        if wants_more_rounds:
            rule_changes = _extended(folder, changes)
        spec = spec.rejudged(rule_changes)
        if try_remedies is not None:
            spec = spec.but(try_remedies=try_remedies)
        if wants_more_rounds and stopped_at_a_fault(folder.run, judge_all(folder.run, folder.samples)):
            spec = spec.but(fail_fast=False)
        folder.change(spec=spec)
        if folder.run.reduction:
            go_on_reducing(folder, listener, stop)
        else:
            _measure(folder, listener, stop)

    return conclude(folder, work, discard_if_empty=False, junit=junit)


def _measure(folder: RunFolder, listener: Listener, stop: Stop) -> None:
    if folder.run.kind is RunKind.BISECT:
        search(folder, listener, stop)
    else:
        scheduler_of(folder.run.spec).measure(folder, listener, stop)


def _extended(folder: RunFolder, changes: RuleChanges) -> RuleChanges:
    """Returns the changes to the rules, with a higher round limit if the run finished and left a case undecided."""
    cases = judge_all(folder.run, folder.samples)
    undecided = [case for case in cases if case.outcome is Outcome.UNDECIDED or case.worst.is_near_ceiling]
    unfinished = is_partial(folder.run, cases) or any(slot.error and not slot.skipped for slot in folder.run.slots)
    if unfinished or not undecided or folder.run.reduction:
        return changes
    limit = changes.round_limit
    if limit is None:
        limit = max(case.rules.round_limit for case in undecided)
        if any(len(case.samples.candidate) >= limit for case in undecided):
            limit *= 2
        changes = changes.but(round_limit=min(max(limit, DEFAULT_ROUND_LIMIT), HIGHEST_ROUND_LIMIT), all_rounds=False)
    return changes.but(settle_alternatives=(changes.round_limit or limit) >= FIRST_LOOK)
