"""`save_engine`, from the team's script through the review and the run to the export."""

import json
from pathlib import Path

import pytest

from tests.support import recording
from tests.support.command_line import in_process
from tests.support.exports import exported, manifest
from tests.support.fake_runtime import Behaviour, World, files
from tests.support.reviews import compared, plan_of
from tests.support.scripted_models import scripted
from versus.base import toml_text

PLAN = "repository/net/1/model.plan"


def review_of(*tables):
    files("a", "b")
    Path("review.toml").write_text(f'targets = ["8.5", "8.6"]\nmodel = {toml_text.value(list(tables))}\n')
    return "review.toml"


def places():
    return {model["name"]: model["engine_path"] for model in manifest()["models"]}


def saved_by_init(*sources):
    assert in_process("init", *sources, "--out", "reviews/review.toml") == 0
    return [table.get("save_engine") for table in recording.tables("reviews/review.toml")]


def test_the_export_and_its_review_file_keep_the_place():
    assert compared(World(), review_of({"path": "a.onnx", "save_engine": PLAN}, {"path": "b.onnx"})) == 0
    assert exported() == 0
    assert places() == {"a": f"../{PLAN}", "b": "built/b.engine"}
    first, second = plan_of("up/review.toml").run.models
    assert (Path(first.save_engine).resolve(), second.save_engine) == (Path(PLAN).resolve(), None)


def test_the_place_is_in_no_id_and_in_no_request_for_a_ticket():
    placed, plain = (plan_of(review_of({"path": "a.onnx", **keys})) for keys in ({"save_engine": PLAN}, {}))
    assert placed.cases == plain.cases
    (model,), (plain_model,) = placed.run.models, plain.run.models
    assert (model.content(), model.as_request()) == (plain_model.content(), plain_model.as_request())


@pytest.mark.parametrize(
    ("first", "second", "why"),
    [
        ({"save_engine": PLAN}, {"save_engine": f"repository/../{PLAN}"}, "also the place of b"),
        ({"save_engine": "plans"}, {"save_engine": "plans/b.plan"}, "also the place of b"),
        ({"save_engine": PLAN, "precision": ["fp32", "fp16"]}, {}, "2 builds of this model"),
        ({"save_engine": "a.onnx"}, {}, "a file which the review reads"),
        ({"save_engine": "b.onnx"}, {}, "a file which the review reads"),
        ({"save_engine": "review.toml"}, {}, "a file which the review reads"),
        ({"save_engine": "run"}, {}, "a folder"),
        ({"save_engine": "run/run.json"}, {}, "belongs to the export or to the run"),
        ({"save_engine": "up/build.sh"}, {}, "belongs to the export or to the run"),
        ({"save_engine": "up/built/b.engine"}, {}, "belongs to the export or to the run"),
    ],
)
def test_a_place_that_would_lose_a_file_is_not_used(first, second, why):
    assert compared(World(), review_of({"path": "a.onnx", **first}, {"path": "b.onnx", **second})) == 0
    assert exported() == 0
    assert all(path.startswith("built/") for path in places().values())
    assert len(set(places().values())) == len(places())
    assert why in manifest()["models"][0]["cautions"][-1]
    assert "\nsave_engine" not in Path("up/review.toml").read_text()


def test_the_place_of_a_model_that_is_left_out_goes_to_no_other():
    world = World(lambda target, model, _: Behaviour({"build_seconds": 2 if (target, model) == ("8.6", "b") else 1}))
    assert compared(world, review_of(*({"path": f"{name}.onnx", "save_engine": PLAN} for name in "ab"))) == 1
    assert exported() == 1
    assert places() == {"a": "built/a.engine"}


@pytest.mark.parametrize("value", ["", "plans/", "..", 3, ["a.plan"]])
def test_a_value_that_names_no_file_is_refused(value, capsys):
    assert in_process("compare", review_of({"path": "a.onnx", "save_engine": value}), "--dry-run") == 2
    assert "name the file of the engine" in capsys.readouterr().err


def test_init_takes_the_place_from_the_call():
    files("a", "b", "c", "d")
    Path("build.sh").write_text(
        f"trtexec --onnx=a.onnx --saveEngine={PLAN}\n"
        "trtexec --onnx=a.onnx --saveEngine=staging/a.plan\n"
        'trtexec --onnx=b.onnx --saveEngine="$(mktemp)"\n'
        "trtexec --onnx=c.onnx --saveEngine=/dev/null\n"
        "cd plans && trtexec --onnx=../d.onnx --saveEngine=d.plan\n"
    )
    assert saved_by_init("build.sh") == [f"../{PLAN}", None, None, "../plans/d.plan"]
    text = Path("reviews/review.toml").read_text()
    assert "staging/a.plan" in text
    assert "add save_engine" in text


@pytest.mark.parametrize(
    ("config", "name"),
    [
        ({}, "model.plan"),
        ({"default_model_filename": "model.onnx"}, "model.plan"),
        ({"backend": "tensorrt", "default_model_filename": "net.trt"}, "net.trt"),
    ],
)
def test_init_takes_the_place_from_a_triton_repository(config, name):
    Path("repository/net/3").mkdir(parents=True)
    scripted(Path("repository/net/3/model.onnx"))
    lines = [f"{key}: {json.dumps(value)}\n" for key, value in config.items()]
    Path("repository/net/config.pbtxt").write_text("".join(lines))
    assert saved_by_init("repository") == [f"../repository/net/3/{name}"]


def test_init_does_not_miss_the_model_of_an_engine_that_a_script_builds():
    files("a")
    for path in (Path(PLAN), Path("repository/other/1/model.plan")):
        path.parent.mkdir(parents=True)
        path.write_text("engine")
    Path("build.sh").write_text(f"trtexec --onnx=a.onnx --saveEngine=./{PLAN}\n")
    assert saved_by_init(".") == [f"../{PLAN}"]
    text = Path("reviews/review.toml").read_text()
    assert [f"{name}: Triton has only its engine" in text for name in ("net", "other")] == [False, True]
