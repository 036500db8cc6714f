"""Prints the tables and verdicts of a finished run, and the plan of a dry run."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from rich import box
from rich.table import Table
from rich.text import Text

from versus.base.paths import short
from versus.base.printable import on_one_line
from versus.base.units import count, listing
from versus.cli.screen import console, line
from versus.explain.analysis import Analysis
from versus.judge.case import JudgedCase
from versus.judge.row import Row
from versus.judge.sequential import FIRST_LOOK
from versus.plan.case import Build, Case, PlanNote, builds_of
from versus.report.grid import Grid, grids_of, sections_of
from versus.report.words import accepted, answer, summary, targets, tuning, verdicts
from versus.report.words import rows as row_words
from versus.report.words.models import ModelRow, model_rows
from versus.report.words.plan import plan_note, plan_notes
from versus.report.words.row_choice import shown_rows
from versus.report.words.sentence import Names

if TYPE_CHECKING:
    from versus.jobs.dry_run import DryRun
    from versus.jobs.reuse import Takeover

STYLES = {"bad": "bold red", "good": "green", "open": "yellow", "wrong": "bold yellow", "none": "dim"}
_MOST_CASES, _MOST_FINDINGS = 40, 12


def _as_text(cell: str | Text) -> Text:
    if isinstance(cell, Text):
        return cell
    return Text(on_one_line(cell))


def table(headings: Sequence[str], rows: Iterable[Sequence[str | Text]]) -> None:
    """Prints a table, without the columns that are empty in every row. With no rows, it prints nothing."""
    rows = list(rows)
    if not rows:
        return
    drawn = Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    used_columns = []
    for index, heading in enumerate(headings):
        if any(row[index] for row in rows):
            used_columns.append(index)
            drawn.add_column(_as_text(heading), overflow="fold")
    for row in rows:
        drawn.add_row(*[_as_text(row[index]) for index in used_columns])

    # Rich pads each line with spaces, so the lines are printed one by one without them.
    screen = console()
    for segments in screen.render_lines(drawn, pad=False):
        text = Text()
        for segment in segments:
            text.append(segment.text, segment.style or "")
        text.rstrip()
        screen.print(text)


def _cells(case: JudgedCase, row: Row, is_first: bool) -> list[str | Text]:
    """The table cells for one metric of a case. Only the case's first line carries its title."""
    planned, outcome = case.planned, row_words.marked(row)
    title = " · ".join(filter(None, [planned.model, row_words.settings_of(planned)]))
    if planned.is_alternative:
        title = f"  or with {planned.change_label}"
    elif role := row_words.role(case, row):
        outcome += f" ({role})"
    ratio, interval = row_words.ratio(row), row_words.interval(row)
    if interval:
        ratio += f" ({interval})"
    if not is_first:
        title = ""
    return [
        title,
        row_words.title_with_shape(row),
        row_words.values(row),
        ratio,
        Text(outcome, STYLES[row_words.tone_in(case, row)]),
    ]


def _show_cases(analysis: Analysis) -> None:
    """Prints a line for each case and metric. Remedies are left out, since the findings name the best one."""
    cases = [explained.case for explained in analysis.cases if not explained.case.planned.remedy]
    cells = []
    for case in cases[:_MOST_CASES]:
        for index, row in enumerate(shown_rows(case)):
            cells.append(_cells(case, row, is_first=index == 0))
    sides = "manifest → engine" if analysis.run.spec.verification else "old → new"
    table(["case", "metric", sides, "ratio (interval)", "outcome"], cells)
    if len(cases) > _MOST_CASES:
        line(console(), f"… and {len(cases) - _MOST_CASES} more cases, in the report")


def _show_grids(grids: list[Grid], columns: list[str]) -> None:
    """Prints the main metrics of several candidates in one table, with a line for each metric and case."""
    lines: list[list[str | Text]] = []
    for grid in grids:
        if not grid.is_lead:
            continue
        heading = grid.title
        for title, cells in list(grid.lines.items())[:_MOST_CASES]:
            texts = [Text(on_one_line(cell.text), STYLES[cell.tone]) for cell in cells]
            lines.append([heading, title, *texts])
            # Only a grid's first line carries its title.
            heading = ""
    table(["", "case", *columns], lines)
    left_out = len(grids[0].lines) - _MOST_CASES
    if left_out > 0:
        line(console(), f"… and {left_out} more cases, in the report")


def _show_verdicts(analysis: Analysis, names: Names) -> None:
    screen = console()
    has_several_candidates = len(analysis.judgements) > 1
    headline = f"{targets.title(analysis)}: {answer.answer(analysis, names)}."
    if has_several_candidates:
        headline += f" {answer.grounds(analysis, names)}"
    line(screen, headline, "bold")
    for judgement in analysis.judgements:
        verdict = verdicts.headline(judgement)
        if analysis.partial:
            verdict += " (partial)"
        if has_several_candidates:
            verdict = f"{names[judgement.candidate]}: {verdict}"
        line(screen, f"{verdict}: {verdicts.reason(judgement)}", STYLES[verdicts.tone(judgement)])
        if judgement in answer.in_focus(analysis):
            line(screen, f"  {answer.tally(judgement)}. {verdicts.in_its_favour(judgement)}".rstrip())


