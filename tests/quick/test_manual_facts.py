"""What the manual says is what the code does."""

import importlib
import re

import pytest
import typer

import versus
from tests.support.command_line import ROOT
from tests.support.manual import MANUAL, PAGES, TESTED, Place, blocks_of, needs_nothing, quoted, table, text_of
from versus.base.outcome import Outcome
from versus.base.units import parse_duration, parse_share, parse_size
from versus.cli.commands import app
from versus.config.metrics import METRICS, Check
from versus.judge import sequential
from versus.judge.case_states import CaseState
from versus.store.sample import Status

COMMANDS = typer.main.get_command(app).commands
every_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


@every_page
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / (path or page.name)
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


@every_page
def test_flags_exist(page):
    ours = {
        flag for command in COMMANDS.values() for each in command.params for flag in each.opts + each.secondary_opts
    }
    of_others = {"--help", "--install-completion", "--nv", "--gpus"}
    assert set(re.findall(r"`(--[a-z0-9-]+)", page.read_text())) <= ours | of_others


@every_page
def test_the_methods_words_are_defined_where_they_are_used(page):
    text = re.sub(r"```.*?```|`[^`]*`", "", page.read_text(), flags=re.DOTALL)
    for word in ("gate", "margin", "floor", "look"):
        if re.search(rf"\b(?<!quick ){word}s?\b", text):
            assert re.search(rf"\*\*{word}s?\*\*|method.md#terms", text), word


def test_the_commands():
    named = {words.split()[0] for row in table("commands.md", "command") for words in quoted(row[0])}
    assert named == set(COMMANDS)


def test_the_metrics_with_their_margins_and_floors():
    rows = {quoted(row[0])[0]: row[1:] for row in table("method.md", "metric")}
    assert set(rows) == set(METRICS)
    for metric in (each for each in METRICS.values() if each.check is Check.RATIO):
        key, margin, floor, gates = rows[metric.name]
        assert quoted(key) == [metric.key]
        if metric.follows:
            assert quoted(margin) == [metric.follows.key]
        else:
            assert parse_share(margin, "") == metric.margin
        read = parse_size if "iB" in floor else parse_duration
        assert (read(floor, "") if floor else 0) == pytest.approx(metric.floor)
        assert gates.startswith(("yes", "with")) == metric.gates


def test_the_outcomes_states_and_statuses():
    assert {name for row in table("method.md", "outcome") for name in quoted(row[0])} == set(Outcome)
    assert ", ".join(CaseState) in " ".join(text_of("method.md").split())
    assert {name for row in table("run-folder.md", "`status`") for name in quoted(row[0])} == set(Status)


def test_the_looks_and_their_chances():
    looks = [str(look) for look in sequential.LOOKS if look < 20]
    assert f"a look after {', '.join(looks)} and 20 pairs" in text_of("method.md")
    passes, regressed = (row[1] for row in table("method.md", "at one look, the chance that it"))
    assert passes == f"{sequential.PASS_RISK:.0%}"
    assert regressed.startswith(f"{sequential.REGRESSED_RISK:.0%}, or {sequential.RUN_RISK:.0%} ÷")


def test_every_key_of_report_json():
    report = versus.load_run(ROOT / "reports/h100-tensorrt-8.5-to-8.6").report()
    keys = {*report, *(key for part in ("targets", "models", "verdicts", "comparisons") for key in report[part][0])}
    assert {key for key in keys if not key.endswith("_codes")} <= set(quoted(text_of("run-folder.md")))


def test_ci_runs_the_readmes_test_command():
    command = re.search(r"pytest .*", (ROOT / "README.md").read_text())[0]
    assert command in (ROOT / ".ci/run").read_text()


def test_every_block_of_code_is_run_by_a_test():
    """To cover a new block, give a test the decorator `runs`, or make it a `console` block that shows its output."""
    for name in ("test_manual", "test_manual_gpu", "test_score"):
        importlib.import_module(f"tests.end_to_end.{name}")
    not_for_running = {
        Place("architecture.md", "Architecture", ""): "It is a diagram.",
        Place("several-machines.md", "Apptainer and Podman", "shell"): "It is NVIDIA's program, which changes /etc.",
    }
    places = {block.place for page in MANUAL for block in blocks_of(page) if not needs_nothing(block)}
    assert places == TESTED | set(not_for_running)
