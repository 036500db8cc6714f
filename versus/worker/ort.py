"""ONNX Runtime on the CPU. Creating a session is its build."""

import importlib
import json
import os
import time
from typing import Any, Dict, List

from . import machine, timing
from .journal import Journal, Json


def probe(ort: Any, request: Json, journal: Journal) -> None:
    journal.write(facts=machine.facts(), capabilities={"product": "ort", "version": ort.__version__})


def _session(ort: Any, request: Json, profiled: bool) -> Any:
    options = ort.SessionOptions()
    # Its own default counts the machine's cores, not the ones that this process may use.
    options.intra_op_num_threads = len(os.sched_getaffinity(0))
    options.log_severity_level = 0 if request["verbose"] else 2
    options.enable_profiling = profiled
    return ort.InferenceSession(request["model"], options, providers=["CPUExecutionProvider"])


def build(ort: Any, request: Json, journal: Journal) -> None:
    with journal.build():
        session = _session(ort, request, profiled=False)
    journal.detail(read_back={"provider": session.get_providers()[0]})


def infer(ort: Any, request: Json, journal: Journal) -> None:
    numpy = importlib.import_module("numpy")
    feeds = {
        name: numpy.fromfile(feed["file"], feed["dtype"]).reshape(feed["shape"])
        for name, feed in request["feeds"].items()
    }
    with journal.stage("load"):
        session = _session(ort, request, profiled=request["mode"] == "profile")
    with journal.stage("first_run"):
        outputs = session.run(None, feeds)

    def once() -> float:
        began = time.perf_counter()
        session.run(None, feeds)
        return time.perf_counter() - began

    with journal.stage("infer" if request["mode"] in ("steady", "outputs") else request["mode"]):
        if request["mode"] == "soak":
            timing.soak(once, request, journal)
        elif request["mode"] == "profile":
            timing.repeat(once, 0, timing.PROFILED_RUNS)
            journal.detail(layers=_layer_seconds(session.end_profiling()))
        else:
            if request["mode"] == "steady":
                journal.metric(throughput_per_second=1 / timing.steady(once, journal))
            journal.write(saved_outputs=_save(session, outputs))


def _save(session: Any, outputs: List[Any]) -> List[Json]:
    saved = []
    for index, (info, values) in enumerate(zip(session.get_outputs(), outputs)):
        if hasattr(values, "tofile") and values.dtype != object:
            values.tofile(f"output-{index}")
            saved.append(
                {"name": info.name, "dtype": str(values.dtype), "shape": values.shape, "file": f"output-{index}"}
            )
    return saved


def _layer_seconds(trace: str) -> Dict[str, float]:
    with open(trace, encoding="utf-8") as file:
        events = json.load(file)
    os.remove(trace)
    times: Dict[str, List[float]] = {}
    for event in events:
        if event.get("cat") == "Node" and event["name"].endswith("_kernel_time"):
            times.setdefault(event["name"][: -len("_kernel_time")], []).append(event["dur"] / 1e6)
    return {name: sum(values[1:]) / max(1, len(values) - 1) for name, values in times.items()}
