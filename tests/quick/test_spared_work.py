"""Slow work is done once, and an engine is timed at length only where its speed is read."""

import hashlib
from pathlib import Path
from unittest import mock

import pytest

from tests.support.command_line import in_process
from tests.support.fake_runtime import Behaviour, World, faked, files
from tests.support.recording import tables
from tests.support.reviews import compared
from tests.support.scripted_models import overflowing
from versus.measure import bench
from versus.models import inspection
from versus.record import events
from versus.store import path_fields
from versus.store.folder import RunFolder
from versus.worker import timing


def counting(module, name):
    return mock.patch.object(module, name, wraps=getattr(module, name))


def with_fault(fault):
    """A world in which every model and every part of one has this fault on 8.5."""

    def behave(target, model, attempt):
        if target == "8.5" and model != "canary":
            return fault
        return Behaviour()

    return World(behave)


def test_init_reads_a_model_once_however_many_builds_use_it():
    files("a", "b")
    lines = [f"trtexec --onnx={name}.onnx --shapes=x:{batch}x8\n" for batch in (1, 2, 3) for name in "ab"]
    Path("build.sh").write_text("".join(lines))
    with counting(inspection, "load_without_weights") as load:
        assert in_process("init", "build.sh") == 0
    assert len(tables()) == 6
    assert load.call_count == 2


def test_a_recording_hashes_each_file_once_though_all_have_one_size():
    engines = {Path(f"{number}.plan").absolute(): bytes([number]) for number in range(5)}
    for path, data in engines.items():
        path.write_bytes(data)
    locator = events.Locator(Path.cwd(), [], Path("review.toml"))
    with counting(events, "sha256") as sha256:
        for path, data in engines.items():
            assert locator.find({"paths": [], "size": 1, "sha256": hashlib.sha256(data).hexdigest()}) == path
    assert sha256.call_count == len(engines)


def test_a_models_nodes_are_listed_once_for_all_the_samples_that_explain_it():
    world = with_fault(Behaviour({"build_seconds": 2}))
    with counting(bench, "outline") as outline:
        assert compared(world, "8.0", "8.5", "-m", *files("a"), "--infer") == 1
    assert sum(bool(sample.details.nodes) for sample in RunFolder.open("run").samples) > 1
    assert outline.call_count == 1


def test_the_paths_of_a_run_are_worked_out_again_only_when_more_than_its_slots_has_changed():
    compared(World(), "8.0", "8.5", "-m", *files("a"))
    folder = RunFolder.open("run")
    slot = folder.run.slots[0].id
    with counting(path_fields, "as_stored") as as_stored:
        folder.change_slot(slot, error="first")
        folder.change_slot(slot, error="second")
        assert as_stored.call_count == 1
    assert RunFolder.open("run").run == folder.run

    folder.change(spec=folder.run.spec.but(junit=str(Path("run/junit.xml").absolute())))
    assert '"./junit.xml"' in Path("run/run.json").read_text()


def brief_runs(world):
    """For each model's file name, whether its runs on the two releases were brief. Sweeps are never timed."""
    found = {}
    for target, request in world.runs:
        if request["mode"] == "steady" and target in ("8.0", "8.5"):
            found.setdefault(Path(request["model"]).stem, set()).add(request["is_brief"])
    return found


@pytest.mark.parametrize(
    ("fault", "are_tries_brief"),
    [(Behaviour(scale=2), True), (Behaviour({"latency_seconds": 2}), False)],
    ids=["outputs", "latency"],
)
def test_the_canary_runs_briefly_and_so_do_the_tries_that_look_for_wrong_outputs(fault, are_tries_brief):
    world = with_fault(fault)
    assert compared(world, "8.0", "8.5", "-m", overflowing(Path("net.onnx")), "--infer") == 1
    with faked(world):
        assert in_process("reduce", "run") == 0
    assert brief_runs(world) == {"canary": {True}, "net": {False}, "part": {are_tries_brief}, "reduced": {False}}


def test_a_brief_run_makes_only_the_fewest_inferences():
    once = mock.Mock(return_value=0.001)
    assert timing.latencies(once, {"is_brief": True}) == [0.001] * timing.LEAST_RUNS
    assert once.call_count == timing.LEAST_RUNS
