"""Names and log lines stay text in every format."""

import csv
import shlex
import shutil
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt
from playwright.sync_api import sync_playwright

from tests.conftest import need
from tests.support.made_up_runs import model, planned, samples_of
from versus.analysis.analyse import analyse
from versus.report import commands, html, junit, markdown, table

NASTY = "=1+1 <img src=x onerror=alert(1)></svg> | *b* [l](http://x.invalid) `$(id)` ' \" \x1b[31m[/red]"
SHOWN = NASTY.replace("\x1b", "\ufffd")


@pytest.fixture
def nasty():
    run = planned(["8.0", "8.5", "8.6", "10.0", "10.8"], [model(NASTY), model("fine")])
    failure = {"status": "build-error", "error": NASTY, "errors": [NASTY], "stages": {"build": "build-error"}}
    return analyse(
        run, samples_of(run, lambda b: [failure] * 2 if (b.target, b.model) == ("8.5", NASTY) else [1, 1.01, 1.02])
    )


@pytest.fixture(scope="module")
def browser():
    need(shutil.which("chromium"), "needs Chromium on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


def test_markdown_csv_junit_and_commands(nasty):
    rendered = MarkdownIt("commonmark").enable("table").render(markdown.render(nasty))
    assert not any(tag in rendered for tag in ("<img", "<a ", "<em>", "<code>"))
    assert rendered.count("<td") == 7 * 15
    assert {line["model"] for line in csv.DictReader(table.render(nasty).splitlines())} == {"'" + SHOWN, "fine"}
    failures = ElementTree.fromstring(junit.render(nasty)).findall(".//failure")
    assert [failure.get("type") for failure in failures] == ["no-go", "newly-failing"]
    case = nasty.cases[0].case
    assert shlex.split(commands.repeat_command(nasty.run, case))[-1] == f"{NASTY}.onnx"


def test_500_cases_of_20_rounds_stay_under_5_mb():
    run = planned(models=[model(f"model-{index}") for index in range(500)])
    page = html.render(analyse(run, samples_of(run, lambda build: [1 + step / 50 for step in range(20)])))
    assert page.count("<details") == 500
    assert len(page.encode()) < 5e6
