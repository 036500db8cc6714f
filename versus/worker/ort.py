"""Builds and runs models with ONNX Runtime on the CPU. Creating a session counts as the build."""

import importlib
import json
import os
import re
import time
from typing import Any, Dict, List, Optional

from . import machine, multi_stream, timing
from .journal import Journal, Json, Unsupported
from .tensor_files import OutputsFile, OutputValues, read_input

_LOG_EVERYTHING, _LOG_WARNINGS = 0, 2


def probe(ort: Any, request: Json, journal: Journal) -> None:
    """Reports the machine's facts and the version of ONNX Runtime."""
    journal.write(facts=machine.facts(), variables=machine.variables())
    journal.write(capabilities={"product": "ort", "version": ort.__version__})


def _session(ort: Any, request: Json, profiled: bool) -> Any:
    """Creates an inference session for the request's model."""
    options = ort.SessionOptions()
    # Its own default counts the machine's cores, not the ones that this process may use.
    options.intra_op_num_threads = machine.usable_cores()
    options.log_severity_level = _LOG_WARNINGS
    if request["verbose"]:
        options.log_severity_level = _LOG_EVERYTHING
    options.enable_profiling = profiled
    return ort.InferenceSession(request["model"], options, providers=["CPUExecutionProvider"])


def build(ort: Any, request: Json, journal: Journal) -> None:
    """Times the creation of a session, and reports the model's inputs and outputs."""
    if request["probes"]:
        probe(ort, request, journal)
    with journal.build():
        session = _session(ort, request, profiled=False)
    journal.detail(read_back={"provider": session.get_providers()[0]})
    # Its clients number the inputs and the outputs apart.
    inputs = [_port(argument, index, True) for index, argument in enumerate(session.get_inputs())]
    outputs = [_port(argument, index, False) for index, argument in enumerate(session.get_outputs())]
    journal.detail(interface=inputs + outputs)


def _port(argument: Any, index: int, is_input: bool) -> Json:
    """Describes one input or output of a session. A dynamic axis has the size None."""
    kind = re.sub(r"^tensor\((\w+)\)$", r"\1", argument.type)
    dtype = {"float": "float32", "double": "float64"}.get(kind, kind)
    sizes: List[Optional[int]] = []
    for size in argument.shape or ():
        if isinstance(size, int):
            sizes.append(size)
        else:
            sizes.append(None)
    return {
        "name": argument.name,
        "is_input": is_input,
        "dtype": dtype,
        # A scalar and a tensor of unknown rank both have an empty shape.
        "rank": len(sizes) or None,
        "sizes": sizes or None,
        "index": index,
    }


def infer(ort: Any, request: Json, journal: Journal) -> None:
    """Runs the model as the request's mode says: for its outputs alone, for a soak, for layer times, or for latency."""
    with journal.stage("load"):
        session = _session(ort, request, profiled=request["mode"] == "profile")
    if request["mode"] == "outputs":
        with journal.stage("infer"):
            _save(session, request, journal)
        return
    with journal.stage("buffers"):
        feeds = _arrays(session, request, request["timed"])
    with journal.stage("first_run"):
        session.run(None, feeds)

    def once() -> float:
        return _seconds_to_run(session, feeds)

    stage_name = request["mode"]
    if stage_name == "steady":
        stage_name = "infer"
    with journal.stage(stage_name):
        if request["mode"] == "soak":
            timing.soak(once, request, journal)
        elif request["streams"]:
            multi_stream.measure([lane(session, request) for _ in range(request["streams"])], request, journal)
        elif request["mode"] == "profile":
            timing.repeat(once, 0, timing.PROFILED_RUNS)
            journal.detail(layers=_layer_seconds(session.end_profiling()))
        else:
            journal.metric(throughput_per_second=1 / timing.steady(once, request, journal))
            _save(session, request, journal)


def _seconds_to_run(session: Any, feeds: Dict[str, Any]) -> float:
    began = time.perf_counter()
    session.run(None, feeds)
    return time.perf_counter() - began


def _arrays(session: Any, request: Json, inputs: Json) -> Dict[str, Any]:
    """Reads one set of inputs into NumPy arrays, by name. Raises Unsupported if a required input cannot be fed."""
    numpy = importlib.import_module("numpy")
    for wanted in session.get_inputs():
        if wanted.type.startswith("optional"):
            continue
        if wanted.name not in inputs or "float8" in wanted.type or "bfloat" in wanted.type:
            raise Unsupported(f"{wanted.name} has the type {wanted.type}, which versus cannot feed")
    arrays = {}
    for name, place in inputs.items():
        values = numpy.frombuffer(read_input(request, place), place["dtype"])
        arrays[name] = values.reshape(place["shape"])
    return arrays


def lane(session: Any, request: Json) -> multi_stream.Lane:
    """The calls with which one thread of a multi-stream measurement runs the model.

    All threads share one session, as ONNX Runtime means them to. An inference ends before its call returns.
    """
    feeds = _arrays(session, request, request["timed"])
    return multi_stream.Lane(
        enter=lambda: None,
        timed=lambda: (_seconds_to_run(session, feeds), 0),
        enqueue=lambda: session.run(None, feeds),
        wait=lambda: None,
        outputs=lambda inputs: outputs(session, request, inputs),
        is_asynchronous=False,
    )


def outputs(session: Any, request: Json, inputs: Json) -> List[OutputValues]:
    """Runs one set of inputs, and returns the outputs. An output that is not a tensor of numbers has no data."""
    infos = session.get_outputs()
    arrays = session.run(None, _arrays(session, request, inputs))
    results = []
    for info, values in zip(infos, arrays):
        if hasattr(values, "dtype") and values.dtype.kind in "biuf":
            results.append(OutputValues(info.name, values.ravel(), str(values.dtype), values.shape))
        else:
            results.append(OutputValues(info.name, None))
    return results


def _save(session: Any, request: Json, journal: Journal) -> None:
    """Runs every set of inputs in the request, and saves the outputs to a file."""
    file = OutputsFile(request["output_room"], journal)
    for inputs in request["sets"]:
        file.add_set(outputs(session, request, inputs))
    journal.write(saved_outputs=file.close())


def _layer_seconds(trace: str) -> Dict[str, float]:
    """The mean kernel time of each node, without its first run, from a profiler's trace file. Deletes the file."""
    with open(trace, encoding="utf-8") as file:
        events = json.load(file)
    os.remove(trace)
    times: Dict[str, List[float]] = {}
    for event in events:
        if event.get("cat") == "Node" and event["name"].endswith("_kernel_time"):
            node = event["name"][: -len("_kernel_time")]
            times.setdefault(node, []).append(event["dur"] / 1e6)
    means = {}
    for node, seconds in times.items():
        warm_runs = seconds[1:]
        means[node] = sum(warm_runs) / max(1, len(warm_runs))
    return means
