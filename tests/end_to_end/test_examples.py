"""What the reports of the real example runs say."""

import shutil
from pathlib import Path

from tests.support.command_line import ROOT, row, rows, versus


def copy(name):
    return shutil.copytree(ROOT / f"reports/example-{name}", Path("run"))


def test_an_engine_that_does_not_load_is_newly_failing():
    said = versus("report", copy("h200-does-not-load"), expect=1)
    assert (row(metric="status")["outcome"], row(metric="status")["stage"], row(metric="status")["gpu"]) == (
        "newly-failing",
        "load",
        "NVIDIA H200",
    )
    assert "The engine cannot run on this GPU" in row(metric="status")["error"]
    assert "the candidate rejects this GPU, so resnet18 no longer loads" in said


def test_what_a_real_gpu_showed_is_said():
    said = versus("report", copy("h200-inference"))
    assert [each["candidate_median"] < 0.001 for each in rows(metric="outputs")] == [True] * 3
    assert "Batching pays: an item takes 506 µs at batch 1 and 46.0 µs at batch 64" in said
    assert "did not shift: 1.72 ms over 1,000 runs. From the start, that is 3.4 times the 506 µs" in said
    assert "Launching the kernels takes most of the latency of resnet18 · batch 1, so" in said
