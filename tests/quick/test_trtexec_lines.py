"""The trtexec lines of a ticket, held against what each release's source says of its flags."""

import shlex
import zipfile
from pathlib import Path

import numpy as np
import pytest

from tests.support.command_line import in_process
from tests.support.fake_runtime import Behaviour, by_side
from tests.support.made_up_runs import model, planned
from tests.support.reviews import compared
from tests.support.scripted_models import EXTERNAL, scripted
from versus.config.settings import Settings
from versus.models.model import Plugin, Sizes
from versus.models.tensors import Input
from versus.plan.case import builds_of
from versus.plan.side import Side
from versus.plan.workloads import Workload
from versus.report.trtexec import InferenceSetup, trtexec_line
from versus.targets.capabilities import expected
from versus.targets.names import read_target
from versus.targets.target import numbers

RELEASES = ["7.0", "7.1", "7.2", "8.0", "8.2", "8.4", "8.5", "8.6", "9.0", "9.1", "9.2", "9.3"]
RELEASES += [*(f"10.{minor}" for minor in range(17)), "11.0", "11.1"]
# From samples/common/sampleOptions.cpp in NVIDIA/TensorRT's release branches: the first release that takes each word,
# and the first in which it is refused or does nothing. Those with no dashes go with --preview and --tacticSources.
WORDS = {
    ("7.0", "8.2"): "--explicitBatch",
    ("7.0", "10"): "--buildOnly --minTiming --workspace",
    ("7.0", "11"): "--calib --fp16 --int8 --useCudaGraph --useSpinWait",
    ("7.0", None): "--onnx --minShapes --optShapes --maxShapes --shapes --loadInputs --plugins --avgTiming "
    "--allowGPUFallback --dumpProfile --verbose --inputIOFormats --outputIOFormats",
    ("7.1", "11"): "--optShapesCalib",
    ("9.0", "10"): "--nativeInstanceNorm",
    ("10.14", None): "--decomposableAttentions",
    ("7.1", None): "--noBuilderCache --noTF32",
    ("7.2", "8"): "cublas cublasLt",
    ("7.2", "11"): "--noDataTransfers --separateProfileRun",
    ("7.2", None): "--refit --tacticSources",
    ("8.0", "11"): "CUBLAS CUBLAS_LT CUDNN",
    ("8.0", None): "--sparsity --timingCacheFile",
    ("8.2", "11"): "--precisionConstraints",
    ("8.2", None): "--directIO --profilingVerbosity",
    ("8.4", "11"): "--layerPrecisions --layerOutputTypes",
    ("8.4", None): "--memPoolSize EDGE_MASK_CONVOLUTIONS",
    ("8.5", "10"): "--heuristic fasterDynamicShapes0805 disableExternalTacticSourcesForCore0805",
    ("8.5", None): "--preview JIT_CONVOLUTIONS",
    ("8.6", "11"): "--fp8 profileSharing0806",
    ("8.6", None): "--builderOptimizationLevel --staticPlugins --dynamicPlugins --excludeLeanRuntime --skipInference "
    "--versionCompatible --maxAuxStreams --hardwareCompatibilityLevel",
    ("9.0", "11"): "--bf16",
    ("9.0", None): "--errorOnTimingCacheMiss --noCompilationCache --profile --useProfile --stronglyTyped",
    ("10.0", None): "--allowWeightStreaming --stripWeights --pluginInstanceNorm",
    ("10.11", None): "--uint8AsymmetricQuantizationDLA",
    ("10.15", None): "--enablePluginOverride",
    ("10.16", None): "--reportCapabilityDLA --adjustForDLA",
    ("10.1", "11"): "--int4",
    ("10.3", None): "aliasedPluginIO1003",
    ("10.4", None): "--maxTactics",
    ("10.8", None): "--tilingOptimizationLevel",
    ("10.6", None): "--monitorMemory",
    ("10.10", None): "runtimeActivationResize",
    ("10.12", None): "--distributiveIndependence",
    ("10.16", "11"): "multiDeviceRuntime",
    ("11.0", None): "--noCudaGraph",
}


