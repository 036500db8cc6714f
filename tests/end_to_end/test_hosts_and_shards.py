import subprocess
from pathlib import Path

import docker

from tests.support.command_line import compare, report, rows, samples, versus
from tests.support.scripted_models import scripted


def test_two_engines_one_behind_ssh_run_the_whole_plan_and_copy_models_once(rig, inputs):
    subprocess.run(
        ["docker", "context", "create", "near", "--docker", f"host={rig.docker}"], check=True, capture_output=True
    )
    models = [
        "-m",
        scripted(Path("m.onnx"), {"8.5": {"bytes": 1 << 20}}),
        "-m",
        inputs / "hub_cache/snapshots/main/model.onnx",
    ]
    command = ["compare", "8.0", "8.5", *models, *rig.ngc, "--host", "near", "--host", rig.ssh]
    assert f"Copying m.onnx to {rig.ssh}" in versus(*command, "--out", "run", expect=1)
    assert sorted(found["host"] for found in rows(outcome="regressed")) == ["near", rig.ssh]
    assert f"<br>{rig.ssh}" in Path("run/report.html").read_text()
    assert "Copying" not in versus(*command, "--rounds", "1", expect=3)
    assert not docker.DockerClient(rig.second).api.containers(all=True)


def test_a_host_that_never_answers_bars_a_go(rig, tmp_path):
    compare(
        "8.0",
        "8.5",
        "-m",
        scripted(Path("m.onnx")),
        *rig.ngc,
        "--host",
        rig.docker,
        "--host",
        f"unix://{tmp_path}/off",
        expect=4,
    )
    assert report()["verdict"] == "inconclusive"
    assert rows(host=rig.docker, outcome="within-margin")


def test_shards_join_into_one_verdict_and_never_go_with_one_missing(trt):
    for index in range(3):
        scripted(Path(f"m/{index}.onnx"), {"*": {"bytes": 5000 + index}})
    command = ["compare", *trt("8.0", "8.5"), "-m", "m", "--gate", "size"]
    for index in (1, 2):
        versus(*command, "--shard", f"{index}/2", "--out", index)
    assert [{sample["model"] for sample in samples(name)} for name in "12"] == [{"0", "2"}, {"1"}]
    versus("report", "1", "2", "--out", "run", "--junit", "junit.xml")
    assert len(samples()) == len(samples("1")) + len(samples("2"))
    assert "shard 2/2 not measured" in versus("report", "1", "--out", "alone", expect=3)
    assert "2 times" in versus("report", "1", "1", "--out", "twice", expect=2)
    versus(*command, "--shard", "2/2", "--workspace", "1G", "--rounds", "1", "--out", "other", expect=3)
    assert "differ in their settings" in versus("report", "1", "other", "--out", "mixed", expect=2)
