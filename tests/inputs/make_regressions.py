"""Write tiny ONNX models on which TensorRT-RTX versions really differ.

Usage: python -m tests.inputs.make_regressions OUTDIR

Needs onnx and numpy. tests/end_to_end/test_real_builder.py pins what the releases do with them.

Newer is worse:
  sm75_fp32_matmul                     for SM75: 1.4 to 1.6 build, 1.7 refuses
  gated_dynamic_batch                  engine over twice the size from 1.5 on
                                       (x: 1x32x32x32, 2x32x32x32, 4x32x32x32)
Controls:
  sm75_fp16_matmul                     builds for SM75 on every version
  gated_static                         about the same size on every version
  rotate_chain                         very slow on every version: for timeouts
"""

from __future__ import annotations

import sys
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import onnx
from onnx import ModelProto, NodeProto, TensorProto, helper
from onnx.helper import make_node as node

from tests.inputs.make_models import FLOAT, HALF, Shape, constant, model, value, weights, write


def matmul(kind: int) -> ModelProto:
    return model(
        [node("MatMul", ["x", "w"], ["y"], name="matmul")],
        [value("x", [8, 64], kind)],
        [value("y", [8, 64], kind)],
        [weights("w", (64, 64), helper.tensor_dtype_to_np_dtype(kind))],
    )


def gated_blocks(shape: Shape, blocks: int = 8, channels: int = 32) -> ModelProto:
    """FP16 blocks in the style of MobileNet: depthwise convolution, ReLU6, channel gate."""
    nodes: list[NodeProto] = []
    tensors: list[TensorProto] = [constant("zero", 0, np.float16), constant("six", 6, np.float16)]
    last = "x"
    for i in range(blocks):
        tensors += [
            weights(f"dw{i}", (channels, 1, 3, 3), np.float16),
            weights(f"db{i}", (channels,), np.float16),
            weights(f"gw{i}", (channels, channels, 1, 1), np.float16),
            weights(f"gb{i}", (channels,), np.float16),
        ]
        nodes += [
            node("Conv", [last, f"dw{i}", f"db{i}"], [f"conv{i}"], group=channels, pads=[1, 1, 1, 1]),
            node("Clip", [f"conv{i}", "zero", "six"], [f"act{i}"]),
            node("GlobalAveragePool", [f"act{i}"], [f"mean{i}"]),
            node("Conv", [f"mean{i}", f"gw{i}", f"gb{i}"], [f"score{i}"]),
            node("Sigmoid", [f"score{i}"], [f"gate{i}"]),
            node("Mul", [f"act{i}", f"gate{i}"], [f"out{i}"]),
        ]
        last = f"out{i}"
    return model(nodes, [value("x", shape, HALF)], [value(last, shape, HALF)], tensors)


def rotate_chain(steps: int = 30) -> ModelProto:
    """The half-swap of a rotary embedding, applied many times in a row."""
    nodes: list[NodeProto] = []
    bounds = {"begin": 0, "half": 32, "end": 64, "axis": 2}
    tensors = [constant(name, [number], np.int64) for name, number in bounds.items()]
    last = "x"
    for i in range(steps):
        tensors.append(weights(f"w{i}", (64,)))
        nodes += [
            node("Slice", [last, "begin", "half", "axis"], [f"low{i}"]),
            node("Slice", [last, "half", "end", "axis"], [f"high{i}"]),
            node("Neg", [f"high{i}"], [f"neg{i}"]),
            node("Concat", [f"neg{i}", f"low{i}"], [f"turned{i}"], axis=2),
            node("Mul", [last, f"w{i}"], [f"scaled{i}"]),
            node("Add", [f"scaled{i}", f"turned{i}"], [f"out{i}"]),
        ]
        last = f"out{i}"
    return model(nodes, [value("x", [1, 64, 64])], [value(last, [1, 64, 64])], tensors)


def models() -> dict[str, ModelProto]:
    return {
        "sm75_fp32_matmul": matmul(FLOAT),
        "sm75_fp16_matmul": matmul(HALF),
        "gated_dynamic_batch": gated_blocks(["batch", 32, 32, 32]),
        "gated_static": gated_blocks([1, 32, 32, 32]),
        "rotate_chain": rotate_chain(),
    }


def main(argv: Sequence[str]) -> int:
    if len(argv) != 1 or argv[0].startswith("-"):
        print("usage: make_regressions.py OUTDIR", file=sys.stderr)
        return 2
    for stem, proto in models().items():
        onnx.checker.check_model(proto, full_check=True)
        write(Path(argv[0], f"{stem}.onnx"), proto.SerializeToString())
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
