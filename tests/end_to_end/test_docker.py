"""On a real Docker engine and registry, with stand-ins for NGC's images."""

import os
import signal
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

import docker
import pytest

from tests.rigs import services
from tests.support.command_line import await_samples, compare, finish, report, row, rows, samples, start, versus
from tests.support.fake_gpus import assert_each_had_its_gpu_and_cores, needs_two_cores
from tests.support.made_up_runs import load
from tests.support.scripted_models import EXTERNAL, RELEASES, scripted
from versus.base.events import Listener, Stop
from versus.config.options import Options
from versus.config.read.sections import read_terms
from versus.measure.bench import Bench
from versus.measure.recorder import Recorder
from versus.plan.planner import plan
from versus.runtimes.host import Host
from versus.runtimes.locks import owner
from versus.store.folder import RunFolder
from versus.store.sample import Diagnostic

HOOK = """#!{python}
import json, shutil
config = json.load(open("config.json"))
root = config["root"]["path"]
gpu = dict(each.split("=", 1) for each in config["process"]["env"])["NVIDIA_VISIBLE_DEVICES"]
shutil.copytree({driver!r}, root + "/usr/lib", dirs_exist_ok=True)
print("export FAKE_GPU_" + ("COUNT=2" if gpu == "all" else "UUID=" + gpu), file=open(root + "/opt/shinit", "a"))
"""
"""In place of the Container Toolkit's: it puts the driver's double into a container, with the GPUs asked for."""


def containers(process):
    label = f"dev.versus={owner().rpartition('-')[0]}-{process.pid}"
    return docker.from_env().api.containers(all=True, filters={"label": label})


def test_a_build_that_is_silent_for_over_a_minute_completes(rig):
    compare("8.0", "8.5", "-m", scripted(Path("m.onnx"), {"8.5": {"seconds": 62}}), "--rounds", "1", *rig.ngc, expect=3)
    assert samples()[1]["metrics"]["build_seconds"] > 60


def test_every_generation_runs_in_its_image(rig):
    model = scripted(Path("my modèles, v1:2/café a,b:c.onnx"))
    compare(*RELEASES, "-m", model, "--rounds", "1", *rig.ngc, expect=3)
    assert [target["found"] for target in report()["targets"]] == [version for version, _ in RELEASES.values()]
    assert all(target["digest"].startswith("sha256:") for target in report()["targets"])
    assert [sample["status"] for sample in samples()] == ["ok"] * len(RELEASES)
    assert '"Python": "3.6.' in Path("run/run.json").read_text()


def test_levels_make_four_builds_a_round(rig):
    compare("8.0", "8.5", "8.6", "--opt-level", "0,3", "-m", scripted(Path("m.onnx")), *rig.ngc)
    first = [
        (sample["target"], sample["details"]["read_back"]["level"]) for sample in samples() if sample["round"] == 1
    ]
    assert first == [("8.0", None), ("8.5", None), ("8.6", 3), ("8.6", 0)]


def test_the_slow_builds_case(rig):
    model = scripted(Path("m.onnx"), {"8.0": {"seconds": 0.5}, "8.5": {"seconds": 1, "factors": {EXTERNAL: 0.9}}})
    said = compare("8.0", "8.5", "--preview", f"+k{EXTERNAL}", "-m", model, *rig.ngc, expect=1)
    assert [(found["gating"], found["outcome"]) for found in rows(metric="build_seconds")] == [
        (True, "regressed"),
        (False, "regressed"),
    ]
    assert "8.5.3.1 times 100 tactics of CudnnConvolution, where 8.0.3.4 timed 50" in said
    assert f"Fix: +{EXTERNAL}" in said


@pytest.mark.network
def test_wheels_give_the_same_verdict_in_exactly_one_confined_container_each(rig, inputs):
    names = ["sm75_fp32_matmul.onnx", "hub_cache/snapshots/main/model.onnx", "external_subfolder"]
    models = [f"--model={inputs / name}" for name in names]
    process = start("compare", "rtx-1.6", "rtx-1.7", "--compute-capability", "75", *models, *rig.wheels, "--out", "run")
    await_samples(process, 1)
    seen = [docker.from_env().api.inspect_container(each["Id"]) for each in containers(process)]
    await_samples(process, 8)
    assert {each["Id"] for each in containers(process)} == {each["Id"] for each in seen}
    finish(process, 1)
    assert len(seen) == 2
    for each in seen:
        assert (each["HostConfig"]["NetworkMode"], each["HostConfig"]["Privileged"]) == ("none", False)
        assert each["Mounts"]
        assert not any(mount["RW"] for mount in each["Mounts"])
    assert not containers(process)
    assert "FP32 GEMM" in row(outcome="newly-failing")["error"]
    assert len(rows(metric="engine_bytes", outcome="within-margin")) == 2


