"""`versus verify` on the engines of real exports, on the doubles of TensorRT and of a GPU."""

import json
import shutil
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

import versus as api
from tests.support.command_line import ROOT, report, row, rows, samples, versus
from tests.support.engines import alter_engine, build_engine, with_a_plugins_operator
from tests.support.exports import manifest
from tests.support.released import restore
from tests.support.scripted_models import double, overflowing, scripted
from versus.config.options import Options
from versus.verifying.request import spec_for

pytestmark = pytest.mark.usefixtures("gpu")
ENGINE = Path("repository/net/1/model.plan")
_REVIEW = """
infer = true
[[model]]
path = "net.onnx"
save_engine = "repository/net/1/model.plan"
precision = "fp16"
layer_precision = { grow = "fp32", shrink = "fp32" }
dims = { batch = "1:2:4" }
inputs = ["samples.npz"]
"""
_CHECKOUTS = []


def review_export_and_build(review=_REVIEW, releases=("8.5", "8.6")):
    Path("review.toml").write_text(review)
    old, new = (double(Path.cwd().parent / "releases", release) for release in releases)
    versus("compare", old, new, "review.toml", "--out", "review")
    versus("export", "review", "--out", "up")
    subprocess.run([new.removeprefix("python:"), "up/build.py"], check=True, capture_output=True)


@pytest.fixture
def built(tmp_path, monkeypatch):
    """A checkout that has moved since its model was reviewed, exported and built. That is done once for all tests."""
    if not _CHECKOUTS:
        (tmp_path / "first").mkdir()
        monkeypatch.chdir(tmp_path / "first")
        overflowing(Path("net.onnx"), {"*": {"overflows_unless": ["grow", "shrink"]}})
        np.savez("samples.npz", x=np.linspace(1, 2, 16, dtype=np.float32).reshape(2, 8))
        review_export_and_build()
        _CHECKOUTS.append(Path.cwd())
    shutil.copytree(_CHECKOUTS[0], tmp_path / "checkout")
    monkeypatch.chdir(tmp_path / "checkout")


def verify(*arguments, expect=0, release="8.6", export="up"):
    """Verifies on a machine that fails if a builder is created."""
    target = double(Path("deployed").absolute(), release, machine="only-runs")
    said = versus("verify", export, "--target", target, "--out", "run", *arguments, expect=expect)
    return " ".join(said.split())


def edit_manifest(change):
    document = manifest()
    change(document["models"][0])
    Path("up/manifest.json").write_text(json.dumps(document))


def test_the_engine_that_the_export_built_is_verified(built):
    said = verify("--junit", "junit.xml")
    assert "VERIFIED: the engine passes on size, interface, latency, latency in a CUDA graph and outputs" in said
    assert {result["outcome"] for result in rows()} == {"within-margin"}
    assert row(metric="outputs")["swept"]
    assert {sample["purpose"] for sample in samples(purpose=None)} == {"timed", "diagnostic"}
    assert [engine["path"] for engine in report()["engines"]] == [str(ENGINE.absolute())]
    suite = ElementTree.parse("junit.xml").getroot()[0]
    assert (suite.get("tests"), suite.get("failures"), suite.get("errors")) == ("6", "0", "0")
    for page in ("report.md", "report.html"):
        text = Path("run", page).read_text().rpartition("</style>")[2]
        assert "Fit to deploy" in text
        assert not [word for word in ("Take 8", "Stay with", "baseline", "build time", "Client") if word in text]

    assert "VERIFIED" in versus("report", "run")
    assert "VERIFIED" in versus("resume", "run")
    assert api.load_run("run").verdict == "go"
    for command in (["export", "run", "--out", "again"], ["ticket", "run"], ["reduce", "run"]):
        assert "verified" in versus(*command, expect=2)
    assert "joins no other run" in versus("report", "run", "review", "--out", "both", expect=2)


@pytest.mark.slow
def test_the_default_target_is_the_candidate_and_one_that_is_gone_is_named(built):
    # Only a new process loads the double of the GPU's driver.
    program = "import versus; print(versus.verify('up').verdict)"
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "go\n"
    review = Path("up/review.toml")
    review.write_text(review.read_text().replace("trt-8.6/bin/python", "gone/python"))
    assert "add --target python:python3" in versus("verify", "up", expect=4)


def without_its_pins():
    build_engine(double(Path.cwd(), "8.6"), "net.onnx", ENGINE, flags=["FP16"])


def of_another_model(**options):
    return lambda: build_engine(double(Path.cwd(), "8.6"), scripted(Path("other.onnx"), **options), ENGINE)


