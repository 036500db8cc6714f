"""Loads and runs a saved TensorRT engine."""

import contextlib
import json
import re
import statistics
import time
from typing import Any, Dict, List

from . import nvml, timing
from .cuda import Cuda
from .journal import Journal, Json, Refused, Unsupported
from .lifetime import keep, release
from .trt_build import new_runtime
from .trt_engine import load, start
from .trt_io import Io, new_context
from .trt_multi_stream import under_load


def infer(trt: Any, request: Json, journal: Journal) -> None:
    """Loads the engine and runs it as the request says: for its outputs, a soak, layer times, or its speed."""
    with journal.stage("cuda"):
        cuda = Cuda()
        logger = start(trt, request)
        runtime = new_runtime(trt, logger, request)
        with open(request["engine_file"], "rb") as file:
            plan = file.read()

    def load_engine() -> Any:
        engine = load(runtime, plan)
        if request["settings"]["flags"].get("STRIP_PLAN") or request["settings"]["flags"].get("WEIGHTLESS"):
            _put_weights_back(trt, engine, logger, request["model"])
        return engine

    if request["streams"]:
        under_load(trt, load_engine, request, journal)
        return
    free_bytes = [cuda.free_bytes()]
    with journal.stage("load"):
        engine = load_engine()
    with journal.stage("context"):
        context = new_context(engine, request["profile"], cuda)
    if request["mode"] == "outputs":
        with journal.stage("infer"):
            journal.write(saved_outputs=keep(Io(trt, engine, context, cuda, request)).save_outputs(journal))
        return
    free_bytes.append(cuda.free_bytes())
    with journal.stage("buffers"):
        io = keep(Io(trt, engine, context, cuda, request))
        io.upload()
        cuda.wait()
    with journal.stage("first_run"):
        io.enqueue()
        cuda.wait()
    free_bytes.append(cuda.free_bytes())

    def once() -> float:
        return cuda.timed(io.enqueue)

    if request["mode"] == "soak":
        with journal.stage("soak"):
            timing.soak(once, request, journal)
    elif request["mode"] == "profile":
        with journal.stage("profile"):
            timing.warm_up(once)
            journal.detail(layers=_layer_seconds(trt, context, io))
            # The times stand without them, and an inspector writes names into its JSON unescaped.
            with contextlib.suppress(ValueError):
                journal.detail(layer_nodes=_nodes_of_layers(trt, engine))
    else:
        with journal.stage("infer"):
            _steady_state(io, cuda, timing.steady(once, request, journal), request, journal)
            journal.metric(peak_gpu_bytes=max(0, free_bytes[0] - min(*free_bytes, cuda.free_bytes())))
            journal.write(saved_outputs=io.save_outputs())
        # What follows is extra. However it ends, the engine has run.
        journal.write(end="ok")
        for workload in request["workloads"][1:]:
            with contextlib.suppress(Exception):
                logger.min_severity = trt.Logger.INTERNAL_ERROR
                if workload["in_a_graph"] and not any(tensor.data_dependent for tensor in io.tensors):
                    _time_in_a_graph(io, cuda, request, journal)
        # Code that makes a context per call pays this. Up to 8.6, a second one beside the first would get no profile.
        io.let_go_of_context()
        release(context)
        del context
        began = time.perf_counter()
        with contextlib.suppress(Exception):
            if keep(engine.create_execution_context()) is not None:
                journal.metric(next_context_seconds=time.perf_counter() - began)


def _put_weights_back(trt: Any, engine: Any, logger: Any, model: str) -> None:
    """Refits a weight-stripped engine from the ONNX file. Without that it would run, but on meaningless weights."""
    if not hasattr(trt, "OnnxParserRefitter"):
        raise Unsupported("this release cannot refit from an ONNX file, so an engine without weights cannot be run")
    refitter = keep(trt.Refitter(engine, logger))
    parser_refitter = keep(trt.OnnxParserRefitter(refitter, logger))
    if not parser_refitter.refit_from_file(model) or not refitter.refit_cuda_engine():
        raise Refused("")


def _nodes_of_layers(trt: Any, engine: Any) -> Dict[str, List[str]]:
    """The ONNX nodes in each layer of the engine. The inspector gives them from 8.6 on, after a detailed build."""
    if not hasattr(engine, "create_engine_inspector"):
        return {}
    inspector = keep(engine.create_engine_inspector())
    layers = json.loads(inspector.get_engine_information(trt.LayerInformationFormat.JSON)).get("Layers", [])
    nodes = {}
    for layer in layers:
        if isinstance(layer, dict) and layer.get("Metadata"):
            nodes[layer["Name"]] = re.findall(r"\[ONNX Layer: (.*?)\](?=[\x1e\x1f]|\[ONNX Layer|$)", layer["Metadata"])
    return nodes


def _time_in_a_graph(io: Io, cuda: Cuda, request: Json, journal: Journal) -> None:
    """Captures one inference as a CUDA graph, and records the median latency of launching it."""
    io.bind(request["timed"])
    io.upload()
    # The first call after a change of shapes does work that cannot be captured.
    io.enqueue()
    cuda.wait()
    launch = cuda.captured(io.enqueue)

    def once() -> float:
        return cuda.timed(launch)

    journal.metric(graph_latency_seconds=statistics.median(timing.latencies(once, request)))


def _steady_state(io: Io, cuda: Cuda, latency: float, request: Json, journal: Journal) -> None:
    """Records a warm engine's enqueue time, transfer time, throughput and GPU utilization."""

    def enqueue_time() -> float:
        seconds = io.timed_enqueue()
        cuda.wait()
        return seconds

    def transfer_time() -> float:
        return cuda.timed(io.upload) + cuda.timed(io.download)

    journal.metric(
        enqueue_seconds=statistics.median(timing.repeat(enqueue_time, 0.05, 5)),
        transfer_seconds=statistics.median(timing.repeat(transfer_time, 0.02, 5)),
    )
    gpu = nvml.find(request["gpu"])
    runs = max(timing.LEAST_RUNS, min(int(timing.steady_seconds(request) / max(latency, 1e-6)), 50000))
    began = time.perf_counter()
    for _ in range(runs):
        io.enqueue()
    cuda.wait()
    journal.metric(throughput_per_second=runs / (time.perf_counter() - began))
    if gpu:
        utilization = gpu.utilization()
        if utilization is not None:
            journal.metric(gpu_use_share=utilization / 100)


def _layer_seconds(trt: Any, context: Any, io: Io) -> Dict[str, float]:
    """The mean time of each layer in one inference. The result is empty on 7.x, whose profiler cannot be subclassed."""
    times: Dict[str, List[float]] = {}

    class Profiler(trt.IProfiler):  # type: ignore[misc]
        def report_layer_time(self, layer_name: str, ms: float) -> None:
            times.setdefault(layer_name, []).append(ms / 1000)

    try:
        profiler = Profiler()
    except TypeError:
        return {}
    context.profiler = profiler
    io.run_profiled()
    times.clear()
    for _ in range(timing.PROFILED_RUNS):
        io.run_profiled()
    return {name: sum(values) / timing.PROFILED_RUNS for name, values in times.items()}
