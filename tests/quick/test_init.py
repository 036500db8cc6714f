"""`versus init`: what it reads in scripts, logs and folders, and the file that it writes."""

import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.command_line import in_process
from tests.support.fake_runtime import files
from tests.support.made_up_runs import model
from tests.support.nasty_text import NASTY
from tests.support.reviews import builds, plan_of
from tests.support.scripted_models import RELEASES, scripted
from versus.config.options import Options
from versus.config.read.sections import read_terms
from versus.config.settings import Settings
from versus.init.scripts import read_script
from versus.init.trtexec_flags import read_arguments
from versus.inputs.feeds import write_feeds
from versus.models.model import Sizes
from versus.models.shape_text import parse_shapes
from versus.models.tensors import Input
from versus.plan.side import Side
from versus.report.trtexec import InferenceSetup, trtexec_line
from versus.targets.capabilities import expected
from versus.targets.names import read_target

NAMES = st.text('abXY_01.:/ $"é', min_size=1, max_size=8).filter(lambda name: name == name.strip(' "'))
RANGES = st.lists(st.lists(st.integers(0, 999), min_size=3, max_size=3).map(sorted), min_size=1, max_size=4)
LAYERS = NAMES | st.sampled_from(["*", "head/*"])
FORMATS = st.sampled_from([None, "fp16:chw", "int8:chw32+chw4,int32:chw", "hwc"])


@st.composite
def builds_of_tickets(draw):
    target = read_target(draw(st.sampled_from([*RELEASES, "rtx-1.4", "rtx-1.7"])))
    offers = expected(target)

    def switches(kind):
        names = sorted(set(offers.switches.get(kind, ())) - {"FP16", "BF16", "INT8", "FP8", "INT4", "FP4"})
        names = [name for name in names if not name.endswith("_PRECISION_CONSTRAINTS")]
        return draw(st.dictionaries(st.sampled_from(names), st.booleans(), max_size=3)) if names else {}

    asked = Settings(
        workspace=draw(st.none() | st.integers(1, 99999).map(lambda size: size << 20)),
        precision=draw(st.sampled_from([None, "fp16", "bf16", "fp16+int8", "fp8", "int4"])),
        level=draw(st.none() | st.integers(0, 5)),
        warm_cache=draw(st.booleans()),
        compute_capability=draw(st.sampled_from([None, 75, 120])),
        threads=draw(st.none() | st.integers(1, 8)),
        strongly_typed=draw(st.booleans()),
        layer_precision=draw(st.dictionaries(LAYERS, st.sampled_from(["fp32", "fp16"]), max_size=2)),
        layer_output_type=draw(st.dictionaries(LAYERS, st.sampled_from(["fp32", "fp32+fp16"]), max_size=2)),
        precision_constraints=draw(st.sampled_from([None, "OBEY", "PREFER"])),
        input_format=draw(FORMATS),
        output_format=draw(FORMATS),
        decomposable_attention=draw(st.booleans()),
        max_tactics=draw(st.none() | st.integers(1, 9)),
        tiling_level=draw(st.sampled_from([None, "FAST", "MODERATE", "FULL"])),
        avg_timing=draw(st.none() | st.integers(1, 9)),
        aux_streams=draw(st.none() | st.integers(0, 4)),
        hardware_compatibility=draw(st.sampled_from([None, "AMPERE_PLUS", "SAME_COMPUTE_CAPABILITY"])),
        profiling_verbosity=draw(st.sampled_from([None, "NONE", "DETAILED"])),
        **{kind: switches(kind) for kind in ("previews", "tactics", "flags", "parser_flags")},
    )
    # The batch is in the shapes.
    assert asked.model_fields_set == Settings.model_fields.keys() - {"batch"}
    names = draw(st.lists(NAMES, min_size=1, max_size=3, unique=True))
    profiles = {
        key: {name: Sizes(shapes=tuple(map(list, zip(*draw(RANGES), strict=True)))) for name in names}
        for key in draw(st.sampled_from([[""], ["a", "b"]]))
    }
    net = model(inputs=[Input(name=name, dtype="float32", dims=None) for name in names]).but(profiles=profiles)
    return Side.of(target, offers, asked).build(net), net, offers


