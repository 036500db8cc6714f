"""What `versus export` ships and what it leaves out, from runs of the real loop over a runtime that starts nothing."""

import errno
import os
import shutil
from pathlib import Path
from unittest import mock

import numpy as np
import pytest

from tests.support.command_line import in_process
from tests.support.exports import contents, exported, manifest, overflowing, shipped
from tests.support.fake_gpus import Machine, on_machine
from tests.support.fake_runtime import Behaviour, FakeConnection, World, by_side, faked, files
from tests.support.released import restore
from tests.support.reviews import builds, compared, plan_of, written
from versus.store.folder import RunFolder

MODELS = '[[model]]\npath = "a.onnx"\n[[model]]\npath = "b.onnx"\n'
REVIEW = 'targets = ["8.6", "10.8"]\n' + MODELS
ONE = 'targets = ["8.6", "10.8"]\ninfer = true\n[[model]]\npath = "a.onnx"\n'
SLOW = Behaviour({"build_seconds": 2})
FAILS = Behaviour(ends=("build", "refused"))
WRONG = Behaviour(scale=2)


def by_level(behaviours, *arguments):
    """The exit status of a comparison in which 10.8 behaves by its optimization level, and is else as at None."""
    world, answer = World(), FakeConnection._answer

    def at_its_level(connection, request):
        own = behaviours.get(request["settings"]["level"], behaviours[None])
        world.behave = lambda target, model, _: own if (target, model) == ("10.8", "a") else Behaviour()
        return answer(connection, request)

    with mock.patch.object(FakeConnection, "_answer", at_its_level):
        return compared(world, written(ONE), "--try-remedies", *arguments)


def left_out():
    return {each["name"]: each["undecided"] for each in manifest()["left_out"]}


def test_a_go_exports_every_model_and_leaves_the_run_as_it_is():
    assert compared(World(), written(REVIEW)) == 0
    before = contents("run")
    assert exported() == 0
    assert shipped() == {"a": None, "b": None}
    assert "built and not run" in manifest()["models"][0]["cautions"][0]
    assert contents("run") == before


@pytest.mark.parametrize(
    ("behaviours", "status", "missing"),
    [
        ({("10.8", "b"): SLOW}, 1, {"b": False}),
        ({("10.8", "b"): FAILS}, 1, {"b": False}),
        ({("8.6", "b"): FAILS, ("10.8", "b"): FAILS}, 1, {"b": False}),
        ({("10.8", "b"): [SLOW, Behaviour({"build_seconds": 0.8})]}, 3, {"b": True}),
    ],
)
def test_a_model_that_did_not_pass_is_left_out_and_named(behaviours, status, missing, capsys):
    compared(by_side(behaviours), written(REVIEW), "--max-rounds", 4)
    assert exported() == status
    assert (shipped(), left_out()) == ({"a": None}, missing)
    assert f"{'LEFT OUT' if status == 1 else 'UNDECIDED'}: b: " in capsys.readouterr().out
    assert "b.onnx" not in Path("up/build.sh").read_text() + Path("up/review.toml").read_text()


def test_a_run_that_was_cut_short_exports_what_it_decided():
    assert compared(World(builds_left=11), written(REVIEW)) == 3
    assert exported() == 3
    assert (shipped(), left_out(), manifest()["run"]["partial"]) == ({"a": None}, {"b": True}, True)


def test_of_the_remedies_that_pass_the_fastest_is_exported_and_is_a_go():
    slower = {level: Behaviour({"latency_seconds": times}) for level, times in {2: 3, 0: 1.5, 5: 2}.items()}
    assert by_level({None: WRONG, **slower}, "--gate", "outputs") == 1
    assert exported() == 0
    assert shipped() == {"a": "level 0"}
    assert builds("up/review.toml") == {("a", "8.6"): [""], ("a", "10.8"): ["level 0"]}


def test_a_remedy_that_fails_another_gating_row_is_not_exported(capsys):
    assert by_level({None: WRONG, 0: Behaviour({"latency_seconds": 2})}) == 1
    assert exported() == 1
    assert "no remedy was shown to pass" in capsys.readouterr().out
    assert not Path("up").exists()


