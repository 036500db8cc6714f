"""Runs the manual's commands and files that need a GPU, as they are written, on a machine made of doubles."""

import json
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest

from tests.support.command_line import report, row, rows, samples, versus
from tests.support.engines import build_engine
from tests.support.exports import manifest, shipped
from tests.support.fake_gpus import needs_two_cores
from tests.support.manual import commands, runs
from tests.support.scripted_models import overflowing, scripted
from tests.support.team_machine import TeamMachine

pytestmark = pytest.mark.slow

SLOWER_ON_8_5 = {"seconds": 0.6, "factors": {"FASTER_DYNAMIC_SHAPES_0805": 0.05}}
NEEDS_PINS = {"overflows_unless": ["grow", "shrink"]}


@pytest.fixture
def machine(gpu, tmp_path, monkeypatch):
    """The machine, in a checkout that has `model.onnx`, `models/net.onnx`, their inputs and today's build scripts."""
    team = TeamMachine(tmp_path / "machine", monkeypatch)
    (tmp_path / "checkout").mkdir()
    monkeypatch.chdir(tmp_path / "checkout")
    scripted(Path("model.onnx"))
    scripted(Path("models/net.onnx"))
    np.savez("samples.npz", x=np.linspace(1, 2, 16, dtype=np.float32).reshape(2, 8))
    team.write_build_scripts()
    return team


def with_a_node_for_fp16(path):
    """Writes a model that squares its input, so that its FP16 copy has something in FP16."""
    model = onnx.load(scripted(path))
    model.graph.node[0].op_type = "Mul"
    model.graph.node[0].input.append("x")
    onnx.save(model, path)


def last_run():
    """The run folder of the last command that was given no --out."""
    return max(Path("reports").iterdir(), key=lambda folder: (folder / "report.json").stat().st_mtime_ns)


@runs("README.md", "We must move to TensorRT 11", name="move")
@runs("README.md", "Can we upgrade?", name="upgrade")
@runs("README.md", "Our builds got slower", name="slower")
def test_the_three_jobs_in_one_checkout(machine, slower, upgrade, move):
    overflowing(Path("models/net.onnx"), {"8.5": SLOWER_ON_8_5, "10.8": NEEDS_PINS})

    machine.type(slower, [1, 0, 0])
    assert row(last_run(), metric="build_seconds")["outcome"] == "regressed"
    assert "--preview=+fasterDynamicShapes0805" in Path("quicker/build.sh").read_text()

    machine.install("8.6")
    *_, verified = machine.type(upgrade, [0, 1, 0, 0, 0])
    assert row("review", metric="outputs", alternative=False)["outcome"] == "regressed"
    assert shipped("upgraded") == {"net": "grow and shrink in fp32"}
    assert "VERIFIED" in verified
    assert [engine["path"] for engine in report(last_run())["engines"]] == [str(Path("net.plan").absolute())]

    # The team now ships the cure.
    review = Path("review.toml")
    review.write_text(review.read_text() + report("review")["remedies"][0]["review"])
    machine.type(move)
    (copy,) = report("review-11")["fp16_files"]
    assert copy["converted"]
    assert copy["shown_to_pass"]
    assert list(Path("upgraded-11/models").rglob("*.onnx"))


@runs("export.md", "Verify", name="verifying")
@runs("export.md", "build.py", name="by_python")
@runs("export.md", "build.sh", name="by_trtexec")
@runs("export.md", "Where the engines go", "toml", name="table")
@runs("export.md", "Shipping what passed", name="shipping")
@runs("upgrade-review.md", "6. Export the upgrade", name="last_step")
def test_shipping(machine, shipping, table, by_trtexec, by_python, verifying, last_step):
    for index, name in enumerate(("classifier", "t5", "resnet")):
        scripted(Path(f"{name}.onnx"), {"*": {"bytes": 5000 + index}})
    machine.save_review(f'{table}[[model]]\npath = "t5.onnx"\n[[model]]\npath = "resnet.onnx"\n')
    machine.type("versus compare 8.6 10.8 review.toml --infer --out review")
    assert "VERIFIED" in machine.type(shipping)[-1]

    engines = [Path("repository/classifier/1/model.plan"), *Path("upgraded/built").glob("*.engine")]
    by_trtexec = by_trtexec.replace("/opt/tensorrt/bin", str(machine.programs))
    engines_built = []
    for line in (by_trtexec + by_python).splitlines():
        for engine in engines:
            engine.unlink(missing_ok=True)
        machine.type(line)
        engines_built.append(sum(engine.exists() for engine in engines))
    assert engines_built == [3, 3, 3, 2, 0]

    assert "VERIFIED" in machine.type(verifying)[-1]
    assert Path("verified.xml").is_file()
    assert "VERIFIED" in machine.type(last_step)[-1]


