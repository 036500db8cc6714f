"""`init --record` on TensorRT's Python API: the real TensorRT-RTX, and the double of classic releases."""

import json
import os
import random
import subprocess
import sys
from pathlib import Path

import onnx
import pytest
from onnx.helper import make_node

from tests.inputs import make_faults
from tests.inputs.make_models import model, value
from tests.support.command_line import compare, python_of, samples, versus
from tests.support.compiler import compile_library
from tests.support.recording import record, script, tables
from tests.support.scripted_models import DOUBLES, RELEASES, scripted

HEAD = """\
import tensorrt_rtx as trt
logger = trt.Logger(trt.Logger.WARNING)
builder = trt.Builder(logger)
network = builder.create_network(0)
parser = trt.OnnxParser(network, logger)
config = builder.create_builder_config()
"""
PROFILE = """
profile = builder.create_optimization_profile()
profile.set_shape("x", (1, 8), (2, 8), (4, 8))
config.add_optimization_profile(profile)
"""
PARSE = 'assert parser.parse_from_file("net.onnx")'
BUILD = "plan = builder.build_serialized_network(network, config)\nassert plan is not None\n"


@pytest.fixture
def python():
    """An interpreter that has TensorRT-RTX and nothing of versus, beside a small model with a dynamic batch."""
    nodes = [make_node("Relu", ["x"], ["t"], "first"), make_node("Softmax", ["t"], ["y"], "second")]
    onnx.save(model(nodes, [value("x", ["batch", 8])], [value("y", ["batch", 8])]), "net.onnx")
    if not list(Path(os.environ["VERSUS_CACHE"], "environments").glob("tensorrt-rtx-1.7-*/bin/python")):
        compare("rtx-1.7", "rtx-1.7", "-m", "net.onnx", "--rounds", "1", expect=3)
        Path("run").rename("first")
    return python_of("tensorrt-rtx-1.7")


def build_script(parse=PARSE, before_build="", after_build=""):
    return script("build.py", f"{HEAD}{parse}\n{PROFILE}{before_build}\n{BUILD}{after_build}\n")


def test_a_script_of_the_api_becomes_a_review_that_runs(python):
    make_faults.write_texts(Path())
    record(python, "by_api.py")
    expected = {"name": "net", "path": "net.onnx", "save_engine": "net.plan", "dims": {"batch": "1:4:8"}}
    assert tables() == [expected | {"workspace": "native", "opt_level": 2}]
    assert "# From by_api.py, line 13" in Path("review.toml").read_text()
    compare("rtx-1.7", "rtx-1.7", "review.toml", "--rounds", "1", expect=3)
    assert {sample["details"]["read_back"]["level"] for sample in samples()} == {2}


def test_polygraphy_is_recorded_and_prints_what_it_always_does(python, monkeypatch):
    (packages,) = python.parents[1].glob("lib/python*/site-packages")
    monkeypatch.setenv("PYTHONPATH", str(packages))
    monkeypatch.setenv("POLYGRAPHY_USE_TENSORRT_RTX", "1")
    shapes = ["--trt-min-shapes", "x:[1,8]", "--trt-opt-shapes", "x:[2,8]", "--trt-max-shapes", "x:[8,8]"]
    command = [Path(sys.executable).with_name("polygraphy"), "convert", "net.onnx", "-o", "out/a.engine", *shapes]
    command += ["--builder-optimization-level", "1", "--pool-limit", "workspace:1G"]
    alone = subprocess.run(command, capture_output=True, text=True, check=True)
    Path("out/a.engine").unlink()
    recorded = record(*command)
    assert recorded.stdout.splitlines()[:-1] == alone.stdout.splitlines()[:-1]
    assert recorded.stderr.startswith(alone.stderr + "Wrote 1 model")
    (table,) = tables()
    assert table == {
        "name": "a",
        "path": "net.onnx",
        "save_engine": "out/a.engine",
        "dims": {"batch": "1:2:8"},
        "workspace": "1GiB",
        "opt_level": 1,
        "profiling_verbosity": "detailed",
    }


RANDOM_BUILDS = """
import json, sys
import tensorrt_rtx as trt
from versus.worker import trt_settings

logger, read_back = trt.Logger(trt.Logger.ERROR), {}
for name, lines in json.load(open("builds.json")).items():
    builder = trt.Builder(logger)
    network = builder.create_network(0)
    parser = trt.OnnxParser(network, logger)
    config = builder.create_builder_config()
    exec(lines[0])
    assert parser.parse(open("net.onnx", "rb").read())
    exec("\\n".join(lines[1:]))
    read_back[name] = trt_settings.read(trt, builder, config)
    read_back[name].update(parser_flags=trt_settings.parser_flags(trt, parser))
    read_back[name].update(profiling_verbosity=config.profiling_verbosity.name)
    open(name + ".plan", "wb").write(builder.build_serialized_network(network, config))
json.dump(read_back, open("read_back.json", "w"))
"""