FAILURES = {
    "net gives wrong outputs": without_its_pins,
    "y differs from ONNX Runtime by": of_another_model(releases={"*": {"scale": 1.2}}),
    "are NaN or infinite": lambda: alter_engine(ENGINE, scale="nan"),
    "there is no engine file": ENGINE.unlink,
    "is empty": lambda: ENGINE.write_bytes(b""),
    "is damaged": lambda: ENGINE.write_bytes(ENGINE.read_bytes()[:99]),
    "built by another release": lambda: build_engine(double(Path.cwd(), "8.5"), "net.onnx", ENGINE),
    "built for another GPU": lambda: build_engine(double(Path.cwd(), "8.6", "another-gpu"), "net.onnx", ENGINE),
    "takes x from [1, 9] to [4, 9]": of_another_model(item=(9,)),
    "y: float16": lambda: alter_engine(ENGINE, output={"name": "y", "dtype": "HALF"}),
    "illegal memory access": lambda: alter_engine(ENGINE, fails_to_run=True),
    "net takes 1.30× as long to run": lambda: alter_engine(ENGINE, ms=1.3),
    "as long to run in a CUDA graph": lambda: alter_engine(ENGINE, ms=1.3, enqueue_ms=2),
    "as large": lambda: alter_engine(ENGINE, bytes=1 << 20),
}


@pytest.mark.parametrize("message", FAILURES)
def test_an_engine_that_is_not_right_fails(built, message):
    FAILURES[message]()
    said = verify("--junit", "junit.xml", expect=1)
    assert "Do not deploy" in said
    assert message in said
    assert ElementTree.parse("junit.xml").getroot()[0].get("failures") != "0"


def test_an_engine_with_host_code_is_not_run_and_so_not_verified(built):
    alter_engine(ENGINE, has_host_code=True)
    edit_manifest(lambda build: build["settings"].update(flags={"VERSION_COMPATIBLE": True}))
    assert "carries host code" in verify(expect=3)


def test_on_another_model_of_gpu_size_and_latency_are_named_as_not_tested(built, monkeypatch):
    monkeypatch.setenv("FAKE_GPU_NAME", "Fake L4")
    alter_engine(ENGINE, ms=5)
    assert "Not tested: size and latency of net (the manifest has no figures for this model of GPU)" in verify()


def test_a_slower_cpu_is_not_held_against_an_engine(built):
    alter_engine(ENGINE, enqueue_ms=2)
    verify()
    assert row(metric="latency_seconds")["outcome"] == "not-applicable"
    assert row(metric="graph_latency_seconds")["gating"]


def test_an_engine_that_looks_slow_beside_other_work_is_undecided(built):
    alter_engine(ENGINE, ms=2)
    verify(expect=1)
    shared = [sample | {"metrics": sample["metrics"] | {"other_gpu_processes": 1}} for sample in samples(purpose=None)]
    Path("run/samples.jsonl").write_text("".join(json.dumps(sample) + "\n" for sample in shared))
    assert "was timed beside other work" in versus("report", "run", expect=3)


def test_an_engine_that_fails_only_at_the_top_of_its_profile_fails(built):
    alter_engine(ENGINE, fails_from_batch=4)
    assert "net has no engine that runs over the whole profile" in verify(expect=1)


def test_an_engine_may_round_as_much_as_those_that_passed_the_review(built):
    alter_engine(ENGINE, scale=1.015)
    verify(expect=1)
    shutil.rmtree("run")
    edit_manifest(lambda build: build["measured"][0].update(output_errors={"y": 0.04}))
    verify()


def test_only_what_was_accepted_of_the_outputs_still_is_and_they_always_gate(built):
    review = Path("up/review.toml")
    lines = [line for line in review.read_text().splitlines() if not line.startswith("gate = ")]
    text = "\n".join([*lines, 'gate = ["build", "latency"]'])
    for metric in ("latency", "interface", "status"):
        text += f'\n[[accept]]\nmodel = "net"\nmetric = "{metric}"\nreason = "known"\n'
    review.write_text(text)
    alter_engine(ENGINE, ms=2, scale=0)
    verify(expect=1)
    assert {result["metric"] for result in rows(outcome="regressed", gating=True)} >= {"latency_seconds", "outputs"}

    shutil.rmtree("run")
    review.write_text(text + '[[accept]]\nmodel = "net"\nmetric = "outputs"\nreason = "known"\n')
    alter_engine(ENGINE, ms=1)
    assert "VERIFIED, with 1 accepted" in verify()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda: scripted(Path("net.onnx")), "net.onnx has changed since the export was judged"),
        (Path("samples.npz").unlink, "samples.npz is not here"),
        (Path("up/manifest.json").unlink, "has no manifest.json"),
        (Path("up/review.toml").unlink, "cannot read"),
        (lambda: Path("up/manifest.json").write_text("{"), "is not valid JSON"),
        (lambda: edit_manifest(lambda build: build.pop("file")), "is damaged at models.0.file"),
        (lambda: edit_manifest(lambda build: build["profiles"][0].update(name="wide")), "other shapes"),
    ],
)
def test_an_export_that_is_not_as_it_was_judged_is_refused(built, change, message):
    change()
    assert message in verify(expect=2)
    assert not Path("run").exists()


