"""The options of ONNX Runtime's TensorRT provider become the keys that build what it builds."""

from pathlib import Path

import pytest

from versus.init.draft import Draft
from versus.init.provider_options import add_options, options_in

NATIVE_TABLE = "int8_calibration_table_name=t int8_use_native_calibration_table=True engine_cache_path=c"


def drafted(text):
    draft = Draft(Path("a.onnx"))
    add_options(draft, dict(f"trt_{item}".split("=") for item in text.split()), Path("/run"), "1GiB")
    return draft


@pytest.mark.parametrize(
    ("text", "keys"),
    [
        ("fp16_enable=False engine_cache_enable=True min_subgraph_size=1 auxiliary_streams=-1", {}),
        ("layer_norm_fp32_fallback=True dla_enable=False dla_core=1 engine_hw_compatible=True", {}),
        (f"tactic_sources=-CUDNN {NATIVE_TABLE}", {}),
        ("fp16_enable=True builder_optimization_level=5", {"precision": "fp16", "opt_level": 5}),
        (f"int8_enable=1 {NATIVE_TABLE}", {"precision": "int8", "calibration": Path("/run/c/t")}),
        ("max_workspace_size=0", {"workspace": "native"}),
        ("max_workspace_size=4096", {"workspace": "4096B"}),
        ("extra_plugin_lib_paths=a.so;/b.so", {"plugins": [Path("/run/a.so"), Path("/b.so")]}),
    ],
)
def test_options_are_carried_as_the_provider_uses_them(text, keys):
    draft = drafted(text)
    assert (draft.keys, draft.not_carried) == ({"workspace": "1GiB"} | keys, [])


@pytest.mark.parametrize(
    "option",
    [
        "layer_norm_fp32_fallback=True",
        "int8_calibration_table_name=t.flatbuffers",
        "op_types_to_exclude=NonZero",
        "max_workspace_size=1e9",
        "profile_opt_shapes=x:1x8",
        "sparsity_enable=yes",
    ],
)
def test_other_options_are_not_carried(option):
    assert drafted(f"fp16_enable=1 int8_enable=1 {option}").not_carried == [f"trt_{option}"]


def test_an_input_that_is_named_again_starts_another_profile():
    draft = drafted(
        "profile_min_shapes=x:1,y:1,x:5,y:6 profile_opt_shapes=x:2,x:7,y:3,y:8 profile_max_shapes=y:4,x:4,x:9,y:9"
    )
    assert draft.keys["profiles"] == {
        "profile0": {"min_shapes": "x:1,y:1", "opt_shapes": "x:2,y:3", "max_shapes": "y:4,x:4"},
        "profile1": {"min_shapes": "x:5,y:6", "opt_shapes": "x:7,y:8", "max_shapes": "x:9,y:9"},
    }


def test_the_timing_cache_is_found_in_its_folder():
    cache = Path("TensorrtExecutionProvider_cache_sm86.timing").absolute()
    cache.touch()
    assert drafted(f"timing_cache_enable=True timing_cache_path={cache.parent}").timing_cache == str(cache)


def test_variables_stand_for_options_but_a_word_is_no_switch():
    variables = {"ORT_TENSORRT_INT8_ENABLE": "1", "ORT_TENSORRT_CACHE_PATH": "c", "ORT_TENSORRT_FP16_ENABLE": "true"}
    draft = Draft(Path("a.onnx"))
    add_options(draft, options_in(variables), Path(), "1GiB")
    assert (draft.keys["precision"], draft.not_carried) == ("int8", ["ORT_TENSORRT_FP16_ENABLE=true"])