def random_build(rng):
    """The lines of a build with random settings, the first of which comes before parsing, and its profiles."""
    choices = [
        f"config.builder_optimization_level = {rng.randrange(6)}",
        f"config.max_aux_streams = {rng.randrange(4)}",
        f"config.max_num_tactics = {rng.randrange(1, 9)}",
        f"builder.max_threads = {rng.randrange(1, 3)}",
        f"config.set_memory_pool_limit(trt.MemoryPoolType.WORKSPACE, {rng.randrange(1 << 24, 1 << 32)})",
        f"config.set_tactic_sources({rng.choice(['0', '1 << int(trt.TacticSource.JIT_CONVOLUTIONS)'])})",
        f"config.profiling_verbosity = trt.ProfilingVerbosity.{rng.choice(['NONE', 'DETAILED'])}",
        f"config.set_flag(trt.BuilderFlag.{rng.choice(['REFIT', 'SPARSE_WEIGHTS', 'DISABLE_TIMING_CACHE'])})",
        f"config.set_preview_feature(trt.PreviewFeature.ALIASED_PLUGIN_IO_10_03, {rng.random() < 0.5})",
        "config.num_compute_capabilities = 1; config.set_compute_capability(trt.ComputeCapability.SM86, 0)",
    ]
    lines = [rng.choice(["", "parser.clear_flag(trt.OnnxParserFlag.NATIVE_INSTANCENORM)"])]
    lines += [line for line in choices if rng.random() < 0.5]
    profiles = [[[size, 8] for size in sorted(rng.sample(range(1, 64), 3))] for _ in range(rng.randrange(1, 3))]
    for shapes in profiles:
        lines.append(f"profile = builder.create_optimization_profile(); profile.set_shape('x', *{shapes})")
        lines.append("config.add_optimization_profile(profile)")
    return lines, profiles


def test_random_settings_read_back_the_same_in_the_build_and_in_its_review(python, monkeypatch):
    rng = random.Random(20)
    builds = {f"m{number}": random_build(rng) for number in range(12)}
    Path("builds.json").write_text(json.dumps({name: lines for name, (lines, _) in builds.items()}))
    record(python, script("build.py", RANDOM_BUILDS), env=os.environ | {"PYTHONPATH": str(DOUBLES.parents[1])})
    assert not [table for table in tables() if "not_carried" in table]
    compare("rtx-1.7", "rtx-1.7", "review.toml", "--rounds", "1", expect=3)

    in_the_review = {sample["model"]: sample["details"]["read_back"] for sample in samples()}
    models = {stored["name"]: stored for stored in json.loads(Path("run/run.json").read_text())["models"]}
    for name, expected in json.loads(Path("read_back.json").read_text()).items():
        actual = {"profiling_verbosity": "LAYER_NAMES_ONLY"} | in_the_review[name]
        actual["flags"] = dict.fromkeys(expected["flags"], False) | actual["flags"]
        assert {key: actual[key] for key in expected} == expected, builds[name][0]
        assert [profile["x"]["shapes"] for profile in models[name]["profiles"].values()] == builds[name][1]
    assert len(in_the_review) == len(builds)


def test_a_model_that_is_only_in_memory_or_in_a_temporary_file_is_saved_beside_the_review(python):
    original = Path("net.onnx").read_bytes()
    Path("net.onnx").unlink()
    temporary = f"open('t.onnx', 'wb').write({original!r}); parser.parse_from_file('t.onnx'); open('t.onnx', 'w')"
    for parse in (f"assert parser.parse({original!r})", temporary):
        assert "no file holds the model" in record(python, build_script(parse)).stderr
        assert Path(tables()[0]["path"]).read_bytes() == original
        versus("compare", "rtx-1.6", "rtx-1.7", "review.toml", "--dry-run")
        Path(tables()[0]["path"]).unlink()
        Path("review.toml").unlink()


def test_bytes_are_matched_to_their_file_outside_the_working_folder(python, tmp_path_factory):
    elsewhere = Path("net.onnx").rename(tmp_path_factory.mktemp("elsewhere") / "net.onnx")
    record(python, build_script(f"import pathlib; parser.parse(model=pathlib.Path({str(elsewhere)!r}).read_bytes())"))
    assert Path(tables()[0]["path"]).resolve() == elsewhere


