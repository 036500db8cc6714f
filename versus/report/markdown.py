"""`report.md`: short enough for a pull request or a job summary."""

from versus.analysis.analyse import Analysis
from versus.report.pages import page

_MOST_CASES = 100


def render(analysis: Analysis) -> str:
    return page("report.md", analysis=analysis, most=_MOST_CASES)
