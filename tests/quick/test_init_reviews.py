"""`versus init`: the whole review file for each way in which people keep their trtexec lines."""

from pathlib import Path

import pytest
from onnx import TensorProto
from onnx.helper import make_node

from tests.inputs.make_models import model, value, write
from tests.support.command_line import in_process
from versus.config.read.review_document import tomllib

CALL = "trtexec --onnx=net.onnx --shapes=x:4x8"
NET = {"name": "net", "path": "net.onnx", "dims": {"batch": 4}, "workspace": "native", "avg_timing": 8}
EXACT = NET | {"name": "net-2", "tf32": False}
PINS = "--fp16 --precisionConstraints=obey --layerPrecisions=head/Relu:fp32"
CASES = {
    "no_optimum.sh": (
        "trtexec --onnx=net.onnx --minShapes=x:1x8 --maxShapes=x:16x8 --saveEngine=a.plan\n"
        "trtexec --onnx=net.onnx --maxShapes=x:16x8 --saveEngine=b.plan\n",
        [
            NET | {"name": "a", "save_engine": "a.plan", "dims": {"batch": "1:16:16"}},
            NET | {"name": "b", "save_engine": "b.plan", "dims": {"batch": 16}},
        ],
    ),
    "wrapped.sh": (
        f"{CALL}\n  --noTF32 --builderOptimizationLevel=5\n",
        [NET | {"not_carried": ["--noTF32", "--builderOptimizationLevel=5"]}],
    ),
    "preloaded.sh": (f"LD_PRELOAD=./libops.so {CALL}\n", [NET | {"plugins": ["libops.so"]}]),
    "subshell.sh": (f"(cd sub && {CALL})\n{CALL} --noTF32\n", [NET | {"path": "sub/net.onnx"}, EXACT]),
    "fenced.md": (
        f"# Building\n\nHere's the default:\n\n```bash\n{CALL}\n```\n\nExact:\n\n```console\n$ {CALL} --noTF32\n```\n",
        [NET, EXACT],
    ),
    "recipes.mk": (
        "TRTEXEC ?= /usr/src/tensorrt/bin/trtexec\nLEVEL := 2\n\nnet.plan: net.onnx\n"
        "\t@$(TRTEXEC) --onnx=$< --saveEngine=$@ --shapes=x:4x8 --builderOptimizationLevel=$(LEVEL)\n",
        [NET | {"save_engine": "net.plan", "opt_level": 2}],
    ),
    "pinned.sh": (
        f"{CALL} {PINS} --outputIOFormats=fp16:chw --maxAuxStreams=0 --useDLACore=0\n",
        [
            NET
            | {"precision": "fp16", "precision_constraints": "obey", "layer_precision": {"head/Relu": "fp32"}}
            | {"output_format": "fp16:chw", "aux_streams": 0, "not_carried": ["--useDLACore=0"]}
        ],
    ),
}


def save(path, batch, kind):
    tensors = [[value(name, [batch, 8], kind)] for name in "xy"]
    write(Path(path), model([make_node("Relu", ["x"], ["y"], name="head/Relu")], *tensors).SerializeToString())


@pytest.mark.parametrize("name", CASES)
def test_a_script_gives_its_review_file_which_compare_takes(name, capsys):
    script, tables = CASES[name]
    for path in ("net.onnx", "sub/net.onnx"):
        save(path, "batch", TensorProto.FLOAT)
    Path("libops.so").write_bytes(b"\x7fELF")
    Path(name).write_text(script)
    assert in_process("init", name) == 0
    assert tomllib.loads(Path("review.toml").read_text())["model"] == tables
    capsys.readouterr()
    assert in_process("compare", "8.6", "10.8", "review.toml", "--dry-run") == 0
    plan = capsys.readouterr().out
    assert all(flag in plan for table in tables for flag in table.get("not_carried", ()))


@pytest.mark.parametrize(
    ("start", "flags", "is_remarked"),
    [
        ("", "", True),
        ("", "--int8", True),
        ("", "--fp16", False),
        ("", "--stronglyTyped", False),
        ("&&&& RUNNING TensorRT.trtexec [TensorRT v110000] # ", "", False),
    ],
)
def test_an_fp16_file_that_is_built_with_no_flag_for_it_is_remarked_on(start, flags, is_remarked, capsys):
    save("a.onnx", 1, TensorProto.FLOAT16)
    Path("build.txt").write_text(f"{start}trtexec --onnx=a.onnx {flags}\n")
    assert in_process("init", "build.txt") == 0
    assert ("the file is FP16" in capsys.readouterr().out) == is_remarked
