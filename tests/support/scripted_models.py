"""Real ONNX models that also tell the tensorrt double how to behave, and interpreters that have the double."""

import json
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto
from onnx.helper import make_node as node

from tests.inputs.make_models import constant, model, value

DOUBLES = Path(__file__).parents[1] / "doubles"
RELEASES = {
    "7.0": ("7.0.0.11", "20.03"),
    "7.2": ("7.2.3.4", "21.06"),
    "8.0": ("8.0.3.4", "21.11"),
    "8.2": ("8.2.5.1", "22.06"),
    "8.4": ("8.4.2.4", "22.08"),
    "8.5": ("8.5.3.1", "23.03"),
    "8.6": ("8.6.3", "24.04"),
    "10.0": ("10.0.1.6", "24.05"),
    "10.8": ("10.8.0.43", "25.02"),
    "10.16": ("10.16.1.11", "26.05"),
    "11.4": ("11.4.0.106", "26.10"),
}
EXTERNAL = "DISABLE_EXTERNAL_TACTIC_SOURCES_FOR_CORE_0805"


def scripted(path, releases=None, token_ids=False, node_names=(), item=(8,)):
    """y = float(x). `releases` maps `8.5`, or `*`, to what the double does: seconds, bytes, error, signal, ms, …"""
    kind = TensorProto.INT64 if token_ids else TensorProto.FLOAT
    # A table whose row i holds i, so that looking x up is a cast too.
    nodes = [node("Gather", ["table", "x"], ["y"]) if token_ids else node("Identity", ["x"], ["y"])]
    if node_names:
        tensors = ["x", *(f"t{place}" for place in range(1, len(node_names))), "y"]
        nodes = [node("Identity", [tensors[at]], [tensors[at + 1]], name) for at, name in enumerate(node_names)]
    tables = [constant("table", np.arange(1000))] * token_ids
    proto = model(
        nodes, [value("x", ["batch", *item], kind)], [value("y", ["batch", *item])], tables, opset=11, ir_version=6
    )
    inputs = [{"name": "x", "shape": [-1, *item], "dtype": "INT64" if token_ids else "FLOAT"}]
    script = {"inputs": inputs, "nodes": list(node_names), "releases": releases or {}}
    proto.doc_string = f"DOUBLE{json.dumps(script)}END"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(proto.SerializeToString())
    return path


def double(folder, release, machine=""):
    """A `python:` target with the double of this release. Its id is `python:trt-<release>`."""
    path = folder / f"trt-{release}" / "bin" / "python"
    variables = {
        "PYTHONPATH": DOUBLES,
        "DOUBLE_VERSION": RELEASES[release][0],
        "DOUBLE_DRIVER_READY": 1,
        "DOUBLE_MACHINE": machine,
    }
    return python_with(variables, path)


def python_with(variables, path, python=sys.executable):
    """A `python:` target that starts an interpreter with these variables. Its script is written to `path`."""
    path.parent.mkdir(parents=True, exist_ok=True)
    words = ["env", *(f"{name}={text}" for name, text in variables.items()), str(python)]
    path.write_text(f'#!/bin/sh\nexec {shlex.join(words)} "$@"\n')
    path.chmod(0o755)
    return f"python:{path}"


def compile_driver(folder):
    """Compiles the double of the GPU's driver into `folder`, and returns that, for LD_LIBRARY_PATH."""
    subprocess.run(["cc", "-shared", "-fPIC", "-o", folder / "libcuda.so.1", DOUBLES / "gpu.c"], check=True)
    (folder / "libnvidia-ml.so.1").symlink_to("libcuda.so.1")
    return folder


OVERFLOWING = ("before", "grow", "shrink", "after")


def overflowing(path, releases=None):
    """y = x, with values that FP16 cannot hold between the nodes `grow` and `shrink`."""
    proto = onnx.load(scripted(path, releases, node_names=OVERFLOWING))
    for each, operator in zip(proto.graph.node[1:3], ("Mul", "Div"), strict=True):
        each.op_type = operator
        each.input.append("factor")
    proto.graph.initializer.append(constant("factor", 2**20))
    onnx.save(proto, path)
    return path
