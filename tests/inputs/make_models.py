"""Write tiny ONNX files that stand for the awkward inputs users bring.

Usage: python -m tests.inputs.make_models OUTDIR

Needs onnx and numpy only. The same library versions always give the same bytes.
"""

from __future__ import annotations

import hashlib
import math
import sys
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import onnx
from numpy.typing import ArrayLike, DTypeLike
from onnx import GraphProto, ModelProto, NodeProto, TensorProto, ValueInfoProto, helper, numpy_helper
from onnx.helper import make_node as node

Shape = Sequence[int | str | None]

FLOAT, HALF = TensorProto.FLOAT, TensorProto.FLOAT16
INT64, BOOL = TensorProto.INT64, TensorProto.BOOL
INPUT_NAMES = {
    "name_colon": "input_1:0",
    "name_slash": "gpu_0/data_0",
    "name_scope": "onnx::Conv_1",
    "name_markup": "<b>x</b>=1",
}


def value(name: str, shape: Shape, kind: int = FLOAT) -> ValueInfoProto:
    return helper.make_tensor_value_info(name, kind, shape)


def constant(name: str, data: ArrayLike, dtype: DTypeLike = np.float32) -> TensorProto:
    return numpy_helper.from_array(np.asarray(data, dtype=dtype), name)


def weights(name: str, shape: Sequence[int], dtype: DTypeLike = np.float32) -> TensorProto:
    """A repeating ramp in [-0.5, 0.5], so that no random generator is involved."""
    ramp = np.arange(math.prod(shape)) * 37 % 101 / 100 - 0.5
    return constant(name, ramp.reshape(shape), dtype)


def model(
    nodes: Sequence[NodeProto],
    inputs: Sequence[ValueInfoProto],
    outputs: Sequence[ValueInfoProto],
    initializers: Sequence[TensorProto] = (),
    opset: int = 17,
    ir_version: int = 8,
) -> ModelProto:
    graph = helper.make_graph(nodes, "main", inputs, outputs, initializers)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)], ir_version=ir_version)


def conv(
    name: str = "x", shape: Shape = (1, 3, 16, 16), kind: int = FLOAT, opset: int = 17, ir_version: int = 8
) -> ModelProto:
    """An unpadded 5x5 convolution and a ReLU: images under 5x5 are invalid."""
    dtype = helper.tensor_dtype_to_np_dtype(kind)
    size = [d - 4 if isinstance(d, int) else None for d in shape[2:]]
    return model(
        [node("Conv", [name, "w", "b"], ["c"], name="conv", kernel_shape=[5, 5]), node("Relu", ["c"], ["y"])],
        [value(name, shape, kind)],
        [value("y", [shape[0], 8, *size], kind)],
        [weights("w", (8, 3, 5, 5), dtype), weights("b", (8,), dtype)],
        opset,
        ir_version,
    )


def initializers_as_inputs() -> ModelProto:
    result = conv(opset=8, ir_version=3)
    result.graph.input.extend(value(t.name, list(t.dims)) for t in result.graph.initializer)
    return result


def shared_dimension() -> ModelProto:
    shape = ["batch", "length"]
    return model([node("Add", ["a", "b"], ["y"])], [value("a", shape), value("b", shape)], [value("y", shape)])


def shape_tensor() -> ModelProto:
    """The values of the input `target`, not its shape, decide the output's shape."""
    return model(
        [node("Reshape", ["x", "target"], ["r"]), node("Relu", ["r"], ["y"])],
        [value("x", [4, 6]), value("target", [2], INT64)],
        [value("y", [None, None])],
    )


def qdq_int8() -> ModelProto:
    """Symmetric int8: per-tensor activations, per-channel weights."""
    return model(
        [
            node("QuantizeLinear", ["x", "xs", "xz"], ["xq"]),
            node("DequantizeLinear", ["xq", "xs", "xz"], ["xd"]),
            node("QuantizeLinear", ["w", "ws", "wz"], ["wq"], axis=0),
            node("DequantizeLinear", ["wq", "ws", "wz"], ["wd"], axis=0),
            node("Conv", ["xd", "wd"], ["y"], kernel_shape=[3, 3]),
        ],
        [value("x", [1, 32, 16, 16])],
        [value("y", [1, 32, 14, 14])],
        [
            constant("xs", 0.02),
            constant("xz", 0, np.int8),
            weights("w", (32, 32, 3, 3)),
            constant("ws", np.full(32, 0.004)),
            constant("wz", np.zeros(32), np.int8),
        ],
    )


def custom_op() -> ModelProto:
    unknown = node("Frobnicate", ["x"], ["y"], name="custom", domain="org.example")
    result = model([unknown], [value("x", [1, 8])], [value("y", [1, 8])])
    result.opset_import.append(helper.make_opsetid("org.example", 1))
    return result


def if_branches() -> ModelProto:
    def branch(op: str) -> GraphProto:
        return helper.make_graph([node(op, ["x"], [op])], op, [], [value(op, [1, 8])])

    return model(
        [node("If", ["flag"], ["y"], then_branch=branch("Relu"), else_branch=branch("Neg"))],
        [value("x", [1, 8]), value("flag", [], BOOL)],
        [value("y", [1, 8])],
    )