def show_run(analysis: Analysis, folder: Path) -> None:
    """Prints a run's table of results, its findings, its verdicts and the path of its report."""
    screen, names, sections = console(), targets.names_of(analysis.run), sections_of(analysis)
    if analysis.choices:
        table(tuning.HEADINGS, [tuning.choice_row(analysis, choice) for choice in analysis.choices])
    elif grids := grids_of(sections):
        _show_grids(grids, [section.title(names) for section in sections])
    else:
        _show_cases(analysis)
    for finding in summary.standing_alone(analysis, names, _MOST_FINDINGS):
        line(screen, f"- {finding.heading}: {finding.text}")
    line(screen, "")
    _show_verdicts(analysis, names)
    line(screen, f"Report: {short(folder / 'report.html')}")


def _show_takeover(takeover: "Takeover") -> None:
    """Prints which cases --reuse would take over from an earlier run, and what prevents the others."""
    screen, taken = console(), [case for case in takeover.cases if case.reuse and not case.is_alternative]
    titles = list(dict.fromkeys(case.title for case in taken))
    if taken:
        listed = listing(titles, _MOST_CASES)
        line(screen, f"Would be reused, if the targets and the machine are as they were: {listed}.")
    else:
        line(screen, "Nothing would be reused: that run finished none of these cases under the same conditions.")
    for obstacle in takeover.obstacles:
        line(screen, f"  {obstacle}")


def _settings_of(build: Build) -> str:
    labels = []
    if build.conversion:
        labels.append("converted to fp16")
    if build.settings.label():
        labels.append(build.settings.label())
    return ", ".join(labels) or "default"


def _show_models(dry_run: "DryRun") -> None:
    """Prints the models of a dry run, the regressions that are accepted, and what is not tested."""
    rows = []
    for model_row in model_rows(dry_run.run):
        rows.append([Text("\n".join(map(on_one_line, cell))) for cell in model_row])
    table(ModelRow._fields, rows)
    screen = console()
    for entry in dry_run.run.spec.accepted:
        line(screen, accepted.entry_text(entry))
    for model in dry_run.run.models:
        if model.not_carried:
            line(screen, f"Not tested: {verdicts.not_carried({}, model.name, model.not_carried)}.")


def _show_builds(builds: Iterable[Build], cases: Sequence[Case]) -> None:
    """Prints each planned build with its role: the baseline, a candidate that gates, or an alternative."""
    roles: dict[str, str] = {}
    for case in cases:
        roles[case.baseline.id] = "baseline"
        if not case.is_alternative:
            roles[case.candidate.id] = "candidate"
        elif roles.get(case.candidate.id) != "candidate":
            roles[case.candidate.id] = "alternative"
    rows = [[build.model, build.target, _settings_of(build), roles[build.id]] for build in builds]
    table(["model", "target", "settings", "role"], rows)


def _show_plan_notes(cases: Sequence[Case]) -> None:
    """Prints the alternatives that are unsupported, and then the notes on the cases that gate, each once."""
    texts = []
    notes: list[PlanNote] = []
    for case in cases:
        if not case.is_alternative:
            notes.extend(case.notes)
        elif case.unsupported:
            texts.append(f"unsupported: {case.title}: {plan_note(case.unsupported, names={})}")
    texts += plan_notes(notes, names={}, is_dry_run=True)
    screen = console()
    for text in dict.fromkeys(texts):
        line(screen, text)


def _expected_rounds(dry_run: "DryRun") -> str:
    """The number of rounds that the run would take, as `5` or as `2 to 20`."""
    fewest_rounds, most_rounds = [], []
    for terms in dry_run.run.spec.all_terms():
        limit = terms.rules.round_limit
        most_rounds.append(limit)
        if terms.rules.all_rounds:
            fewest_rounds.append(limit)
        else:
            fewest_rounds.append(min(FIRST_LOOK, limit))
    fewest, most = min(fewest_rounds), max(most_rounds)
    if fewest == most:
        return str(most)
    return f"{fewest} to {most}"


def show_dry_run(dry_run: "DryRun") -> None:
    """Prints what a run would need, and what it would build."""
    screen, cases = console(), dry_run.cases
    table(["needs", "state"], dry_run.needs.items())
    _show_models(dry_run)
    if not cases:
        models = count(len(dry_run.run.models), "model")
        line(screen, f"{models}. The plan depends on what the targets turn out to offer.")
        return
    builds = builds_of(case for case in cases if not case.reuse)
    _show_builds(builds, cases)
    if dry_run.takeover:
        _show_takeover(dry_run.takeover)
    _show_plan_notes(cases)
    if goal := dry_run.run.spec.goal:
        line(screen, f"From these builds on, it looks for {tuning.aim(goal)}. Nothing was downloaded or built.")
        return
    rounds = _expected_rounds(dry_run)
    line(screen, f"{count(len(builds), 'build')} a round, for {rounds} rounds. Nothing was downloaded or built.")
