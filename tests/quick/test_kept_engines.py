"""Which of a build's engines `--keep-engines` keeps, and when an export takes it along."""

from pathlib import Path
from unittest import mock

import pytest

from tests.support.exports import exported, manifest
from tests.support.fake_runtime import Behaviour, FakeConnection, by_side
from tests.support.reviews import compared, written
from versus.store.folder import RunFolder

REVIEW = 'targets = ["8.6", "10.8"]\ninfer = true\n[[model]]\npath = "a.onnx"\n'
USUAL = Behaviour()


@pytest.fixture(autouse=True)
def engines_hold_the_number_of_their_build():
    def copy(connection, _, path):
        path.write_text(str(connection._world.attempts[connection._target.id, "a"]))

    with mock.patch.object(FakeConnection, "copy", copy):
        yield


def kept(target):
    (path,) = Path("run/engines").glob(f"a-{target}-*")
    return int(path.read_text())


def with_builds(first, *flags, target="10.8"):
    """The status of a run of 20 rounds, in which the first builds of one side behave as given."""
    world = by_side({(target, "a"): [*first, *[USUAL] * 30]})
    return compared(world, written(REVIEW), "--keep-engines", "--rounds", 20, *flags)


@pytest.mark.parametrize("factors", [{"latency_seconds": 1.5}, {"engine_bytes": 1.8}, {"peak_gpu_bytes": 1.8}])
def test_an_engine_that_fails_a_row_of_a_passing_case_is_replaced(factors):
    assert with_builds([Behaviour(factors)]) == 0
    assert kept("10.8") == 2
    assert exported() == 0
    assert Path("up/engines/a.engine").read_text() == "2"
    figures = manifest()["models"][0]["measured"][0]["engine"]["figures"]
    assert {figure["metric"]: figure["ratio"] for figure in figures}[next(iter(factors))] == 1


def test_rows_that_do_not_gate_decide_between_engines_that_are_otherwise_equal():
    assert with_builds([Behaviour({"latency_seconds": 1.5})], "--gate", "outputs") == 0
    assert kept("10.8") == 2


def test_a_fast_engine_does_not_replace_one_that_passes_if_it_is_too_large():
    assert with_builds([USUAL, Behaviour({"latency_seconds": 0.9, "engine_bytes": 1.8})]) == 0
    assert kept("10.8") == 1


def test_a_late_engine_is_swept_before_it_is_kept():
    slow = Behaviour({"latency_seconds": 1.15})
    assert with_builds([slow] * 4, "--dim", "batch=1:2:8") == 0
    assert kept("10.8") == 5
    assert [each for each in RunFolder.open("run").samples if each.target == "10.8"][5].details.shapes
    assert exported() == 0
    assert Path("up/engines/a.engine").read_text() == "5"


def test_the_baselines_engine_is_a_right_one():
    with_builds([Behaviour(scale=0)], target="8.6")
    assert kept("8.6") == 2


def test_the_first_engine_of_an_older_run_is_left_out_if_it_failed_a_row(capsys):
    with mock.patch("versus.jobs.segment.is_better_than_the_kept", lambda _, sample: sample.round == 1):
        assert with_builds([Behaviour({"latency_seconds": 1.5})]) == 0
    folder = RunFolder.open("run")
    (slot,) = folder.run.slots
    folder.change_slot(slot.id, engines={name: engine.but(built_in=None) for name, engine in slot.engines.items()})
    assert exported() == 0
    assert not Path("up/engines").exists()
    assert "its kept engine was not itself shown to pass on latency" in capsys.readouterr().out
    assert "its kept engine" in Path("up/review.toml").read_text()
