"""JUnit XML: one test per comparison that gates."""

from xml.etree import ElementTree

from versus.analysis.comparison import BAD, GOOD
from versus.analysis.whole import Analysis
from versus.report import wording
from versus.report.text import printable


def render(analysis: Analysis) -> str:
    root = ElementTree.Element("testsuites", name="versus")
    hosts = analysis.run.spans_hosts
    for verdict in analysis.verdicts:
        name = printable(f"{analysis.run.targets[0].id} to {verdict.candidate}")
        # The verdict is a test too, so that a missing shard or an empty run cannot look green.
        tests = [
            ("verdict", {"go": None, "no-go": "failure"}.get(verdict.verdict, "error"), verdict.verdict, verdict.reason)
        ]
        for case in (each.case for each in analysis.cases if each.case.candidate_id == verdict.candidate):
            for row in (row for row in case.comparisons if row.gating):
                skipped = row.outcome == "both-failing" and not analysis.rules.strict
                kind = (
                    None
                    if row.outcome in GOOD
                    else "failure"
                    if row.outcome in BAD
                    else "skipped"
                    if skipped
                    else "error"
                )
                title = f"{case.pairing.title}{f' on {case.slot.host}' * hosts}: {wording.metric_title(row)}"
                tests.append((title, kind, row.outcome, wording.sentence(row)))
        kinds = [kind for _, kind, _, _ in tests]
        counts = {
            "tests": len(tests),
            "failures": kinds.count("failure"),
            "errors": kinds.count("error"),
            "skipped": kinds.count("skipped"),
        }
        suite = ElementTree.SubElement(root, "testsuite", {key: str(value) for key, value in counts.items()}, name=name)
        for title, kind, outcome, message in tests:
            test = ElementTree.SubElement(suite, "testcase", classname=name, name=printable(title))
            if kind:
                ElementTree.SubElement(test, kind, type=outcome, message=printable(message))
    ElementTree.indent(root)
    return '<?xml version="1.0" encoding="utf-8"?>\n' + ElementTree.tostring(root, encoding="unicode") + "\n"
