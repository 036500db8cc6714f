"""What the commands print when they are done."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from rich import box
from rich.table import Table
from rich.text import Text

from versus.analysis.analyse import Analysis
from versus.analysis.comparison import Comparison, JudgedCase
from versus.analysis.sequential import FIRST_LOOK
from versus.cli.screen import console, line
from versus.plan.pairing import builds_of
from versus.printable import on_one_line
from versus.report.words import accepted, targets, verdicts
from versus.report.words import rows as row_words
from versus.report.words.caveats import caveats
from versus.report.words.findings import findings
from versus.report.words.inference import inference_findings
from versus.report.words.models import ModelRow, model_rows
from versus.report.words.plan import plan_note
from versus.units import count

if TYPE_CHECKING:
    from versus.jobs.dry_run import DryRun

STYLES = {"bad": "bold red", "good": "green", "open": "yellow", "none": "dim"}
_MOST_CASES, _MOST_FINDINGS = 40, 12


def short(path: Path) -> str:
    return os.path.relpath(path) if path.is_relative_to(Path.cwd()) else str(path)


def table(headings: Sequence[str], rows: Iterable[Sequence[str | Text]]) -> None:
    """Columns that are empty throughout are left out."""
    rows = list(rows)
    used = [index for index in range(len(headings)) if any(row[index] for row in rows)]
    drawn = Table(box=box.SIMPLE_HEAD, pad_edge=False)
    for index in used:
        drawn.add_column(headings[index], overflow="fold")
    for row in rows:
        drawn.add_row(*(cell if isinstance(cell := row[index], Text) else Text(on_one_line(cell)) for index in used))
    if rows:
        console().print(drawn)


def _cells(analysis: Analysis, case: JudgedCase, row: Comparison) -> list[str | Text]:
    pairing, where = case.pairing, []
    if len(analysis.judgements) > 1:
        where.append(case.candidate_id)
    if analysis.run.spans_hosts:
        where.append(f"on {case.slot.host}")
    title = " · ".join(filter(None, [pairing.model, row_words.settings_of(pairing)]))
    ratio, interval = row_words.ratio(row), row_words.interval(row)
    outcome = row_words.marked(row.outcome)
    return [
        f"  with {pairing.change_label}" if pairing.is_alternative else title,
        " ".join(where),
        row_words.metric_title(row),
        row_words.medians(row),
        f"{ratio} ({interval})" if interval else ratio,
        Text(
            outcome if case.decides_verdict(row) else f"{outcome} ({row_words.role(case, row)})",
            STYLES[row_words.tone(row.outcome)],
        ),
    ]


def show_run(analysis: Analysis, folder: Path) -> None:
    screen = console()
    shown = [(each.case, row) for each in analysis.cases[:_MOST_CASES] for row in row_words.lead_rows(each.case)]
    headings = ["case", "candidate", "metric", "medians", "ratio (interval)", "outcome"]
    table(headings, (_cells(analysis, case, row) for case, row in shown))
    if len(analysis.cases) > _MOST_CASES:
        line(screen, f"… and {len(analysis.cases) - _MOST_CASES} more cases, in the report")
    texts = [
        f"{case.pairing.title}: {row_words.detail(row)}"
        for case, row in shown
        if row.failure or (row.note and case.decides_verdict(row))
    ]
    texts += [each.text for each in inference_findings(analysis.inference)[:_MOST_FINDINGS]]
    texts += [f"{each.heading}: {each.text}" for each in findings(analysis)]
    texts += [each.text for each in caveats(analysis)]
    for text in dict.fromkeys(texts):
        line(screen, f"- {text}")
    line(screen, "")
    line(screen, targets.title(analysis), "bold")
    for judgement in analysis.judgements:
        verdict = verdicts.headline(judgement.verdict, [judgement])
        if len(analysis.judgements) > 1:
            verdict += f"{',' * bool(judgement.accepted)} for {judgement.candidate}"
        if analysis.partial:
            verdict += " (partial)"
        line(screen, f"{verdict}: {verdicts.reason(judgement)}", STYLES[row_words.tone(judgement.verdict)])
    line(screen, f"Report: {short(folder / 'report.html')}")


def show_dry_run(dry_run: "DryRun") -> None:
    screen, pairings = console(), dry_run.pairings
    table(["needs", "state"], dry_run.needs.items())
    cells = ([Text("\n".join(map(on_one_line, cell))) for cell in row] for row in model_rows(dry_run.run))
    table(ModelRow._fields, cells)
    for entry in dry_run.run.spec.accepted:
        line(screen, accepted.entry_text(entry))
    if not pairings:
        models = count(len(dry_run.run.models), "model")
        line(screen, f"{models}. The plan depends on what the targets turn out to offer.")
        return
    roles: dict[str, str] = {}
    for pairing in pairings:
        roles[pairing.baseline.id] = "baseline"
        if roles.get(pairing.candidate.id) != "gates":
            roles[pairing.candidate.id] = "alternative" if pairing.is_alternative else "gates"
    builds = builds_of(pairings)
    table(
        ["model", "target", "settings", "role"],
        ([build.model, build.target, build.settings.label() or "default", roles[build.id]] for build in builds),
    )
    texts = [f"unsupported: {each.title}: {plan_note(each.unsupported)}" for each in pairings if each.unsupported]
    texts += [plan_note(note) for each in pairings if not each.is_alternative for note in each.notes]
    for text in dict.fromkeys(texts):
        line(screen, text)
    rules = [terms.rules for terms in dry_run.run.spec.all_terms()]
    least = min(each.round_limit if each.all_rounds else min(FIRST_LOOK, each.round_limit) for each in rules)
    most = max(each.round_limit for each in rules)
    rounds = most if least == most else f"{least} to {most}"
    line(screen, f"{count(len(builds), 'build')} a round, for {rounds} rounds. Nothing was downloaded or built.")
