"""A side that loads an engine file, on the doubles of TensorRT and of a GPU."""

import json
import shutil
from pathlib import Path

import pytest

from tests.support.command_line import compare, report, row, rows, samples, versus
from tests.support.engines import build_engine, with_a_plugins_operator
from tests.support.exports import manifest
from tests.support.scripted_models import double, scripted

pytestmark = pytest.mark.usefixtures("gpu")
SHAPES = "dims = { batch = [1, 2, 4] }"


def review(targets, engines='"8.5" = "model.plan"', more=SHAPES, infer="true"):
    table = f'[[model]]\npath = "net.onnx"\nengines = {{ {engines} }}\n{more}\n'
    Path("review.toml").write_text(f"targets = {json.dumps(targets)}\ninfer = {infer}\n{table}")
    return "review.toml"


def of_target(release, **wanted):
    return [sample for sample in samples(**wanted) if sample["target"] == f"python:trt-{release}"]


@pytest.mark.slow
def test_a_kept_engine_is_the_baseline_of_the_next_review(trt):
    old, new = trt("8.5", "8.6")
    scripted(Path("net.onnx"))
    first = ["-m", "net.onnx", "--dim", "batch=1:2:4", "--rounds", "1", "--keep-engines", "--out", "first"]
    versus("compare", old, new, *first, expect=3)
    shutil.copy(next(Path("first/engines").glob("*8.5*")), "model.plan")

    said = compare(review([old, new]), "--keep-engines", "--try-remedies")

    assert "is ONE build, loaded from an engine file" in said
    assert "one-build" in report()["caveats_codes"]
    assert all("build" not in sample["stages"] for sample in of_target("8.5", purpose=None) if sample["model"] == "net")
    outcomes = {result["metric"]: (result["outcome"], result["gating"]) for result in rows()}
    for metric in ("build_seconds", "total_seconds", "peak_host_bytes"):
        assert outcomes[metric] == ("not-applicable", False)
    for metric in ("engine_bytes", "interface", "latency_seconds", "peak_gpu_bytes", "outputs"):
        assert outcomes[metric] == ("within-margin", True)
    outputs = row(metric="outputs")
    assert outputs["swept"]
    assert (outputs["outputs"]["baseline_builds"], outputs["outputs"]["builds"]) == (1, 3)
    assert [path.name for path in Path("run/engines").iterdir() if "8.5" in path.name] == []

    # The engine in production may be replaced by then.
    Path("model.plan").unlink()
    versus("export", "run", "--out", "up")
    assert 'engines = { "8.5" = "../model.plan" }' in Path("up/review.toml").read_text()
    assert any("engine file" in caution for caution in manifest()["models"][0]["cautions"])


@pytest.mark.slow
def test_a_wrong_candidate_is_cured_against_the_file_and_no_ticket_pretends_to_build_it(trt):
    old, new = trt("8.2", "8.6")
    scripted(Path("net.onnx"), {"8.6": {"overflows_unless": ["nothing"], "ms": 2}})
    build_engine(old, "net.onnx", "model.plan")
    compare(review([old, new], '"8.2" = "model.plan"', f'{SHAPES}\nprecision = "fp16"'), "--try-remedies", expect=1)
    assert {result["metric"] for result in rows(outcome="regressed", gating=True)} >= {"outputs", "latency_seconds"}
    assert report()["remedies"]
    assert all("build" not in sample["stages"] for sample in of_target("8.2", purpose=None) if sample["model"] == "net")
    for command in ("ticket", "reduce"):
        assert "must build both sides" in versus(command, "run", expect=2)
    assert "versus ticket" not in Path("run/report.html").read_text()


def test_a_go_for_an_engine_file_rests_on_one_build_and_exports_no_script(trt):
    old, new = trt("8.5", "8.6")
    scripted(Path("net.onnx"))
    build_engine(new, "net.onnx", "model.plan")
    compare(review([old, new], '"8.6" = "model.plan"', f'{SHAPES}\nprecision = "fp16"'))
    rests_on = report()["verdicts"][0]["rests_on"]
    assert len(of_target("8.6")) == 3
    assert (rests_on["fewest_builds"], rests_on["most_builds"]) == (1, 1)
    assert "no build of it was judged" in versus("export", "run", "--out", "up", expect=1)


