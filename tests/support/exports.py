"""Models and runs to export, and readers of what `versus export` wrote."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
from onnx.helper import make_node

from tests.inputs.make_models import constant, model, value
from tests.support.command_line import in_process

BASH = os.environ.get("VERSUS_TEST_BASH", "bash")
_TOOLS = Path(__file__).parents[1] / "doubles" / "tools"


def overflowing(path, names, release):
    """y = x, by pairs of nodes that pass FP16's range. In FP16 the double of `release` gives zeros, unless pinned."""
    tensors = ["x", *(f"t{place}" for place in range(1, len(names))), "y"]
    nodes = [
        make_node("Div" if at % 2 else "Mul", [tensors[at], "large"], [tensors[at + 1]], name)
        for at, name in enumerate(names)
    ]
    ends = ([value(name, ["batch", 8])] for name in "xy")
    proto = model(nodes, *ends, [constant("large", np.float32(2**20))], opset=11, ir_version=6)
    inputs = [{"name": "x", "shape": [-1, 8], "dtype": "FLOAT"}]
    script = {"inputs": inputs, "nodes": names, "releases": {release: {"overflows_unless": names}}}
    proto.doc_string = f"DOUBLE{json.dumps(script)}END"
    onnx.save(proto, path)


def exported(*arguments, run="run", out="up"):
    """The exit status of `versus export`."""
    return in_process("export", run, "--out", out, *arguments)


def manifest(folder="up"):
    return json.loads(Path(folder, "manifest.json").read_text())


def shipped(folder="up"):
    """The remedy of each case that was exported, by its name."""
    return {each["name"]: each["remedy"] for each in manifest(folder)["models"]}


def with_tools(folder="up", **variables):
    """The environment in which build.sh finds doubles of nvidia-smi and of the candidate's trtexec."""
    programs, calls = Path("programs").absolute(), Path("calls").absolute()
    programs.mkdir(exist_ok=True)
    calls.write_text("")
    for name, double in {"trtexec": "trtexec", "tensorrt_rtx": "trtexec", "nvidia-smi": "nvidia_smi"}.items():
        (programs / name).write_text(f"#!{sys.executable} -S\n{(_TOOLS / f'{double}.py').read_text()}")
        (programs / name).chmod(0o755)
    version = manifest(folder)["models"][0]["measured"][0]["version"]
    usual = {"PATH": f"{programs}:{os.environ['PATH']}", "CALLS": str(calls), "DOUBLE_VERSION": version}
    return os.environ | usual | variables


def run_script(folder="up", expect=0, **variables):
    """Each build that build.sh asks of a double of trtexec, as its folder and words; and what it says meanwhile."""
    command = [BASH, "--", Path(folder, "build.sh")]
    done = subprocess.run(command, env=with_tools(folder, **variables), capture_output=True, text=True)
    assert done.returncode == expect, done.stderr
    return list(map(json.loads, Path("calls").read_text().splitlines())), done.stderr


def contents(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}
