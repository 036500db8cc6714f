"""What `--convert` is given, what it claims of a copy, and the cache that holds the copies."""

import json
from pathlib import Path

import numpy as np
import pytest
from filelock import FileLock

from tests.support.command_line import in_process
from tests.support.exports import exported, manifest, overflowing
from tests.support.fake_runtime import World, faked
from tests.support.fp16_models import norm
from tests.support.reviews import compared, plan_of
from versus.base.events import Listener, Stop
from versus.config.settings import Settings
from versus.fp16 import cache
from versus.fp16.job import job_for
from versus.store.folder import RunFolder

CONVERTING = ["8.6", "11.1", "-m", "a.onnx", "--precision", "fp16", "--convert"]
DAMAGE = [Path.unlink, lambda path: path.write_bytes(path.read_bytes()[:-9]), lambda path: path.write_bytes(b"")]


@pytest.fixture(autouse=True)
def model(monkeypatch, tmp_path):
    monkeypatch.setenv("VERSUS_CACHE", str(tmp_path / "own-cache"))
    overflowing("a.onnx", ["one", "two"], "none")
    np.savez("in.npz", x=np.ones((2, 8), np.float32))


def cached(**options):
    run = plan_of("8.6", "11.1", **{"model": ["a.onnx"], "precision": "fp16", "convert": True} | options).run
    (model,) = run.models
    job = job_for(model, model.file, run.spec.terms_for(model.name), Settings(), Listener(), Stop())
    return cache.copy_for(job)[0]


def test_a_copy_is_cached_by_all_that_decides_it():
    first = cached()
    Path("elsewhere").mkdir()
    Path("elsewhere/a.onnx").write_bytes(Path("a.onnx").read_bytes())
    assert cached(model=["elsewhere/a.onnx"]) == first
    assert len({first, cached(inputs=["in.npz"]), cached(infer=True, tolerance="2%")}) == 3


def test_inputs_are_taken_without_infer_only_for_a_copy(capsys):
    assert compared(World(), *CONVERTING, "--inputs", "in.npz") == 0
    assert RunFolder.open("run").run.models[0].real_inputs == ["x"]
    assert compared(World(), "8.6", "10.8", "-m", "a.onnx", "--inputs", "in.npz", out="other") == 2
    assert "--inputs is about inference" in capsys.readouterr().err


@pytest.mark.parametrize("more", ["", 'infer = false\nscore = "top1"\n'])
def test_a_reviews_inputs_are_taken_for_a_copy(more):
    np.savez("in.npz", x=np.ones((2, 8), np.float32), **({"labels": [0, 1]} if more else {}))
    Path("review.toml").write_text(f'[[model]]\npath = "a.onnx"\nprecision = "fp16"\ninputs = "in.npz"\n{more}')
    assert plan_of("8.6", "11.1", "review.toml", convert=True).run.models[0].real_inputs == ["x"]


def test_a_side_that_is_converted_is_not_the_same_as_one_that_is_not():
    (case,) = plan_of("rtx-1.7", model=["a.onnx"], vs=["precision=fp16"], convert=True).cases
    assert [note.quirk for note in case.notes] == ["converted"]


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_copy_is_made_again(damage):
    copy = cached()
    whole = copy.read_bytes()
    damage(copy)
    assert cached().read_bytes() == whole


@pytest.mark.parametrize("damage", DAMAGE[:2])
def test_a_runs_copy_is_made_again_to_resume_and_to_export(damage):
    assert compared(World(builds_left=2), *CONVERTING) == 3
    (copy,) = RunFolder.open("run").run.models[0].target_files.values()
    damage(Path(copy.path))
    with faked(World()):
        assert in_process("resume", "run") == 0
    damage(Path(copy.path))
    assert exported() == 0
    assert manifest()["models"][0]["file"]["sha256"] == copy.digest
    assert json.loads(Path("run/report.json").read_text())["overflows"] == []


def test_the_draft_of_a_killed_conversion_goes_and_that_of_a_running_one_stays():
    root = cached().parents[1]
    for name in ("killed", "running"):
        (root / f"{name}.draft").mkdir()
    with FileLock(root / "running.lock"):
        cached()
    assert [path.name for path in root.glob("*.draft")] == ["running.draft"]
    assert in_process("clean") == 0
    assert not list(root.glob("*.draft"))


def test_a_model_that_gets_no_copy_is_named_with_the_reason(capsys):
    assert in_process("convert", norm(1), "--out", "half.onnx") == 0
    assert "m: wrote half.onnx," in capsys.readouterr().out
    already = "Not converted, since the file is in FP16 or BF16 already: half."
    assert in_process("convert", "a.onnx", "-m", "half.onnx", "--out", "copies") == 0
    assert already in capsys.readouterr().err
    assert in_process("compare", *CONVERTING, "-m", "half.onnx", "--dry-run") == 0
    assert already in capsys.readouterr().err
    assert in_process("compare", "8.6", "11.1", "-m", "a.onnx", "--convert", "--dry-run") == 0
    assert "not converted, since the precision is not FP16: a\n" in capsys.readouterr().err
