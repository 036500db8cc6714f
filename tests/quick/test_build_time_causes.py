"""Why a build is slower: start-up, tactics, and the verbose builds that show them."""

import json
from dataclasses import replace
from pathlib import Path

import versus
from tests.support.command_line import ROOT, in_process
from tests.support.fake_runtime import Behaviour, World, measure
from tests.support.made_up_runs import judged, reported
from tests.support.released import FOLDERS
from versus.base.events import Stop
from versus.explain.slow_builds import Breakdown, BuildTimePart, Why
from versus.plan.case import Pair
from versus.report.words.slow_builds import why


def totals(report):
    return [row for row in report["comparisons"] if row["metric"] == "total_seconds"]


def test_the_h100_run_blames_start_up_and_tactics_and_weighs_level_0_with_start_up():
    report = versus.load_run(ROOT / "reports/h100-tensorrt-8.5-to-8.6").report()
    assert [(row["outcome"], round(row["ratio"], 2)) for row in totals(report)] == [
        ("regressed", 1.8),
        ("within-margin", 0.98),
    ]
    assert all(text in report["findings"][0] for text in ("Start-up", "times 2,692 tactics"))
    assert "With start-up that is" in report["findings"][2]
    assert "gpu-shared" not in report["caveats_codes"]


def test_why_names_start_up_also_when_tactics_took_a_little_more():
    parts = [
        BuildTimePart("CaskConvolution", Pair(5.0, 11.3), Pair(1454, 2692)),
        BuildTimePart("start-up", Pair(4.56, 10.09), is_outside_the_build=True),
        BuildTimePart("parsing", Pair(0.13, 0.12), is_outside_the_build=True),
    ]
    parts.append(BuildTimePart("CudnnConvolution", Pair(1.5, 0), Pair(20, 0)))
    found = Why(breakdown=Breakdown.BACKEND, parts=parts, gap=10.3, is_slower=True)
    text = why(replace(judged([1], [2]).cases[0], why=found), {"8.0": "old", "8.5": "new"}).text
    assert text.startswith(
        "new times 2,692 tactics of CaskConvolution, where old timed 1,454. That is 53% of the extra total time."
    )
    assert "takes 10.1 s, where it took 4.56 s. That is 47% of the extra total time" in text
    assert "Parsing" not in text


def test_an_old_folder_gets_a_total_that_gates_only_when_asked():
    assert [(row["outcome"], row["gating"]) for row in totals(versus.load_run(FOLDERS["slower-build"]).report())] == [
        ("regressed", False)
    ]
    assert in_process("report", FOLDERS["slower-build"], "--gate", "total", "--out", "run") == 1
    assert in_process("report", "run", "--margin", "300%") == 0


def test_cases_that_share_the_candidates_build_are_one_regression():
    (verdict,) = versus.load_run(FOLDERS["levels-and-preview"]).report()["verdicts"]
    assert verdict["models"] == {"resnet18": "regressed"}
    assert verdict["reason"] == "resnet18 takes up to 1.69× as long to build (10.2 s → 17.2 s)"


def test_a_slow_start_is_a_no_go_with_its_why_even_without_verbose_builds():
    def samples(builder):
        return [
            {"metrics": {"builder_seconds": builder + n / 100, "build_seconds": 1, "engine_bytes": 1e6}}
            for n in range(3)
        ]

    report = reported(judged(samples(4), samples(10)))
    assert report["verdict"] == "no-go"
    assert report["findings_codes"][0] == "gap-outside-the-build"


def test_a_budget_keeps_time_for_the_verbose_builds(monkeypatch):
    """The budget is counted in builds here, and each takes a second."""
    left = [11]

    def behave(target, model, attempt):
        if model != "canary":
            stop.check()
            left[0] -= 1
        return Behaviour(factors={"build_seconds": 2 + attempt / 100 if target == "8.5" else 1})

    stop = Stop(1)
    monkeypatch.setattr(stop, "seconds_left", lambda: left[0])
    monkeypatch.setattr("tests.support.fake_runtime.Stop", lambda: stop)
    measure(World(behave), rounds=20, out="run")
    lines = [json.loads(line) for line in Path("run/samples.jsonl").read_text().splitlines()]
    assert [each["target"] for each in lines if each.get("step") == "verbose"] == ["8.0", "8.5"]
