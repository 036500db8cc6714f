"""Builds engine files on the double of TensorRT, as a team's own script would."""

import json
import subprocess
from pathlib import Path

import onnx

_SCRIPT = """
import json, os, sys
import tensorrt as trt
model, engine, flags, largest_batch = json.loads(sys.argv[1])
logger = trt.Logger(trt.Logger.WARNING)
builder = trt.Builder(logger)
network, config = builder.create_network(1), builder.create_builder_config()
assert trt.OnnxParser(network, logger).parse_from_file(model)
tensor, profile = network.get_input(0), builder.create_optimization_profile()
item = list(tensor.shape)[1:]
profile.set_shape(tensor.name, [1] + item, [1] + item, [largest_batch] + item)
config.add_optimization_profile(profile)
for flag in flags:
    config.set_flag(getattr(trt.BuilderFlag, flag))
with open(engine, "wb") as file:
    file.write(builder.build_serialized_network(network, config))
sys.stdout.flush()
os._exit(0)
"""


def build_engine(target, model, engine, flags=(), largest_batch=4):
    """Writes the engine of a scripted model, for batches from 1 on, with the interpreter of a `python:` target."""
    Path(engine).parent.mkdir(parents=True, exist_ok=True)
    request = json.dumps([str(model), str(engine), list(flags), largest_batch])
    subprocess.run([target.removeprefix("python:"), "-c", _SCRIPT, request], check=True)


def alter_engine(engine, **script):
    """Makes an engine of the double behave as these keys of a model's script say, such as `ms` or `scale`."""
    plan = json.loads(Path(engine).read_text()) | script
    Path(engine).write_bytes(json.dumps(plan).encode().ljust(plan.get("bytes", 4096)))


def with_a_plugins_operator(path):
    """Gives a scripted model an operator that ONNX Runtime lacks. The double of TensorRT still builds it."""
    model = onnx.load(path)
    model.graph.node[0].op_type, model.graph.node[0].domain = "Frobnicate", "team"
    model.opset_import.add(domain="team", version=1)
    onnx.save(model, path)
