import re
import shlex

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.made_up_runs import load
from versus.base.errors import InputError
from versus.config.read.options import read_value
from versus.models.request import ShapeRequest
from versus.models.shape_text import parse_shapes, show_shapes
from versus.models.shapes import resolve
from versus.models.tensors import Input


@pytest.fixture
def one(inputs):
    return lambda name, **flags: load(inputs / f"{name}.onnx", **flags)[0]


@pytest.mark.parametrize(
    ("text", "shapes"),
    [
        ("input_1:0:1x3,gpu_0/data_0:2", {"input_1:0": [1, 3], "gpu_0/data_0": [2]}),
        ("'input_1:0':1x3", {"input_1:0": [1, 3]}),
        ('"onnx::Conv_1:1x3, src_lens.1:50"', {"onnx::Conv_1": [1, 3], "src_lens.1": [50]}),
        ("audio:[1,80,1],b:(2, 4),c:1280*736", {"audio": [1, 80, 1], "b": [2, 4], "c": [1280, 736]}),
        ("<b>x</b>=1:1x3", {"<b>x</b>=1": [1, 3]}),
    ],
)
def test_shapes_as_people_type_them(text, shapes):
    assert parse_shapes([text], "--shapes") == shapes


@given(st.dictionaries(st.text("ab_:/.0x,", min_size=1), st.lists(st.integers(0, 9999), max_size=5), min_size=1))
def test_shapes_read_back_as_written(shapes):
    assert parse_shapes([show_shapes(shapes)], "--shapes") == shapes


@given(st.sampled_from(["shapes", "dim"]), st.text() | st.text("ab:=,x019[]()'\" -"))
def test_any_text_is_shapes_or_a_message(key, text):
    try:
        assert all(isinstance(each, dict) for each in read_value(key, text).values())
    except InputError as error:
        assert f"--{key}" in str(error)


def test_a_leading_batch_is_1_and_said_to_be(one):
    assert one("dynamic_batch").sizes_at(None)["x"].shapes == ([1, 3, 16, 16],) * 3
    assert one("dynamic_batch").batch_assumed
    assert not one("dynamic_batch", dim="batch=1").batch_assumed


@pytest.mark.parametrize("dims", [["sequence", 8], [None], ["n", "n"], [1, None], None])
def test_no_other_dimension_is_guessed_and_the_flag_offered_works(dims):
    inputs = [Input(name="input_1:0", dtype="float32", dims=dims)]
    with pytest.raises(InputError, match="no size was given") as raised:
        resolve("m", inputs, ShapeRequest())
    flag, text = shlex.split(str(raised.value).split("for example: ")[1])
    wishes = ShapeRequest(**read_value(flag.lstrip("-"), text))
    assert 128 in resolve("m", inputs, wishes).sizes["input_1:0"].shapes[1]


def test_a_named_dimension_is_shared_between_inputs(one):
    model = one("shared_dim", min_shapes="a:1x1", shapes="a:2x8", max_shapes="b:4x64")
    assert model.sizes_at(None)["a"] == model.sizes_at(None)["b"]
    assert model.sizes_at(None)["b"].shapes == ([1, 1], [2, 8], [4, 64])


@pytest.mark.parametrize("batch", [1, 2, 4, 8])
def test_a_shape_within_a_range_says_where_it_is_timed(batch):
    inputs = [Input(name=name, dtype="int32", dims=["batch", "sequence"]) for name in ("ids", "mask")]
    asked = ShapeRequest(dims={"batch": (1, 4, 8)}, run={"ids": [batch, 16]})
    for sizes in resolve("m", inputs, asked).sizes.values():
        assert (sizes.shapes, sizes.run_shape) == (([1, 16], [4, 16], [8, 16]), [batch, 16])


def test_initializers_listed_as_inputs_are_not_inputs(one):
    assert list(one("ir3_initializer_inputs").sizes_at(None)) == ["x"]


@pytest.mark.parametrize(
    ("name", "flags", "message"),
    [
        ("name_colon", {"shapes": "input_1:1x3x16x16"}, "did you mean input_1:0?"),
        ("dynamic_batch", {"dim": "bacth=2"}, "did you mean batch?"),
        (
            "dynamic_hw",
            {"shapes": "x:3x32x32"},
            "not 3\n  x  float32  [1, 3, height, width]\n  the nearest right form is: --shapes x:1x3x32x32",
        ),
        ("plain", {"shapes": "x:2x3x16x16"}, "axis 0 is fixed at 1, not 2"),
        ("dynamic_batch", {"shapes": "x:-1x3x16x16"}, "needs a real size"),
        ("dynamic_batch", {"min_shapes": "x:4x3x16x16", "shapes": "x:2x3x16x16"}, "min 4, opt 2 and max 2"),
        ("dynamic_batch", {"dim": "batch=4", "shapes": "x:2x3x16x16"}, "drop one"),
        ("dynamic_batch", {"dim": "batch=1:4:8", "shapes": "x:9x3x16x16"}, "x 1:4:8, and its shape 9"),
        ("dynamic_batch", {"dim": "batch=1:4:8", "opt_shapes": "x:2x3x16x16"}, "x 1:4:8, and its shape 2"),
        ("shape_tensor", {}, "needs 2 of them"),
        ("shape_tensor", {"shapes": "target:2"}, "needs 2 of them"),
    ],
)
def test_a_wrong_shape_is_refused(one, name, flags, message):
    with pytest.raises(InputError, match=re.escape(message)):
        one(name, **flags)
