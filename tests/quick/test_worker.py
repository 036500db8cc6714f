"""The worker's own rules, which need no engine."""

import ast
import json
import os
from unittest import mock

import pytest

from tests.support.command_line import ROOT
from tests.support.released import FOLDERS
from versus.config.settings import Settings
from versus.worker import machine, trt_engine, trt_settings
from versus.worker.logs import Log


def test_a_log_is_capped_and_keeps_both_ends():
    log = Log(1000)
    log.feed(b"[E] first\n" + b"[W] noise\n" * 100_000 + b"[TensorRT] ERROR: la")
    log.feed(b"st")
    assert len(log.result()["log"]) < 1100
    assert log.result()["errors"] == ["first", "last"]


@pytest.mark.parametrize("path", sorted((ROOT / "versus/worker").glob("*.py")), ids=lambda path: path.name)
def test_the_worker_is_python_3_6_and_stands_alone(path):
    tree = ast.parse(path.read_text(), feature_version=(3, 6))
    imported = [alias.name for node in ast.walk(tree) if isinstance(node, ast.Import) for alias in node.names]
    imported += [node.module for node in ast.walk(tree) if isinstance(node, ast.ImportFrom) and not node.level]
    assert not {name.split(".")[0] for name in imported} & {"versus", "numpy", "dataclasses", "__future__"}
    assert path.read_text().isascii()


@pytest.mark.parametrize(("quota", "cores"), [("max 100000", 16), ("400000 100000", 4), ("50000 100000", 1)])
def test_threads_follow_a_containers_cpu_quota(monkeypatch, quota, cores):
    monkeypatch.setattr(machine, "_read", lambda path: quota)
    monkeypatch.setattr("os.sched_getaffinity", lambda pid: range(16))
    assert machine.usable_cores() == cores


def test_a_plugin_is_loaded_by_a_name_that_is_text(monkeypatch):
    """Python 3.13 and later refuse bytes."""
    loaded = []
    monkeypatch.setattr("ctypes.CDLL", lambda name, mode: loaded.append(name))
    trt_engine.start(mock.Mock(), {"verbose": False, "plugins": ["/libs/plügin.so"]})
    assert loaded == ["/libs/plügin.so"]


@pytest.mark.parametrize(
    "name", ["NVIDIA_TF32_OVERRIDE", "CUBLAS_WORKSPACE_CONFIG", "__LUNOWUD", "LD_PRELOAD", "OMP_NUM_THREADS", "TRT_X"]
)
def test_a_variable_that_may_change_a_build_is_recorded_and_its_value_is_not(name, monkeypatch):
    before = machine.variables()
    monkeypatch.setitem(os.environ, name, "private")
    monkeypatch.setitem(os.environ, "GITHUB_RUN_ID", "7")
    assert {name for name, _ in machine.variables().items() - before.items()} == {name}
    assert "private" not in str(machine.variables())


def test_the_log_parser_counts_the_tactics_of_real_verbose_logs():
    folder, counts = FOLDERS["slower-build"], []
    for sample in map(json.loads, (folder / "samples.jsonl").read_text().splitlines()):
        if sample.get("step") == "verbose":
            log = Log(1000)
            log.feed((folder / sample["log"]).read_bytes())
            counts.append(log.result()["backends"]["CaskConvolution"]["tactics"])
    assert counts == [1454, 2692]


def test_a_recipe_can_hold_every_setting():
    """The precision and its constraints reach the builder as flags, and the batch size as part of the profiles."""
    defaults = Settings().for_the_worker()
    for name in ("precision", "precision_constraints", "batch"):
        del defaults[name]
    assert trt_settings.default_settings() == defaults