@pytest.mark.parametrize(("number", "status"), [(signal.SIGINT, 130), (signal.SIGKILL, -9)])
def test_no_container_outlives_versus(rig, number, status):
    process = start(
        "compare", "8.0", "8.5", "-m", scripted(Path("m.onnx"), {"8.5": {"seconds": 800}}), *rig.ngc, "--out", "run"
    )
    await_samples(process, 1)
    process.send_signal(number)
    finish(process, status)
    assert number == signal.SIGKILL or not containers(process)
    services.wait_for(lambda: not containers(process), "the containers to go", 30)


def test_the_kernels_out_of_memory_kill_has_its_own_status(rig):
    compare(
        "8.0",
        "8.5",
        "-m",
        scripted(Path("m.onnx"), {"8.5": {"memory": 400 << 20}}),
        "--memory-limit",
        "100M",
        *rig.ngc,
        expect=1,
    )
    assert (row(metric="status")["status"], samples()[1]["signal"]) == ("out-of-memory", "SIGKILL")


def test_a_gpu_that_docker_cannot_hand_out_names_the_toolkit(rig):
    process = start(
        "compare", "8.0", "8.5", "-m", scripted(Path("m.onnx")), "--registry", rig.registry, "--host", rig.docker
    )
    said = finish(process, 4)
    assert "could not select device driver" in said
    assert "nvidia-ctk" in said
    assert not containers(process)


@needs_two_cores
def test_two_gpus_share_the_cases_here_and_on_a_host_and_nothing_is_fetched_twice(rig, gpu, gpu_library, monkeypatch):
    monkeypatch.setenv("FAKE_GPU_COUNT", "2")
    hook = Path("bin/nvidia-container-runtime-hook").absolute()
    hook.parent.mkdir()
    hook.write_text(HOOK.format(python=sys.executable, driver=str(gpu_library)))
    hook.chmod(0o755)
    monkeypatch.setenv("PATH", f"{hook.parent}:{os.environ['PATH']}")
    command = ["compare", "8.0", "8.5", "-m", scripted(Path("m.onnx")), "--precision=fp32,fp16", "--rounds=1"]
    command += ["--registry", rig.registry, "--gpu=all"]
    with (
        tempfile.TemporaryDirectory(prefix="rig-", dir="/tmp", ignore_cleanup_errors=True) as folder,
        services.docker_engine(Path(folder)),
    ):
        monkeypatch.setenv("DOCKER_HOST", engine := f"unix://{folder}/sock")
        versus(*command, "--out=here", expect=3)
        versus(*command, "--host", engine, "--out=there", expect=3)
        events = [
            (each["Action"], each["Actor"]["ID"]) for each in docker.from_env().events(1, time.time(), decode=True)
        ]
    # Models go into the volume through a container that never starts. The canary is one.
    copies = [name for action, name in events if action == "extract-to-dir" and ("start", name) not in events]
    assert (len(copies), sum(action == "pull" for action, _ in events)) == (2, 2)
    for name in ("here", "there"):
        assert [each["status"] for each in samples(name)] == ["ok"] * 4
        assert_each_had_its_gpu_and_cores(name)


def test_an_image_that_cannot_be_pulled_or_has_no_tensorrt(rig):
    model = scripted(Path("m.onnx"))
    assert "could not pull" in compare("8.0", "10.3", "-m", model, *rig.ngc, expect=4)
    assert "cannot import tensorrt" in compare("8.0", rig.base, "-m", model, *rig.ngc, expect=4)


def test_resume_refuses_an_image_that_has_changed(rig):
    client = docker.from_env()
    for tag in ("21.11", "23.03"):
        client.images.pull(f"{rig.registry}/nvidia/tensorrt:{tag}-py3").tag("moving", "1")
        if tag == "21.11":
            compare("8.0", "moving:1", "-m", scripted(Path("m.onnx")), "--rounds", "1", *rig.ngc, expect=3)
    assert "of moving:1 has changed" in versus("resume", "run", expect=2)