@pytest.mark.parametrize(
    ("edit", "named"),
    [
        ("network.mark_output(network.get_layer(0).get_output(0))", "outputs changed after parsing, to y, t"),
        ("network.add_identity(network.get_input(0))", "layers added after parsing (1)"),
        ("network.get_output(0).name = 'scores'", "outputs changed after parsing, to scores"),
        (
            "relu = network.get_layer(0); relu.__class__ = trt.IActivationLayer; relu.type = trt.ActivationType.TANH",
            "IActivationLayer.type after parsing",
        ),
        ("config.set_memory_pool_limit(trt.MemoryPoolType.TACTIC_SHARED_MEMORY, 1 << 16)", "TACTIC_SHARED_MEMORY"),
    ],
)
def test_what_a_review_cannot_do_is_not_carried(python, edit, named):
    said = record(python, build_script(before_build=edit)).stderr
    assert any(named in part for part in tables()[0]["not_carried"])
    assert "NOT CARRIED OVER" in said


def test_an_input_whose_batch_is_fixed_in_the_network_keeps_that_size(python):
    record(python, script("build.py", f"{HEAD}{PARSE}\nnetwork.get_input(0).shape = (3, 8)\n{BUILD}"))
    assert tables()[0]["dims"] == {"batch": 3}
    assert "not_carried" not in tables()[0]


def test_a_network_with_no_onnx_file_is_named_and_the_status_stays(python):
    by_hand = (
        "x = network.add_input('x', trt.float32, (1, 8)); network.mark_output(network.add_identity(x).get_output(0))"
    )
    said = record(python, script("build.py", f"{HEAD}{by_hand}\n{BUILD}")).stderr
    assert "build.py, line 8: its network was made layer by layer" in said
    assert not Path("review.toml").exists()


def test_a_child_process_is_recorded_beside_the_teams_own_sitecustomize(python):
    script("theirs/sitecustomize.py", "import builtins\nbuiltins.THEIRS = True\n")
    build_script(after_build="import sitecustomize, sys\nassert THEIRS and 'theirs' in sitecustomize.__file__")
    script(
        "Makefile",
        f"all:\n\t{python} -c 'import subprocess, sys; subprocess.check_call([sys.executable, \"build.py\"])'\n",
    )
    record("make", env=os.environ | {"PYTHONPATH": "theirs"})
    assert len(tables()) == 1


def test_only_variables_that_change_a_build_are_kept(python):
    variables = {"NVIDIA_TF32_OVERRIDE": "0", "__LUNOWUD": "-x", "NVIDIA_API_KEY": "hunter2", "NV_LIB_PACKAGE": "a"}
    record(python, build_script(), env=os.environ | variables)
    assert (tables()[0]["tf32"], tables()[0]["not_carried"]) == (False, ["__LUNOWUD=-x"])
    assert "hunter2" not in Path("review.toml").read_text()


def test_a_plugin_library_is_found_among_all_that_are_loaded(python):
    for name, code in (("plugin", "void *getCreators(int *n) { *n = 0; return 0; }"), ("other", "int f;")):
        compile_library(f"lib{name}.so", code)
    record(
        python, build_script(before_build="import ctypes; ctypes.CDLL('./libplugin.so'); ctypes.CDLL('./libother.so')")
    )
    assert tables()[0]["plugins"] == ["libplugin.so"]


@pytest.mark.parametrize("hides", ["PYTHONPATH=. {python} build.py", "{python} -I build.py"])
def test_a_python_that_hides_from_the_recorder_is_named(python, hides):
    build_script(after_build="import time; time.sleep(0.3)")
    said = record("sh", "-c", hides.format(python=python)).stderr
    assert "PYTHONPATH=.:$PYTHONPATH" in said


def test_a_fault_of_the_recorder_is_reported_and_the_build_goes_on(python):
    breaks = "import versus_worker.recording.builder_config as ours; ours.settings_of = None"
    said = record(python, build_script(before_build=breaks, after_build="open('net.plan', 'wb').write(plan)")).stderr
    assert "the recorder failed before build_serialized_network" in said
    assert Path("net.plan").stat().st_size


def test_a_build_that_kills_its_process_is_still_recorded(python):
    kills = """
class Monitor(trt.IProgressMonitor):
    def phase_start(self, *_):
        import os; os._exit(7)
config.progress_monitor = monitor = Monitor()"""
    said = record(python, build_script(before_build=kills), expect=7).stderr
    assert "this build did not give an engine" in said
    assert tables()[0]["path"] == "net.onnx"