def steps_of(workflow):
    """The commands of the workflow's two jobs, but for those that install versus."""
    jobs = []
    for job in workflow.split("  engines:"):
        _install, *steps = re.findall(r"^ +run: (.*)", job, re.MULTILINE)
        jobs.append("\n".join(steps))
    return jobs


@runs("ci.md", "A workflow for GitHub Actions", "yaml")
class TestTheWorkflow:
    @pytest.fixture(autouse=True)
    def review(self, machine, monkeypatch):
        monkeypatch.setenv("GITHUB_STEP_SUMMARY", "summary.md")
        machine.save_review('targets = ["8.6", "10.8"]\ninfer = true\n[[model]]\npath = "model.onnx"')

    def test_a_no_go_fails_the_job_and_leaves_a_summary_and_a_junit_file(self, machine, block):
        scripted(Path("model.onnx"), {"10.8": {"error": "no tactic fits"}})
        machine.type(steps_of(block)[0], [1, 0])
        assert Path("summary.md").read_text().startswith("## ✗ NO-GO")
        assert "<failure" in Path("review/junit.xml").read_text()

    def test_a_go_is_built_and_verified(self, machine, block):
        *_, verified = machine.type("\n".join(steps_of(block)))
        assert "VERIFIED" in verified
        assert Path("verified/junit.xml").is_file()


@runs("tuning.md", "Tuning")
def test_tuning_one_release(machine, block):
    scripted(Path("models/net.onnx"), {"*": {"seconds": 0.6, "factors": {"level 1": 0.05, "warm": 0.1}}})
    machine.type(block)
    assert "--builderOptimizationLevel=1" in Path("upgraded/build.sh").read_text()


@runs("review-files.md", "Starting one", name="of_a_script")
@runs("recording.md", "Recording a build", name="of_python_and_make")
def test_recording(machine, of_a_script, of_python_and_make):
    for line in (of_a_script + of_python_and_make).splitlines():
        machine.type(line)
        assert 'precision = "fp16"' in Path("review.toml").read_text()
        Path("review.toml").unlink()


@runs("fp16.md", "FP16 copies")
def test_fp16_copies(machine, block):
    with_a_node_for_fp16(Path("model.onnx"))
    machine.save_review('[[model]]\npath = "model.onnx"\nprecision = "fp16"')
    machine.type("versus convert model.onnx --inputs samples.npz --out our-own.fp16.onnx")
    assert all("it passes" in said for said in machine.type(block))
    assert Path("model.fp16.onnx").is_file()
    assert Path("converted/model.fp16.onnx").is_file()


@runs("tensorrt-11.md", "FP16")
def test_the_move_to_tensorrt_11(machine, block):
    scripted(Path("classifier.onnx"))
    machine.type(block)
    (model,) = manifest("upgraded")["models"]
    assert model["fp16"]["converted"]
    assert model["measured"][0]["engine"]


@runs("tensorrt-11.md", "INT8, BF16, and your own conversions", "toml")
def test_a_file_of_the_teams_own_for_tensorrt_11(machine, block):
    with_a_node_for_fp16(Path("bert.onnx"))
    machine.save_review(block)
    machine.type(
        "versus convert bert.onnx --inputs samples.npz --out converted && versus compare review.toml --out run"
    )
    (file,) = report()["fp16_files"]
    assert (file["converted"], file["shown_to_pass"]) == (False, True)


@runs("review-files.md", "Review files", "toml")
def test_a_review_file(machine, block):
    scripted(Path("other.onnx"), {"*": {"bytes": 5000}})
    machine.save_review(block)
    machine.type("versus compare review.toml --out run")
    assert [found["profile"] for found in rows(model="model", metric="latency_seconds")] == ["small", "large"]
    levels = {
        (sample["target"], sample["details"]["read_back"]["level"])
        for sample in samples()
        if sample["model"] == "model"
    }
    assert levels == {("python:trt-8.6", 5), ("python:trt-10.8", 3)}