@pytest.mark.parametrize("lacking", ["outputs", "latency_seconds"])
def test_a_remedy_of_which_a_gating_row_was_not_measured_is_not_exported(lacking):
    assert by_level({None: FAILS, 0: Behaviour(lacks=(lacking,))}) == 1
    assert exported() == 1


def test_a_remedy_that_is_wrong_at_another_shape_is_not_exported():
    at_the_largest = Behaviour(at_shape=lambda shape: WRONG if shape[0] == 8 else None)
    assert by_level({None: WRONG, 0: at_the_largest}, "--dim", "batch=1:2:8") == 1
    assert exported() == 1


@pytest.mark.parametrize("pinned", ["one", "*"])
def test_a_converted_file_is_exported_and_the_baseline_keeps_its_pins(pinned):
    overflowing("a.onnx", ["one", "two"], "none")
    asked = ["--precision", "fp16", "--layer-precision", f"{pinned}=fp32", "--convert"]
    with mock.patch("versus.measure.bench.Bench.referee", return_value=None):
        assert compared(World(), "8.6", "11.1", "-m", "a.onnx", *asked) == 0
    assert exported() == 0
    Path("up").rename("moved")
    (before,), (after,) = RunFolder.open("run").run.slots[0].pairings, plan_of("moved/review.toml").cases
    assert [build.case for build in after.builds] == [build.case for build in before.builds]
    assert not after.unsupported


def test_what_is_worse_without_gating_is_said(capsys):
    assert compared(by_side({("10.8", "a"): WRONG}), written(ONE), "--gate", "size") == 0
    assert exported() == 0
    assert "a: outputs regressed, which does not gate" in capsys.readouterr().out


def test_an_accepted_regression_is_exported_with_its_entry_and_an_accepted_failure_is_not():
    entry = '[[accept]]\nmodel = "*"\nmetric = "{}"\ntarget = "10"\nreason = "known"\n'
    world = by_side({("10.8", "a"): SLOW, ("10.8", "b"): FAILS})
    assert compared(world, written(REVIEW + entry.format("build") + 'up_to = "3x"\n' + entry.format("status"))) == 0
    assert exported() == 1
    assert (shipped(), left_out()) == ({"a": None}, {"b": False})
    assert compared(world, "up/review.toml", out="again") == 0
    assert compared(by_side({("10.8", "a"): Behaviour({"build_seconds": 4})}), "up/review.toml", out="worse") == 1


def test_the_candidate_is_the_recommended_or_the_named_one(capsys):
    assert compared(by_side({("10.8", "b"): SLOW}), "8.5", "8.6", "10.8", written(MODELS)) == 1
    assert (exported(), manifest()["candidate"]["id"]) == (0, "8.6")
    assert (exported("--target", "10", out="ten"), shipped("ten")) == (1, {"a": None})
    for typed, said in {"8.5": "is the baseline", "11": "no candidate called", "*": "could be"}.items():
        assert exported("--target", typed, out="no") == 2
        assert said in capsys.readouterr().err
    assert not Path("no").exists()


def test_a_bisection_exports_a_release_that_passed():
    with faked(World(lambda target, model, _: SLOW if target.startswith(("10.7", "10.8")) else Behaviour())):
        assert in_process("bisect", "10.0", "10.8", "-m", *files("a"), "--out", "run") == 0
    assert exported() == 0
    assert manifest()["candidate"]["version"].startswith("10.6")
    assert exported("--target", "10.8", out="bad") == 1


def test_a_run_on_several_gpus_exports_each_model_with_its_gpu():
    with on_machine(Machine()):
        assert in_process("compare", written(REVIEW), "--gpu", "all", "--out", "run") == 0
    assert exported() == 0
    gpus = {each["name"]: [one["gpu"]["name"] for one in each["measured"]] for each in manifest()["models"]}
    assert gpus == {"a": ["T4"], "b": ["T4"]}


@pytest.mark.parametrize(
    ("name", "status", "models"),
    [("shard-1", 3, {"plain": None}), ("remedies", 0, {"broken": "level 0"}), ("accepted", 1, {"grown": None})],
)
def test_folders_of_formats_1_and_2(name, status, models):
    restore(name)
    assert (exported(), shipped()) == (status, models)


def test_a_reduction_is_refused(capsys):
    restore("reduction")
    assert exported() == 2
    assert "export the run it came from" in capsys.readouterr().err


