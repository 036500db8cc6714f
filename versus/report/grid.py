"""Tables that show several candidates or hosts side by side, with a line for each case and a table for each metric."""

from collections import defaultdict
from dataclasses import dataclass

from versus.config.metrics import METRICS, STATUS, Metric
from versus.explain.analysis import Analysis, Explained
from versus.judge.case import JudgedCase
from versus.judge.case_states import CaseState, state_of
from versus.report.words import rows
from versus.report.words.sentence import Names
from versus.store.run import Slot

_TONES = {CaseState.BROKEN: "bad", CaseState.REGRESSED: "bad", CaseState.WRONG: "wrong", CaseState.UNDECIDED: "open"}
_TONES |= dict.fromkeys((CaseState.FIXED, CaseState.IMPROVED, CaseState.FINE), "good")


@dataclass(frozen=True)
class Section:
    """The cases of one candidate on one host."""

    candidate: str
    host: str
    cases: list[Explained]

    def title(self, names: Names) -> str:
        if self.host:
            return f"{names[self.candidate]} on {self.host}"
        return names[self.candidate]


@dataclass(frozen=True)
class Cell:
    """The result of one case for one candidate: the name of its colour, its main text, and any smaller text."""

    tone: str
    text: str
    detail: str = ""


@dataclass(frozen=True, kw_only=True)
class Grid:
    """A table of one metric or of the overall outcome, with a column for each candidate and host."""

    title: str
    lines: dict[str, list[Cell]]
    """The cells of each line of the table, keyed by the title of its case."""
    is_lead: bool
    """Whether the table is shown even in a short report."""


_NOTHING = Cell("none", "–")

_CasesByTitle = dict[str, list[JudgedCase | None]]
"""For the title of each case, its result in every column, with None where that column did not measure it."""


def place_of(slot: Slot) -> str:
    """Names the host on which cases were measured, and its GPU if it has one."""
    if slot.gpu:
        return f"{slot.host} · {slot.gpu.name}"
    return slot.host


def sections_of(analysis: Analysis) -> list[Section]:
    """Groups a run's cases by candidate. Hosts that ran the same cases get a section each, while shards share one."""
    slots = analysis.run.host_slots
    assignments = {(tuple(slot.targets), tuple(slot.models)) for slot in slots}
    hosts_repeat_cases = len(assignments) < len(slots)
    groups: dict[tuple[str, str], list[Explained]] = defaultdict(list)
    for explained in analysis.cases:
        host = ""
        if hosts_repeat_cases:
            host = place_of(explained.case.slot)
        groups[explained.case.candidate_id, host].append(explained)
    sections = [Section(candidate, host, cases) for (candidate, host), cases in groups.items()]
    order = [target.id for target in analysis.run.targets]
    return sorted(sections, key=lambda section: (order.index(section.candidate), section.host))


def grids_of(sections: list[Section]) -> list[Grid]:
    """A table of outcomes, and then one for each metric that decides the verdict. A single section needs none."""
    if len(sections) < 2:
        return []
    by_title = _cases_by_title(sections)
    outcomes = {}
    for title, cases in by_title.items():
        outcomes[title] = [_standing(case) for case in cases]
    grids = [Grid(title="outcome", lines=outcomes, is_lead=True)]
    for metric in METRICS.values():
        grid = _grid_of_metric(metric, by_title)
        if grid.lines:
            grids.append(grid)
    return grids


def _cases_by_title(sections: list[Section]) -> _CasesByTitle:
    """Lines up the same case across all sections, worst case first. Trials of alternative settings are left out."""
    by_title: _CasesByTitle = defaultdict(lambda: [None] * len(sections))
    for column, section in enumerate(sections):
        for explained in section.cases:
            case = explained.case
            if not case.planned.is_alternative:
                by_title[case.planned.title][column] = case
    worst_rank = {}
    for title, cases in by_title.items():
        worst_rank[title] = min(case.rank for case in cases if case)
    return {title: by_title[title] for title in sorted(by_title, key=worst_rank.__getitem__)}


def _grid_of_metric(metric: Metric, by_title: _CasesByTitle) -> Grid:
    """The table of one metric, with a line for each case and workload that has figures which matter to the verdict."""
    lines = {}
    is_lead = metric.is_headline
    for title, cases in by_title.items():
        judged = []
        for case in cases:
            if case:
                judged += [row for row in case.rows if row.metric is metric]
        if any(row.gates or row.is_a_fault for row in judged):
            is_lead = True
        workloads = [row.workload.name for row in judged if row.figures.pairs and (row.gates or row.covered)]
        for workload in dict.fromkeys(workloads):
            label = title
            if workload:
                label += f" ({workload})"
            lines[label] = [_figure(metric, workload, case) for case in cases]
    return Grid(title=metric.title, lines=lines, is_lead=is_lead)


def _standing(case: JudgedCase | None) -> Cell:
    """The cell for the overall outcome of a case, with the metric that caused it unless all is well."""
    if not case:
        return _NOTHING
    state = state_of(case)
    tone = _TONES.get(state, "none")
    text = f"{rows.MARKS[tone]} {state}"
    if state in (CaseState.BROKEN, CaseState.REGRESSED, CaseState.UNDECIDED, CaseState.ACCEPTED):
        return Cell(tone, text, rows.metric_title(case.lead_row))
    return Cell(tone, text)


def _figure(metric: Metric, workload: str, case: JudgedCase | None) -> Cell:
    """The cell for one metric of a case: its ratio if it has one, or else its outcome."""
    if not case:
        return _NOTHING
    row = case.row_at(metric, workload)
    if not row or not row.figures.pairs:
        if status := case.row_of(STATUS):
            return Cell("none", "–", status.outcome)
        return _NOTHING
    if not row.figures.ratio or not rows.ratio(row):
        tone = rows.tone(row.outcome)
        if row.is_wrong_on_both_sides:
            tone = rows.tone_in(case, row)
        return Cell(tone, rows.marked(row), rows.values(row))
    text = f"{rows.mark(row.outcome)} {rows.ratio(row)}"
    if rows.is_under_floor(row) and row.share_of_limit > 1:
        # The ratio looks bad, so the cell says why it passes.
        text += " (negligible)"
    elif role := rows.role(case, row):
        text += f" ({role})"
    return Cell(rows.tone_in(case, row), text, rows.values(row))