@runs("review-files.md", "An engine file as a side", "toml")
def test_an_engine_file_as_the_baseline(machine, block):
    build_engine(machine.target("8.6"), "model.onnx", "repository/net/1/model.plan", flags=["FP16"])
    machine.save_review(block)
    machine.type("versus compare review.toml --out run")
    assert row(metric="build_seconds")["outcome"] == "not-applicable"


@runs("review-files.md", "One version, two ways")
def test_one_version_two_ways(machine, block):
    candidates = []
    for line in block.splitlines():
        machine.type(line)
        candidates.append(len(report(last_run())["verdicts"]))
    assert candidates == [2, 1]


@runs("recipes.md", "Does it hold our load?")
def test_load(machine, block):
    # Throughput is by the wall clock, so a busy machine may give any verdict.
    machine.type(f"{block.strip()} --max-rounds 3", [(0, 1, 3)])
    assert {found["metric"] for found in rows(last_run(), streams=4)} >= {"throughput_per_second", "outputs"}


@runs("recipes.md", "Builds got slower")
def test_settings_that_win_build_time_back(machine, block):
    assert "a round" in versus(*block.replace("\\\n", "").split()[1:], "--dry-run")
    # The list's own models are 1.4 GB.
    machine.type(block.replace("zoo-build-time", "models/"))
    assert len(report(last_run())["verdicts"]) == 2
    assert rows(last_run(), alternative=True)


@runs("recipes.md", "Timing caches", "toml", name="by_target")
@runs("recipes.md", "Timing caches", name="block")
def test_timing_caches_of_the_teams_own(machine, block, by_target):
    def refusals():
        return [suite["models"][0]["refused"] for suite in report(last_run())["timing_caches"]]

    machine.type("versus compare 8.5 8.6 -m models/ --rounds 1 --out earlier", [3])
    for cache in Path("earlier/caches").iterdir():
        shutil.copy(cache, "old.cache" if b'"8.5.' in cache.read_bytes() else "new.cache")
    shutil.copy("old.cache", "nightly.cache")
    machine.type(block)
    assert refusals() == [False, True]

    machine.save_review(f'{by_target}[[model]]\npath = "models/net.onnx"')
    machine.type("versus compare 8.5 8.6 review.toml")
    assert refusals() == [False, False]


@runs("recipes.md", "Inference slows down over time")
def test_a_soak(machine, block):
    # A thousand pauses would take 20 seconds on each release.
    (said,) = machine.type(block.replace("--soak 1000", "--soak 40"))
    assert "Latency did not shift" in said


@runs("recipes.md", "Batching does not help")
def test_batches(machine, block):
    (said,) = machine.type(block)
    assert "Batching pays" in said


@pytest.mark.network
@runs("recipes.md", "A cascade is slower than the framework")
def test_onnx_runtime_as_the_baseline(machine, block):
    scripted(Path("model.onnx"), {"*": {"ms": 1000}})
    machine.type(block, [1])
    assert row(last_run(), metric="latency_seconds")["outcome"] == "regressed"


@needs_two_cores
@runs("several-machines.md", "GPUs")
def test_all_gpus(machine, block, monkeypatch):
    monkeypatch.setenv("FAKE_GPU_COUNT", "2")
    machine.type(block)
    assert len(json.loads((last_run() / "run.json").read_text())["slots"]) > 1


@runs("several-machines.md", "Other hosts")
def test_other_hosts(rig, block):
    """Both hosts are the rig's own, and the releases are its stand-ins for NGC's images."""
    context = ["docker", "context", "create", "t4-box", "--docker", f"host={rig.docker}"]
    subprocess.run(context, check=True, capture_output=True)
    scripted(Path("model.onnx"), {"*": {"bytes": 6543}})
    ((words, _),) = commands(re.sub(r"ssh://\S+", rig.ssh, block))
    versus(*words, *rig.ngc)
    assert {found["host"] for found in rows(last_run())} == {"t4-box", rig.ssh}


@runs("several-machines.md", "Slurm")
def test_slurm(rig, machine, block):
    """The rig's cluster has another partition, and no GPUs to hand out."""
    (said,) = machine.type(block.replace("partition=gpu,gres=gpu:1", "partition=main"))
    assert "GO" in said
    assert list((last_run() / "slurm").glob("*.log"))
