"""The exported build.sh on a model repository: what it refuses, what it replaces, and which timing caches it uses."""

import json
import os
import shutil
import signal
import subprocess
from pathlib import Path

import onnx
import pytest
from onnx.helper import make_node

from tests.inputs.make_models import model, value, weights
from tests.rigs.services import wait_for
from tests.support.command_line import in_process
from tests.support.exports import BASH, contents, exported, run_script, with_tools
from tests.support.fake_gpus import Machine, on_machine
from tests.support.fake_runtime import files

OLD, NEW = Path("repository/a/1/model.plan"), Path("repository/b/2/model.plan")
REVIEW = f'[[model]]\npath = "a.onnx"\nsave_engine = "{OLD}"\n[[model]]\npath = "b.onnx"\nsave_engine = "{NEW}"\n'


def export_of(keys="", targets=("8.5", "8.6")):
    """Exports a, whose engine is in production, and b, whose folder is still to be made. `keys` are b's."""
    files(*(name for name in "ab" if not Path(f"{name}.onnx").exists()))
    OLD.parent.mkdir(parents=True)
    OLD.write_text("old")
    Path("review.toml").write_text(REVIEW + keys)
    with on_machine(Machine()):
        assert in_process("compare", *targets, "review.toml", "--gpu", "0", "--out", "run") == 0
    assert exported() == 0


def engine(path):
    return json.loads(path.read_text())


def repository():
    return sorted(str(path) for path in Path("repository").rglob("*"))


def test_engines_go_to_their_places_from_their_caches_and_the_export_stays_as_it_is():
    export_of()
    OLD.chmod(0o640)
    before = contents("up")
    _, said = run_script()
    assert [engine(path)["timings"] for path in (OLD, NEW)] == ["timings of a, build 1", "timings of b, build 1"]
    assert OLD.stat().st_mode & 0o777 == 0o640
    assert len(repository()) == 6
    assert contents("up") == before
    assert said.endswith("Built 2 of 2.\n")


def test_it_runs_through_a_link_from_any_folder_of_a_checkout_that_has_moved(monkeypatch):
    Path("checkout").mkdir()
    monkeypatch.chdir("checkout")
    export_of()
    monkeypatch.chdir("..")
    Path("checkout").rename("it's $moved, far")
    Path("link.sh").symlink_to("it's $moved, far/up/build.sh")
    environment = with_tools("it's $moved, far/up", TRTEXEC="./mine")
    Path("programs/trtexec").rename("mine")
    subprocess.run([BASH, "link.sh"], env=environment, check=True)
    assert engine("it's $moved, far" / OLD)["flags"]["--onnx"] == "../a.onnx"


def test_an_engine_that_is_a_link_is_replaced_where_it_points():
    export_of()
    OLD.rename("kept.plan")
    OLD.symlink_to("../../../kept.plan")
    run_script()
    assert OLD.is_symlink()
    assert engine(Path("kept.plan"))


@pytest.mark.parametrize("fault", ["fails", "crashes", "writes nothing", "writes an empty file"])
def test_a_build_that_goes_wrong_leaves_the_old_engine_and_the_others_are_built(fault):
    export_of()
    _, said = run_script(expect=1, DOUBLE_FAULT=f"a:{fault}")
    assert OLD.read_text() == "old"
    assert engine(NEW)
    assert len(repository()) == 6
    assert said.endswith("NOT BUILT: a\n")


def test_a_build_that_fails_leaves_no_empty_version_for_a_server_to_load():
    export_of()
    run_script(expect=1, DOUBLE_FAULT="b:fails")
    assert repository() == ["repository/a", "repository/a/1", str(OLD)]


@pytest.mark.parametrize(
    ("number", "send"), [(signal.SIGINT, os.killpg), (signal.SIGTERM, os.kill), (signal.SIGHUP, os.kill)]
)
def test_an_interruption_ends_the_build_and_leaves_the_old_engine(number, send):
    export_of()
    before = repository()
    with subprocess.Popen(
        [BASH, "up/build.sh"],
        env=with_tools(DOUBLE_FAULT="a:hangs"),
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(number, signal.SIG_DFL),
    ) as script:
        builder = int(script.stdout.readline())
        send(script.pid, number)
        _, said = script.communicate(timeout=20)
    assert script.returncode in (128 + number, -number)
    assert b"a: INTERRUPTED" in said
    assert (OLD.read_text(), repository()) == ("old", before)
    # A process that has closed its pipes may not have been reaped yet. Left alone, this one would run for a minute.
    wait_for(lambda: not Path(f"/proc/{builder}").exists(), "the end of the build", seconds=10)


def assert_is_refused(text, **variables):
    calls, said = run_script(expect=1, **variables)
    assert (calls, OLD.read_text()) == ([], "old")
    assert text in said
    assert said.endswith("Nothing was built.\n")


@pytest.mark.parametrize(
    ("targets", "version", "text"),
    [
        (("8.5", "8.6"), "8.5.3", "is of 8.5.3, and these builds were judged on TensorRT 8.6.3"),
        (("8.5", "8.6"), "8.6.1", "is of 8.6.1"),
        (("8.5", "8.6"), "10.8.0", "is of 10.8.0"),
        (("8.5", "8.6"), "7.2.3", "names no version"),
        (("10.0", "10.1"), "10.10.0", "is of 10.10.0"),
        (("7.1", "7.2"), "8.0.1", "is of 8.0.1"),
    ],
)
def test_another_release_is_refused(targets, version, text):
    export_of(targets=targets)
    assert_is_refused(text, DOUBLE_VERSION=version)


