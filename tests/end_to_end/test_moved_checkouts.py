"""Runs that real workers go on with, after their checkout has moved with its interpreters."""

import shutil
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx.helper import make_node

from tests.inputs.buried import write_buried_pool
from tests.inputs.make_models import model, value, weights
from tests.support.command_line import compare, report, samples, versus
from tests.support.engines import build_engine
from tests.support.exports import contents
from tests.support.scripted_models import double, scripted
from versus.store.folder import RunFolder

pytestmark = pytest.mark.slow


@pytest.fixture
def old(tmp_path, monkeypatch):
    (tmp_path / "old/.git").mkdir(parents=True)
    monkeypatch.chdir(tmp_path / "old")
    return tmp_path / "old"


def test_interpreters_inside_the_checkout_move_with_it(old, monkeypatch, tmp_path):
    targets = [double(old, release) for release in ("8.5", "8.6")]
    scripted(Path("m.onnx"))
    compare(*targets, "-m", "m.onnx", "--gate", "size", "--rounds", "1", expect=(0, 3))
    monkeypatch.chdir(old.rename(tmp_path / "new"))
    for target in RunFolder.open("run").run.targets:
        assert Path(target.source).is_relative_to(tmp_path / "new")
        assert target.asked == f"python:{target.source}"
    versus("report", "run", "--out", "copy", expect=(0, 3))
    versus("resume", "run", "--max-rounds", "4", expect=0)
    versus("export", "run", "--out", "up")
    assert str(tmp_path) not in Path("up/review.toml").read_text()
    versus("compare", "up/review.toml", "--dry-run")


def test_an_engine_file_and_the_place_of_the_next_are_those_of_the_copy(old, gpu, monkeypatch, tmp_path):
    targets = [double(tmp_path, release) for release in ("8.5", "8.6")]
    build_engine(targets[0], scripted(Path("net.onnx")), "shipped/model.plan")
    keys = 'engines = { "8.5" = "shipped/model.plan" }\nsave_engine = "next/model.plan"\ndims = { batch = [1, 2, 4] }'
    Path("review.toml").write_text(f'[[model]]\npath = "net.onnx"\n{keys}\n')
    compare(*targets, "review.toml", "--gate", "size", "--rounds", "1", expect=(0, 3))
    monkeypatch.chdir(shutil.copytree(old, tmp_path / "new"))
    Path(old, "shipped/model.plan").write_text("another engine")
    versus("resume", "run", "--max-rounds", "4")
    versus("export", "run", "--out", "up")
    exported_review = Path("up/review.toml").read_text()
    assert '"8.5" = "../shipped/model.plan"' in exported_review
    assert 'save_engine = "../next/model.plan"' in exported_review


@pytest.mark.network
def test_the_real_builder_goes_on_in_another_checkout(old, monkeypatch, tmp_path):
    ends = ([value(name, [4, 48])] for name in "xy")
    proto = model([make_node("MatMul", ["x", "w"], ["y"])], *ends, [weights("w", [48, 48])])
    Path("models").mkdir()
    onnx.save(proto, "models/net.onnx", save_as_external_data=True, location="net.weights")
    options = ["--precision", "fp16", "--convert", "--gate", "size", "--junit", "junit.xml"]
    compare("rtx-1.6", "rtx-1.7", "-m", "models/net.onnx", *options, "--rounds", "1", expect=3)
    shutil.copytree("models", tmp_path / "new/models")
    shutil.copytree("run", tmp_path / "new/artifacts/review")
    before = contents(old)
    monkeypatch.chdir(tmp_path / "new")
    versus("resume", "artifacts/review", expect=0)
    assert len(samples("artifacts/review")) > len(samples(old / "run"))
    assert Path("junit.xml").is_file()
    assert contents(old) == before
    shutil.rmtree(old)
    versus("export", "artifacts/review", "--out", "up")
    monkeypatch.chdir((tmp_path / "new").rename(tmp_path / "newer"))
    versus("compare", "up/review.toml", "--rounds", "1", "--out", "again", expect=3)
    assert {sample["case"] for sample in samples("again")} == {sample["case"] for sample in samples("artifacts/review")}


@pytest.mark.network
def test_a_moved_run_is_reduced_and_its_reduction_moves_on(old, monkeypatch, tmp_path):
    write_buried_pool(Path("buried"))
    np.savez("real", x=np.random.RandomState(0).rand(2, 8, 4).astype("f") + 3)
    options = ["--dim=batch=1:2:4", "--infer", "--inputs=real.npz", "--gate=outputs"]
    compare("ort-1.23", "ort-1.20", "-m", "buried.onnx", *options, expect=1)
    monkeypatch.chdir(old.rename(tmp_path / "new"))
    versus("reduce", "run")
    monkeypatch.chdir((tmp_path / "new").rename(tmp_path / "newer"))
    (reduction,) = Path("run").glob("reduced-*")
    assert "Try 1" not in versus("reduce", "run")
    assert report(reduction)["reduction"]["nodes"]
    versus("ticket", reduction, "--include-model", "--include-inputs")