def loop() -> ModelProto:
    body = helper.make_graph(
        [node("Identity", ["go"], ["go_next"]), node("Add", ["total", "x"], ["total_next"])],
        "body",
        [value("step", [], INT64), value("go", [], BOOL), value("total", [1, 8])],
        [value("go_next", [], BOOL), value("total_next", [1, 8])],
    )
    return model(
        [node("Loop", ["trips", "start", "x"], ["y"], body=body)],
        [value("x", [1, 8])],
        [value("y", [1, 8])],
        [constant("trips", 4, np.int64), constant("start", True, np.bool_)],
    )


def nonzero() -> ModelProto:
    return model([node("NonZero", ["x"], ["y"])], [value("x", [4, 8])], [value("y", [2, None], INT64)])


def nms() -> ModelProto:
    return model(
        [node("NonMaxSuppression", ["boxes", "scores", "limit", "iou", "floor"], ["y"])],
        [value("boxes", [1, 32, 4]), value("scores", [1, 2, 32])],
        [value("y", [None, 3], INT64)],
        [constant("limit", [8], np.int64), constant("iou", [0.5]), constant("floor", [0.1])],
    )


def scalar_input() -> ModelProto:
    return model([node("Mul", ["x", "gain"], ["y"])], [value("x", [1, 8]), value("gain", [])], [value("y", [1, 8])])


def valid_models() -> dict[str, ModelProto]:
    """Single-file models that pass ONNX's checker, by file stem."""
    return {
        "plain": conv(),
        **{stem: conv(name) for stem, name in INPUT_NAMES.items()},
        "dynamic_batch": conv(shape=("batch", 3, 16, 16)),
        "dynamic_hw": conv(shape=(1, 3, "height", "width")),
        "shared_dim": shared_dimension(),
        "shape_tensor": shape_tensor(),
        "ir3_initializer_inputs": initializers_as_inputs(),
        "fp16": conv(kind=HALF),
        "qdq_int8": qdq_int8(),
        "custom_op": custom_op(),
        "if": if_branches(),
        "loop": loop(),
        "nonzero": nonzero(),
        "nms": nms(),
        "scalar_input": scalar_input(),
        "opset_7": conv(opset=7, ir_version=4),
        "opset_newest": conv(opset=onnx.defs.onnx_opset_version(), ir_version=onnx.IR_VERSION),
    }


def split_weights(location: str) -> tuple[bytes, bytes]:
    """The plain model with its weights moved to `location`: (model bytes, weight bytes)."""
    result, data = conv(), b""
    for tensor in result.graph.initializer:
        for key, text in (("location", location), ("offset", len(data)), ("length", len(tensor.raw_data))):
            tensor.external_data.add(key=key, value=str(text))
        data += tensor.raw_data
        tensor.ClearField("raw_data")
        tensor.data_location = TensorProto.EXTERNAL
    return result.SerializeToString(), data


def lfs_pointer(content: bytes) -> bytes:
    digest = hashlib.sha256(content).hexdigest()
    return f"version https://git-lfs.github.com/spec/v1\noid sha256:{digest}\nsize {len(content)}\n".encode()


def awkward_files() -> dict[str, bytes]:
    """Broken downloads, odd paths and external data, by relative path."""
    plain = conv().SerializeToString()
    beside, data = split_weights("model.onnx_data")
    below, _ = split_weights("weights/all.bin")
    return {
        "lfs_pointer.onnx": lfs_pointer(plain),
        "empty.onnx": b"",
        "truncated.onnx": plain[: len(plain) // 2],
        "html.onnx": b"<!DOCTYPE html>\n<html><body><h1>404 Not Found</h1></body></html>\n",
        "my mod\u00e8les, v1:2/caf\u00e9 a,b:c.onnx": plain,
        "external/model.onnx": beside,
        "external/model.onnx_data": data,
        "external_subfolder/model.onnx": below,
        "external_subfolder/weights/all.bin": data,
        "external_missing/model.onnx": beside,
        "external_lfs/model.onnx": beside,
        "external_lfs/model.onnx_data": lfs_pointer(data),
    }


def write(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)


def write_hub_cache(root: Path) -> None:
    """A Hugging Face cache: named links in snapshots/, contents in blobs/ under their hash."""
    graph, data = split_weights("model.onnx_data")
    files = {"plain.onnx": conv().SerializeToString(), "model.onnx": graph, "model.onnx_data": data}
    snapshot = root / "snapshots" / "main"
    snapshot.mkdir(parents=True, exist_ok=True)
    for name, content in files.items():
        blob = Path("blobs", hashlib.sha256(content).hexdigest())
        write(root / blob, content)
        (snapshot / name).unlink(missing_ok=True)
        (snapshot / name).symlink_to(Path("..", "..", blob))


def main(argv: Sequence[str]) -> int:
    if len(argv) != 1 or argv[0].startswith("-"):
        print("usage: make_models.py OUTDIR", file=sys.stderr)
        return 2
    out = Path(argv[0])
    for stem, proto in valid_models().items():
        onnx.checker.check_model(proto, full_check=True)
        write(out / f"{stem}.onnx", proto.SerializeToString())
    for name, content in awkward_files().items():
        write(out / name, content)
    write_hub_cache(out / "hub_cache")
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