def words_of(release):
    return {
        word
        for (first, gone), words in WORDS.items()
        for word in words.split()
        if numbers(first) <= numbers(release) < numbers(gone or "99")
    }


def sizes(low, best, high, **others):
    return Sizes(shapes=([low, 8], [best, 8], [high, 8]), **others)


def net_with(profiles, fixed=()):
    names = next(iter(profiles.values()))
    inputs = [Input(name=name, dtype="float32", dims=[1 if name in fixed else "n", 8]) for name in names]
    return model(inputs=inputs).but(profiles=profiles)


def line_for(release, inference=None, net=None, **settings):
    target, net = read_target(release, as_wheels=True), net or model()
    build = Side.of(target, expected(target), Settings(**settings)).build(net)
    return trtexec_line(build, net, expected(target), "a.onnx", ["a.so", "b.so"], inference)


def flags_in(line):
    return dict(word.partition("=")[::2] for word in shlex.split(line, comments=True)[1:])


@pytest.mark.parametrize("release", RELEASES)
def test_every_word_of_a_line_is_one_that_its_release_takes(release):
    offers = expected(read_target(release, as_wheels=True))
    net = net_with({"a": {"x": sizes(1, 2, 4)}, "b": {"x": sizes(5, 6, 8, run=[7, 8])}}).but(
        calibration={"path": "a.cache", "digest": ""},
        plugins=[Plugin(path="", digest="", target="*", waits_to_be_asked=each) for each in (False, True)],
    )
    asked = [{kind: {name: not on}} for kind, names in offers.switches.items() for name, on in names.items()]
    asked += [{"precision": each} for each in ("best", "fp8")]
    asked.append({"workspace": 1 << 30, "level": 1, "threads": 2, "warm_cache": True})
    asked.append({"layer_precision": {"a": "fp32"}, "layer_output_type": {"a": "fp32"}, "strongly_typed": False})
    asked.append({"strongly_typed": True, "input_format": "fp16:chw", "output_format": "fp16:hwc8", "aux_streams": 0})
    asked.append({"hardware_compatibility": "AMPERE_PLUS", "profiling_verbosity": "DETAILED"})
    asked.append({"decomposable_attention": True})
    asked.append({"max_tactics": 2, "tiling_level": "FULL", "avg_timing": 8})
    runs = [
        None,
        *(InferenceSetup(workload=Workload("b", in_a_graph=each), files={"x": "x.bin"}) for each in (False, True)),
    ]
    written = set()
    for flags in (flags_in(line_for(release, run, net, **settings)) for settings in asked for run in runs):
        written |= {*flags, *(flags[flag][1:] for flag in ("--preview", "--tacticSources") if flag in flags)}
    assert {"--loadInputs", "--shapes"} < written <= words_of(release)


@pytest.mark.parametrize(
    ("release", "inference", "flags"),
    [
        ("7.2", None, "--explicitBatch --workspace=4096 --minTiming=2 --avgTiming=1 --buildOnly"),
        (
            "8.5",
            None,
            "--memPoolSize=workspace:4096 --preview=+disableExternalTacticSourcesForCore0805 --avgTiming=1 --buildOnly",
        ),
        (
            "10.8",
            InferenceSetup(),
            "--memPoolSize=workspace:4096 --builderOptimizationLevel=0 --avgTiming=1 --noDataTransfers --useSpinWait "
            "--dumpProfile --separateProfileRun",
        ),
        (
            "11.4",
            InferenceSetup(),
            "--memPoolSize=workspace:4096 --builderOptimizationLevel=0 --avgTiming=1 --noCudaGraph --dumpProfile",
        ),
    ],
)
def test_trtexec_lines_are_in_each_releases_own_flags(release, inference, flags):
    run = planned([release, "8.6"], opt_level=["0"], preview=[EXTERNAL])
    build, offers = builds_of(run.slots[0].pairings)[0], run.environment(release).capabilities
    line = trtexec_line(build, run.models[0], offers, "a.onnx", [], inference)
    assert line == f"trtexec --onnx=a.onnx {flags} --verbose"