@pytest.mark.slow
def test_runs_of_the_file_confirm_no_difference_and_two_builds_that_agree_do(trt):
    old, new = trt("8.5", "8.6")
    # With an operator that the referee lacks, only the two sides can tell anything.
    with_a_plugins_operator(scripted(Path("net.onnx"), {"8.6": {"scale": 2}}))
    build_engine(old, "net.onnx", "model.plan")
    compare(review([old, new]), expect=1)
    assert row(metric="outputs")["outcome"] == "regressed"

    lines = Path("run/samples.jsonl").read_text().splitlines(keepends=True)
    later_builds = [sample for sample in of_target("8.6") if sample["round"] > 1]
    Path("run/samples.jsonl").write_text("".join(line for line in lines if json.loads(line) not in later_builds))
    versus("report", "run", expect=3)
    assert row(metric="outputs")["outcome"] == "undecided"


def test_without_inference_only_size_and_interface_are_judged(trt):
    old, new = trt("8.5", "10.8")
    scripted(Path("net.onnx"), token_ids=True)
    build_engine(old, "net.onnx", "model.plan")
    said = compare(review([old, new], infer="false"), expect=1)
    assert {result["metric"] for result in rows(gating=True)} == {"engine_bytes", "interface"}
    assert "must feed x as int64, not int32" in said
    assert "build time of net (an engine file stands for a side)" in said


def another_release(old):
    build_engine(double(Path.cwd(), "8.2"), "net.onnx", "model.plan")


def on_machine(machine):
    return lambda old: build_engine(double(Path("elsewhere").absolute(), "8.6", machine), "net.onnx", "model.plan")


def cut_short(old):
    build_engine(old, "net.onnx", "model.plan")
    Path("model.plan").write_bytes(Path("model.plan").read_bytes()[:50])


def of_another_model(**options):
    return lambda old: build_engine(old, scripted(Path("other.onnx"), **options), "model.plan")


UNFIT = {
    "built by another release than TensorRT 8.6": another_release,
    "built for another GPU": on_machine("another-gpu"),
    "for another GPU or platform": on_machine("sibling-gpu"),
    "is damaged": cut_short,
    "is no engine of": lambda old: shutil.copy("net.onnx", "model.plan"),
    "is empty": lambda old: Path("model.plan").touch(),
    "git lfs pull": lambda old: Path("model.plan").write_text("version https://git-lfs.github.com/spec/v1\noid 1\n"),
    "there is no engine file": lambda old: None,
    "carries host code": lambda old: build_engine(old, "net.onnx", "model.plan", flags=["VERSION_COMPATIBLE"]),
    "takes x as int32, and the model as float32": of_another_model(token_ids=True),
    "with rank 3": of_another_model(item=(8, 2)),
    "takes x from [1, 9] to [4, 9]": of_another_model(item=(9,)),
    "takes x from [1, 8] to [2, 8], and the model is to run from [1, 8] to [4, 8]": lambda old: build_engine(
        old, "net.onnx", "model.plan", largest_batch=2
    ),
}


@pytest.mark.parametrize("message", UNFIT)
def test_a_file_that_cannot_stand_for_its_model_is_refused_before_any_build(trt, message):
    old, new = trt("8.6", "10.8")
    scripted(Path("net.onnx"), {"10.8": {"seconds": 600}})
    UNFIT[message](old)
    # The flag would let the host code of an engine run that versus had built itself.
    more = f'{SHAPES}\nbuilder_flag = ["VERSION_COMPATIBLE"]'
    said = compare(review([old, new], '"8.6" = "model.plan"', more), expect=2)
    assert message in " ".join(said.split())
    assert not Path("run").exists()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["compare", "--gpu", "none", "--no-infer"], "loads only on a GPU"),
        (["compare", "--precision", "fp16,fp32"], "several precisions"),
        (["tune"], "tuning weighs builds"),
    ],
)
def test_what_an_engine_file_cannot_answer_is_refused(trt, arguments, message):
    old, new = trt("8.5", "8.6")
    build_engine(old, scripted(Path("net.onnx")), "model.plan")
    assert message in versus(*arguments, review([old, new]), expect=2)


def test_a_variation_builds_although_its_release_has_a_file(trt):
    (release,) = trt("8.6")
    build_engine(release, scripted(Path("net.onnx")), "model.plan")
    compare(review([release], '"8.6" = "model.plan"', infer="false"), "--vs", "opt-level=0")
    assert {"build" in sample["stages"] for sample in samples()} == {True, False}


def test_the_baselines_file_may_be_the_place_of_the_new_engine(trt):
    old, new = trt("8.5", "8.6")
    scripted(Path("net.onnx"))
    build_engine(old, "net.onnx", "model.plan")
    compare(review([old, new], more=f'{SHAPES}\nsave_engine = "model.plan"', infer="false"))
    assert "replaces the baseline's file" in " ".join(versus("export", "run", "--out", "up").split())
    assert manifest()["models"][0]["engine_path"] == "../model.plan"