def test_a_release_with_no_banner_is_built_with_a_warning():
    export_of(targets=("7.1", "7.2"))
    assert "NOT CHECKED" in run_script()[1]


def test_a_trtexec_that_was_compiled_with_other_headers_can_be_vouched_for():
    export_of()
    assert_is_refused("set TRTEXEC_VERSION=8.6.3", DOUBLE_VERSION="8.6.1", TRTEXEC_VERSION="8.6.2")
    assert "NOT CHECKED" in run_script(DOUBLE_VERSION="8.6.1", TRTEXEC_VERSION="8.6.3")[1]


def test_an_override_of_tf32_that_was_not_judged_is_set_aside():
    export_of()
    assert "NVIDIA_TF32_OVERRIDE is set aside" in run_script(NVIDIA_TF32_OVERRIDE="0")[1]
    assert "NVIDIA_TF32_OVERRIDE" not in engine(OLD)["environment"]


def test_a_missing_or_broken_trtexec_is_refused():
    export_of()
    assert_is_refused("there is no program /nowhere/trtexec", TRTEXEC="/nowhere/trtexec")
    assert_is_refused("run build.py", TRTEXEC="/nowhere/trtexec")
    Path("broken").write_text("#!/bin/sh\necho 'libnvinfer.so.8: cannot open' >&2; exit 127")
    Path("broken").chmod(0o755)
    assert_is_refused("It says: libnvinfer.so.8: cannot open", TRTEXEC="./broken")


def test_any_changed_or_missing_file_of_the_last_model_is_refused_before_the_first_is_built():
    ends = ([value(name, [4, 64])] for name in "xy")
    proto = model([make_node("MatMul", ["x", "w"], ["y"])], *ends, [weights("w", [64, 64])], opset=11, ir_version=6)
    onnx.save(proto, "b.onnx", save_as_external_data=True, location="b.weights")
    Path("b.so").write_text("plugin")
    Path("b.cache").write_text("TRT-8601-EntropyCalibration2\nx: 3c010a14\n")
    export_of('plugins = "b.so"\nprecision = "int8"\ncalibration = "b.cache"\n')
    for name in ("b.onnx", "b.weights", "b.so", "b.cache"):
        Path(name).rename("aside")
        assert_is_refused(f"there is no file ../{name}")
        Path(name).write_bytes(Path("aside").read_bytes() + b" ")
        assert_is_refused("has changed since it was judged")
        Path("aside").rename(name)
    run_script()


def test_a_place_that_cannot_hold_an_engine_is_refused():
    export_of()
    NEW.mkdir(parents=True)
    assert_is_refused("model.plan is a folder")
    shutil.rmtree("repository/b")
    Path("repository/b").touch()
    assert_is_refused("repository/b is no folder that can be written")


def test_an_argument_builds_nothing():
    export_of()
    assert subprocess.run([BASH, "up/build.sh", "--help"], env=with_tools()).returncode == 2
    assert OLD.read_text() == "old"


@pytest.mark.parametrize(
    ("variables", "why_cold"),
    [
        ({"DOUBLE_GPUS": "T4,T4"}, None),
        ({"DOUBLE_GPUS": "A100,T4", "CUDA_VISIBLE_DEVICES": "GPU-1,GPU-0"}, None),
        ({"DOUBLE_GPUS": "A100,T4", "CUDA_VISIBLE_DEVICES": "1", "CUDA_DEVICE_ORDER": "PCI_BUS_ID"}, None),
        ({"DOUBLE_GPUS": "A100,T4", "CUDA_VISIBLE_DEVICES": "1"}, "nvidia-smi does not tell"),
        ({"DOUBLE_GPUS": ""}, "nvidia-smi does not tell"),
        ({"DOUBLE_GPUS": "A100"}, "it has no timing cache for this GPU, A100"),
    ],
)
def test_a_cache_is_used_only_on_its_model_of_gpu(variables, why_cold):
    export_of()
    _, said = run_script(**variables)
    assert bool(engine(OLD)["timings"]) == (why_cold is None)
    assert why_cold is None or f"a: building cold, since {why_cold}" in said


def test_a_cache_that_has_changed_is_not_used():
    export_of()
    Path("up/caches/a.timing.cache").write_text("version https://git-lfs")
    _, said = run_script()
    assert "a: building cold, since caches/a.timing.cache has changed or gone" in said
    assert [bool(engine(path)["timings"]) for path in (OLD, NEW)] == [False, True]


def test_on_another_gpu_a_model_that_ships_with_a_cache_keeps_one_from_its_good_builds():
    export_of('timing_cache = "warm"\n')
    run_script(expect=1, DOUBLE_GPUS="A100", DOUBLE_FAULT="b:fails")
    for timings in ("", "+more"):
        run_script(DOUBLE_GPUS="A100")
        assert [engine(path)["timings"] for path in (OLD, NEW)] == ["", timings]
