"""Times an engine of a run again, with PyTorch's CUDA events and none of versus's code, and prints the ratios.

Usage, under a Python that has the target's TensorRT-RTX and PyTorch: gpu_latency.py RUN TARGET_ID
The run is `versus compare … --infer --batch …` on a model with one FP32 input and a dynamic batch.
"""

import hashlib
import json
import statistics
import sys
import time
from pathlib import Path

import tensorrt_rtx as trt
import torch

LOGGER = trt.Logger(trt.Logger.ERROR)


def build(path: str, name: str, shape: list[int]) -> bytes:
    builder = trt.Builder(LOGGER)
    network, config = builder.create_network(0), builder.create_builder_config()
    parser = trt.OnnxParser(network, LOGGER)
    parser.parse_from_file(path)
    config.set_memory_pool_limit(trt.MemoryPoolType.WORKSPACE, 4 << 30)
    profile = builder.create_optimization_profile()
    profile.set_shape(name, shape, shape, shape)
    config.add_optimization_profile(profile)
    return bytes(builder.build_serialized_network(network, config))


def latency(plan: bytes, name: str, shape: list[int]) -> float:
    runtime = trt.Runtime(LOGGER)
    engine = runtime.deserialize_cuda_engine(plan)
    context, stream = engine.create_execution_context(), torch.cuda.Stream()
    context.set_input_shape(name, shape)
    names = [engine.get_tensor_name(index) for index in range(engine.num_io_tensors)]
    tensors = {each: torch.rand(tuple(context.get_tensor_shape(each)), device="cuda") for each in names}
    for each, tensor in tensors.items():
        context.set_tensor_address(each, tensor.data_ptr())
    torch.cuda.synchronize()
    start, end = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
    times, finish = [], time.monotonic() + 4
    while time.monotonic() < finish:
        start.record(stream)
        context.execute_async_v3(stream.cuda_stream)
        end.record(stream)
        end.synchronize()
        times.append(start.elapsed_time(end) / 1000)
    return statistics.median(times[len(times) // 2 :])


def main(folder: Path, target: str) -> None:
    run = json.loads((folder / "run.json").read_text())
    samples = [json.loads(line) for line in (folder / "samples.jsonl").read_text().splitlines()]
    builds = {p[side]["id"]: p[side] for p in run["slots"][0]["pairings"] for side in ("baseline", "candidate")}
    for each in (each for each in builds.values() if each["target"] == target):
        file = next(model["file"] for model in run["models"] if model["name"] == each["model"])
        name, shape = file["inputs"][0]["name"], [each["settings"]["batch"], *file["inputs"][0]["dims"][1:]]
        own = [sample for sample in samples if sample["build"] == each["id"] and sample["purpose"] == "timed"]
        plan = build(file["path"], name, shape)
        same = hashlib.sha1(plan).hexdigest() == own[0]["details"].get("engine_digest")
        ours, theirs = statistics.median(s["metrics"]["latency_seconds"] for s in own), latency(plan, name, shape)
        print(
            f"{target} {each['model']} batch {shape[0]}: versus {ours * 1e3:.3f} ms, "
            f"independent {theirs * 1e3:.3f} ms, "
            f"ratio {ours / theirs:.3f}, same engine bytes: {same}"
        )


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2])
