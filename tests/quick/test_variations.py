"""--vs: one version under two settings, or two exports of a model."""

import shlex
import zipfile
from pathlib import Path

import pytest

from tests.support.command_line import in_process, report, row
from tests.support.fake_runtime import Behaviour, World, by_side, files
from tests.support.reviews import builds, compared, plan_of, written
from tests.support.scripted_models import scripted
from versus.base.errors import InputError
from versus.explain.analysis import analyse
from versus.report.commands import repeat_command
from versus.store.folder import RunFolder


def test_each_value_is_a_candidate_of_its_own():
    assert builds("8.6", model=files("a"), vs=["opt-level=0,5", "precision=fp16,threads=2"], opt_level=["1"]) == {
        ("a", "8.6"): ["level 1"],
        ("a", "8.6 with level 0"): ["level 0"],
        ("a", "8.6 with level 5"): ["level 5"],
        ("a", "8.6 with fp16, 2 threads"): ["fp16, level 1, 2 threads"],
    }


def test_a_variation_keeps_what_its_target_has_of_its_own():
    text = 'vs = { timing_cache = "cold" }\ntiming_cache = "warm"\nby_target.10.opt_level = 1\ninclude = "a.onnx"'
    assert builds("8.6", "10.8", written(text))["a", "10.8 with a cold timing cache"] == ["level 1"]


def test_the_sides_are_named_by_what_differs(capsys):
    world = by_side({("8.6 with level 5", "a"): Behaviour({"build_seconds": 3})})
    assert compared(world, "8.6", "--vs", "opt-level=5", "-m", *files("a")) == 1
    assert "TensorRT 8.6.3: level 3 → level 5" in capsys.readouterr().out
    assert row(metric="build_seconds")["candidate_settings"]["level"] == 5


def test_a_release_is_started_and_tried_once_for_all_its_variations():
    world = World()
    assert compared(world, "8.5", "8.6", "--vs", "opt-level=0,5", "-m", *files("a")) == 0
    assert world.opened == ["8.5", "8.6"]
    canaries = {target: builds for (target, model), builds in world.attempts.items() if model == "canary"}
    assert canaries == {"8.5": 1, "8.6": 1}


def test_the_variations_of_a_release_that_rejects_the_gpu_are_never_built(capsys):
    rejects = Behaviour(ends=("build", "refused"), says="Target GPU SM 70 is not supported")
    world = by_side({("10.8", "canary"): rejects})
    assert compared(world, "8.6", "10.8", "--vs", "opt-level=0", "-m", *files("a")) == 1
    assert "10.8.0.43 with level 0: NO-GO: the candidate rejects this GPU" in capsys.readouterr().out
    assert not [target for target, model in world.attempts if model == "a"]


def test_a_variation_is_not_blamed_for_a_failure_that_its_canary_shares():
    fails = Behaviour(ends=("build", "crash"))
    variation = "8.6 with level 5"
    world = by_side({(variation, "a"): [fails, *[Behaviour()] * 9], (variation, "canary"): fails})
    assert compared(world, "8.6", "--vs", "opt-level=5", "-m", *files("a")) == 0


def test_two_exports_are_named_by_their_files(capsys):
    world = by_side({("8.6 with new.onnx", "new"): Behaviour(scale=2)})
    assert compared(world, "8.6", "--vs", f"model={files('new')[0]}", "-m", *files("old"), "--infer") == 1
    assert "old.onnx → new.onnx" in capsys.readouterr().out
    assert row(metric="outputs")["outcome"] == "regressed"


def test_a_folder_holds_another_export_of_each_model():
    for name in "ab":
        scripted(Path(f"next/{name}.onnx"))
    assert all(each.files_differ for each in plan_of("8.6", model=files("a", "b"), vs=["model=next"]).cases)


def test_a_lower_precision_on_one_side_gets_its_rounding():
    world = by_side({("8.6 with fp16", "a"): Behaviour(scale=1.02)})
    assert compared(world, "8.6", "--vs", "precision=fp16", "-m", *files("a"), "--infer") == 0


def test_a_change_to_the_default_is_said_to_change_nothing():
    compared(World(), "8.6", "--vs", "opt-level=3", "-m", *files("a"))
    assert "variation-changes-nothing" in report()["caveats_codes"]


@pytest.mark.parametrize(
    ("target", "change", "message"),
    [
        ("8.5", "opt-level=5", "8.5 lacks level 5"),
        ("8.6", "level=5", "did you mean opt-level"),
        ("8.6", "opt-level", "lacks a value"),
        ("8.6", "batch=2", "cannot change 'batch'"),
        ("8.6", "model=a.onnx", "several were given"),
    ],
)
def test_what_cannot_be_varied_is_refused(target, change, message):
    with pytest.raises(InputError, match=message):
        plan_of(target, model=files("a", "b"), vs=[change])


@pytest.mark.parametrize(
    "arguments",
    [
        ["8.6", "-m", "a.onnx", "--vs", "opt-level=5,workspace=native,tf32=false"],
        ["review.toml", "--precision", "fp16,fp32", "--dim", "batch=2"],
    ],
)
def test_the_command_in_the_report_repeats_just_that_case(arguments):
    written('targets = [8.6, 10.8]\nopt_level = 1\nby_target.10.opt_level = 2\ninclude = ["a.onnx", "b.onnx"]')
    compared(World(), *arguments)
    folder = RunFolder.open("run")
    case = analyse(folder.run, folder.samples).cases[0].case
    compared(World(), *shlex.split(repeat_command(folder.run, case))[2:], out="again")
    (again,) = RunFolder.open("again").run.slots[0].pairings
    assert [build.case for build in again.builds] == [build.case for build in case.planned.builds]


def test_a_tickets_report_repeats_the_case_with_what_differs():
    world = by_side({("8.6 with level 5", "a"): Behaviour({"build_seconds": 3})})
    compared(world, "8.6", "--vs", "opt-level=5", "-m", *files("a"))
    assert in_process("ticket", "run") == 0
    with zipfile.ZipFile("run/ticket.zip") as archive:
        assert "--vs=opt-level=5 -m a.onnx" in archive.read("report.html").decode()
