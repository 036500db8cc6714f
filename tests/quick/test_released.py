"""The promises to users of earlier releases: their names stay, and their folders give the figures that they gave.

Only public names are used here, and no wording is pinned, so a change that needs this file edited breaks a promise.
"""

import inspect
import json
import shutil
import zipfile
from pathlib import Path

import pytest
import typer

import versus
from tests.support.command_line import in_process
from tests.support.exports import manifest
from tests.support.fake_runtime import World, faked
from tests.support.released import CORRECTED, EVERY_FOLDER, FOLDERS, FORMAT_2, NAMES, NEW_STATES, figures, restore
from versus.cli.commands import app

WHOLE_RUNS = [name for name in EVERY_FOLDER if not name.startswith("shard-")]
IDENTITY = ("model", "settings", "candidate", "host", "alternative", "metric", "profile", "streams", "key")
STATUSES = {"go": 0, "no-go": 1, "inconclusive": 3}


def check_figures(name, result):
    pinned, report = figures(name), result.report()
    assert len(result.samples()) == pinned.pop("timed_samples")
    assert {each["candidate"]: each["verdict"] for each in report["verdicts"]} == pinned.pop("verdicts")
    for old, new in zip(pinned.pop("targets"), report["targets"], strict=True):
        assert old.items() <= new.items()
    for old, new in zip(pinned.pop("standings", []), report["verdicts"], strict=False):
        old["models"] |= NEW_STATES.get(name, {})
        assert old.items() <= new.items()
    for old in pinned.pop("comparisons"):
        (new,) = (row for row in report["comparisons"] if all(row[key] == old[key] for key in IDENTITY if key in old))
        for key in old.keys() - CORRECTED.get((name, old["model"], old["metric"]), set()):
            assert new[key] == (pytest.approx(old[key]) if isinstance(old[key], float) else old[key]), (key, old)
    assert {key: report[key] for key in pinned} == pinned


@pytest.mark.parametrize("command", NAMES["commands"])
def test_every_command_keeps_its_flags(command):
    parameters = typer.main.get_command(app).commands[command].params
    assert set(NAMES["commands"][command]) <= {flag for each in parameters for flag in each.opts + each.secondary_opts}


def test_the_exported_names_and_their_arguments():
    assert all(getattr(versus, name) and name in versus.__all__ for name in NAMES["exports"])
    assert set(NAMES["options"]) <= set(inspect.signature(versus.Options).parameters)
    assert list(inspect.signature(versus.compare).parameters)[:2] == ["targets", "options"]
    assert list(inspect.signature(versus.load_run).parameters)[:1] == ["path"]


@pytest.mark.parametrize("name", ["slower-build", "qdq", "bisection", "profiles", "reduction", "converted-and-scored"])
def test_the_keys_of_report_json(name):
    report = versus.load_run(EVERY_FOLDER[name]).report()
    assert set(NAMES["report"]["top"]) <= set(report)
    for part in ("targets", "models", "verdicts", "comparisons"):
        assert report[part]
        assert all(set(NAMES["report"][part]) <= set(each) for each in report[part])
    texts = [report["findings"], report["caveats"]]
    texts += [each[key] for each in report["verdicts"] for key in ("not_tested", "settle", "alternatives")]
    assert all(isinstance(text, str) for sentences in texts for text in sentences)


@pytest.mark.parametrize("name", WHOLE_RUNS)
def test_a_folder_gives_its_figures_its_reports_and_a_ticket(name):
    record = {
        path: path.read_bytes() for path in restore(name).rglob("*") if path.name in ("run.json", "samples.jsonl")
    }
    check_figures(name, versus.load_run("run"))
    assert in_process("report", "run") == STATUSES[figures(name)["verdict"]]
    assert json.loads(Path("run/report.json").read_text()) == versus.load_run("run").report()
    assert in_process("ticket", "run") == 0
    assert {"ticket.md", "repro.py"} < set(zipfile.ZipFile("run/ticket.zip").namelist())
    assert {path: path.read_bytes() for path in record} == record


@pytest.mark.parametrize("name", WHOLE_RUNS)
def test_a_copy_in_todays_format_gives_the_same_figures_and_logs(name):
    in_process("report", EVERY_FOLDER[name], "--out", "copy")
    check_figures(name, versus.load_run("copy"))
    logs = [{path.read_text() for path in folder.glob("logs/*")} for folder in (EVERY_FOLDER[name], Path("copy"))]
    assert logs[0] == logs[1]


@pytest.mark.parametrize("name", ["slower-build", "wrong-outputs", "wrong-ids"])
def test_a_folder_that_is_given_other_rules_is_saved_in_todays_format(name):
    restore(name)
    assert in_process("report", "run", "--margin", "size=90%") == 1
    assert json.loads(Path("run/run.json").read_text())["format"] == 4
    assert len(versus.load_run("run").samples()) == figures(name)["timed_samples"]


def test_a_folder_of_format_3_is_exported_as_its_release_did_it():
    restore("converted-and-scored")
    assert in_process("export", "run", "--out", "again") == 0
    (old,), (new,) = (manifest(folder)["models"] for folder in ("upgraded", "again"))
    # That release named the user's files by absolute paths.
    old = json.loads(json.dumps(old).replace(str(Path.cwd()), ".."))
    for key in ("name", "settings", "file", "original", "inputs", "score_script", "profiles"):
        assert new[key] == old[key]
    assert new["measured"][0]["engine"]["sha256"] == old["measured"][0]["engine"]["sha256"]
    assert Path("again/engines/net.engine").read_bytes() == Path("upgraded/engines/net.engine").read_bytes()


def test_shards_join_and_are_never_go_with_one_missing():
    assert in_process("report", FOLDERS["shard-1"], FOLDERS["shard-2"], "--out", "whole") == 0
    check_figures("joined-shards", versus.load_run("whole"))
    assert in_process("report", FOLDERS["shard-1"], "--out", "half") == 3


def test_a_review_file_with_every_key_gates_on_the_same_rows():
    shutil.copytree(FORMAT_2 / "files", ".", dirs_exist_ok=True)
    with faked(World()):
        assert in_process("compare", "review-format-1.toml") == 0
    pinned = json.loads((FORMAT_2 / "figures/review-format-1.json").read_text())
    gating = [row for row in versus.load_run("out").report()["comparisons"] if row["gating"]]
    found = [{key: row[key] for key in pinned[0]} for row in gating]
    assert sorted(found, key=str) == sorted(pinned, key=str)
    assert Path("junit.xml").is_file()


@pytest.mark.parametrize("name", ["review-on-hosts.toml", "review-on-slurm.toml", "review-of-a-shard.toml"])
def test_the_keys_that_say_where_a_review_runs(name):
    restore("accepted")
    assert in_process("compare", name, "--dry-run") == 0