@settings(max_examples=100)
@given(builds_of_tickets(), NAMES, st.booleans())
def test_the_lines_of_tickets_read_back_as_what_was_built(drawn, onnx, infer):
    build, net, offers = drawn
    line = trtexec_line(build, net, offers, onnx, [], InferenceSetup() if infer else None)
    (call,) = read_script(line, Path("build.sh"), Path.cwd(), {}).calls
    said = read_arguments(call.arguments)
    # Before 8.4 the API's own workspace is none at all, which is what `native` asks for.
    assert (said.onnx, said.not_carried) == (onnx, ["--workspace=0"] * ("--workspace=0 " in line))

    lacking = line.partition("  # has no flag for ")[2].split(", ")
    tables = list(said.keys.pop("profiles", {"": said.keys}).values())
    assert len(tables) == len(net.profiles) or "a second optimization profile" in lacking
    for table, profile in zip(tables, net.profiles.values(), strict=False):
        ends = [parse_shapes([table.pop(f"{end}_shapes")], end) for end in ("min", "opt", "max")]
        assert {name: tuple(end[name] for end in ends) for name in ends[0]} == {
            name: sizes.shapes for name, sizes in profile.items()
        }
    options = {"workspace": "native"} | said.keys
    kinds = ("flags", "previews", "parser_flags")
    without_flag = [Settings(**{kind: {name: on}}) for name in lacking for kind in kinds for on in (True, False)]
    without_flag += [
        Settings.of(setting, value)
        for setting, value in build.settings.given()
        if setting.title and any(name.startswith(setting.title) for name in lacking)
    ]
    if "the InstanceNorm plugin beside" in line:
        without_flag.append(Settings(parser_flags={"NATIVE_INSTANCENORM": False}))
    assert read_terms(Options(**options)).variants == [build.settings.without(without_flag)]


SHIPPED = {
    "parser_flag": ["-NATIVE_INSTANCENORM"],
    "max_tactics": ["4"],
    "tiling_level": ["2"],
    "avg_timing": ["8"],
    "aux_streams": ["0"],
    "hardware_compatibility": ["sameComputeCapability"],
}
TYPED = {"precision": ["fp16"], "input_format": "fp16:chw", "output_format": "fp16:hwc8"}
PINNED = {"layer_precision": ["*=fp32"], "layer_output_type": ["*=fp16"], "precision_constraints": ["prefer"]}


@pytest.mark.parametrize("types", [{"strongly_typed": True}, TYPED | PINNED])
def test_the_review_file_of_our_own_line_plans_the_same_build(types):
    first = plan_of("10.9", "10.10", model=files("a"), **SHIPPED, **types)
    build, offers = first.cases[0].builds[0], expected(read_target("10.9"))
    Path("build.sh").write_text(trtexec_line(build, first.run.models[0], offers, "a.onnx", [], None))
    assert in_process("init", "build.sh") == 0
    again = plan_of("10.9", "10.10", "review.toml").cases[0].builds[0]
    assert again.settings == build.settings
    assert len(list(again.settings.given())) > len(SHIPPED | types)


def test_the_file_plans_what_the_script_builds_and_names_the_rest(capsys):
    files("models/a", "models/b", "models/c")
    Path("build.sh").write_bytes(
        "cd models\r\ntouch ../ran; X=$(touch ../ran)\r\n"
        "trtexec --onnx=a.onnx --saveEngine=fast.plan --fp16 --noTF32 \\\r\n"
        "  --minShapes=x:1x8 --optShapes=x:2x8 --maxShapes=x:4x8\r\n"
        "trtexec --onnx=b.onnx --builderOptimizationLevel=5 --useDLACore=0 --verbose\r\n"
        'build() { trtexec --onnx="$1"; }\r\n'
        "python wrapper.py --onnx=d.onnx\r\n".encode("utf-16")
    )
    assert in_process("init", "build.sh", "models", "--out", "team/review.toml") == 0
    text, printed = Path("team/review.toml").read_text(), capsys.readouterr().out
    for remark in (
        "--useDLACore=0",
        "line 6: it is in a function that is never called",
        "line 7: it is not a plain call",
    ):
        assert remark in text and remark in printed
    assert 'dims = { batch = "1:2:4" }' in text
    found = builds("8.6", "10.8", "team/review.toml")
    assert {name: labels for (name, _), labels in found.items()} == {
        "fast": ["fp16, -TF32, avg timing 8"],
        "b": ["level 5, avg timing 8"],
        "c": [""],
    }
    assert not Path("ran").exists()


