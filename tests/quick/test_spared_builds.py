"""Builds that cannot change what the user is told are not made, and those that can still are."""

import itertools
import math
import random
from collections import Counter
from pathlib import Path
from unittest import mock

import pytest

import versus
from tests.support import t5_review
from tests.support.build_counts import models
from tests.support.command_line import in_process, report, row, samples
from tests.support.exports import exported, shipped
from tests.support.fake_runtime import Behaviour, FakeConnection, World, by_side, faked
from tests.support.reviews import compared
from tests.support.t5_review import LARGE, SMALL
from versus.judge.sequential import PASS_RISK, Question, estimate
from versus.plan.case import Pair

TWO_KINDS = [Behaviour(), Behaviour({"engine_bytes": 2, "peak_gpu_bytes": 2})]


def builds_by_target():
    return Counter(sample["target"] for sample in samples())


@pytest.mark.parametrize("kinds", list(itertools.product([LARGE, SMALL], repeat=3)), ids="-".join)
def test_t5_takes_nine_builds_and_its_pins_are_exported_in_any_order_of_the_baselines_engines(kinds):
    replayed = t5_review.replayed(seed=1, first_kinds=kinds)
    assert (replayed.builds, replayed.is_proven) == (9, True)
    assert (replayed.verdict == "no-go") == (LARGE in kinds)
    assert exported() == 0
    assert "fp32" in shipped()["t5"]


def test_a_candidate_that_is_as_good_as_the_better_kind_of_baseline_passes_at_the_first_look():
    assert compared(by_side({("8.0", "a"): TWO_KINDS}), "8.0", "8.5", *models("a"), "--infer") == 0
    assert builds_by_target() == {"8.0": 3, "8.5": 3}


def test_a_candidate_between_the_two_kinds_is_not_passed_by_the_worse_one():
    world = by_side({("8.0", "a"): TWO_KINDS, ("8.5", "a"): Behaviour({"engine_bytes": 1.9})})
    assert compared(world, "8.0", "8.5", *models("a"), "--max-rounds", "4") == 3


def test_a_folder_of_an_older_format_is_judged_without_regard_to_kinds():
    compared(by_side({("8.0", "a"): TWO_KINDS}), "8.0", "8.5", *models("a"), "--rounds", "3")
    assert versus.load_run("run").verdict == "go"
    stored = Path("run/samples.jsonl")
    stored.write_text(stored.read_text().replace('"format":4', '"format":3'))
    assert versus.load_run("run").verdict == "inconclusive"


@pytest.mark.parametrize("higher_is_better", [False, True])
@pytest.mark.parametrize("gap", [1, 1.4, 2])
def test_kinds_let_no_more_pass_at_the_margin(gap, higher_is_better):
    rng, passes, tries = random.Random(1), 0, 2000
    question = Question(
        margin=0.25,
        floor=1e-9,
        round_limit=20,
        case_count=1,
        higher_is_better=higher_is_better,
        baseline_has_kinds=True,
    )
    power = -1 if higher_is_better else 1
    for _ in range(tries):
        baselines = [kind * rng.lognormvariate(0, 0.2) for kind in (1, gap, rng.choice([1, gap]))]
        candidates = [1.25 * math.sqrt(gap) * rng.lognormvariate(0, 0.2) for _ in baselines]
        pairs = [Pair(old**power, new**power) for old, new in zip(baselines, candidates, strict=True)]
        passes += estimate(pairs, question).outcome.is_good
    # The room is for the chance of so few tries.
    assert passes / tries < PASS_RISK + 0.007