@pytest.mark.parametrize(
    ("release", "plain", "in_a_graph"),
    [
        ("10.16", [], ["--useCudaGraph"]),
        ("11.0", ["--noCudaGraph"], []),
        ("rtx-1.7", ["--rtxCudaGraphStrategy=disable"], ["--rtxCudaGraphStrategy=wholeGraph"]),
    ],
)
def test_a_line_has_a_cuda_graph_only_if_the_figure_had(release, plain, in_a_graph):
    lines = [line_for(release, InferenceSetup(workload=Workload(in_a_graph=each))).split() for each in (False, True)]
    assert [[word for word in words if "Graph" in word] for words in lines] == [plain, in_a_graph]


def test_the_shapes_to_run_name_every_dynamic_input():
    profile = {"x": sizes(1, 2, 4, run=[3, 8]), "y": sizes(1, 2, 4), "z": sizes(1, 1, 1)}
    net = net_with({"": profile}, fixed=["z"])
    assert flags_in(line_for("8.5", InferenceSetup(), net))["--shapes"] == "x:3x8,y:2x8"
    assert (
        flags_in(line_for("8.5", InferenceSetup(shapes={"x": [4, 8], "z": [1, 8]}), net))["--shapes"] == "x:4x8,y:2x8"
    )


def test_a_release_with_one_profile_builds_the_one_that_was_run():
    net = net_with({"small": {"x": sizes(1, 2, 4)}, "large": {"x": sizes(16, 32, 64)}})
    assert flags_in(line_for("8.6", InferenceSetup(workload=Workload("large")), net))["--optShapes"] == "x:32x8"
    assert flags_in(line_for("10.8", InferenceSetup(workload=Workload("large")), net))["--useProfile"] == "1"


def test_the_workspace_is_the_one_that_was_measured():
    assert flags_in(line_for("8.2"))["--workspace"] == "0"
    assert "--memPoolSize" not in flags_in(line_for("8.4"))
    assert flags_in(line_for("8.4", workspace=3 << 19))["--memPoolSize"] == "workspace:1.5"


def test_each_release_warms_a_cache_of_its_own():
    old, new = (line_for(release, warm_cache=True) for release in ("8.6", "10.8"))
    assert flags_in(old)["--timingCacheFile"] != flags_in(new)["--timingCacheFile"]
    assert "run it twice" in old


def test_fp8_is_not_written_beside_int8_which_trtexec_refuses():
    line = line_for("10.8", precision="fp8+int8")
    assert "--fp8" not in flags_in(line)
    assert line.endswith("has no flag for FP8 beside INT8")


@pytest.mark.parametrize(("metric", "has_graph"), [("latency_seconds", False), ("graph_latency_seconds", True)])
def test_a_tickets_lines_load_its_inputs_in_each_releases_type(metric, has_graph):
    scripted(Path("a.onnx"), token_ids=True)
    ids = np.arange(24).reshape(3, 8)
    np.save("ids.npy", ids)
    fast = {"latency_seconds": 0.01, "graph_latency_seconds": 0.01}
    world = by_side({("8.6", "a"): Behaviour(more=fast), ("10.8", "a"): Behaviour(more=fast | {metric: 0.03})})
    shapes = ["--min-shapes=x:1x8", "--opt-shapes=x:2x8", "--max-shapes=x:4x8", "--shapes=x:3x8"]
    assert compared(world, "8.6", "10.8", "-m", "a.onnx", *shapes, "--infer", "--inputs=ids.npy", "--cuda-graph") == 1
    assert in_process("ticket", "run", "--include-inputs") == 0
    with zipfile.ZipFile("run/ticket.zip") as archive:
        lines = [line for line in archive.read("ticket.md").decode().splitlines() if line.startswith("trtexec ")]
        for flags, dtype in zip(map(flags_in, lines), ("int32", "int64"), strict=True):
            assert (flags["--shapes"], "--useCudaGraph" in flags) == ("x:3x8", has_graph)
            assert archive.read(flags["--loadInputs"].removeprefix("x:")) == ids.astype(dtype).tobytes()
    assert in_process("ticket", "run") == 0
    with zipfile.ZipFile("run/ticket.zip") as archive:
        assert archive.read("inputs/values-1.int32.bin") != ids.astype("int32").tobytes()


