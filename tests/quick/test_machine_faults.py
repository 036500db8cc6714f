"""A neighbour on the GPU or a full disk is the machine's fault, and never the model's."""

import json
from pathlib import Path
from types import SimpleNamespace

import pytest

import versus
from tests.support.beside_healthy import NEW, beside_a_healthy_model
from tests.support.build_counts import models
from tests.support.command_line import in_process
from tests.support.fake_runtime import Behaviour, World, by_side, faked, measure
from tests.support.made_up_runs import model
from tests.support.released import FOLDERS, restore
from tests.support.reviews import compared
from versus.base.errors import MachineError
from versus.config.settings import Settings
from versus.config.spec import Sampling
from versus.measure.engine_files import EngineFiles
from versus.measure.open_target import Task
from versus.measure.wire import Reply
from versus.models.model import EngineFile
from versus.plan.case import Build


@pytest.mark.parametrize("sign", [{"other_gpu_processes": 1}, {"other_gpu_bytes": 9e8}, {"other_gpu_use_share": 0.6}])
def test_a_neighbour_on_the_gpu_is_never_the_models_fault(sign):
    found, rows = beside_a_healthy_model(Behaviour(), Behaviour({"peak_gpu_bytes": 9}, more=sign))
    assert (found["verdict"], rows["peak_gpu_bytes"]["outcome"]) == ("inconclusive", "undecided")
    assert found["verdicts"][0]["code"] == "gpu-not-alone"
    crowded_out = Behaviour(ends=("build", "refused"), says="Cuda Runtime (out of memory)", more=sign)
    with pytest.raises(MachineError, match="something else is using the GPU"):
        beside_a_healthy_model(Behaviour(), crowded_out)


def test_a_resume_reads_the_gpu_memory_again_once_the_neighbour_has_left():
    measure(
        by_side({(NEW, "net"): Behaviour({"peak_gpu_bytes": 9}, more={"other_gpu_bytes": 9e8})}), infer=True, out="run"
    )
    with faked(World()):
        assert in_process("resume", "run") == 0


def test_the_real_run_beside_neighbours_has_no_verdict_on_gpu_memory():
    rows = versus.load_run(FOLDERS["shared-gpu"]).report()["comparisons"]
    assert [(row["outcome"], row["code"]) for row in rows if row["metric"] == "peak_gpu_bytes"] == [
        ("undecided", "beside-neighbour")
    ]


def test_a_full_disk_in_an_old_folder_is_not_the_models_fault():
    path = restore("interrupted-inference") / "samples.jsonl"
    last = json.loads(path.read_text().splitlines()[1])
    full = {"status": "infer-error", "error": "OSError: Not enough free space to write 9 bytes", "details": {}}
    with path.open("a") as file:
        file.writelines(json.dumps(last | full | {"round": number}) + "\n" for number in (2, 3))
    assert "status" not in [row["metric"] for row in versus.load_run("run").report()["comparisons"]]


def test_a_machine_that_fails_after_filling_a_timing_cache_leaves_no_folder_in_the_way():
    def behave(target, name, attempt):
        if name == "a" and attempt > 1:
            return Behaviour(ends=("build", "disk"), says="No space left on device")
        return Behaviour()

    command = ("8.6", "10.8", *models("a"), "--timing-cache", "warm")
    assert compared(World(behave), *command) == 4
    assert not Path("run").exists()
    assert compared(World(), *command) == 0


@pytest.mark.parametrize("where", ["log", "error"])
def test_an_engine_file_that_does_not_fit_into_a_full_gpu_is_not_called_damaged(where):
    reply = Reply(end="raised", stages=["start", "load"], **{where: "Cuda Runtime (out of memory)"})
    target = SimpleNamespace(connection=SimpleNamespace(name="8.6", gpu="0"), describe=lambda _: reply)
    with_engine = model().but(engines={"*": EngineFile(path="net.plan", digest="d")})
    build = Build(id="b", target="8.6", model="net", case="c", settings=Settings(), engine_key="*")
    with pytest.raises(MachineError, match=r"could not load net\.plan"):
        EngineFiles(are_judged=True).as_built(target, Task(build, with_engine, Sampling()))