CLASSIC = """
import os
import tensorrt as trt

logger = trt.Logger(trt.Logger.WARNING)
builder = trt.Builder(logger)
network = builder.create_network(1 << int(trt.NetworkDefinitionCreationFlag.EXPLICIT_BATCH))
parser = trt.OnnxParser(network, logger)
with open("models/net.onnx", "rb") as file:
    assert parser.parse(file.read())
config = builder.create_builder_config()
profile = builder.create_optimization_profile()
profile.set_shape("x", (1, 8), (2, 8), (4, 8))
config.add_optimization_profile(profile)
config.set_flag(trt.BuilderFlag.FP16)
config.set_flag(trt.BuilderFlag.INT8)
if os.environ.get("OBEY"):
    config.set_flag(trt.BuilderFlag.OBEY_PRECISION_CONSTRAINTS)
config.set_preview_feature(trt.PreviewFeature.FASTER_DYNAMIC_SHAPES_0805, False)
network.get_layer(1).precision = trt.DataType.FLOAT
network.get_layer(1).set_output_type(0, trt.DataType.FLOAT)
network.get_input(0).dtype = trt.DataType.HALF

class Calibrator(trt.IInt8EntropyCalibrator2):
    def read_calibration_cache(self):
        return b"TRT-8503-EntropyCalibration2\\nx: 3c010a14\\n"

    def write_calibration_cache(self, cache):
        pass

config.int8_calibrator = Calibrator()
cache = config.create_timing_cache(b"")
config.set_timing_cache(cache, False)
plan = builder.build_serialized_network(network, config)
os.makedirs("repository/net/1", exist_ok=True)
open("repository/net/1/model.plan", "wb").write(plan)
open("timing.cache", "wb").write(cache.serialize())
"""


def record_classic(python, text=CLASSIC, **variables):
    scripted(Path("models/net.onnx"), node_names=["first", "second"])
    double = {"PYTHONPATH": str(DOUBLES), "DOUBLE_VERSION": RELEASES["8.5"][0], "DOUBLE_DRIVER_READY": "1"}
    return record(python, script("build.py", text), env=os.environ | double | variables).stderr


def assert_all_of_the_classic_build_is_carried():
    (table,) = tables()
    assert Path(table.pop("calibration")).read_bytes().startswith(b"TRT-8503-EntropyCalibration2")
    assert table == {
        "name": "net",
        "path": "models/net.onnx",
        "save_engine": "repository/net/1/model.plan",
        "dims": {"batch": "1:2:4"},
        "workspace": "native",
        "precision": "fp16+int8",
        "input_format": "fp16:chw",
        "layer_precision": {"second": "fp32"},
        "layer_output_type": {"second": "fp32"},
        "precision_constraints": "obey",
        "preview": "-FASTER_DYNAMIC_SHAPES_0805",
        "timing_cache": "timing.cache",
    }


def test_precisions_pins_formats_calibration_and_the_timing_cache_are_carried(trt):
    record_classic(sys.executable, OBEY="1")
    assert_all_of_the_classic_build_is_carried()
    compare(*trt("8.5", "8.6"), "review.toml", "--rounds", "1", expect=3)
    assert all(sample["details"]["read_back"]["layer_precision"] == {"second": "fp32"} for sample in samples())


TWO_ENGINES = """
engines = {"a.plan": builder.build_engine(network, config)}
config.set_flag(trt.BuilderFlag.FP16)
config.profiling_verbosity = trt.ProfilingVerbosity.DETAILED
engines["b.plan"] = builder.build_engine(network, config)
for name, engine in engines.items():
    open(name, "wb").write(engine.serialize())
"""


def test_an_engine_that_is_saved_after_a_later_build_keeps_its_own_place():
    record_classic(sys.executable, text=CLASSIC.partition("config.set_flag")[0] + TWO_ENGINES)
    assert {table.get("save_engine"): table.get("precision") for table in tables()} == {
        "a.plan": None,
        "b.plan": "fp16",
    }


def test_build_cuda_engine_is_named_with_what_to_copy():
    old_api = "trt.Builder.build_cuda_engine(builder, network)\n"
    Path("old").mkdir()
    Path("old/surfaces").symlink_to(DOUBLES / "surfaces")
    Path("old/tensorrt.py").write_text(
        (DOUBLES / "tensorrt.py").read_text() + "\nBuilder.build_cuda_engine = lambda self, network: None\n"
    )
    text = CLASSIC.partition("config.set_flag")[0] + old_api + "builder.build_engine(network, config)\n"
    said = record_classic(sys.executable, text=text, PYTHONPATH=f"{Path('old').absolute()}:{DOUBLES}")
    assert "it builds with build_cuda_engine" in " ".join(said.split()) and len(tables()) == 1


def test_python_3_6_is_recorded_alike(rig):
    record_classic(rig.python36, OBEY="1")
    assert_all_of_the_classic_build_is_carried()


def test_pins_that_no_flag_makes_binding_are_left_out():
    assert "no effect without precision constraints" in record_classic(sys.executable)
    assert "layer_precision" not in tables()[0]
