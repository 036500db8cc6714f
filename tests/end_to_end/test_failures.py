"""Each way to fail, with real processes and real signals."""

import signal
from pathlib import Path

import pytest

from tests.support.command_line import compare, report, row, samples
from tests.support.scripted_models import scripted


def test_a_segfault_gets_three_tries_and_the_run_goes_on(trt):
    scripted(Path("m/falls.onnx"), {"8.5": {"signal": signal.SIGSEGV, "chatter": 20_000}})
    scripted(Path("m/fine.onnx"))
    compare(*trt("8.0", "8.5"), "-m", "m", expect=1)
    assert (row(model="falls", metric="status")["outcome"], row(model="falls", metric="status")["error"]) == (
        "newly-failing",
        "killed by SIGSEGV: about to fall over",
    )
    crashes = [sample for sample in samples() if sample["status"] == "crash"]
    assert [sample["signal"] for sample in crashes] == ["SIGSEGV"] * 3
    assert Path("run", crashes[0]["log"]).stat().st_size < 140_000
    assert row(model="fine", metric="build_seconds")["outcome"] == "within-margin"


def test_a_crash_now_and_then_is_flaky(trt, tmp_path):
    model = scripted(Path("m.onnx"), {"8.5": {"signal": signal.SIGABRT, "counter": str(tmp_path / "tries")}})
    compare(*trt("8.0", "8.5"), "-m", model, expect=3)
    assert row(metric="status")["outcome"] == "flaky"
    assert "failed 1 of " in row(metric="status")["note"]


def test_the_memory_limit_without_docker(trt):
    model = scripted(Path("m.onnx"), {"8.5": {"memory": 300 << 20, "seconds": 60}})
    compare(*trt("8.0", "8.5"), "-m", model, "--memory-limit", "100M", expect=1)
    assert row(metric="status")["status"] == "out-of-memory"


def test_a_time_out_is_a_lower_bound(trt):
    compare(
        *trt("8.0", "8.5"),
        "-m",
        scripted(Path("m.onnx"), {"8.5": {"seconds": 600}}),
        "--sample-timeout",
        "1s",
        expect=1,
    )
    found = row(metric="build_seconds")
    assert (found["outcome"], found["candidate_median"], found["high"], found["pairs"]) == ("regressed", 1, None, 2)


@pytest.mark.network
def test_a_real_build_that_times_out_on_both_sides_is_undecided(inputs):
    compare("rtx-1.6", "rtx-1.7", "-m", inputs / "rotate_chain.onnx", "--sample-timeout", "1s", expect=3)
    assert [sample["status"] for sample in samples()] == ["timeout"] * 4
    assert "--sample-timeout" in report()["verdicts"][0]["settle"][0]


def test_a_candidate_that_rejects_the_gpu_is_no_go_without_a_build(trt):
    said = compare(*trt("10.0"), *trt("10.8", machine="rejects-gpu"), "-m", scripted(Path("m.onnx")), expect=1)
    assert "the candidate rejects this GPU" in said
    assert (row(metric="status")["status"], samples()) == ("gpu-rejected", [])
    assert "Unsupported SM" in row(metric="status")["error"]


@pytest.mark.parametrize(
    ("old", "new", "text"), [("rejects-gpu", "", "Unsupported SM"), ("", "no-driver", "CUDA initialization failure")]
)
def test_a_baseline_that_cannot_run_or_a_bad_driver_is_the_machines_fault(trt, old, new, text):
    assert text in compare(*trt("8.0", machine=old), *trt("8.5", machine=new), "-m", scripted(Path("m.onnx")), expect=4)
    assert not Path("run").exists()


def test_a_gpu_that_is_lost_during_a_build_is_never_the_models_fault(trt, tmp_path):
    model = scripted(
        Path("m.onnx"), {"8.5": {"error": "Cuda Runtime (unknown error)", "breaks_machine": str(tmp_path / "lost")}}
    )
    assert "CUDA initialization failure" in compare(
        *trt("8.0", "8.5", machine=tmp_path / "lost"), "-m", model, expect=4
    )
    assert (report()["verdict"], report()["partial"]) == ("inconclusive", True)
    assert all(sample["status"] == "ok" for sample in samples())
