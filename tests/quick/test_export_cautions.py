"""All that a run knew of a build goes into its export: the terminal, build.sh, review.toml and the manifest."""

import json
from pathlib import Path
from unittest import mock

import numpy as np
import pytest

from tests.support.exports import exported, manifest, overflowing, run_script
from tests.support.fake_runtime import Behaviour, World, by_side
from tests.support.reviews import compared, plan_of, written
from versus.store.folder import RunFolder
from versus.worker.machine import digest_of

MODEL = 'targets = ["8.6", "10.8"]\n[[model]]\npath = "a.onnx"\n'
FAILS_WHEN_LARGE = Behaviour(at_shape=lambda shape: Behaviour(ends=("infer", "refused")) if shape[0] == 8 else None)


def assert_is_said_everywhere(text, capsys):
    capsys.readouterr()
    assert exported() == 0
    assert text in " ".join(capsys.readouterr().out.split())
    assert text in run_script()[1]
    for name in ("review.toml", "manifest.json"):
        assert text in Path("up", name).read_text(), name


@pytest.mark.parametrize(
    ("behaviours", "flags", "text"),
    [
        ({("8.6", "a"): FAILS_WHEN_LARGE}, ["--dim", "batch=1:2:8"], "not tested: outputs at batch=8"),
        ({}, [], "compared on generated values of x"),
        ({}, ["--output", "y=ignore"], "y is ignored"),
        ({("reference", "a"): Behaviour(ends=("infer", "refused"))}, [], "not held against ONNX Runtime"),
        (
            {("10.8", "a"): [Behaviour({"latency_seconds": 2}), Behaviour({"latency_seconds": 0.6})]},
            ["--gate", "outputs"],
            "undecided, but not counted toward the verdict: latency",
        ),
    ],
)
def test_what_was_undecided_or_not_tested(behaviours, flags, text, capsys):
    assert compared(by_side(behaviours), written(MODEL), "--infer", *flags) == 0
    assert_is_said_everywhere(text, capsys)


@pytest.mark.parametrize("infer", [True, False])
def test_a_copy_whose_engine_was_not_run_is_said_to_be_only_simulated(infer):
    overflowing("a.onnx", ["one", "two"], "none")
    with mock.patch("versus.measure.bench.Bench.referee", return_value=None):
        flags = ["--precision", "fp16", "--convert", *["--infer"] * infer]
        assert compared(World(), "8.6", "11.1", "-m", "a.onnx", *flags) == 0
    assert exported() == 0
    assert ("its FP16 file was not checked on a GPU" in run_script()[1]) != infer
    fp16 = manifest()["models"][0]["fp16"]
    assert (fp16["in_fp32"], fp16["shown_to_pass"]) == ({"overflow": ["one", "two"]}, True)


def test_the_variables_that_change_a_build_are_set_or_named_and_no_secret_leaves(capsys):
    compared(World(), written(MODEL))
    folder = RunFolder.open("run")
    (slot,) = folder.run.slots
    values = {"NVIDIA_TF32_OVERRIDE": "0", "TRT_SWITCH": "1", "NVIDIA_API_KEY": "hunter22", "LD_LIBRARY_PATH": "/lib"}
    values |= {"NV_LIBCUBLAS_PACKAGE_NAME": "libcublas-12-0", "NVIDIA_PRODUCT_NAME": "CUDA"}
    digests = {name: digest_of(value) for name, value in values.items()}
    probed = slot.environments["10.8"].but(variables=digests, facts={"NVIDIA_TF32_OVERRIDE": "0"})
    folder.change_slot(slot.id, environments=slot.environments | {"10.8": probed})
    assert_is_said_everywhere("NVIDIA_API_KEY", capsys)
    assert manifest()["variables"] == {"NVIDIA_TF32_OVERRIDE": "0", "TRT_SWITCH": "1", "NVIDIA_API_KEY": None}
    environment = json.loads(Path("up/built/a.engine").read_text())["environment"]
    assert (environment["NVIDIA_TF32_OVERRIDE"], environment["TRT_SWITCH"]) == ("0", "1")
    assert digests["NVIDIA_API_KEY"] not in Path("up/manifest.json").read_text()


@pytest.fixture
def scored_review():
    Path("eval.py").write_text("def merit(outputs, samples): return 1\n")
    np.savez("in.npz", x=np.arange(8, dtype=np.float32).reshape(1, 8), labels=[0])
    keys = 'inputs = "in.npz"\nscore = "eval.py:merit"\nmargin = { score = "3%" }\ntolerance = "2%"\nstreams = 2\n'
    return written(f'infer = false\n{MODEL}{keys}outputs = {{ y = "cosine" }}\n')


def test_a_run_without_inference_carries_what_its_review_says_of_it(scored_review):
    assert compared(World(), scored_review) == 0
    assert exported() == 0
    (model,) = manifest()["models"]
    assert [Path(file["path"]).name for file in (*model["inputs"], model["score_script"])] == ["in.npz", "eval.py"]
    assert model["score"].endswith("eval.py:merit")
    for options in ({}, {"infer": True}):
        before, after = (
            plan_of(path, **options).run.terms_for("a", "10.8") for path in (scored_review, "up/review.toml")
        )
        assert (after.sampling, after.rules.deciding_part()) == (before.sampling, before.rules.deciding_part())


def test_files_that_the_run_never_read_and_that_are_gone_are_still_named(scored_review, capsys):
    assert compared(World(), scored_review) == 0
    Path("in.npz").unlink()
    assert_is_said_everywhere("cannot be read now", capsys)
    assert "inputs = " in Path("up/review.toml").read_text()


def test_an_accepted_row_is_not_given_as_the_reason_for_an_undecided_case(capsys):
    builds = [Behaviour({"engine_bytes": 3, "build_seconds": times}) for times in (2, 0.8)]
    entry = '[[accept]]\nmodel = "a"\nmetric = "size"\nreason = "known"\n'
    assert compared(by_side({("10.8", "a"): builds}), written(MODEL + entry), "--max-rounds", 4) == 3
    assert exported() == 3
    assert "UNDECIDED: a: build time undecided" in capsys.readouterr().out
