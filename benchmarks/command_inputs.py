"""The inputs of benchmarks/commands.py: seeded models of any size, and build scripts of any length."""

from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper
from onnx.helper import make_node

from tests.inputs.make_models import model, value

NODES_IN_A_BLOCK = 6


def write_network(path: Path, nodes: int, width: int = 32, seed: int = 0, has_pool: bool = False) -> Path:
    """Writes gated residual blocks with random FP32 weights, whose input `x` is [batch, 4, width].

    A block has `4 * width**2` bytes of weights. With `has_pool`, two thirds of the way along stands an AveragePool that
    ONNX Runtime 1.20 gets wrong.
    """
    random = np.random.default_rng(seed)
    proto = model([], [value("x", ["batch", 4, width])], [value("y", ["batch", 4, width])], opset=19, ir_version=9)

    def add(operator: str, *inputs: str, **attributes: object) -> str:
        name = f"{operator}_{len(proto.graph.node)}"
        proto.graph.node.append(make_node(operator, inputs, [f"{name}_output"], name, **attributes))
        return f"{name}_output"

    def weights(*shape: int, scale: float) -> str:
        name = f"weights_{len(proto.graph.initializer)}"
        values = random.standard_normal(shape, np.float32) * np.float32(scale)
        proto.graph.initializer.append(numpy_helper.from_array(values, name))
        return name

    blocks, state = nodes // NODES_IN_A_BLOCK, "x"
    for block in range(blocks):
        if has_pool and block == blocks * 2 // 3:
            pooled = add(
                "AveragePool", state, kernel_shape=[width - 1], strides=[width - 1], ceil_mode=1, count_include_pad=1
            )
            state = add("Add", state, add("MatMul", pooled, weights(2, width, scale=width)))
        hidden = add("MatMul", state, weights(width, width, scale=width**-0.5))
        hidden = add("Add", hidden, weights(width, scale=0.1))
        hidden = add("Mul", add("Sigmoid", hidden), hidden)
        state = add("Add", state, add("Mul", hidden, weights(width, scale=0.05)))
    proto.graph.node[-1].output[0] = "y"
    path.parent.mkdir(parents=True, exist_ok=True)
    onnx.save(proto, path)
    return path


def write_fleet(count: int) -> list[Path]:
    """Writes small models that differ in their weights, and `fleet.toml`, which reviews them on TensorRT-RTX."""
    paths = [write_network(Path(f"fleet/model-{seed}.onnx"), nodes=30, seed=seed) for seed in range(count)]
    tables = [f'[[model]]\npath = "{path}"\ndims = {{ batch = "1:4:8" }}\n' for path in paths]
    Path("fleet.toml").write_text('targets = ["rtx-1.6", "rtx-1.7"]\n' + "".join(tables))
    return paths


def write_samples(path: Path, width: int) -> Path:
    """Writes eight inputs for a network of this width."""
    np.savez(path, x=np.random.default_rng(1).standard_normal((8, 4, width), np.float32))
    return path


def write_shell_script(path: Path, models: list[Path], width: int, builds: int) -> Path:
    """Writes a script of trtexec lines, which go round the models with ever larger batches."""
    lines = ["#!/bin/bash", "set -euo pipefail", "ENGINES=engines"]
    for number in range(builds):
        turn, place = divmod(number, len(models))
        flags = f"--onnx={models[place]} --fp16 --shapes=x:{turn + 1}x4x{width}"
        lines.append(f'trtexec {flags} --saveEngine="$ENGINES/{number}.plan"')
    path.write_text("\n".join(lines) + "\n")
    return path


_PYTHON_SCRIPT = """\
import tensorrt_rtx as trt

MODELS = {models}
logger = trt.Logger(trt.Logger.ERROR)
for number in range({builds}):
    turn, place = divmod(number, len(MODELS))
    builder = trt.Builder(logger)
    network, config = builder.create_network(0), builder.create_builder_config()
    parser = trt.OnnxParser(network, logger)
    with open(MODELS[place], "rb") as file:
        assert parser.parse(file.read())
    profile, shape = builder.create_optimization_profile(), (turn + 1, *network.get_input(0).shape[1:])
    profile.set_shape("x", shape, shape, shape)
    config.add_optimization_profile(profile)
    with open(f"recorded-{{number}}.plan", "wb") as file:
        file.write(builder.build_serialized_network(network, config))
"""


def write_python_script(path: Path, models: list[Path], builds: int) -> Path:
    """Writes a script that builds with TensorRT-RTX, and goes round the models with ever larger batches."""
    path.write_text(_PYTHON_SCRIPT.format(models=list(map(str, models)), builds=builds))
    return path
