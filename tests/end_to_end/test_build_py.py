"""The exported build.py, run on the double of TensorRT: where engines go, what is refused, caches and failures."""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import onnx
import pytest

from tests.support.command_line import compare
from tests.support.compiler import compile_library
from tests.support.exports import contents, exported, manifest
from tests.support.nasty_text import NASTY
from tests.support.python_scripts import run_build_py, spied_double, take_builds
from tests.support.reviews import review_with
from tests.support.scripted_models import double, scripted

pytestmark = pytest.mark.slow
PLACE = Path("repository/a/1/model.plan")


def export_of(*tables, release="8.6", expect=0):
    """Compares a release with itself, exports that to `up`, and returns the release's target."""
    target = spied_double(release)
    review_with(*tables)
    compare(target, target, "review.toml", "--gate", "interface", "--rounds", "1", expect=expect)
    assert exported() == expect
    take_builds()
    return target


def table(name, behaviour=None, **keys):
    return {"path": str(scripted(Path(f"{name}.onnx"), {"*": behaviour or {}})), **keys}


def put_old_engine():
    PLACE.parent.mkdir(parents=True)
    PLACE.write_text("the old engine")


def test_a_checkout_that_has_moved_builds_from_any_folder_and_only_the_engines_are_new(monkeypatch):
    Path("checkout").mkdir()
    monkeypatch.chdir("checkout")
    export_of(table("a", save_engine=str(PLACE)), table("b"))
    monkeypatch.chdir("..")
    Path("checkout").rename("moved é")
    before = contents("moved é")
    assert "/checkout" not in Path("moved é/up/build.py").read_text()

    target = spied_double("8.6")
    run_build_py(target, "b", folder="moved é/up")
    assert set(contents("moved é")) - set(before) == {Path("moved é/up/built/b.engine")}
    take_builds()
    run_build_py(target, folder="moved é/up")
    after = contents("moved é")
    assert set(after) - set(before) == {Path("moved é/up/built/b.engine"), "moved é" / PLACE}
    assert before.items() < after.items()
    first, second = take_builds()
    assert first["process"] == second["process"]


def test_an_engine_that_is_a_link_stays_one_and_keeps_its_mode():
    target = export_of(table("a", save_engine=str(PLACE)))
    put_old_engine()
    PLACE.rename("stored.plan").chmod(0o640)
    PLACE.symlink_to(Path("stored.plan").absolute())
    run_build_py(target)
    assert PLACE.is_symlink() and json.loads(PLACE.read_text())
    assert PLACE.stat().st_mode & 0o777 == 0o640


@pytest.mark.usefixtures("gpu_library")
def test_any_changed_file_or_another_release_is_refused_before_anything_is_built(trt):
    Path("b.cache").write_text("TRT-8601-EntropyCalibration2\nx: 3c010a14\n")
    proto = onnx.load(scripted(Path("b.onnx"), token_ids=True))
    onnx.save(proto, "b.onnx", save_as_external_data=True, location="b.data")
    keys = {
        "precision": "int8",
        "calibration": "b.cache",
        "plugins": {"*": [compile_library("b.so", "int frobnicate;")]},
    }
    target = export_of(table("a"), {"path": "b.onnx", **keys})
    for name in ("b.onnx", "b.data", "b.so", "b.cache"):
        judged = Path(name).read_bytes()
        Path(name).write_bytes(judged + b"\n")
        said = run_build_py(target, expect=1)
        assert f"../{name.replace('data', 'onnx')}" in said and "has changed since it was judged" in said
        Path(name).unlink()
        assert f"../{name} cannot be read" in run_build_py(target, expect=1)
        Path(name).write_bytes(judged)
    said = run_build_py(trt("8.5")[0], expect=1)
    assert "this is TensorRT 8.5.3.1, and the builds were judged on 8.6.3" in said
    assert "cannot load TensorRT" in run_build_py(sys.executable, expect=1)
    assert not Path("up/built").exists()

    run_build_py(target)
    without_plugin, with_plugin = take_builds()
    assert without_plugin["process"] != with_plugin["process"]


