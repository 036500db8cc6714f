"""Generates the built-in example models (real architectures with seeded random weights) and a tiny test model.

They use opset 11 and only operators that TensorRT 8.0 parses, so layer normalization and GELU are spelt out.
"""

import math
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock
from onnx import ModelProto, NodeProto, TensorProto, helper, numpy_helper

from versus.base.errors import InputError, suggest
from versus.base.files import written_whole
from versus.base.paths import cached_models

_EDITION = 1
"""The version of the generated models, which is part of their path in the cache. Raise it when a generator changes."""


class _Net:
    """Builds a graph node by node. Each method returns the name of the tensor that it adds."""

    def __init__(self) -> None:
        self._nodes: list[NodeProto] = []
        self._tensors: list[TensorProto] = []
        self._random = np.random.RandomState(0)

    def op(self, kind: str, *inputs: str, **attributes: Any) -> str:
        name = f"{kind.lower()}{len(self._nodes)}"
        self._nodes.append(helper.make_node(kind, inputs, [name], name, **attributes))
        return name

    def constant(self, values: Any, dtype: type = np.float32) -> str:
        self._tensors.append(numpy_helper.from_array(np.asarray(values, dtype), f"w{len(self._tensors)}"))
        return self._tensors[-1].name

    def weights(self, *shape: int, spread: float = 0.02, mean: float = 0) -> str:
        return self.constant(mean + spread * self._random.standard_normal(shape))

    def conv(self, x: str, inputs: int, outputs: int, size: int, stride: int = 1, groups: int = 1) -> str:
        """Adds a convolution with its batch normalization folded in, as exporters leave it."""
        kernel = self.weights(outputs, inputs // groups, size, size, spread=math.sqrt(1.5 * groups / inputs) / size)
        geometry = {"kernel_shape": [size] * 2, "strides": [stride] * 2, "pads": [size // 2] * 4, "group": groups}
        return self.op("Conv", x, kernel, self.weights(outputs), **geometry)

    def dense(self, x: str, inputs: int, outputs: int) -> str:
        product = self.op("MatMul", x, self.weights(inputs, outputs, spread=inputs**-0.5))
        return self.op("Add", product, self.weights(outputs))

    def classify(self, x: str, channels: int) -> str:
        pooled = self.op("Flatten", self.op("GlobalAveragePool", x))
        matrix = self.weights(1000, channels, spread=channels**-0.5)
        return self.op("Gemm", pooled, matrix, self.weights(1000), transB=1)

    def layer_norm(self, x: str, width: int) -> str:
        centred = self.op("Sub", x, self.op("ReduceMean", x, axes=[-1]))
        variance = self.op("ReduceMean", self.op("Pow", centred, self.constant(2)), axes=[-1])
        normal = self.op("Div", centred, self.op("Sqrt", self.op("Add", variance, self.constant(1e-5))))
        return self.op("Add", self.op("Mul", normal, self.weights(width, mean=1)), self.weights(width))

    def model(self, name: str, kind: int, shape: Sequence[int | str], output_shape: Sequence[int | str]) -> ModelProto:
        """Finishes the graph as a model with one input called `name`. The last node's result is the output."""
        self._nodes[-1].output[0] = "output"
        inputs = [helper.make_tensor_value_info(name, kind, shape)]
        outputs = [helper.make_tensor_value_info("output", TensorProto.FLOAT, output_shape)]
        graph = helper.make_graph(self._nodes, "starter", inputs, outputs, self._tensors)
        return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 11)], ir_version=6)


def _resnet18() -> ModelProto:
    net, channels = _Net(), 64
    x = net.op("Relu", net.conv("image", 3, channels, 7, 2))
    x = net.op("MaxPool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    for width in (64, 64, 128, 128, 256, 256, 512, 512):
        stride = width // channels
        branch = net.conv(net.op("Relu", net.conv(x, channels, width, 3, stride)), width, width, 3)
        if stride != 1:
            x = net.conv(x, channels, width, 1, stride)
        x = net.op("Relu", net.op("Add", branch, x))
        channels = width
    net.classify(x, channels)
    return net.model("image", TensorProto.FLOAT, ["batch", 3, 224, 224], ["batch", 1000])


def _mobilenet_v1() -> ModelProto:
    net, channels = _Net(), 32
    x = net.op("Relu", net.conv("image", 3, channels, 3, 2))
    for width in (64, 128, 128, 256, 256, *[512] * 6, 1024, 1024):
        stride = 2 if width > max(channels, 64) else 1
        x = net.op("Relu", net.conv(x, channels, channels, 3, stride, groups=channels))
        x = net.op("Relu", net.conv(x, channels, width, 1))
        channels = width
    net.classify(x, channels)
    return net.model("image", TensorProto.FLOAT, ["batch", 3, 224, 224], ["batch", 1000])


def _bert_tiny() -> ModelProto:
    net, length, width, heads = _Net(), 128, 128, 2

    def split(x: str, order: list[int]) -> str:
        shape = net.constant([-1, length, heads, width // heads], np.int64)
        return net.op("Transpose", net.op("Reshape", net.dense(x, width, width), shape), perm=order)

    x = net.op("Add", net.op("Gather", net.weights(30522, width), "input_ids"), net.weights(1, length, width))
    x = net.layer_norm(x, width)
    for _ in range(2):
        scores = net.op("MatMul", split(x, [0, 2, 1, 3]), split(x, [0, 2, 3, 1]))
        attention = net.op("Softmax", net.op("Mul", scores, net.constant((width // heads) ** -0.5)), axis=3)
        mixed = net.op("Transpose", net.op("MatMul", attention, split(x, [0, 2, 1, 3])), perm=[0, 2, 1, 3])
        mixed = net.op("Reshape", mixed, net.constant([-1, length, width], np.int64))
        x = net.layer_norm(net.op("Add", x, net.dense(mixed, width, width)), width)
        wide = net.dense(x, width, 4 * width)
        gate = net.op("Add", net.op("Erf", net.op("Div", wide, net.constant(math.sqrt(2)))), net.constant(1))
        wide = net.op("Mul", net.op("Mul", wide, gate), net.constant(0.5))
        x = net.layer_norm(net.op("Add", x, net.dense(wide, 4 * width, width)), width)
    return net.model("input_ids", TensorProto.INT32, ["batch", length], ["batch", length, width])


def _canary() -> ModelProto:
    net = _Net()
    net.op("Relu", net.conv("image", 3, 8, 3))
    return net.model("image", TensorProto.FLOAT, [1, 3, 16, 16], [1, 8, 16, 16])


GENERATORS: dict[str, Callable[[], ModelProto]] = {
    "resnet18": _resnet18,
    "mobilenet-v1": _mobilenet_v1,
    "bert-tiny": _bert_tiny,
    "canary": _canary,
}


def generated(name: str) -> Path:
    """Returns the path of a built-in model in the cache. The file is generated on first use."""
    if name not in GENERATORS:
        raise InputError(
            f"there is no starter model {name!r}{suggest(name, GENERATORS)}\n  there are: {', '.join(GENERATORS)}"
        )
    path = cached_models() / f"starter-{_EDITION}" / f"{name}.onnx"
    if path.exists():
        return path
    path.parent.mkdir(parents=True, exist_ok=True)
    # A run that starts beside another must not replace the file which that one is already using.
    with FileLock(path.with_suffix(".lock")):
        if not path.exists():
            with written_whole(path) as file:
                file.write(GENERATORS[name]().SerializeToString())
    return path
