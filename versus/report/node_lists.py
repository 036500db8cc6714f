"""Renders `nodes.md`, which has in full the lists of nodes and pins that the reports shorten."""

from versus.explain.analysis import Analysis
from versus.report.pages import page

NAME = "nodes.md"


def render(analysis: Analysis) -> str:
    """The text of `nodes.md`. It is empty if the run has no such list."""
    sections = page(NAME, analysis).strip()
    if not sections:
        return ""
    return f"# The lists that the report shortens\n\n{sections}\n"