def test_the_score_carries_over_and_its_code_is_not_run(capsys):
    Path("eval.py").write_text(f"open({str(Path('ran').absolute())!r}, 'w')\ndef merit(outputs, samples): return 1\n")
    np.savez("in.npz", x=np.arange(16, dtype=np.float32).reshape(2, 8), labels=[0, 1])
    scored = ["--inputs", "in.npz", "--score", "eval.py:merit", "--margin", "score=3%"]
    assert compared(World(), written(ONE), *scored) == 0
    Path("ran").unlink()
    assert exported() == 0
    assert not Path("ran").exists()
    before, after = (
        RunFolder.open("run").run.terms_for("a", "10.8"),
        plan_of("up/review.toml").run.terms_for("a", "10.8"),
    )
    assert (after.sampling, after.rules.deciding_part()) == (before.sampling, before.rules.deciding_part())
    Path("eval.py").write_text("def merit(outputs, samples): return 2\n")
    assert exported(out="later") == 2
    assert "eval.py has changed" in capsys.readouterr().err


@pytest.mark.parametrize("spoil", [Path.unlink, lambda path: path.write_bytes(path.read_bytes() + b"\0")])
def test_a_model_that_has_changed_or_gone_is_refused(spoil, capsys):
    compared(World(), written(REVIEW))
    spoil(Path("b.onnx"))
    assert exported() == 2
    assert "b.onnx has changed or gone" in capsys.readouterr().err
    assert not [*Path().glob("up"), *Path().glob(".versus-*")]


def test_a_kept_engine_goes_along_only_while_its_hash_holds(capsys):
    with mock.patch.object(FakeConnection, "copy", lambda connection, _, path: path.write_text(connection._target.id)):
        assert compared(World(), written(REVIEW), "--keep-engines") == 0
    shutil.move("run", "moved")
    next(Path("moved/engines").glob("b-10.8-*")).write_text("another")
    assert exported(run="moved") == 0
    assert contents("up/engines") == {Path("up/engines/a.engine"): b"10.8"}
    assert manifest()["models"][1]["measured"][0]["engine"] is None
    assert "b: its kept engine has changed or gone" in capsys.readouterr().out


def test_nothing_is_overwritten():
    compared(World(), written(REVIEW))
    Path("empty").mkdir()
    Path("link").symlink_to("run")
    assert exported(out="empty") == 0
    before = contents(".")
    for out in ("empty", ".", "run", "run/new", "link/new", "a.onnx", "a.onnx/new"):
        assert exported(out=out) == 2, out
    assert contents(".") == before


def test_the_draft_of_a_killed_export_goes_and_that_of_a_running_one_stays():
    compared(World(), written(REVIEW))
    killed, running = (Path(f".versus-export-{os.uname().nodename}-{pid}-abc") for pid in (2**23, os.getppid()))
    for draft in (killed, running):
        (draft / "draft").mkdir(parents=True)
    assert exported() == 0
    assert list(Path().glob(".versus-*")) == [running]


def test_a_full_disk_is_put_down_to_the_export_and_not_to_the_file_that_is_copied(capsys):
    compared(World(), written(REVIEW), "--keep-engines")
    with mock.patch("shutil.copyfile", side_effect=OSError(errno.ENOSPC, "No space left on device", "source")):
        assert exported() == 4
    assert f"cannot write {Path('up').absolute()}: No space" in capsys.readouterr().err
    assert not [*Path().glob("up"), *Path().glob(".versus-*")]


def test_neither_passwords_nor_machines_are_exported():
    wheel = "pip:tensorrt @ https://me:hunter22@wheels.invalid/tensorrt.whl?token=hunter22"
    assert compared(World(), "10.0", "10.8", written(MODELS)) == 0
    folder = RunFolder.open("run")
    spec, (old, new) = folder.run.spec, folder.run.targets
    new = new.but(asked=wheel, origin="wheel", source=wheel.removeprefix("pip:"))
    folder.change(spec=spec.but(targets=[old, new], placement=spec.placement.but(hosts=["ssh://me@box.invalid"])))
    assert exported() == 0
    text = b"".join(contents("up").values()).decode()
    assert "https://wheels.invalid/tensorrt.whl" in text
    assert "hunter22" not in text
    assert "box.invalid" not in text
