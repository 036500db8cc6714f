"""Chooses which of a case's rows of results a report shows."""

from versus.base.outcome import Outcome
from versus.config.metrics import STATUS
from versus.judge.case import JudgedCase
from versus.judge.evidence import NotCompared
from versus.judge.row import Row
from versus.report.words.rows import simply_agrees


def shown_rows(case: JudgedCase) -> list[Row]:
    """The rows of a case that a full table shows: those of `lead_rows`, and all others that decide the verdict.

    A row that is empty because one side fails is left out, since the row about that failure explains it.
    """
    lead, has_status = lead_rows(case), case.row_of(STATUS) is not None
    shown = []
    for row in case.rows:
        adds_to_the_status = row.figures.pairs or not has_status
        if row in lead or (case.decides_verdict(row) and adds_to_the_status):
            shown.append(row)
    return shown


def lead_rows(case: JudgedCase) -> list[Row]:
    """The rows that sum up a case in a short report: its failures, timings and outputs, and all else that bars a GO."""
    has_status = case.row_of(STATUS) is not None
    first_figure = next(row for row in case.rows if row.metric.is_headline)

    def is_lead(row: Row) -> bool:
        if row.metric is STATUS or row.blocks or (row.is_accepted and not row.lack):
            return True
        if row.outputs or row.not_compared is NotCompared.FAILS_ON_GENERATED_INPUTS:
            return not (case.planned.is_alternative and simply_agrees(row))
        if row.figures.typical and (row.metric.is_headline or (row.gates and row.workload.is_extra)):
            return True
        if not row.gates or row.allows_go(case.rules):
            # A sum that passes is news only where its part does not.
            part = row.metric.follows and case.row_of(row.metric.follows)
            return bool(row.gates and row.figures.ratio and part and not part.outcome.is_good)
        if row.figures.ratio and not row.figures.low and not row.note:
            # With too few pairs for any interval, every row is undecided alike.
            return not (first_figure.gates and first_figure.outcome is Outcome.UNDECIDED)
        # A row with nothing in it only repeats what the status says.
        return bool(row.figures.pairs) or not has_status

    return [row for row in case.rows if is_lead(row)] or case.rows[:1]
