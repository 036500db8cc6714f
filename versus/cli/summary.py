"""What the commands print when they are done."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from rich import box
from rich.table import Table
from rich.text import Text

from versus.analysis.whole import Analysis
from versus.cli.screen import console, line
from versus.plan.planner import builds_of
from versus.report import wording
from versus.report.text import printable
from versus.units import count

if TYPE_CHECKING:
    from versus.jobs.preview import Preview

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
        drawn.add_row(*(cell if isinstance(cell := row[index], Text) else Text(printable(cell)) for index in used))
    if rows:
        console().print(drawn)


def show_run(analysis: Analysis, folder: Path) -> None:
    screen, several = console(), len(analysis.verdicts) > 1
    hosts = analysis.run.spans_hosts
    shown = [(each.case, row) for each in analysis.cases[:_MOST_CASES] for row in wording.lead_rows(each.case)]
    table(
        ["case", "candidate", "metric", "medians", "ratio (interval)", "outcome"],
        (
            [
                case.pairing.title if case.pairing.gating else f"  with {case.pairing.change}",
                case.candidate_id * several + f" on {case.slot.host}" * hosts,
                wording.metric_title(row),
                wording.medians(row),
                wording.ratio(row) + (f" ({wording.interval(row)})" if wording.interval(row) else ""),
                Text(
                    wording.marked(row.outcome) + " (not gating)" * (not row.gating), STYLES[wording.tone(row.outcome)]
                ),
            ]
            for case, row in shown
        ),
    )
    if len(analysis.cases) > _MOST_CASES:
        line(screen, f"… and {len(analysis.cases) - _MOST_CASES} more cases, in the report")
    details = [
        f"{case.pairing.title}: {wording.detail(row)}" for case, row in shown if row.error or (row.note and row.gating)
    ]
    findings = [f"{heading}: {text}" for heading, text in wording.findings(analysis)]
    for text in (
        *dict.fromkeys(details),
        *analysis.inference.findings()[:_MOST_FINDINGS],
        *findings,
        *analysis.caveats,
    ):
        line(screen, text)
    line(screen, f"\n{wording.title(analysis)}", "bold")
    for verdict in analysis.verdicts:
        text = (
            f"{verdict.verdict.upper()}{f' for {verdict.candidate}' * several}{' (partial)' * analysis.partial}: "
            f"{verdict.reason}"
        )
        line(screen, text, STYLES[wording.tone(verdict.verdict)])
    line(screen, f"Report: {short(folder / 'report.html')}")


def show_preview(preview: "Preview") -> None:
    screen, rules = console(), preview.run.rules
    table(["needs", "state"], preview.downloads)
    if not preview.pairings:
        line(
            screen,
            f"{count(len(preview.run.models), 'model')}. The plan depends on what the targets turn out to offer.",
        )
        return
    roles: dict[str, str] = {}
    for pairing in preview.pairings:
        roles[pairing.baseline.id] = "baseline"
        if roles.get(pairing.candidate.id) != "gates":
            roles[pairing.candidate.id] = "gates" if pairing.gating else "alternative"
    builds = builds_of(preview.pairings)
    table(
        ["model", "target", "settings", "role"],
        ([b.model, b.target, b.settings.label() or "default", roles[b.id]] for b in builds),
    )
    for text in dict.fromkeys(f"unsupported: {p.title}: {p.unsupported}" for p in preview.pairings if p.unsupported):
        line(screen, text)
    for note in dict.fromkeys(note for pairing in preview.pairings if pairing.gating for note in pairing.notes):
        line(screen, note)
    rounds = f"{rules.limit}" if rules.fixed or rules.limit <= 3 else f"3 to {rules.limit}"
    line(screen, f"{count(len(builds), 'build')} a round, for {rounds} rounds. Nothing was downloaded or built.")
