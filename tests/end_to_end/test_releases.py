"""The worker on the double of every API generation, and the table of capabilities against the probes."""

from pathlib import Path

import pytest

from tests.support.command_line import compare, row, samples
from tests.support.compiler import compile_library
from tests.support.scripted_models import EXTERNAL, RELEASES, scripted
from versus.store.folder import RunFolder
from versus.targets.capabilities import expected
from versus.targets.names import read_target


def check_table(names):
    for name, found in zip(names, RunFolder.open("run").run.slots[0].environments.values(), strict=True):
        assert found.capabilities.but(version="") == expected(read_target(name)).but(version=""), name


def test_every_generation_builds_with_the_same_workspace_and_offers_what_the_table_says(trt):
    compare(*trt(*RELEASES), "-m", scripted(Path("m.onnx")), "--rounds", "1", expect=3)
    assert [(sample["status"], sample["details"]["read_back"]["workspace"]) for sample in samples()] == [
        ("ok", 4 << 30)
    ] * len(RELEASES)
    assert {"import_seconds", "builder_seconds", "parse_seconds", "cpu_seconds", "peak_host_bytes"} < set(
        samples()[0]["metrics"]
    )
    check_table(RELEASES)


@pytest.mark.network
def test_the_real_rtx_releases_offer_what_the_table_says(inputs):
    names = ["rtx-1.4", "rtx-1.5", "rtx-1.6", "rtx-1.7"]
    compare(*names, "-m", inputs / "plain.onnx", "--rounds", "1", expect=3)
    check_table(names)


def test_settings_are_applied_and_read_back(trt):
    settings = [
        "--opt-level=1",
        f"--preview=-{EXTERNAL}",
        "--tactic-sources=-CUDNN",
        "--builder-flag=refit",
        "--no-tf32",
    ]
    settings += ["--threads=4", "--precision=fp16", "--workspace=native"]
    compare(*trt("8.6", "8.6"), "-m", scripted(Path("m.onnx")), *settings, "--rounds", "1", expect=3)
    found = samples()[0]["details"]["read_back"]
    assert (found["level"], found["threads"], found["workspace"]) == (1, 4, 8 << 30)
    assert (found["previews"][EXTERNAL], found["tactics"]["CUDNN"], found["tactics"]["CUBLAS"]) == (False, False, True)
    assert found["flags"] == {"FP16": True, "REFIT": True, "TF32": False}


@pytest.mark.network
def test_a_setting_that_does_not_read_back_is_never_reported_as_applied(inputs):
    compare("rtx-1.4", "rtx-1.5", "-m", inputs / "plain.onnx", "--preview=-profileSharing0806", expect=3)
    assert row(metric="status")["outcome"] == "unsupported"
    assert "PROFILE_SHARING_0806 was set to False and reads back True" in row(metric="status")["error"]


def test_a_warm_cache_is_primed_once_per_target_outside_the_timed_samples(trt):
    model = scripted(Path("m.onnx"), {"*": {"seconds": 0.3, "factors": {"warm": 0.01}}})
    compare(*trt("8.0", "8.5"), "-m", model, "--timing-cache", "warm", "--rounds", "2", expect=3)
    assert [sample["target"] for sample in samples(purpose="priming")] == ["python:trt-8.0", "python:trt-8.5"]
    assert [sample["details"]["read_back"]["timing_cache"] for sample in samples()] == ["warm"] * 4
    assert min(sample["metrics"]["build_seconds"] for sample in samples()) < 0.3


@pytest.mark.usefixtures("gpu_library")
def test_a_plugin_is_loaded_on_its_own_target_only(trt):
    compile_library("libmine.so", "int mine;")
    model = scripted(Path("m.onnx"), {"*": {"needs_symbol": "mine"}})
    compare(*trt("8.5", "10.0"), "-m", model, "--plugin", "8=libmine.so", expect=1)
    assert row(metric="status")["outcome"] == "newly-failing"
    assert "Plugin not found" in row(metric="status")["error"]