@pytest.mark.parametrize("fault", [{"scale": 2}, {"ends": ("infer", "crash")}])
@pytest.mark.parametrize(("slowdown", "is_followed_up"), [(1, False), (2, True)])
def test_after_a_fault_an_open_row_gets_more_than_a_first_look_only_if_it_looks_worse(fault, slowdown, is_followed_up):
    noisy = [Behaviour({"build_seconds": slowdown * factor}, **fault) for factor in (0.8, 1.25, 1)]
    assert compared(by_side({("8.5", "a"): noisy}), "8.0", "8.5", *models("a"), "--infer") == 1
    assert (builds_by_target()["8.0"] > 3) == is_followed_up
    assert row(metric="build_seconds")["outcome"] == ("regressed" if is_followed_up else "undecided")
    assert not report()["partial"]


def test_rows_that_a_fault_left_open_are_settled_by_a_resume_once_it_is_accepted():
    world = by_side({("8.5", "a"): [Behaviour({"build_seconds": factor}, scale=2) for factor in (0.8, 1.25, 1)]})
    assert compared(world, "8.0", "8.5", *models("a"), "--infer") == 1
    Path("known.toml").write_text('[[accept]]\nmodel = "a"\nmetric = "outputs"\nreason = "known"\n')
    assert in_process("report", "run", "--accept", "known.toml") == 3
    with faked(world):
        assert in_process("resume", "run") == 0


@pytest.mark.parametrize(
    ("candidate", "remedy", "baseline_builds"),
    [
        ({"build_seconds": 0.5, "latency_seconds": 0.5}, {"build_seconds": 0.5, "latency_seconds": 0.5}, 3),
        ({"build_seconds": 0.7, "latency_seconds": 0.5}, {"build_seconds": 0.5, "latency_seconds": 0.5}, 7),
        ({"build_seconds": 0.5, "latency_seconds": 1.0}, {"build_seconds": 0.5, "latency_seconds": 0.5}, 7),
        ({"build_seconds": 0.5, "latency_seconds": 0.5}, {"build_seconds": 0.7, "latency_seconds": 0.5}, 5),
        ({"build_seconds": 0.5, "latency_seconds": 0.5}, {"build_seconds": 0.5, "latency_seconds": 1.0}, 5),
    ],
)
def test_a_remedy_takes_earlier_baselines_only_while_drift_could_not_matter(candidate, remedy, baseline_builds):
    """The case takes three baselines. One other remedy is tried first, and is dropped after one build."""
    world, answer = World(), FakeConnection._answer

    def cured_by_level_0(connection, request):
        own = Behaviour(remedy) if request["settings"]["level"] == 0 else Behaviour(candidate, scale=2)
        world.behave = lambda target, model, _: own if (target, model) == ("8.6", "a") else Behaviour()
        return answer(connection, request)

    with mock.patch.object(FakeConnection, "_answer", cured_by_level_0):
        assert compared(world, "8.5", "8.6", *models("a"), "--infer", "--try-remedies") == 1
    assert builds_by_target()["8.5"] == baseline_builds
    assert exported() == 0
    assert shipped() == {"a": "level 0"}


@pytest.mark.parametrize(("slowdown", "cures"), [(1, True), (1.5, False)])
def test_a_remedy_is_not_held_against_baselines_that_other_work_on_the_gpu_has_slowed(slowdown, cures):
    world, answer, levels = World(), FakeConnection._answer, set()

    def beside_other_work_until_level_0(connection, request):
        levels.add(request["settings"]["level"])
        on_the_baseline, on_the_candidate = Behaviour(), Behaviour({"latency_seconds": 8})
        if 0 not in levels:
            on_the_baseline = Behaviour({"latency_seconds": 2}, more={"other_gpu_processes": 1})
        if request["settings"]["level"] == 0:
            on_the_candidate = Behaviour({"latency_seconds": slowdown})
        world.behave = lambda target, *_: on_the_candidate if target == "8.6" else on_the_baseline
        return answer(connection, request)

    flags = ["--infer", "--gate", "latency", "--try-remedies"]
    with mock.patch.object(FakeConnection, "_answer", beside_other_work_until_level_0):
        assert compared(world, "8.5", "8.6", *models("a"), *flags) == 1
    assert (exported() == 0) == cures
