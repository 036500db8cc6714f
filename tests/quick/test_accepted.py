"""What is accepted stops gating while the entry holds, and shows in every report."""

import zipfile
from datetime import date, timedelta
from pathlib import Path

import pytest

import versus
from tests.support.command_line import in_process, report, row, samples
from tests.support.fake_runtime import Behaviour, World, by_side
from tests.support.reviews import compared, written

MODELS = 'targets = ["8.6", "10.8"]\njunit = "run/junit.xml"\ninclude = ["a.onnx", "b.onnx"]\n'
REASON = "bug 123, and we cache it"
FAILS = Behaviour(ends=("build", "refused"))


def entry(metric="build", model="a", more=""):
    return f'[[accept]]\nmodel = "{model}"\nmetric = "{metric}"\nreason = "{REASON}"\n{more}\n'


def slower(times, model="a", **more):
    return by_side({("10.8", model): Behaviour({"build_seconds": times}, more=more)})


def test_an_accepted_regression_is_go_and_is_in_every_format(capsys):
    assert compared(slower(2), written(MODELS + entry(more='up_to = "2.5x"'))) == 0
    found = row(model="a", metric="build_seconds")
    assert (found["outcome"], found["gating"], found["accepted"]["reason"]) == ("regressed", False, REASON)
    pages = [capsys.readouterr().out, *(Path("run", name).read_text() for name in ("report.html", "report.md"))]
    assert all("GO, with 1 accepted" in page and REASON in page and "NO-GO" not in page for page in pages)
    assert Path("run/junit.xml").read_text().count(f'{REASON}"') == 2
    assert versus.load_run("run").verdict == "go"


@pytest.mark.parametrize(
    ("more", "code"),
    [('up_to = "1.8x"', "over-its-ceiling"), (f"until = {date.today() - timedelta(2)}", "acceptance-expired")],
)
def test_it_gates_again_past_its_ceiling_or_its_date(more, code):
    assert compared(slower(2), written(MODELS + entry(more=more))) == 1
    assert row(model="a", metric="build_seconds")["accepted"] is None
    assert code in report()["findings_codes"]


@pytest.mark.parametrize("other", [entry("size"), entry(model="b"), entry(more='target = "11"')])
def test_it_covers_nothing_but_what_it_names(other):
    assert compared(slower(2), written(MODELS + other)) == 1


def test_a_slower_start_up_does_not_hide_behind_an_accepted_build():
    def behave(target, model, attempt):
        return (
            Behaviour({"build_seconds": 2}, more={"builder_seconds": 9})
            if (target, model) == ("10.8", "a")
            else Behaviour()
        )

    assert compared(World(behave), written(MODELS + entry())) == 1
    assert row(model="a", metric="total_seconds")["gating"]


def test_a_time_limit_is_under_no_ceiling():
    world = by_side({("10.8", "a"): Behaviour(ends=("build", "timeout"))})
    text = 'sample_timeout = "20s"\n' + MODELS + entry("status") + entry(more="up_to = 3")
    assert compared(world, written(text)) == 1


def test_an_accepted_failure_is_named_as_not_tested():
    assert compared(by_side({("10.8", "a"): FAILS}), written("infer = true\n" + MODELS + entry("status"))) == 0
    assert row(model="a", metric="status")["outcome"] == "newly-failing"
    assert report()["verdicts"][0]["not_tested"] == ["a (past an accepted failure)"]


def test_accepting_every_failure_proves_nothing():
    assert compared(by_side({("10.8", name): FAILS for name in "ab"}), written(MODELS + entry("status", "*"))) == 3


def test_an_entry_that_is_no_longer_needed_is_named():
    assert compared(World(), written(MODELS + entry())) == 0
    assert report()["findings_codes"][0] == "acceptance-not-needed"
    assert report()["verdicts"][0]["accepted"] == 0


def test_report_applies_entries_with_no_new_builds_and_the_folder_keeps_them():
    assert compared(slower(2), written(MODELS)) == 1
    taken = samples()
    assert in_process("report", "run", "--accept", written(entry(), name="known.toml")) == 0
    assert (versus.load_run("run").verdict, samples()) == ("go", taken)
    assert "accepted after the run" in report()["findings"][0]
    assert in_process("report", "run", "--accept", "review.toml") == 1


def test_the_vendor_is_told_of_the_regression_and_not_of_the_reason():
    compared(slower(2), written(MODELS + entry()))
    assert in_process("ticket", "run") == 0
    with zipfile.ZipFile("run/ticket.zip") as archive:
        assert b"regression" in archive.read("ticket.md").splitlines()[0]
        assert not any(REASON.encode() in archive.read(name) for name in archive.namelist())
