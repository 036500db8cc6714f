"""Renders JUnit XML: a suite for each candidate, with a test for each result that decides the verdict."""

from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

from versus.base.printable import printable
from versus.explain.analysis import Analysis
from versus.judge.case import JudgedCase
from versus.judge.row import Row
from versus.judge.verdict import Judgement, Verdict
from versus.report.words import rows, verdicts
from versus.report.words.sentence import Names
from versus.report.words.targets import names_of
from versus.report.words.verdict_basis import rests_on
from versus.report.words.wording import joined

_BY_VERDICT = {Verdict.GO: None, Verdict.NO_GO: "failure", Verdict.INCONCLUSIVE: "error"}


@dataclass(frozen=True)
class _Test:
    name: str
    element: str | None
    """The XML element that marks the test: `failure`, `error` or `skipped`. A test that passes has none."""
    outcome: str
    message: str


def _element(case: JudgedCase, row: Row) -> str | None:
    """The JUnit element for a row of results: `failure` for a NO-GO, `error` if undecided, `skipped`, or None."""
    if row.outcome.is_good and not row.is_wrong_on_both_sides:
        return None
    if row.is_accepted or not row.gates:
        return "skipped"
    if row.blocks:
        return "failure"
    if row.allows_go(case.rules):
        return "skipped"
    return "error"


def _type(row: Row) -> str:
    if rows.is_only_wrong_on_both_sides(row):
        return "wrong-on-both-sides"
    return row.outcome.value


def _tests_of_case(case: JudgedCase, title: str, names: Names) -> list[_Test]:
    """A test for each row of a case that decides the verdict, is accepted, or is wrong on both sides."""
    tests = []
    for row in case.rows:
        is_worth_showing = (row.is_accepted or row.is_wrong_on_both_sides) and not case.planned.is_alternative
        if case.decides_verdict(row) or is_worth_showing:
            message = joined("; ", rows.sentence(row, names), rows.acceptance(row))
            tests.append(_Test(f"{title}: {rows.metric_title(row)}", _element(case, row), _type(row), message))
    return tests


def _tests(analysis: Analysis, judgement: Judgement) -> list[_Test]:
    """All the tests in one candidate's suite."""
    names = names_of(analysis.run)
    # The verdict is a test too, so that a missing shard or an empty run cannot look green.
    tests = [_Test("verdict", _BY_VERDICT[judgement.verdict], judgement.verdict.value, verdicts.reason(judgement))]
    for explained in analysis.cases:
        case = explained.case
        if case.candidate_id != judgement.candidate:
            continue
        title = case.planned.title
        if analysis.run.spans_hosts:
            title += f" on {case.slot.host}"
        tests += _tests_of_case(case, title, names)
    for model, parts in judgement.not_carried.items():
        message = verdicts.not_carried(names, model, parts)
        tests.append(_Test(f"{model}: not carried over", "skipped", "not-tested", message))
    return tests


def is_ours(path: Path) -> bool:
    """Whether a file is a JUnit report that versus wrote, in this release or an earlier one."""
    try:
        root = ElementTree.parse(path).getroot()
    except (ElementTree.ParseError, ValueError, LookupError):
        return False
    has_verdicts = all(suite.find("testcase[@name='verdict']") is not None for suite in root)
    return root.tag == "testsuites" and root.attrib == {"name": "versus"} and has_verdicts


def _add_suite(root: ElementTree.Element, analysis: Analysis, judgement: Judgement) -> None:
    name = printable(f"{analysis.run.targets[0].id} to {judgement.candidate}")
    if analysis.run.spec.verification:
        name = printable(f"engines on {judgement.candidate}")
    tests = _tests(analysis, judgement)
    elements = [test.element for test in tests]
    suite = ElementTree.SubElement(
        root,
        "testsuite",
        name=name,
        tests=str(len(tests)),
        failures=str(elements.count("failure")),
        errors=str(elements.count("error")),
        skipped=str(elements.count("skipped")),
    )
    # Jenkins would take what follows the last dot for the class.
    class_name = name.replace(".", "_")
    for test in tests:
        case = ElementTree.SubElement(suite, "testcase", classname=class_name, name=printable(test.name))
        if test.element:
            # Some viewers show the message, and others the text.
            message = printable(test.message)
            ElementTree.SubElement(case, test.element, type=test.outcome, message=message).text = message
    if judgement.basis:
        output = rests_on(judgement.basis).text
        if judgement.wrong_on_both_sides:
            output = f"{verdicts.headline(judgement)}: {verdicts.reason(judgement)}. {output}"
        ElementTree.SubElement(suite[0], "system-out").text = printable(output)


def render(analysis: Analysis) -> str:
    """The text of the JUnit file for a run."""
    root = ElementTree.Element("testsuites", name="versus")
    for judgement in analysis.judgements:
        _add_suite(root, analysis, judgement)
    ElementTree.indent(root)
    return '<?xml version="1.0" encoding="utf-8"?>\n' + ElementTree.tostring(root, encoding="unicode") + "\n"
