"""Sample values of every option, for the tests that take each row of the table in turn."""

from pathlib import Path

import numpy as np

from tests.support.made_up_runs import samples_of
from tests.support.scripted_models import scripted
from versus.base.events import Listener, Stop
from versus.config.options import OPTIONS, Options
from versus.config.read.command import read_spec
from versus.jobs.planning import make_plan
from versus.jobs.prepare import prepare
from versus.jobs.schedulers.table import scheduler_of
from versus.store.run import Environment, RunKind
from versus.targets.capabilities import expected

SAMPLES = {
    "model": [["other.onnx"]],
    "dim": [["batch=3"], ["batch=1:2:8"]],
    "opt_level": [["0"], ["5"]],
    "preview": [["+PROFILE_SHARING_0806"], ["+ALIASED_PLUGIN_IO_10_03"]],
    "vs": [["opt-level=1"], ["no-tf32,workspace=2G"], ["model=other.onnx"]],
    "infer": [True, False],
    "out": ["elsewhere"],
    "shapes": [["x:2x8"]],
    "min_shapes": [["x:1x8"]],
    "opt_shapes": [["x:3x8"]],
    "max_shapes": [["x:16x8"]],
    "plugin": [["all.so"], ["all.so", "10.16=new.so"]],
    "not_carried": [["a DLA core", "it's $ours, too"]],
    "precision": [["fp16"], ["fp16+int8"]],
    "calibration": ["net.cache"],
    "strongly_typed": [True, False],
    "layer_precision": [["a.0/Pow=fp32"], ["*=fp16", "b:1 $x=fp32"]],
    "layer_output_type": [["a.0/Pow=fp32"]],
    "precision_constraints": [["prefer"], ["default"]],
    "input_format": ["fp16:chw", "default"],
    "output_format": ["fp32:chw+chw4"],
    "tf32": [False, True],
    "tactic_sources": [["-EDGE_MASK_CONVOLUTIONS"], ["default"]],
    "builder_flag": [["+REFIT"], ["+SPARSE_WEIGHTS,+DIRECT_IO"]],
    "parser_flag": [["-NATIVE_INSTANCENORM"]],
    "decomposable_attention": [True, False],
    "max_tactics": [["2"]],
    "tiling_level": [["1"], ["3"]],
    "avg_timing": [["8"], ["1"]],
    "aux_streams": [["0"], ["2"]],
    "hardware_compatibility": [["ampere+"]],
    "profiling_verbosity": [["detailed"], ["none"]],
    "threads": [["2"]],
    "timing_cache": [["warm"], ["cold"], ["shared"]],
    "workspace": ["native", "1500MiB", "4GiB", "1234567B"],
    "compute_capability": ["8.6"],
    "convert": [True, False],
    "try_remedies": [True],
    "margin": ["12.3456%", "25%", "size=0.123,latency=300%"],
    "gate": ["build,host-memory", "size,latency,outputs"],
    "strict": [True, False],
    "rounds": [3, 20],
    "max_rounds": [7, 20],
    "budget": ["1h30m"],
    "fail_fast": [True],
    "reuse": ["earlier"],
    "sample_timeout": ["90.5s", "1h"],
    "batch": [["4"]],
    "cuda_graph": [True, False],
    "streams": [2],
    "soak": [5],
    "idle": ["9ms", "0"],
    "inputs": [["in.npz"], ["x:x.npy"]],
    "score": ["top1", "eval.py:accuracy"],
    "output": [["y*=cosine:0.9999999"], ["*=top1:99.9%", "y=elements:150%"], ["y=ignore"]],
    "tolerance": ["0.012345%", "0"],
    "run_in": ["docker"],
    "gpu": ["1", "none"],
    "registry": ["mirror.example/ngc"],
    "base_image": ["python:3.11"],
    "docker_runtime": ["nvidia"],
    "memory_limit": ["1G", "123456789B"],
    "host": [["lab"]],
    "shard": ["1/2"],
    "slurm": ["partition=a,b,exclusive=no", "exclusive=user,time=1:00"],
    "junit": ["junit.xml"],
    "keep_engines": [True],
}
"""By the key of each option, what a user might give it. The first of each differs from the default."""
_SHAPES = {"min_shapes": ["x:2x8"], "opt_shapes": ["x:2x8"], "max_shapes": ["x:8x8"]}
_NEEDS = {
    **dict.fromkeys(_SHAPES, _SHAPES),
    "calibration": {"precision": ["int8"]},
    "shard": {"model": ["net.onnx", "other.onnx"]},
    "idle": {"soak": 7},
    "score": {"inputs": ["labelled.npz"]},
    "margin": {"infer": True},
    "gate": {"infer": True},
}
_TARGETS = {"compute_capability": ["rtx-1.6", "rtx-1.7"]}
_WORKED = {
    "metrics": {"build_seconds": 1, "engine_bytes": 1e6, "latency_seconds": 1, "graph_latency_seconds": 1},
    "stages": {"build": "ok", "infer": "ok"},
}


def write_files():
    """The files that the samples name."""
    for name in ("net", "other"):
        scripted(Path(f"{name}.onnx"), {name: {}}, node_names=["a.0/Pow", "b:1 $x"])
    rows = np.ones((2, 8), np.float32)
    np.savez("in.npz", x=rows)
    np.savez("labelled.npz", x=rows, labels=np.zeros(2, np.int64))
    np.save("x.npy", rows)
    Path("all.so").write_text("all")
    Path("new.so").write_text("new")
    Path("net.cache").write_text("TRT-8601-EntropyCalibration2\n")
    Path("eval.py").write_text("def accuracy(outputs, data):\n    return 1\n")


def targets_for(key):
    return _TARGETS.get(key, ["10.14", "10.16"])


def needed_by(key):
    """The other options without which this one is refused."""
    needed = {"model": ["net.onnx"], **_NEEDS.get(key, {})}
    if OPTIONS[key].group == "Inference":
        needed["infer"] = True
    return needed


def planned_run(*arguments, **options):
    """A run of this command that has been probed and planned."""
    spec = read_spec(arguments, Options(**options))
    run = prepare(spec, RunKind.COMPARE, scheduler_of(spec), Listener(), Stop(), dry=True)
    probed = {target.id: Environment(capabilities=expected(target)) for target in run.targets}
    slot = run.slots[0].but(models=[model.name for model in run.models])
    return run.but(slots=[slot.but(pairings=make_plan(run, slot), environments=probed, segments=1)])


def good_samples(run):
    return samples_of(run, lambda _: [_WORKED] * 3)
