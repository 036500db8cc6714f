"""`versus init`: the meaning that it gives to a line, a log and a Triton repository, and where it finds the files."""

import shlex
from pathlib import Path

import pytest

from tests.support.command_line import in_process
from tests.support.fake_runtime import files
from tests.support.recording import tables
from tests.support.reviews import plan_of
from tests.support.scripted_models import scripted


def initialised(text, *flags, name="build.sh"):
    """The tables of the review file for a script."""
    files("a")
    Path(name).write_text(text)
    assert in_process("init", name, *flags) == 0
    return tables()


def keys_for(flags):
    (table,) = initialised(f"trtexec --onnx=a.onnx {flags}")
    return {key: value for key, value in table.items() if key not in ("name", "path", "workspace", "avg_timing")}


@pytest.mark.parametrize(
    ("flags", "batch"),
    [
        ("--minShapes=x:1x8 --maxShapes=x:16x8", "1:16:16"),
        ("--maxShapes=x:16x8", 16),
        ("--minShapes=x:2x8", 2),
        ("--minShapes=x:1x8 --optShapes=x:4x8", "1:4:4"),
        ("--optShapes=x:4x8 --maxShapes=x:16x8", "4:4:16"),
        ("--shapes=x:$((2 * 2))x8", 4),
    ],
)
def test_missing_ends_of_a_profile_are_filled_in_as_trtexec_does(flags, batch):
    assert keys_for(flags) == {"dims": {"batch": batch}}


@pytest.mark.parametrize(("flags", "timings"), [("", 8), ("--avgTiming=3", 3), ("--avgTiming=1", None)])
def test_a_review_times_each_tactic_as_often_as_its_trtexec_line(flags, timings):
    keys_for(flags)
    (case,) = plan_of("8.0", "10.8", "review.toml").cases
    assert [build.settings.avg_timing for build in case.builds] == [timings, timings]


def test_the_shapes_to_run_are_not_the_optimum_where_a_range_is_given():
    keys_for("--minShapes=x:1x8 --maxShapes=x:16x8 --shapes=x:2x8")
    sizes = plan_of("8.6", "10.8", "review.toml").run.models[0].sizes_at(None)["x"]
    assert ([shape[0] for shape in sizes.shapes], sizes.run_shape) == ([1, 16, 16], [2, 8])


@pytest.mark.parametrize(
    ("flags", "keys", "says"),
    [
        (
            "--fp16 --precisionConstraints=obey --layerPrecisions=head/MatMul:fp32 --outputIOFormats=fp16:chw "
            "--maxAuxStreams=0 --useDLACore=0",
            {"precision": "fp16", "precision_constraints": "obey", "layer_precision": {"head/MatMul": "fp32"}}
            | {"output_format": "fp16:chw", "aux_streams": 0, "not_carried": ["--useDLACore=0"]},
            "NOT CARRIED OVER: --useDLACore=0",
        ),
        ("--fp16 --layerPrecisions=a:fp32", {"precision": "fp16"}, "ignores without --precisionConstraints"),
        ("--fp16 --stronglyTyped", {"strongly_typed": True}, "ignores with --stronglyTyped"),
        ("--calib=a.cache", {}, "ignores without --int8"),
        ("--pi --profilingVerbosity=layer_names_only", {"parser_flag": "-NATIVE_INSTANCENORM"}, ""),
        ("--memPoolSize=workspace:64,dlaSRAM:1", {"not_carried": ["--memPoolSize=dlaSRAM:1"]}, ""),
        ("--maxAuxStreams=1 --maxAuxStreams=2", {"aux_streams": 1, "not_carried": ["--maxAuxStreams=2"]}, "twice"),
        ("--infStreams=4 --threads", {"streams": 4}, ""),
        ("--streams=2", {"streams": 2}, ""),
        ("--infStreams=1 --maxTactics=-1 --tilingOptimizationLevel=0", {}, ""),
        ("--maxTactics=4 --tilingOptimizationLevel=2", {"max_tactics": 4, "tiling_level": 2}, ""),
        ("--infStreams=999", {"not_carried": ["--infStreams=999"]}, ""),
        ('--a="$(basename $1)"', {"not_carried": ["--a=$(basename $1)"]}, "add --set 1=VALUE"),
        ("--int8 --calib=a.cache", {"precision": "int8", "calibration": "a.cache"}, "there is no file"),
        ("--plugins=$DIR/a.so", {"not_carried": ["--plugins=$DIR/a.so"]}, "add --set DIR=VALUE or --models FOLDER"),
        ("$FLAGS", {"not_carried": ["$FLAGS"]}, "add --set FLAGS=VALUE"),
        ("\n --noTF32 --verbose --int8", {"not_carried": ["--noTF32", "--int8"]}, "line 2: --noTF32 --verbose"),
    ],
)
def test_a_line_gives_the_keys_that_trtexec_acts_on(flags, keys, says, capsys):
    assert keys_for(flags) == keys
    assert says in capsys.readouterr().out


