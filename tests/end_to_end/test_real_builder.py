"""The main job on TensorRT-RTX, in virtual environments."""

import csv
from pathlib import Path

import pytest

from tests.support.command_line import compare, report, row, rows, samples, versus


@pytest.mark.network
def test_going_back_to_1_4_is_no_go_and_says_why(inputs):
    said = compare("rtx-1.7", "rtx-1.4", "-m", inputs / "resnet50.onnx", "--gate", "build", expect=1)
    assert [target["found"] for target in report()["targets"]] == ["1.7.1.116", "1.4.0.76"]
    assert row(metric="build_seconds")["outcome"] == "regressed"
    assert "The phase 'Determining refit engines' takes" in said
    table = list(csv.DictReader(Path("run/samples.csv").read_text().splitlines()))
    assert [(line["target"], line["status"]) for line in table[:4]] == [
        (f"rtx-1.{minor}", "ok") for minor in (7, 4, 4, 7)
    ]
    assert [sample["step"] for sample in samples(purpose="diagnostic")] == ["verbose"] * 2


@pytest.mark.network
def test_a_new_failure_quotes_its_cause_not_the_last_line(inputs):
    compare("rtx-1.6", "rtx-1.7", "--compute-capability", "75", "-m", inputs / "sm75_*.onnx", expect=1)
    failure = row(model="sm75_fp32_matmul", metric="status")
    assert (failure["metric"], failure["outcome"], failure["stage"]) == ("status", "newly-failing", "build")
    assert "FP32 GEMM is not supported" in failure["error"]
    assert row(model="sm75_fp16_matmul", metric="build_seconds")["outcome"] == "within-margin"


@pytest.mark.network
def test_awkward_models_build_as_given(inputs):
    names = [
        "name_*.onnx",
        "my mod*",
        "external",
        "external_subfolder",
        "hub_cache/snapshots",
        "shape_tensor.onnx",
        "shared_dim.onnx",
    ]
    names += [
        "ir3_initializer_inputs.onnx",
        "if.onnx",
        "loop.onnx",
        "scalar_input.onnx",
        "opset_7.onnx",
        "dynamic_hw.onnx",
    ]
    sizes = ["--dim", "length=1:8:64,height=32", "--dim", "width=32", "--shapes", "target:2x12,'input_1:0':1x3x16x16"]
    compare("rtx-1.6", "rtx-1.7", *(f"--model={inputs / name}" for name in names), *sizes, "--rounds", "1", expect=3)
    assert [sample["status"] for sample in samples()] == ["ok"] * 34


@pytest.mark.network
def test_a_setting_that_changes_nothing_is_said_to(inputs):
    said = compare(
        "rtx-1.6",
        "rtx-1.7",
        "-m",
        inputs / "plain.onnx",
        "--opt-level",
        "0,3",
        "--timing-cache",
        "cold,warm",
        "--rounds",
        "1",
        expect=3,
    )
    assert "level 0 and the default gave the same bytes" in said
    assert "timing cache does nothing on TensorRT-RTX" in said
    assert len(samples()) == 4


@pytest.mark.network
def test_bisect_finds_the_release_whose_engines_grew(inputs):
    model = ["-m", inputs / "gated_dynamic_batch.onnx", "--dim", "batch=1:2:4", "--gate", "size"]
    versus("bisect", "rtx-1.4", "rtx-1.7", *model, "--out", "run")
    assert report()["first_bad"] == "1.5.0.114"
    assert not report()["bisect"]["gradual"]
    assert {found["baseline"] for found in rows()} == {"rtx-1.4"}