@pytest.mark.parametrize("release", ["7.0", "10.8"])
def test_a_crash_costs_one_model_and_leaves_its_engine(release):
    counter = Path("counter").absolute()
    counter.write_text("later")
    crashing = table("a", {"signal": signal.SIGSEGV, "counter": str(counter)}, save_engine=str(PLACE))
    target = export_of(table("before"), crashing, table("after"), release=release)
    counter.write_text("x")
    put_old_engine()
    said = run_build_py(target, expect=1)
    assert "a: FAILED: TensorRT's process was ended by SIGSEGV" in said and "FAILED, 1 of 3: a" in said
    assert contents("repository") == {PLACE: b"the old engine"}
    assert sorted(os.listdir("up/built")) == ["after.engine", "before.engine"]


def test_a_place_that_cannot_be_written_is_named_and_costs_no_build():
    target = export_of(table("a", save_engine=str(PLACE)))
    Path("repository").write_text("a file")
    assert f"cannot write ../{PLACE}" in run_build_py(target, expect=1)
    assert not take_builds()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_build_ends_and_leaves_the_old_engine(number):
    target = export_of(table("a", {"seconds": 1}, save_engine=str(PLACE)))
    put_old_engine()
    with subprocess.Popen([target.removeprefix("python:"), "up/build.py"]) as process:
        while process.poll() is None and not Path("builds.jsonl").exists():
            time.sleep(0.01)
        process.send_signal(number)
    assert process.returncode == 128 + number
    assert contents("repository") == {PLACE: b"the old engine"}
    assert not Path("/proc", str(take_builds()[0]["process"])).exists()


@pytest.mark.usefixtures("gpu")
def test_a_timing_cache_is_used_where_it_fits_and_is_never_changed():
    keys = {"timing_cache": "warm", "builder_flag": "+ERROR_ON_TIMING_CACHE_MISS"}
    target = export_of(table("a", {"timed_layers": ["conv"]}, **keys), release="10.8")
    caches = contents("up/caches")
    said = run_build_py(target)
    assert "100% of the layers were in" in said and "cold" not in said
    assert "ERROR_ON_TIMING_CACHE_MISS" in take_builds()[0]["given"]["flags"]

    said = run_build_py(double(Path().absolute(), "10.8", machine="another-gpu"))
    assert "built cold, since TensorRT did not take its timing cache" in said
    assert "is for Fake T4, and this machine has no GPU" in run_build_py(target, variables={"LD_LIBRARY_PATH": ""})
    assert contents("up/caches") == caches

    (path,) = caches
    path.write_bytes(caches[path][:-1])
    assert "building cold, since caches/" in run_build_py(target)


def test_cautions_and_what_was_left_out_are_said():
    target = export_of(table("a", not_carried=["a DLA core"]), table("b", {"error": "No."}), expect=3)
    said = run_build_py(target)
    assert "a: NOT CARRIED OVER, and not tested: a DLA core" in said and "UNDECIDED: b: " in said
    assert "UNDECIDED: b: " in run_build_py(target, "a", "b", expect=2)
    assert "there is no model called c\n  the models are: a" in run_build_py(target, "c", expect=2)


def test_names_stay_text_even_in_an_ascii_locale():
    names = ["--verbose", 'it\'s """so"""\\', "a\nb", "é模型 %s {0} {{ 1 }} {% raw %}", NASTY]
    layer = "é \"'\n{}%\\"
    path = scripted(Path("é '{}%.onnx"), node_names=[layer])
    keys = {"path": str(path), "precision": "fp16", "layer_precision": {layer: "fp32"}, "not_carried": [NASTY]}
    target = export_of(*({"name": name, "save_engine": f"e/é{at}\n.plan", **keys} for at, name in enumerate(names)))
    ascii_only = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    for entry in manifest()["models"]:
        said = run_build_py(target, entry["name"])
        (build,) = take_builds()
        assert build["given"]["layers"][0]["precision"] == "DataType.FLOAT"
        assert "\x1b" not in said and Path("up", entry["engine_path"]).is_file()
    assert "é模型 %s {0} {{ 1 }} {% raw %}: wrote" in run_build_py(target, names[3], variables=ascii_only)


def test_a_long_list_of_pins_has_a_line_for_each():
    layers = [f"/block.{block}/layer_norm/Pow" for block in range(100)]
    path = scripted(Path("a.onnx"), node_names=layers)
    export_of({"path": str(path), "precision": "fp16", "layer_precision": dict.fromkeys(layers, "fp32")})
    lines = [line.strip() for line in Path("up/build.py").read_text().splitlines()]
    assert all(f'"{layer}": "fp32",' in lines for layer in layers)
    assert os.access("up/build.py", os.X_OK)
