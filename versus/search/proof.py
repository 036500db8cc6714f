"""Whether a build was shown to be fit to ship, either as it was asked for or as an alternative."""

from versus.base.outcome import Outcome
from versus.config.metrics import STATUS
from versus.judge.case import JudgedCase
from versus.judge.case_states import CaseState, state_of
from versus.judge.obstacles import strictly_incomplete
from versus.judge.row import Row


def has_no_engine(case: JudgedCase) -> bool:
    """Whether the candidate makes no working engine, though a GO is possible.

    That is so if both releases fail, or if the user has accepted the failure.
    """
    failures = [row for row in case.rows if row.metric is STATUS]
    workloads = list(case.samples_by_workload().values())
    if not workloads:
        # The engines are not run, so only their builds can fail.
        workloads = [case.samples]
    never_works = False
    for samples in workloads:
        if not any(sample.ok for sample in samples.candidate):
            never_works = True
    return any(row.outcome is Outcome.BOTH_FAILING or (row.is_accepted and never_works) for row in failures)


def passes(case: JudgedCase) -> bool:
    """Whether the candidate's build can be shipped as it is."""
    is_decided = state_of(case) in (CaseState.ACCEPTED, CaseState.FIXED, CaseState.IMPROVED, CaseState.FINE)
    return is_decided and case.candidate_builds and not has_no_engine(case) and not strictly_incomplete([case])


def is_proven(remedy: JudgedCase, case: JudgedCase) -> bool:
    """Whether a remedy passed every check that counts for the verdict, in its own case or in the original one.

    It must also have been run at every input shape at which the original case failed.
    """
    gating = {(row.metric, row.workload.name) for row in (*case.rows, *remedy.rows) if row.gates}
    failed = [row for row in case.rows if row.blocks]
    if case.shared_fault:
        for row in case.rows:
            failed += row.shared_faults
        gating |= {(row.metric, row.workload.name) for row in failed}
    failed_at = {(row.workload.name, row.shape.label) for row in failed if row.shape}
    run_at = set()
    for row in remedy.rows:
        if row.swept:
            run_at |= {(row.workload.name, label) for label in row.swept.compared}
    # A case that works has no row for failures.
    needed = [(metric, workload) for metric, workload in gating if metric is not STATUS]
    are_measured = all(_was_measured(remedy.row_at(*at), case.row_at(*at)) for at in needed)
    return passes(remedy) and are_measured and failed_at <= run_at


def _was_measured(after: Row | None, before: Row | None) -> bool:
    """Whether a remedy's row, `after`, has a result that is no fault. `before` is the same row without the remedy."""
    if after is None or after.lack or after.outcome is Outcome.NOT_MEASURED:
        return False
    if after.outcome is Outcome.NOT_APPLICABLE:
        return before is None or before.outcome in (Outcome.NOT_APPLICABLE, Outcome.NOT_MEASURED)
    return not after.outcome.is_bad or after.is_accepted