@pytest.mark.parametrize(
    ("flags", "says"),
    [
        ("--onnx b.onnx", "NOT CARRIED OVER: build.sh, line 2: --onnx has no value"),
        ("--onnx=", "NOT CARRIED OVER: build.sh, line 2: the value of --onnx is empty"),
        ("$FLAGS", "NOT CARRIED OVER: build.sh, line 2: $FLAGS cannot be worked out; add --set FLAGS=VALUE"),
        ("--deploy=b.prototxt", "NOT CARRIED OVER: build.sh, line 2: it builds no ONNX model"),
        ("--loadEngine=b.plan", "No build: build.sh, line 2: it runs an engine that is already built"),
        ("--help", "No build: build.sh, line 2"),
    ],
)
def test_a_call_that_gives_no_model_is_listed_with_its_reason(flags, says):
    assert len(initialised(f"trtexec --onnx=a.onnx\ntrtexec {flags}")) == 1
    assert says in Path("review.toml").read_text()


def test_what_is_not_carried_over_reaches_the_dry_run(capsys):
    keys_for("--useDLACore=0")
    capsys.readouterr()
    assert in_process("compare", "8.6", "10.8", "review.toml", "--dry-run") == 0
    assert "--useDLACore=0" in capsys.readouterr().out


def banner(version, flags="", event="RUNNING"):
    return f"&&&& {event} TensorRT.trtexec [TensorRT {version}] # trtexec --onnx=a.onnx {flags}\n"


@pytest.mark.parametrize(
    ("text", "workspaces"),
    [
        ("trtexec --onnx=a.onnx", [None, None]),
        ("trtexec --onnx=a.onnx --memPoolSize=workspace:$((1 << 31))", [None, None]),
        ("trtexec --onnx=a.onnx --explicitBatch", [16 << 20, None]),
        (banner("v8205"), [16 << 20, None]),
    ],
)
def test_a_line_with_no_limit_on_its_workspace_has_that_of_trtexec(text, workspaces):
    initialised(text, name="build.txt")
    case = plan_of("8.2", "10.8", "review.toml").cases[0]
    assert [build.settings.workspace for build in case.builds] == workspaces


def test_the_colours_of_a_terminal_are_no_part_of_a_log():
    log = f"\x1b[1;32m{banner('v8601', '--fp16').strip()}\x1b[0m\n"
    assert initialised(log, name="a.log")[0]["precision"] == "fp16"


def test_a_pattern_pins_nothing_on_a_release_that_has_none():
    pins = "--fp16 --precisionConstraints=prefer --layerPrecisions=*:fp16,head/*:fp32"
    old, new = initialised(banner("v8601", pins) + banner("v100800", pins), name="a.log")
    assert (old["layer_precision"], new["layer_precision"]) == ({"*": "fp16"}, {"*": "fp16", "head/*": "fp32"})


