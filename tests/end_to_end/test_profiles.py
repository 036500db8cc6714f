"""Several optimization profiles in one engine."""

import subprocess
import zipfile
from pathlib import Path

import numpy as np
import pytest

from tests.support.command_line import compare, python_of, report, row, rows, samples, versus
from tests.support.scripted_models import scripted
from versus.store.folder import RunFolder

pytestmark = pytest.mark.slow

PROFILES = "profiles.small.dims = { batch = '1:2:4' }\nprofiles.large.dims = { batch = '16:32:64' }\n"


def review(releases=None, model="m.onnx", more=""):
    scripted(Path("m.onnx"), releases)
    Path("review.toml").write_text(f"[[model]]\npath = '{model}'\n{PROFILES}{more}")
    return "review.toml"


def outcomes(metric):
    return {each["profile"]: each["outcome"] for each in rows(metric=metric)}


@pytest.mark.usefixtures("gpu")
@pytest.mark.parametrize("pair", [("7.2", "8.2"), ("8.5", "10.8")])
def test_one_build_has_a_latency_and_an_outputs_row_for_each_profile(trt, pair):
    file = review({pair[1]: {"profile 0": {"scale": 2}, "profile 1": {"ms": 3}}})
    compare(*trt(*pair), file, "--infer", "--rounds", "3", expect=1)
    assert len(samples()) == 6
    assert outcomes("latency_seconds") == {"small": "within-margin", "large": "regressed"}
    assert outcomes("outputs") == {"small": "regressed", "large": "within-margin"}
    assert len({each["key"] for each in report()["comparisons"]}) == len(report()["comparisons"])
    assert "latency_seconds[large]" in Path("run/samples.csv").read_text()


@pytest.mark.usefixtures("gpu")
def test_a_profile_that_fails_on_the_baseline_does_not_excuse_another_on_the_candidate(trt):
    file = review({"8.5": {"profile 0": {"fails_to_run": True}}, "10.8": {"profile 1": {"fails_to_run": True}}})
    compare(*trt("8.5", "10.8"), file, "--infer", "--max-rounds", "3", expect=1)
    assert outcomes("status") == {"small": "fixed", "large": "newly-failing"}


@pytest.mark.network
def test_each_real_sample_goes_to_the_profiles_that_it_fits(inputs):
    profiles = "profiles.short.dims = { length = '1:4:8' }\nprofiles.long.dims = { length = '9:16:64' }"
    Path("review.toml").write_text(
        f"infer = true\n[[model]]\npath = '{inputs}/shared_dim.onnx'\ninputs = '*.npz'\n{profiles}"
    )
    for length in (2, 3, 20):
        np.savez(f"{length}", **{name: np.linspace(0, 1, length, dtype="f")[None] for name in "ab"})
    compare("ort-1.22", "ort-1.23", "review.toml", "--gate", "outputs", "--rounds", "2")
    assert {each["profile"]: each["outputs"]["samples"] for each in rows(metric="outputs")} == {"short": 2, "long": 1}


@pytest.mark.network
def test_the_real_builder_and_the_ticket_make_the_same_engine_and_its_growth_can_be_accepted(inputs):
    accept = "[[accept]]\nmodel = 'gated*'\nmetric = 'size'\nreason = 'it fits'\nup_to = 999"
    file = review(model=inputs / "gated_dynamic_batch.onnx", more=accept)
    assert "GO, with 1 accepted" in compare("rtx-1.4", "rtx-1.7", file, "--gate", "size")
    size = row(metric="engine_bytes")["candidate_median"]
    versus("ticket", "run", "--include-model")
    zipfile.ZipFile("run/ticket.zip").extractall("ticket")
    assert "--profile=1 --minShapes=" in Path("ticket/ticket.md").read_text()
    assert len(RunFolder.open("run").run.models[0].profiles) == 2
    command = [python_of("tensorrt-rtx-1.7"), "repro.py", "candidate", "model/gated_dynamic_batch.onnx"]
    assert f"engine of {size:.0f} bytes" in subprocess.check_output(command, cwd="ticket", text=True)
    Path(file).write_text(Path(file).read_text().replace("999", "1.6"))
    assert "it has outgrown that" in versus("report", "run", "--accept", file, expect=1)
