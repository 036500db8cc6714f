"""Writes the reports into a run folder, and the JUnit file if one is asked for."""

from pathlib import Path

from versus.base.files import write_text
from versus.explain.analysis import Analysis
from versus.report import html, json_report, junit, markdown, node_lists, samples_table
from versus.store.destination import destination

_EXPORTERS = {"report.json": json_report, "report.html": html, "report.md": markdown, "samples.csv": samples_table}


def junit_destination(file: str | None, run_folder: str | Path) -> Path | None:
    """The path for the JUnit file, if one is asked for. Raises if writing there would replace any other file."""
    if not file:
        return None
    return destination(file, run_folder, option="--junit", kind="JUnit file", is_of_kind=junit.is_ours)


def documents(analysis: Analysis) -> dict[str, str]:
    """The text of each report file of a run, keyed by its file name."""
    texts = {name: exporter.render(analysis) for name, exporter in _EXPORTERS.items()}
    if lists := node_lists.render(analysis):
        texts[node_lists.NAME] = lists
    return texts


def publish(analysis: Analysis, folder: Path, junit_file: str | None) -> None:
    """Writes the reports into `folder`, and a JUnit report to `junit_file` if that is given."""
    texts = documents(analysis)
    for name, text in texts.items():
        write_text(folder / name, text)
    if node_lists.NAME not in texts:
        # Under other rules the run may have had such lists.
        (folder / node_lists.NAME).unlink(missing_ok=True)
    # The destination is checked again, since a run takes hours.
    if path := junit_destination(junit_file, folder):
        write_text(path, junit.render(analysis))
