"""`versus tune` with real workers: on the real builder, and on the double of a GPU."""

import json
import subprocess
from pathlib import Path

import pytest

from tests.support.command_line import report, samples, versus
from tests.support.scripted_models import overflowing, scripted


def test_the_real_builder_is_tuned_without_a_gpu_and_the_choice_is_exported():
    scripted(Path("net.onnx"))
    said = versus("tune", "rtx-1.7", "-m", "net.onnx", "--opt-level", "0,5", "--no-infer", "--out", "run")
    assert "were not tested" in said
    (model,) = report()["tuning"]["models"]
    assert {attempt["settings"].get("opt_level") for attempt in model["tries"]} >= {None, 0, 5}
    assert model["choice"]["builds"] >= 3
    versus("export", "run", "--out", "tuned")
    assert len(json.loads(Path("tuned/manifest.json").read_text())["models"]) == 1


@pytest.mark.usefixtures("gpu")
def test_a_worker_ends_a_build_that_has_lost_and_the_choice_is_built_from_its_cache(trt):
    scripted(Path("m.onnx"), {"*": {"seconds": 1.5, "factors": {"level 1": 0.2, "level 2": 1000, "warm": 0.1}}})
    flags = ["--opt-level", "1,2", "--threads", "1", "--gate", "latency", "--out", "run"]
    versus("tune", *trt("8.6"), "-m", "m.onnx", *flags)
    (model,) = report()["tuning"]["models"]
    results = {attempt["label"]: attempt["result"] for attempt in model["tries"]}
    assert model["choice"]["label"] == "level 1"
    assert results["level 2"] == "ended"
    assert model["cached_seconds"]
    assert all(sample["status"] == "ok" for sample in samples())
    assert not samples(purpose="priming")


@pytest.mark.usefixtures("gpu")
def test_a_converted_model_is_tuned_exported_built_and_verified(trt):
    overflowing(Path("m.onnx"), {"*": {"seconds": 0.8, "factors": {"level 1": 0.2}}})
    old, new = trt("10.8", "11.4")
    flags = ["--precision", "fp16", "--convert", "--opt-level", "1,2", "--threads", "1", "--max-tactics", "4"]
    flags += ["--tactic-sources", "default", "--gate", "size", "--keep-engines", "--soak", "20"]
    versus("tune", old, new, "-m", "m.onnx", *flags, "--out", "run", expect=0)
    assert report()["tuning"]["models"][0]["choice"]["label"] == "level 1"
    versus("export", "run", "--out", "tuned")
    subprocess.run([new.removeprefix("python:"), "tuned/build.py"], check=True)
    assert "VERIFIED" in versus("verify", "tuned", "--out", "verified")
