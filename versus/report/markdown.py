"""`report.md`: short enough for a pull request or a job summary."""

from versus.analysis.analyse import Analysis
from versus.report.pages import page

_MOST_CASES = 100
_LONGEST = 65_000
"""GitHub takes a comment of 65,536 characters."""


def render(analysis: Analysis) -> str:
    most = _MOST_CASES
    while len(text := page("report.md", analysis=analysis, most=most)) > _LONGEST and most > 1:
        most //= 2
    return text
