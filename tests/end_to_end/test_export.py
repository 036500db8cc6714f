"""From a build script to an upgrade that passes: `init`, `compare`, `export`, and `compare` again."""

import json
import os
from pathlib import Path

import onnx
import pytest
from onnx.helper import make_node

from tests.inputs.make_models import model, value, weights
from tests.support.command_line import compare, in_process, samples, versus
from tests.support.exports import manifest, overflowing, run_script
from versus.base.files import sha256

pytestmark = pytest.mark.slow


@pytest.mark.usefixtures("gpu")
def test_an_overflow_is_exported_with_its_pins_and_is_then_a_go(trt):
    layers = [f"/block.{block}/layer_norm/{node}" for block in range(20) for node in ("Pow", "ReduceMean")]
    overflowing("t5.onnx", layers, "8.6")
    shapes = ["--minShapes=x:1x8", "--optShapes=x:2x8", "--maxShapes=x:8x8"]
    Path("build.sh").write_text(f"trtexec --onnx=t5.onnx --fp16 {' '.join(shapes)} --saveEngine=t5.engine\n")
    versus("init", "build.sh")
    targets = trt("8.5", "8.6")
    compare(*targets, "review.toml", "--infer", "--gate", "outputs", "--try-remedies", "--keep-engines", expect=1)
    assert "t5: with the remedy: 40 layers in fp32" in versus("export", "run", "--out", "up")

    pins = ",".join(f"{layer}:fp32" for layer in layers)
    remedy = [f"--layerPrecisions={pins}", f"--layerOutputTypes={pins}", "--precisionConstraints=obey"]
    assert os.access("up/build.sh", os.X_OK)
    (call,), _ = run_script()
    assert call[1:-4] == ["trtexec", "--onnx=../t5.onnx", *shapes, "--fp16", *remedy]
    assert Path("t5.engine").is_file()
    (measured,) = manifest()["models"][0]["measured"]
    assert (measured["version"], measured["gpu"]["name"]) == ("8.6.3", "Fake T4")
    gating = {each["metric"]: each["outcome"] for each in measured["rows"] if each["gating"]}
    assert gating == {"outputs": "within-margin"}
    # The double's engine is its script, in which the unpinned build has a scale of 0.
    assert "scale" not in json.loads(Path("up", measured["engine"]["path"]).read_text())

    # The pins follow the release, wherever it is installed.
    elsewhere = Path(targets[1].removeprefix("python:")).rename("newer")
    versus("compare", targets[0], f"python:{elsewhere.absolute()}", "up/review.toml", "--out", "again")
    pinned = {each["target"]: len(each["details"]["read_back"].get("layer_precision", ())) for each in samples("again")}
    assert pinned == {"python:trt-8.5": 0, "python:newer": 40}


@pytest.mark.network
def test_a_converted_model_is_exported_with_its_weights_and_engine_and_builds_where_it_is_moved(monkeypatch):
    # So the copy's weights are in a file of their own, as those of a model over 2 GiB are.
    monkeypatch.setattr("versus.models.weights.LARGEST_FILE", 0)
    ends = ([value(name, [4, 64])] for name in "xy")
    proto = model([make_node("MatMul", ["x", "w"], ["y"])], *ends, [weights("w", [64, 64])])
    onnx.save(proto, "net.onnx", save_as_external_data=True, location="net.weights")
    options = ["--precision", "fp16", "--convert", "--keep-engines", "--gate", "interface", "--rounds", "1"]
    assert in_process("compare", "rtx-1.6", "rtx-1.7", "-m", "net.onnx", *options, "--out", "run") == 0
    versus("export", "run", "--out", "up")
    Path("up").rename("moved")

    (entry,) = manifest("moved")["models"]
    file, engine = Path("moved", entry["file"]["path"]), entry["measured"][0]["engine"]
    (data,) = entry["file"]["external_data"]
    assert sha256([file, file.parent / data]) == entry["file"]["sha256_with_data"]
    assert sha256([Path("moved", engine["path"])]) == engine["sha256"]
    versus("compare", "moved/review.toml", "--out", "again")
    assert {each["case"] for each in samples("again")} == {each["case"] for each in samples()}