def test_a_log_offers_its_versions_and_says_which_run_failed(capsys):
    log = banner("v100800") + banner("v100800", event="FAILED") + banner("v8601") + banner("v8601", event="PASSED")
    assert len(initialised(log, name="a.log")) == 1
    assert '# targets = ["8.6", "10.8"]' in Path("review.toml").read_text()
    assert "this run of trtexec failed" in capsys.readouterr().out


@pytest.mark.parametrize("start", ["LD_PRELOAD={} ", "export LD_PRELOAD={}:$LD_PRELOAD\n", "env LD_PRELOAD={} "])
def test_a_preloaded_library_is_a_plugin(start):
    (table,) = initialised(start.format("./libops.so:/usr/lib/libjemalloc.so.2") + "trtexec --onnx=a.onnx")
    assert table["plugins"] == ["libops.so"] and "not_carried" not in table


@pytest.mark.parametrize("start", ["NVIDIA_TF32_OVERRIDE=0 ", "export NVIDIA_TF32_OVERRIDE=0\n"])
def test_tf32_that_the_environment_forbids_is_forbidden(start):
    assert initialised(f"{start}trtexec --onnx=a.onnx")[0]["tf32"] is False


@pytest.mark.parametrize(
    ("script", "flags"),
    [
        ("trtexec --onnx=$ROOT/det/b.onnx", ["--set", "ROOT=store"]),
        ("trtexec --onnx=$ROOT/det/b.onnx", ["--models", "store"]),
        ("cd /workspace/models && trtexec --onnx=det/b.onnx", ["--models", "store"]),
        ("docker run -v $PWD/store:/m:ro -w /m/det image trtexec --onnx=b.onnx", []),
        ("docker run -v ./store:/m image sh -c 'cd /m; for f in d*/*.onnx; do trtexec --onnx=$f; done'", []),
    ],
)
def test_a_model_is_found_where_the_user_or_a_mount_says(script, flags):
    files("store/det/b", "store/b")
    assert [table["path"] for table in initialised(script, *flags)] == ["store/det/b.onnx"]


def test_a_script_may_be_meant_for_the_working_folder_but_its_cd_always_counts():
    Path("scripts").mkdir()
    found = initialised("trtexec --onnx=a.onnx\ncd sub\ntrtexec --onnx=a.onnx", name="scripts/build.sh")
    assert [table["path"] for table in found] == ["a.onnx", "sub/a.onnx"]


def test_a_script_is_read_where_the_file_that_it_sources_is_found():
    Path("scripts").mkdir()
    Path("scripts/names.sh").write_text("NAME=absent")
    found = initialised(". scripts/names.sh\ntrtexec --onnx=$NAME.onnx", name="scripts/build.sh")
    assert [table["path"] for table in found] == ["absent.onnx"]


@pytest.mark.parametrize(
    ("flags", "says"),
    [([], "add --set ROOT=VALUE or --models FOLDER"), (["--set", "ROOT"], "NAME=VALUE"), (["--models", "x"], "folder")],
)
def test_an_unknown_root_is_refused_with_the_fix(flags, says, capsys):
    Path("build.sh").write_text("trtexec --onnx=$ROOT/a.onnx")
    assert in_process("init", "build.sh", *flags) == 2
    assert says in capsys.readouterr().err and not Path("review.toml").exists()


def test_a_script_of_quoted_lines_names_the_very_files(capsys):
    names = ["it's $HOME `x`", "a,b=c #d", "-x\\y *", "two\nlines --fp16", "~ <a> ;(é)"]
    for name in names:
        scripted(Path(f"{name}.onnx"))
        Path(f"{name}.so").touch()
    lines = [shlex.join(["trtexec", f"--onnx={name}.onnx", f"--staticPlugins={name}.so"]) for name in names]
    found = initialised("\n".join(["set -euo pipefail", 'cd "$(dirname "$0")"', *lines]))
    assert [(table["path"], table["plugins"]) for table in found] == [(f"{x}.onnx", [f"{x}.so"]) for x in names]
    assert "- " not in capsys.readouterr().out


