"""`report.md`: short enough for a pull request or a job summary."""

from versus.analysis.whole import Analysis
from versus.report import wording
from versus.report.text import templates

_MOST_CASES = 100


def render(analysis: Analysis) -> str:
    hosts = analysis.run.spans_hosts
    return templates.get_template("report.md.j2").render(analysis=analysis, w=wording, most=_MOST_CASES, hosts=hosts)
