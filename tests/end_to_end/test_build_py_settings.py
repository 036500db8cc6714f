"""Random settings go through the worker and through the exported build.py, and the builder must get the same."""

import random
from pathlib import Path

import onnx
import pytest
from onnx.helper import make_node

from tests.inputs.make_models import model, value, weights
from tests.support.command_line import in_process, python_of, versus
from tests.support.exports import exported, manifest
from tests.support.option_samples import SAMPLES
from tests.support.python_scripts import run_build_py, spied_double, spied_rtx, take_builds
from tests.support.reviews import plan_of, review_with
from tests.support.scripted_models import RELEASES, scripted
from versus.base.errors import InputError
from versus.config.options import OPTIONS
from versus.config.setting_rows import Setting

pytestmark = pytest.mark.slow
LAYERS = ["a.0/Pow", "b:1 $x", "attention", "shape"]
KEYS = sorted({key for key, option in OPTIONS.items() if isinstance(option, Setting)} | {"tf32", "calibration"})
SHAPES = [{}, {"dims": {"batch": "1:2:8"}}, {"profiles": {"a": {"dims": {"batch": 1}}, "b": {"dims": {"batch": 9}}}}]


def random_table(chance, path, release, samples=SAMPLES):
    """A model's table with about half of the settings that the release takes together."""
    table = {"path": str(path), **chance.choice(SHAPES)}
    for key in chance.sample(KEYS, len(KEYS) // 2):
        larger = table | {key: chance.choice(samples[key])}
        review_with(larger)
        try:
            is_supported = not any(case.unsupported for case in plan_of(release, release, "review.toml").cases)
        except InputError:
            continue
        if is_supported:
            table = larger
    return table


def by_model(builds):
    """What the builder was last given for each model, which is known by the shape of its input."""
    return {build["given"]["inputs"][0]["shape"]: build["given"] for build in builds}


def check_that_the_builder_gets_the_same(target, tables):
    review_with(*tables)
    options = ["--gate", "interface", "--rounds", "1", "--keep-engines", "--out", "run"]
    versus("compare", target, target, "review.toml", *options)
    measured = by_model(take_builds())
    exported()
    run_build_py(target, variables={"NVIDIA_TF32_OVERRIDE": "1"})
    built = by_model(take_builds())
    assert len(built) == len(manifest()["models"]) == len(tables)
    assert built == {shape: measured[shape] for shape in built}


@pytest.mark.parametrize("release", RELEASES)
def test_the_double_is_given_the_same(release, monkeypatch):
    chance = random.Random(release)
    Path("net.cache").write_text("TRT-8601-EntropyCalibration2\nx: 3c010a14\n")
    monkeypatch.setenv("NVIDIA_TF32_OVERRIDE", "0")
    tables = []
    for number in range(3):
        layers = LAYERS if release in ("10.16", "11.4") else LAYERS[:2]
        path = scripted(Path(f"m{number}.onnx"), node_names=layers, item=(8 + number,))
        tables.append(random_table(chance, path, release) | {"decomposable_attention": "attention" in layers})
    check_that_the_builder_gets_the_same(spied_double(release), tables)


def test_int8_scales_and_the_empty_profile_of_a_selection_are_given_the_same():
    Path("net.cache").write_text("TRT-8601-EntropyCalibration2\nx: 3c010a14\n")
    tables = []
    for number, keys in enumerate([{"calibration": "net.cache"}, {}]):
        path = scripted(Path(f"m{number}.onnx"), node_names=LAYERS[:2], item=(8 + number,))
        tables.append({"path": str(path), "precision": "int8", **keys})
    ends = [value("image", [1, 3, 16, 16])], [value("y", [4, "found"], onnx.TensorProto.INT64)]
    onnx.save(model([make_node("NonZero", ["image"], ["y"])], *ends), "selection.onnx")
    check_that_the_builder_gets_the_same(spied_double("8.6"), [*tables, {"path": "selection.onnx"}])
    script = Path("up/build.py").read_text()
    assert all(f'"{key}": ' in script for key in ("calibration", "makes_up_ranges", "needs_profile"))


@pytest.mark.usefixtures("gpu")
def test_a_batch_size_is_given_the_same():
    table = {"path": str(scripted(Path("m.onnx"))), "infer": True, "batch": 4}
    check_that_the_builder_gets_the_same(spied_double("8.6"), [table])
    assert "[[4, 8], [4, 8], [4, 8]]" in Path("up/build.py").read_text()


@pytest.mark.network
def test_real_rtx_is_given_the_same_and_makes_the_same_engines():
    chance, tables = random.Random(0), []
    # The real builder has no CHW4 for a matrix, and needs a GPU to make this model refittable.
    samples = SAMPLES | {"output_format": ["fp32:chw"], "builder_flag": ["+SPARSE_WEIGHTS,+DIRECT_IO"]}
    for number in range(5):
        width = 16 + 8 * number
        ends = ([value(name, ["batch", width])] for name in "xy")
        nodes = [make_node("Mul", ["x", "w"], ["t"], LAYERS[0]), make_node("Relu", ["t"], ["y"], LAYERS[1])]
        path = Path(f"m{number}.onnx")
        proto = model(nodes, *ends, [weights("w", [width])])
        onnx.save(proto, path, save_as_external_data=True, location=f"m{number}.data", size_threshold=0)
        tables.append(random_table(chance, path, "rtx-1.7", samples))
    in_process("compare", "rtx-1.7", "rtx-1.7", "-m", "m0.onnx", "--rounds", "1", "--out", "installing")
    check_that_the_builder_gets_the_same(spied_rtx(python_of("tensorrt-rtx-1.7")), tables)
    for entry in manifest()["models"]:
        kept = Path("up", entry["measured"][0]["engine"]["path"])
        assert Path("up", entry["engine_path"]).read_bytes() == kept.read_bytes()
