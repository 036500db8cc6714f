"""Describes an engine file that versus did not build, and a TensorRT that is only to run engines.

Neither creates a builder, which can take ten seconds.
"""

import contextlib
from typing import Any, Dict, List, Optional

from . import interface, libraries
from .cuda import Cuda
from .journal import Journal, Json
from .lifetime import keep
from .trt_build import report_machine
from .trt_engine import load, start


def probe(trt: Any, request: Json, journal: Journal) -> None:
    """Reports the release and the GPU, and none of the builder's settings."""
    report_machine(request, journal)
    journal.write(capabilities={"product": request["product"], "version": libraries.tensorrt_version(trt.__version__)})


def describe(trt: Any, request: Json, journal: Journal) -> None:
    """Loads an engine file, and reports its size, its inputs and outputs, and the shapes that it was built for.

    The runtime is left as it is made, so it refuses an engine that carries host code.
    """
    with journal.stage("cuda"):
        keep(Cuda())
        runtime = keep(trt.Runtime(start(trt, request)))
        with open(request["engine_file"], "rb") as file:
            plan = file.read()
    with journal.stage("load"):
        engine = load(runtime, plan)
    with journal.stage("buffers"):
        ports = interface.of_engine(trt, engine)
        journal.metric(engine_bytes=len(plan))
        journal.detail(interface=ports, binding_order=interface.binding_order(engine))
    # What follows is extra. Without it, a shape that the engine does not take shows when the engine is run.
    journal.write(end="ok")
    with contextlib.suppress(Exception):
        profiles = range(max(1, engine.num_optimization_profiles))
        journal.write(engine_ranges=[_ranges(engine, ports, profile) for profile in profiles])


def _ranges(engine: Any, ports: List[Json], profile: int) -> Dict[str, List[List[int]]]:
    """The minimum, optimum and maximum shape of each dynamic input, in one optimization profile."""
    ranges = {}
    for port in ports:
        sizes: Optional[List[Optional[int]]] = port["sizes"]
        if not port["is_input"] or not sizes or None not in sizes:
            continue
        if hasattr(engine, "num_io_tensors"):
            shapes = engine.get_tensor_profile_shape(port["name"], profile)
        else:
            shapes = engine.get_profile_shape(profile, port["name"])
        ranges[port["name"]] = [list(shape) for shape in shapes]
    return ranges