def test_a_target_of_another_release_is_refused(built):
    assert "was judged on TensorRT 8.6.3, and" in verify(release="8.5", expect=2)


@pytest.mark.slow
def test_an_engine_without_a_referee_is_not_verified():
    with_a_plugins_operator(scripted(Path("net.onnx")))
    review_export_and_build('infer = true\n[[model]]\npath = "net.onnx"\ndims = { batch = "1:2:4" }')
    said = verify(expect=3)
    assert "the outputs of net cannot be judged" in said
    assert "ONNX Runtime cannot run net" in said


@pytest.mark.slow
def test_a_profile_and_a_score_of_a_review_that_had_an_engine_file_for_its_baseline():
    scripted(Path("net.onnx"))
    np.savez("samples.npz", x=np.linspace(1, 2, 16, dtype=np.float32).reshape(2, 8))
    Path("level.py").write_text("def level(outputs, samples):\n    return float(outputs[0]['y'].mean())\n")
    build_engine(double(Path.cwd(), "8.2"), "net.onnx", "model.plan")
    review = """
        infer = true
        [[model]]
        path = "net.onnx"
        engines = { "8.2" = "model.plan" }
        save_engine = "model.plan"
        precision = "fp16"
        profiles.small.dims = { batch = "1:2:4" }
        inputs = ["samples.npz"]
        score = "level.py:level"
        gate = ["outputs", "latency"]
    """
    review_export_and_build(review, releases=("8.2", "8.4"))
    verify(release="8.4")
    assert row(metric="score")["outcome"] == "within-margin"
    assert len(rows(metric="outputs", outcome="within-margin")) == 1

    shutil.rmtree("run")
    alter_engine("model.plan", scale=0.97)
    assert "gets a lower score" in verify(release="8.4", expect=1)


@pytest.mark.slow
def test_every_engine_of_a_review_that_only_built_is_run_and_one_that_is_missing_fails_alone():
    scripted(Path("net.onnx"))
    review = """
        gate = ["size"]
        [[model]]
        path = "net.onnx"
        precision = "fp16"
        input_format = "fp16:chw"
        profiles.small.dims = { batch = "1:2:4" }
        profiles.large.dims = { batch = "8:8:16" }
        [[model]]
        name = "batched"
        path = "net.onnx"
        batch = [1, 4]
        infer = true
    """
    review_export_and_build(review)
    verify()
    assert {result["outcome"] for result in rows(model="net", metric="latency_seconds")} == {"not-applicable"}
    assert len(rows(metric="outputs", outcome="within-margin", gating=True)) == 4

    shutil.rmtree("run")
    Path("up/built/net.engine").unlink()
    verify(expect=1)
    assert sorted(report()["verdicts"][0]["models"].values()) == ["broken", "fine", "fine"]


@pytest.mark.slow
def test_an_export_of_the_last_release_is_verified():
    restore("converted-and-scored", "review")
    assert "there is no engine file" in verify(export="upgraded", release="11.4", expect=1)
    shutil.rmtree("run")
    Path("upgraded/built").mkdir()
    shutil.copy("upgraded/engines/net.engine", "upgraded/built/net.engine")
    assert "interface of net (the manifest does not record it)" in verify(export="upgraded", release="11.4")
    assert row(metric="engine_bytes")["outcome"] == row(metric="score")["outcome"] == "within-margin"


def test_the_released_export_of_t5_says_where_its_engine_is_and_what_is_expected():
    shutil.copytree(ROOT / "reports/h100-t5-overflow/upgraded", "up")
    # The model and its inputs are too large to keep, and only their presence matters here.
    scripted(Path("t5.onnx"))
    np.savez("t5.npz", x=np.zeros(1))
    for path in Path("up").iterdir():
        path.write_text(path.read_text().replace('"/review/', f'"{Path.cwd()}/'))
    edit_manifest(
        lambda build: [file.pop("sha256") for file in (build["file"], build["original"], *build.get("inputs", []))]
    )
    spec = spec_for(Path("up").absolute(), "python:python3", Options())
    (model,), (settings,) = spec.models, spec.terms_for("t5").variants
    assert model.engines == {"*": str(Path("up/built/t5.engine").absolute())}
    assert settings.precision == "fp16"
    assert spec.verification.expected["t5"].on("NVIDIA H100 80GB HBM3").figures[""]["engine_bytes"].worst == 70928436