@pytest.mark.parametrize(
    ("form", "last_without", "first_with"),
    [
        ("fp16:hwc16", "10.9", "10.10"),
        ("uint8:chw", "8.6", "9.0"),
        ("bool:chw", "8.6", "9.0"),
        ("fp32:chw,int64:chw", "8.6", "9.0"),
        ("fp16:chw+cdhw32", "8.2", "8.4"),
        ("fp32:dhwc", "8.5", "8.6"),
        ("fp32:hwc", "7.1", "7.2"),
    ],
)
def test_a_format_is_written_only_for_a_trtexec_that_reads_it(form, last_without, first_with):
    assert flags_in(line_for(first_with, input_format=form))["--inputIOFormats"] == form
    line = line_for(last_without, input_format=form)
    assert "--inputIOFormats" not in flags_in(line)
    assert "has no flag for an input format of" in line


@pytest.mark.parametrize("beside", [{"hardware_compatibility": "AMPERE_PLUS"}, {"flags": {"VERSION_COMPATIBLE": True}}])
def test_the_instance_norm_plugin_is_not_written_for_a_compatible_engine(beside):
    line = line_for("10.8", parser_flags={"NATIVE_INSTANCENORM": False}, **beside)
    assert "--pluginInstanceNorm" not in flags_in(line)
    assert "has no flag for the InstanceNorm plugin beside" in line


def calibrated_line(release, profile, fixed=(), **cache):
    net = net_with({"": profile}, fixed).but(calibration={"path": "a.cache", "digest": "", **cache})
    return line_for(release, net=net, precision="int8")


@pytest.mark.parametrize("release", ["7.1", "8.6", "10.8"])
def test_a_calibrated_line_gives_the_shape_of_every_input(release):
    dynamic, fixed = sizes(1, 2, 4), sizes(1, 1, 1)
    shape_tensor = Sizes(shapes=([2], [2], [2]), values=([1, 1], [5, 6], [9, 9]))
    assert flags_in(calibrated_line(release, {"x": dynamic, "z": fixed}, ["z"]))["--optShapesCalib"] == "x:2x8,z:1x8"
    assert flags_in(calibrated_line(release, {"x": dynamic, "s": shape_tensor}))["--optShapesCalib"] == "x:2x8,s:2"
    assert "--optShapesCalib" not in flags_in(calibrated_line(release, {"x": dynamic}))
    assert "--optShapesCalib" not in flags_in(calibrated_line(release, {"z": fixed}, ["z"]))


def test_a_line_that_fails_on_an_empty_cache_says_how_to_fill_it():
    line = line_for("10.8", warm_cache=True, flags={"ERROR_ON_TIMING_CACHE_MISS": True})
    assert line.endswith("# run it first without --errorOnTimingCacheMiss, to fill the cache")


def test_a_tickets_lines_say_that_trtexec_cannot_take_a_min_max_cache():
    scripted(Path("a.onnx"))
    Path("a.cache").write_text("TRT-8601-MinMaxCalibration\nx: 3c010a14\n")
    world = by_side({("8.6", "a"): Behaviour(factors={"build_seconds": 3})})
    assert compared(world, "8.5", "8.6", "-m", "a.onnx", "--precision=int8", "--calibration=a.cache") == 1
    assert in_process("ticket", "run") == 0
    with zipfile.ZipFile("run/ticket.zip") as archive:
        lines = [line for line in archive.read("ticket.md").decode().splitlines() if line.startswith("trtexec ")]
    assert [line.partition("  # ")[2] for line in lines] == ["has no flag for a cache of MinMaxCalibration"] * 2
