"""Writes the derived files of a run folder."""

from pathlib import Path

from versus.analysis.analyse import Analysis
from versus.errors import InputError
from versus.files import write_text
from versus.paths import absolute
from versus.report import html, json_report, junit, markdown, table

_EXPORTERS = {"report.json": json_report, "report.html": html, "report.md": markdown, "samples.csv": table}


def check_junit(file: str | None) -> None:
    if file and (absolute(file).is_dir() or any(parent.is_file() for parent in absolute(file).parents)):
        raise InputError(f"--junit {file} cannot be written\n  name a file, such as junit.xml")


def documents(analysis: Analysis) -> dict[str, str]:
    return {name: exporter.render(analysis) for name, exporter in _EXPORTERS.items()}


def publish(analysis: Analysis, folder: Path, junit_file: str | None) -> None:
    for name, text in documents(analysis).items():
        write_text(folder / name, text)
    if junit_file:
        write_text(absolute(junit_file), junit.render(analysis))