def repository(config):
    for version in (1, 2, 10):
        scripted(Path(f"repository/net/{version}/model.onnx"))
    Path("repository/net/config.pbtxt").write_text(config)
    return in_process("init", "repository")


@pytest.mark.parametrize(
    ("policy", "names"),
    [
        ("# version_policy: { all {} }", {"net": 10}),
        ("version_policy: { specific: { versions: [2] } }", {"net": 2}),
        ("version_policy { latest { num_versions: 2 } }", {"net-v2": 2, "net-v10": 10}),
        ("version_policy: { all: {} }", {"net-v1": 1, "net-v2": 2, "net-v10": 10}),
    ],
)
def test_triton_serves_the_versions_of_its_policy(policy, names):
    assert repository(policy) == 0
    assert {table["name"]: int(Path(table["path"]).parent.name) for table in tables()} == names


@pytest.mark.parametrize(
    ("groups", "streams"),
    [
        ("{ count: 4, kind: KIND_CPU }", None),
        ("{ kind: KIND_GPU, gpus: [0, 1] }", None),
        ("{ count: 3 }, { count: 4, kind: KIND_CPU }, { count: 2, passive: true }", 3),
        ("{ count: 1, gpus: [0] }, { count: 2, gpus: [1, 2] }, { rate_limiter { resources [ { count: 9 } ] } }", 3),
    ],
)
def test_the_instances_that_share_a_gpu_are_the_streams(groups, streams):
    assert repository(f"instance_group [ {groups} ]") == 0
    assert [table.get("streams") for table in tables()] == [streams]


def test_a_model_with_streams_can_be_planned_with_inference_and_without():
    keys_for("--infStreams=2")
    for infer in ("--infer", "--no-infer"):
        assert in_process("compare", "8.6", "10.8", "review.toml", infer, "--dry-run") == 0


CONFIG = """
name: "net#1"
max_batch_size: 8
input [ { name: "x", data_type: TYPE_FP32, dims: [ -1, 8 ], reshape { shape: [ ] } }, { name: "y" } ]
instance_group [ { count: 2, kind: KIND_GPU } ]
sequence_batching { control_input [ { control [ { kind: CONTROL_SEQUENCE_START, fp32_false_true: [ 0, 1 ] } ] } ] }
parameters { key: "a" value: { string_value: "0" } }
optimization { graph : { level : 1 } execution_accelerators { gpu_execution_accelerator : [ {
  name : "tensorrt"
  parameters { value: "fp16" key: "precision_mode" }
  parameters [ { key: "trt_builder_optimization_level" value: "5" }, { key: "trt_dla_enable" value: "1" } ]
  parameters { key: "trt_engine_cache_enable" value: "1" }
  parameters { key: "trt_profile_min_shapes" value: "x:1x8" }
  parameters { key: "trt_profile_opt_shapes" value: "x:2x8" }
  parameters { key: "trt_profile_max_shapes" value: "x:4x8" }
} ] } }
"""


def test_the_settings_of_tritons_accelerator_are_carried_over_or_named():
    assert repository(CONFIG) == 0
    assert tables() == [
        {"name": "net", "path": "repository/net/10/model.onnx", "dims": {"batch": "1:2:4"}}
        | {"save_engine": "repository/net/10/model.plan"}
        | {"precision": "fp16", "opt_level": 5, "workspace": "1GiB", "streams": 2}
        | {"not_carried": ["trt_dla_enable=1", "optimization.graph.level=1"]}
    ]


@pytest.mark.parametrize(
    ("config", "says"),
    [("\nmax_batch_size: many", "2:17"), ("version_policy { specific { versions: 3 } }", "version 3")],
)
def test_a_configuration_that_triton_would_refuse_is_refused(config, says, capsys):
    assert repository(config) == 2
    assert says in capsys.readouterr().err
