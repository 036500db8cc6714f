"""Names and log lines stay text in every format."""

import csv
import re
import shlex
from xml.etree import ElementTree

from markdown_it import MarkdownIt

from tests.support.made_up_runs import model, planned, samples_of
from tests.support.nasty_text import NASTY, SHOWN
from versus.explain.analysis import analyse
from versus.report import commands, html, junit, markdown, samples_table


def test_markdown_csv_junit_and_commands(nasty):
    rendered = MarkdownIt("commonmark").enable("table").render(markdown.render(nasty))
    assert not any(tag in rendered for tag in ("<img", "<a ", "<em>"))
    assert set(re.findall("<code>(.*?)</code>", rendered)) == {"versus ticket"}
    assert rendered.count("<td") == 5 * 2 * 5
    assert {line["model"] for line in csv.DictReader(samples_table.render(nasty).splitlines())} == {"'" + SHOWN, "fine"}
    failures = ElementTree.fromstring(junit.render(nasty)).findall(".//failure")
    assert [failure.get("type") for failure in failures] == ["no-go", "newly-failing"]
    case = nasty.cases[0].case
    assert shlex.split(commands.repeat_command(nasty.run, case))[-1] == f"{NASTY}.onnx"


def test_500_cases_of_20_rounds_stay_under_5_mb():
    run = planned(models=[model(f"model-{index}") for index in range(500)])
    page = html.render(analyse(run, samples_of(run, lambda build: [1 + step / 50 for step in range(20)])))
    assert page.count('<details class="case') == 500
    assert len(page.encode()) < 5e6


def test_junit_suits_jenkins_and_gitlab(nasty):
    root = ElementTree.fromstring(junit.render(nasty))
    assert not any("." in case.get("classname") for case in root.iter("testcase"))
    assert all(failure.text == failure.get("message") for failure in root.iter("failure"))


def test_the_markdown_of_many_long_failures_fits_a_pull_request_comment():
    run = planned(models=[model(f"model-{index}-{'long' * 40}") for index in range(120)])
    failure = {"status": "build-error", "error": "no kernel " * 60, "stages": {"build": "build-error"}}
    analysis = analyse(
        run, samples_of(run, lambda build: [1, 1] if build.target == run.targets[0].id else [failure] * 2)
    )
    assert 10_000 < len(markdown.render(analysis)) <= 65_536
