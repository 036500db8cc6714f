from pathlib import Path

import pytest

from tests.support.command_line import compare, versus


def test_with_no_docker_and_no_gpu_both_are_named_with_what_works_anywhere():
    said = compare("8.0", "8.5", expect=4)
    for text in ("no Docker engine answers", "nvidia-smi", "versus compare rtx-1.6 rtx-1.7"):
        assert text in said
    assert not Path("run").exists()


def test_with_docker_and_no_gpu_nothing_is_pulled(rig):
    said = compare("8.0", "8.5", "--registry", rig.registry, expect=4)
    assert "Container Toolkit" in said
    assert "Pulling" not in said


@pytest.mark.parametrize(("more", "way_out"), [([], "with --no-infer"), (["--gpu", "none"], "drop --gpu none")])
def test_inference_with_no_gpu_is_refused_at_once(more, way_out):
    said = compare("rtx-1.6", "rtx-1.7", "--infer", *more, expect=4)
    assert way_out in said
    assert "found TensorRT" not in said


@pytest.mark.parametrize("command", ["doctor", "compare"])
def test_findings_name_their_fix(command, gpu, monkeypatch):
    monkeypatch.setenv("FAKE_GPU_NAME", "RTX 4090")
    monkeypatch.setenv("FAKE_GPU_GENERATION", "8.9")
    said = versus(command, "8.0", "11.4", expect=4)
    assert "8.0.3.4 does not support the RTX 4090 (Ada)\n  the oldest release for this GPU is 8.5" in said
    assert "built for driver 615, and this is 525.60" in said
    assert "nvidia-smi -pm 1" in said


def test_rtx_needs_nothing():
    assert "error" not in versus("doctor", "rtx-1.6", "rtx-1.7")


def test_a_gpu_that_is_not_there_lists_those_that_are(gpu):
    assert "give --gpu one of: 0 (GPU-0001)" in versus("doctor", "rtx-1.7", "--gpu", "3", expect=4)