def test_an_engine_that_dies_costs_only_its_host_the_round_in_flight(rig):
    model = scripted(Path("m.onnx"), {"*": {"seconds": 0.2}})
    with tempfile.TemporaryDirectory(prefix="rig-", dir="/tmp", ignore_cleanup_errors=True) as folder:
        mortal = f"unix://{folder}/sock"
        with services.docker_engine(Path(folder)) as engine:
            process = start(
                "compare",
                "8.0",
                "8.5",
                "-m",
                model,
                "--rounds=10",
                "--gate=size",
                *rig.ngc,
                "--host",
                rig.docker,
                "--host",
                mortal,
                "--out",
                "run",
            )
            services.wait_for(lambda: sum(each["host"] == mortal for each in samples()) >= 3, "the second host")
            engine.terminate()
            assert "lost contact" in finish(process, 4)
        assert row(host=rig.docker, metric="engine_bytes")["pairs"] == 10
        assert report()["partial"]
        assert not rows(outcome="newly-failing")
        with services.docker_engine(Path(folder)):
            versus("resume", "run")
            assert row(host=mortal, metric="engine_bytes")["pairs"] == 10
            assert len(samples()) <= 41

            api = docker.DockerClient(mortal).api
            image = f"{rig.registry}/nvidia/tensorrt:21.11-py3"
            dead = f"{owner().rpartition('-')[0]}-{process.pid}"
            made = [
                api.create_container(image, labels=labels)["Id"]
                for labels in ({}, {"dev.versus": owner()}, {"dev.versus": dead})
            ]
            assert "Removed volume versus-models" in versus("clean", "--host", mortal, fresh=True)
            assert {each["Id"] for each in api.containers(all=True)} == set(made[:2])


@pytest.mark.ngc
def test_nvidias_own_images():
    """Needs a Turing or Ampere GPU, the NVIDIA Container Toolkit, and about 60 GB of disk."""
    compare("8.0", "8.5", "8.6", "10.8", "11.4", "--infer", "--opt-level", "0,3", "--max-rounds", "3", expect=(0, 1, 3))
    assert [target["found"].split(".")[0] for target in report()["targets"]] == ["8", "8", "8", "10", "11"]
    assert {sample["status"] for sample in samples()} == {"ok"}
    assert {found["outcome"] for found in rows(metric="outputs")} == {"within-margin"}


def test_the_teams_timing_cache_is_staged_into_a_container(rig):
    options = ["-m", scripted(Path("m.onnx")), "--rounds", "1", *rig.ngc]
    versus("compare", "8.0", "8.5", *options, "--out", "nightly", expect=3)
    (file,) = Path("nightly/caches").glob("m-8.0-*")
    compare("8.0", "8.5", *options, "--timing-cache", file, expect=3)
    assert [entry["models"][0]["refused"] for entry in report()["timing_caches"]] == [False, True]
    assert {sample["status"] for sample in samples()} == {"ok"}


def test_a_model_is_staged_into_a_container_that_is_already_running(rig, inputs):
    options = ["--rounds", "1", *rig.ngc]
    compare("8.0", "8.5", "-m", scripted(Path("m.onnx")), *options, expect=3)
    folder, (late,) = RunFolder.open("run"), load(inputs / "hub_cache/snapshots/main/model.onnx")
    spec = folder.run.spec
    with closing(Bench(Host(spec.placement, None, infer=False), Listener(), Stop())) as bench:
        offers = {target.id: bench.open(target).capabilities for target in spec.targets}
        bench.stage(late, lambda target: read_terms(Options()))
        (case,) = plan(spec, spec.targets, offers, [late])
        assert bench.diagnostic(case.candidate, Diagnostic.VERBOSE, Recorder(folder, folder.run.slots[0].id)).ok


@pytest.mark.network
def test_a_credential_helper_that_is_gone_stops_no_pull_and_no_build(rig, inputs, monkeypatch):
    Path("docker-config").mkdir()
    Path("docker-config/config.json").write_text('{"credsStore": "desktop.exe"}')
    with (
        tempfile.TemporaryDirectory(prefix="rig-", dir="/tmp", ignore_cleanup_errors=True) as folder,
        services.docker_engine(Path(folder), "--log-driver=none"),
    ):
        monkeypatch.setenv("DOCKER_HOST", f"unix://{folder}/sock")
        options = ["--run-in", "docker", "--base-image", f"{rig.registry}/base:1", "--rounds=1"]
        said = compare("ort-1.23", "ort-1.23", "-m", inputs / "plain.onnx", *options, expect=3)
    assert "Pulling" in said
    assert "Building an image" in said
