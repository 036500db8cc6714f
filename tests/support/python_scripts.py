"""Runs an exported build.py, and reads what its builder was given."""

import json
import os
import shlex
import subprocess
from pathlib import Path

from tests.support.scripted_models import DOUBLES, double, python_with


def run_build_py(target, *words, folder="up", expect=0, variables=None):
    """All that build.py prints when the interpreter of a `python:` target runs it."""
    command = [target.removeprefix("python:"), Path(folder, "build.py").absolute(), *words]
    environment = os.environ | (variables or {})
    done = subprocess.run(command, env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    assert done.returncode == expect, done.stdout
    assert "Traceback" not in done.stdout
    return done.stdout


def _spying(module):
    return {"SPY_MODULE": module, "SPY_RECORD": Path("builds.jsonl").absolute()}


def spied_double(release):
    """A `python:` target with the double of a release, whose builds `take_builds` tells of."""
    target = double(Path("spied").absolute(), release)
    path = Path(target.removeprefix("python:"))
    variables = _spying("tensorrt") | {"PYTHONPATH": f"{DOUBLES / 'spy'}:{DOUBLES}"}
    words = shlex.join(f"{name}={value}" for name, value in variables.items())
    path.write_text(path.read_text().replace(shlex.quote(f"PYTHONPATH={DOUBLES}"), words))
    return target


def spied_rtx(python):
    """A `python:` target with the real TensorRT-RTX of an interpreter, whose builds `take_builds` tells of."""
    variables = _spying("tensorrt_rtx") | {"PYTHONPATH": DOUBLES / "spy"}
    return python_with(variables, Path("spied/rtx/bin/python").absolute(), python)


def take_builds():
    """The `process` of each build since the last call, and what its builder was `given`."""
    path = Path("builds.jsonl")
    if not path.exists():
        return []
    builds = [json.loads(line) for line in path.read_text().splitlines()]
    path.unlink()
    return builds
