"""The exported build.sh, run by a real shell on a double of trtexec."""

import json
from pathlib import Path

import pytest

from tests.support.command_line import in_process
from tests.support.exports import exported, manifest, run_script
from tests.support.fake_runtime import World
from tests.support.nasty_text import NASTY
from tests.support.reviews import compared, plan_of, review_with
from tests.support.scripted_models import double, scripted


def export_of(*tables, targets=("8.5", "8.6"), out="up"):
    review_with(*tables)
    assert compared(World(), *targets, "review.toml") == 0
    assert exported(out=out) == 0


@pytest.mark.parametrize("text", ["a b", 'it\'s "so"', "$(touch made) `touch made`", "a\ntouch made", "-rf", "é*\\"])
def test_names_stay_text(text, monkeypatch):
    layer = "a:b " + text.replace("'", "").replace("*", "")
    model = scripted(Path(f"{text}.onnx").absolute(), node_names=[layer])
    table = {"name": text, "path": str(model), "precision": "fp16", "layer_precision": {layer: "fp32"}}
    export_of(table | {"not_carried": [NASTY], "save_engine": f"{text}/{text}.plan"}, out=f"./{text}")
    Path("decoy", text).mkdir(parents=True)
    monkeypatch.setenv("CDPATH", str(Path("decoy").absolute()))
    ((folder, *words),), said = run_script(text)
    assert folder == str(Path(text).absolute())
    assert words[:-2] == manifest(text)["models"][0]["command"][:-1]
    assert Path(f"{text}/{text}.plan").is_file()
    assert {f"--onnx=../{model.name}", f"--layerPrecisions={layer}:fp32"} <= set(words)
    assert "NOT CARRIED OVER" in said
    assert not list(Path().rglob("made"))

    assert in_process("init", f"./{text}/build.sh", "--out", "read.toml") == 0
    read, again = (plan_of("8.5", "8.6", path).cases for path in ("read.toml", f"./{text}/review.toml"))
    # The script gives every build its timing cache.
    assert [case.candidate.cold_case for case in read] == [case.candidate.case for case in again]
    assert "NOT CARRIED OVER" not in Path("read.toml").read_text()


def test_names_that_differ_only_in_case_or_punctuation_get_engines_of_their_own():
    export_of(*({"name": name, "path": str(scripted(Path("m.onnx")))} for name in ("a b", "A-b", "a/b")))
    run_script()
    assert {path.name for path in Path("up/built").iterdir()} == {"a-b.engine", "A-b-2.engine", "a-b-3.engine"}


def test_a_build_that_trtexec_cannot_say_is_handed_to_build_py_whose_release_is_checked_first():
    path = str(scripted(Path("m.onnx"), node_names=["a,b"]))
    export_of({"name": "pinned", "path": path, "layer_precision": {"a,b": "fp32"}}, {"name": "plain", "path": path})
    calls, said = run_script(expect=1, PYTHON=double(Path("old").absolute(), "8.5").removeprefix("python:"))
    assert not calls
    assert "the builds were judged on 8.6.3" in said

    calls, said = run_script(PYTHON=double(Path("new").absolute(), "8.6").removeprefix("python:"))
    assert len(calls) == 1
    assert {path.name for path in Path("up/built").iterdir()} == {"pinned.engine", "plain.engine"}
    assert "pinned: trtexec has no flag for" in said


def test_threads_are_not_dropped_in_silence():
    export_of({"path": str(scripted(Path("m.onnx"))), "threads": 4})
    (_,), said = run_script()
    assert "no flag for its 4 builder threads" in said


def test_long_lists_have_one_item_to_a_line_and_reach_trtexec_whole():
    layers = [f'/block.{number}/it is $HOME & "so"/Pow' for number in range(30)]
    pins = dict.fromkeys(layers, "fp32")
    path = str(scripted(Path("m.onnx"), node_names=layers))
    export_of({"path": path, "precision": "fp16", "layer_precision": pins, "layer_output_type": pins})
    (call,), _ = run_script()
    listed = ",".join(f"{layer}:fp32" for layer in layers)
    assert {f"--layerPrecisions={listed}", f"--layerOutputTypes={listed}"} <= set(call)
    assert max(map(len, Path("up/build.sh").read_text().splitlines())) <= 110
    assert in_process("init", "up/build.sh", "--out", "read.toml") == 0
    (case,) = plan_of("8.5", "8.6", "read.toml").cases
    assert len(case.candidate.settings.layer_precision) == 30


@pytest.mark.parametrize(
    ("targets", "words"),
    [
        (("8.0", "8.2"), {"trtexec", "--workspace=4096", "--buildOnly"}),
        (("8.2", "10.8"), {"trtexec", "--memPoolSize=workspace:4096", "--skipInference"}),
        (("rtx-1.6", "rtx-1.7"), {"tensorrt_rtx", "--skipInference"}),
    ],
)
def test_the_flags_are_those_of_the_candidates_release(targets, words):
    export_of({"path": str(scripted(Path("m.onnx")))}, targets=targets)
    (call,), _ = run_script()
    assert words <= set(call)


def test_a_build_that_fails_on_a_cache_miss_has_its_cache_filled_first():
    settings = {"timing_cache": "warm", "builder_flag": "+ERROR_ON_TIMING_CACHE_MISS"}
    export_of({"path": str(scripted(Path("m.onnx"))), **settings}, targets=("10.0", "10.8"))
    ((filling,), _), ((building,), _) = run_script(), run_script()
    assert ["--errorOnTimingCacheMiss" in call for call in (filling, building)] == [False, True]
    assert json.loads(Path("up/built/m.engine").read_text())["timings"] == "+more"


@pytest.mark.parametrize("targets", [("10.16", "11.4"), ("rtx-1.6", "rtx-1.7")])
def test_decomposable_attention_goes_into_the_script_and_comes_back(targets):
    export_of({"path": str(scripted(Path("m.onnx"))), "decomposable_attention": True}, targets=targets)
    (call,), _ = run_script()
    assert "--decomposableAttentions=*" in call
    assert in_process("init", "up/build.sh", "--out", "read.toml") == 0
    for path in ("read.toml", "up/review.toml"):
        (case,) = plan_of(*targets, path).cases
        assert [build.settings.decomposable_attention for build in case.builds] == [True, True]


@pytest.mark.parametrize("is_recorded", [True, False])
def test_no_line_is_written_for_a_cache_that_trtexec_would_pass_over(is_recorded):
    scripted(Path("m.onnx"))
    Path("m.cache").write_text("TRT-8601-MinMaxCalibration\nx: 3c010a14\n")
    assert compared(World(), "8.5", "8.6", "-m", "m.onnx", "--precision", "int8", "--calibration", "m.cache") == 0
    if not is_recorded:
        run = json.loads(Path("run/run.json").read_text())
        del run["models"][0]["calibration"]["algorithm"]
        Path("run/run.json").write_text(json.dumps(run))
    exported()
    calls, said = run_script(PYTHON="true")
    assert not calls
    assert "trtexec has no flag for a cache of MinMaxCalibration" in said
