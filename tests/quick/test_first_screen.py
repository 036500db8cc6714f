"""The first screen has one short sentence for each question, and what it shortens is whole elsewhere."""

import re
import shutil
from pathlib import Path

import pytest

from tests.support.analyses import recorded
from tests.support.command_line import ROOT, in_process
from versus.report import tuning
from versus.report.words.questions import first_screen
from versus.report.words.targets import names_of


def answers(analysis):
    return {answer.question: answer for answer in first_screen(analysis, names_of(analysis.run))}


@pytest.mark.parametrize("name", sorted(path.parent.name for path in ROOT.glob("reports/*/run.json")))
def test_a_real_run_has_short_answers_that_name_no_node(name):
    said = answers(recorded(name))
    assert "What was not tested?" in said
    for answer in said.values():
        assert len(answer.short) <= 130
        assert "/model/" not in answer.short


def test_a_no_go_says_how_sure_it_is_of_the_ratio_that_it_names():
    said = answers(recorded("h100-tensorrt-8.5-to-8.6"))
    low, high = re.search(r"for build time lies between (\S+)× and (\S+)×", said["How sure is it?"].short).groups()
    assert 1.25 < float(low) < 1.58 < float(high)


def test_a_short_fix_does_not_hide_its_cost():
    said = answers(recorded("h100-tensorrt-8.5-to-8.6"))
    assert said["What fixes it?"].short.endswith("but it is not yet shown to pass on latency.")


def test_an_answer_about_one_model_counts_the_others():
    why = answers(recorded("example-slower-builds"))["Why?"]
    assert why.short.startswith("resnet50: ")
    assert why.link == "1 more"
    assert why.details[-1].startswith("bert-tiny: ")


def test_long_lists_are_left_out_of_the_summary_and_are_whole_in_a_file_and_in_the_page():
    shutil.copytree(ROOT / "reports" / "h100-t5-overflow", "run")
    Path("run/nodes.md").unlink()
    in_process("report", "run")
    summary, lists = Path("run/report.md").read_text(), Path("run/nodes.md").read_text()
    assert "The fix for t5 · fp16 is too long to show here" in summary
    assert "(nodes.md)" in summary
    assert "--layerPrecisions" not in summary
    assert lists.count("up to about") == 13
    page = Path("run/report.html").read_text()
    folded = page.split("<summary>The lines to paste</summary>")[1].split("</details>")[0]
    for text in (lists, folded):
        (pins,) = re.findall(r"--layerPrecisions=(\S+)", text)
        assert len(pins.split(",")) == 26


def test_a_run_with_no_such_list_has_no_file_of_them():
    shutil.copytree(ROOT / "reports" / "h100-shipped-verified", "run")
    Path("run/nodes.md").write_text("stale")
    in_process("report", "run")
    assert not Path("run/nodes.md").exists()


def test_a_chart_of_tries_has_a_tick_at_one_and_shows_every_number():
    for choice in recorded("h100-tuned-fleet").choices:
        chart = tuning.scatter(choice)
        assert "1×" in [label for _, label in chart.y_ticks]
        shown = []
        for point in chart.points:
            if not point.is_covered:
                shown += [point.line.number, *point.covers]
        assert sorted(shown) == sorted(point.line.number for point in chart.points)
        assert chart.points[0].line.is_chosen