def test_a_triton_repository_gives_its_names_and_its_latest_versions():
    for place in ("encoder/2", "encoder/10", "ranker/1"):
        scripted(Path(f"repository/{place}/model.onnx"))
    Path("repository/encoder/config.pbtxt").write_text('platform: "onnxruntime_onnx"\nmax_batch_size: 16\n')
    assert in_process("init", "repository") == 0
    encoder, ranker = plan_of("8.6", "10.8", "review.toml").run.models
    assert (encoder.name, ranker.name) == ("encoder", "ranker")
    assert encoder.file.path.endswith("encoder/10/model.onnx")
    assert encoder.sizes_at(None)["x"].shapes[2] == [16, 8]


def test_a_size_that_is_needed_is_marked_in_a_form_that_works(inputs):
    shutil.copy(inputs / "dynamic_hw.onnx", ".")
    assert in_process("init", "dynamic_hw.onnx") == 0
    Path("review.toml").write_text(Path("review.toml").read_text().replace("# NEEDS A SIZE, as in: ", ""))
    assert plan_of("8.6", "10.8", "review.toml").run.models[0].sizes_at(None)["x"].run_shape[2:] == [128, 128]


def test_any_name_stays_text():
    name = NASTY.replace("/", "").replace("\0", "") + '"\n[[model]]'
    scripted(Path(f"{name}.onnx"))
    Path("build.sh").write_text(shlex.join(["trtexec", f"--onnx={name}.onnx", f"--{name}"]))
    assert in_process("init", "build.sh") == 0
    (only,) = plan_of("8.6", "10.8", "review.toml").run.models
    assert Path(only.file.path).stem == name


def test_it_overwrites_nothing_and_writes_nothing_for_nothing(capsys):
    Path("review.toml").write_text("mine")
    assert in_process("init", *files("a")) == 2
    assert Path("review.toml").read_text() == "mine"
    Path("notes.sh").write_text("make all\n")
    assert in_process("init", "notes.sh", "--out", "new.toml") == 2
    assert "calls trtexec" in capsys.readouterr().err
    assert not Path("new.toml").exists()


@pytest.mark.parametrize(
    ("flag", "ours"),
    [
        ("--fp16", "--precision fp16"),
        ("--minShapes=x:1", "--min-shapes"),
        ("--builderOptimizationLevel=5", "--opt-level"),
        ("--memPoolSize=workspace:1", "--workspace"),
        ("--sparsity=enable", "--builder-flag +SPARSE_WEIGHTS"),
        ("--saveEngine=a.plan", "none like it"),
    ],
)
def test_a_flag_of_trtexec_gets_the_name_of_ours(flag, ours, capsys):
    assert in_process("compare", "8.6", "10.8", flag) == 2
    assert ours in capsys.readouterr().err


@pytest.mark.parametrize(
    ("name", "text", "kind"),
    [
        ("build.sh", "set -e\ntrtexec \\\n --onnx=a.onnx", "a script that calls trtexec"),
        ("build", "#!/bin/sh\nmake", "a shell script"),
        ("export.py", "import torch", "a Python script"),
        ("engines.yaml", "models: [a]", "a configuration file"),
    ],
)
def test_a_script_given_as_a_model_is_called_what_it_is(name, text, kind, capsys):
    Path(name).write_text(text)
    assert in_process("compare", "8.6", "10.8", "-m", name) == 2
    assert f"is {kind}, not a model" in capsys.readouterr().err


