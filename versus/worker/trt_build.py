"""Measures builds with TensorRT 7 to 11 and TensorRT-RTX, and reports which settings a release offers."""

import contextlib
import hashlib
import threading
import time
from typing import Any, Dict, List

from . import interface, libraries, machine, nvml, timing_cache, trt_engine, trt_settings
from .journal import Journal, Json
from .lifetime import keep
from .trt_types import members


def new_runtime(trt: Any, logger: Any, request: Json) -> Any:
    """Creates a runtime for the request's engine, and allows the host code that a version-compatible engine holds."""
    runtime = keep(trt.Runtime(logger))
    if request["settings"]["flags"].get("VERSION_COMPATIBLE"):
        runtime.engine_host_code_allowed = True
    return runtime


def report_machine(request: Json, journal: Journal) -> None:
    """Reports the facts of this machine, its environment variables and its GPU."""
    gpu = nvml.find(request["gpu"])
    gpu_description = None
    if gpu:
        gpu_description = gpu.describe()
    journal.write(facts=machine.facts(), variables=machine.variables(), gpu=gpu_description)


def _report_capabilities(trt: Any, version: str, builder: Any, logger: Any, request: Json, journal: Journal) -> None:
    """Reports the builder settings that this release offers, with their defaults."""
    config = keep(builder.create_builder_config())
    parser = keep(trt.OnnxParser(trt_settings.new_network(trt, builder, request), logger))
    journal.write(facts=dict(machine.facts(), **libraries.versions()))
    offered = dict(trt_settings.read(trt, builder, config), parser_flags=trt_settings.parser_flags(trt, parser))
    rtx = request["product"] == "rtx"
    if rtx:
        # RTX 1.4 lists these, and refuses to build with any of them.
        for name in trt_settings.PRECISION_FLAGS:
            offered["flags"].pop(name, None)
    names = members(trt, "ComputeCapability")
    capabilities = {
        "product": request["product"],
        "version": version,
        "switches": {kind: offered[kind] for kind in trt_settings.SWITCHES if offered[kind]},
        "numbers": {name: offered[name] for name in trt_settings.NUMBERS if offered[name] is not None},
        "timing_cache": hasattr(config, "create_timing_cache") and not rtx,
        "compute_capabilities": sorted(int(name[2:]) for name in names if name.startswith("SM")),
    }
    journal.write(capabilities=capabilities)


def _phase_monitor(trt: Any, phase_seconds: Dict[str, float], journal: Journal) -> Any:
    """Creates a progress monitor that adds up the time of each builder phase in `phase_seconds`.

    Phases nest and repeat. Time counts only for the innermost phase that is open.
    """
    open_phases: List[str] = []
    lock = threading.Lock()
    last_charged = 0.0

    def charge() -> None:
        nonlocal last_charged
        now = time.perf_counter()
        if open_phases:
            innermost = open_phases[-1]
            phase_seconds[innermost] = phase_seconds.get(innermost, 0.0) + now - last_charged
        last_charged = now

    class Monitor(trt.IProgressMonitor):  # type: ignore[misc]
        def phase_start(self, phase_name: str, parent_phase: str, num_steps: int) -> None:
            with lock:
                charge()
                open_phases.append(phase_name)
                if len(open_phases) <= 2:
                    journal.write(phase=phase_name)

        def step_complete(self, phase_name: str, step: int) -> bool:
            return True

        def phase_finish(self, phase_name: str) -> None:
            with lock:
                charge()
                if phase_name in open_phases:
                    # Close the innermost phase of that name.
                    del open_phases[-1 - open_phases[::-1].index(phase_name)]

    return Monitor()


def _loads_kernels_in_first_build(trt: Any, request: Json) -> bool:
    """Whether the GPU's kernel library loads in the first build. Before 10.14 it loads with the builder."""
    release = tuple(int(number) for number in trt.__version__.split(".")[:2])
    return bool(request["product"] == "tensorrt" and release >= (10, 14))


def _tiny_build(trt: Any, builder: Any, request: Json) -> float:
    """Builds a network of one ReLU, and returns the seconds that it took."""
    began = time.perf_counter()
    network = trt_settings.new_network(trt, builder, request)
    relu = network.add_activation(network.add_input("x", trt.DataType.FLOAT, (1, 1)), trt.ActivationType.RELU)
    network.mark_output(relu.get_output(0))
    keep(builder.build_serialized_network(network, keep(builder.create_builder_config())))
    return time.perf_counter() - began


def build(trt: Any, request: Json, journal: Journal) -> None:
    """Builds one engine from the request's ONNX file, and reports the time of each stage and the engine's size."""
    if request["probes"]:
        report_machine(request, journal)
        version = libraries.tensorrt_version(trt.__version__)
    with journal.stage("builder") as stage:
        logger = trt_engine.start(trt, request)
        builder = keep(trt.Builder(logger))
        if request["probes"]:
            _report_capabilities(trt, version, builder, logger, request, journal)
        if _loads_kernels_in_first_build(trt, request):
            # The first tiny build also loads the kernels. Leaving out twice the second keeps only that loading.
            _tiny_build(trt, builder, request)
            stage.leave_out(2 * _tiny_build(trt, builder, request))
    with journal.stage("parse"):
        network, parser = trt_engine.parse(trt, builder, logger, request)
    phases: Dict[str, float] = {}
    with journal.stage("settings"):
        config = trt_settings.new_config(trt, builder, network, parser, request, journal.detail)
        journal.detail(interface=interface.of_network(trt, network))
        has_cache = timing_cache.attach(config, request, journal)
        calibrator = trt_engine.set_int8_scales(trt, network, config, request)
        if request["names_nodes"]:
            config.profiling_verbosity = trt.ProfilingVerbosity.DETAILED
        if request["verbose"] and hasattr(config, "progress_monitor"):
            config.progress_monitor = keep(_phase_monitor(trt, phases, journal))
    with journal.build():
        plan = trt_engine.build_plan(builder, network, config, calibrator)
    journal.metric(engine_bytes=plan.nbytes)
    if phases:
        journal.detail(phases=phases)
    if request["digest"]:
        journal.detail(engine_digest=hashlib.sha1(plan).hexdigest())
    if request["prime"]:
        timing_cache.save(config, request, journal)
    if request["engine_file"]:
        trt_engine.save(plan, request["engine_file"])
    # What follows is extra, and comes after every measurement. However it ends, the engine has been built.
    journal.write(end="ok")
    if request["gpu"] and network.num_inputs + network.num_outputs > 2:
        with contextlib.suppress(Exception):
            _report_binding_order(trt, logger, plan, request, journal)
    if has_cache and not request["settings"]["warm_cache"]:
        with contextlib.suppress(Exception):
            timing_cache.save(config, request, journal)


def _report_binding_order(trt: Any, logger: Any, plan: Any, request: Json, journal: Journal) -> None:
    """Loads the engine that was just built, with the log silenced, and reports the order of its bindings."""
    logger.min_severity = trt.Logger.INTERNAL_ERROR
    engine = keep(new_runtime(trt, logger, request).deserialize_cuda_engine(plan))
    if engine is not None:
        journal.detail(binding_order=interface.binding_order(engine))