def test_of_several_problems_with_a_line_the_first_is_named(capsys):
    files("a")
    Path("build.sh").write_text("trtexec --onnx=a.onnx --minShapes=x:1x9 --optShapes=x:2x9 --maxShapes=x:4x9")
    assert in_process("init", "build.sh") == 0
    assert "CHECK: x:1x9 does not fit" in capsys.readouterr().out


def initialised(flags, banner=None):
    """The review file for one line, of a script or of the log of some release."""
    start = f"&&&& RUNNING TensorRT.trtexec [TensorRT {banner}] # " if banner else ""
    Path("build.txt").write_text(f"{start}trtexec --onnx=a.onnx {flags}\n")
    assert in_process("init", "build.txt") == 0
    return Path("review.toml").read_text()


@pytest.mark.parametrize(
    ("flag", "banner", "mebibytes", "is_remarked"),
    [
        ("--memPoolSize=workspace:2048", None, 2048, False),
        ("--memPoolSize=workspace:4G", "v8601", 4, True),
        ("--memPoolSize=workspace:4G", "v9300", 4, True),
        ("--memPoolSize=workspace:4G", "v100001", None, True),
        ("--memPoolSize=workspace:4G", "v100100", 4096, False),
        ("--memPoolSize=workspace:1.5g", "v101600", 1536, False),
        ("--memPoolSize=workspace:2048MiB", "v8601", 2048, False),
        ("--memPoolSize=workspace:2048M", None, 2048, True),
        ("--memPoolSize=workspace:512Mi", None, 512, False),
        ("--workspace=4G", None, 4, True),
    ],
)
def test_a_workspace_has_the_size_that_its_release_reads(flag, banner, mebibytes, is_remarked):
    files("a")
    assert ("# CHECK: " in initialised(flag, banner)) == is_remarked
    (case,) = plan_of("8.6", "10.8", "review.toml").cases
    assert case.settings.workspace == (mebibytes and mebibytes << 20)


@pytest.mark.parametrize(
    ("size", "banner", "says"),
    [
        ("4G", None, "4MiB before 10, no limit on 10.0 and 4GiB from 10.1"),
        ("2048MiB", None, "2GiB before 10, 2GiB on 10.0 and 2KiB from 10.1"),
        ("2048MiB", "v100800", "2KiB from 10.1"),
    ],
)
def test_a_workspace_in_doubt_must_be_chosen_before_anything_is_built(size, banner, says, capsys):
    files("a")
    assert says in initialised(f"--memPoolSize=workspace:{size}", banner)
    assert says in capsys.readouterr().out
    assert in_process("compare", "8.6", "10.8", "review.toml", "--dry-run") == 2
    assert "workspace" in capsys.readouterr().err


def test_best_has_bf16_on_the_releases_that_have_it():
    files("a")
    assert "INT8 is only timed" in initialised("--best --fp16")
    Path("a.cache").write_text("TRT-8601-EntropyCalibration2\nx: 3c010a14\n")
    assert builds("8.6", "10.8", "review.toml", calibration="a.cache") == {
        ("a", "8.6"): ["fp16+int8, avg timing 8"],
        ("a", "10.8"): ["bf16+fp16+int8, avg timing 8"],
    }


@pytest.mark.parametrize(
    ("banner", "saved_as", "count"),
    [(None, "int32", 1), (None, "int64", 1), ("v8601", "int32", 2), ("v9200", "int64", 1), ("v100800", "int64", 2)],
)
def test_raw_inputs_hold_int32_for_int64_before_9(banner, saved_as, count):
    scripted(Path("a.onnx"), token_ids=True)
    ids = np.arange(count * 16).reshape(count, 2, 8)
    ids.astype(saved_as).tofile("ids.bin")
    initialised("--shapes=x:2x8 --loadInputs=x:ids.bin", banner)
    (net,) = plan_of("8.6", "10.8", "review.toml", infer=True).run.models
    feeds = write_feeds(net, net.file, None, "", Path("feeds"))
    fed = [np.fromfile("feeds", each["x"].dtype, 16, offset=each["x"].offset) for each in feeds.sets]
    assert np.array_equal(fed, ids.reshape(count, 16))
