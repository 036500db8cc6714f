"""Times `versus convert` beside NVIDIA's AutoCast: python -m benchmarks.convert FOLDER PYTHON [MODEL ...]

FOLDER is what `export_models.py` wrote, and PYTHON an interpreter that has `nvidia-modelopt[onnx]`. versus is given all
the samples of NAME.npz, and AutoCast, which takes one, the first. The copies are left in FOLDER.
"""

import statistics
import sys
from pathlib import Path

import numpy as np

from benchmarks.process_cost import cost_of

MODELS = ("t5", "whisper", "detr", "dinov2", "reranker", "wav2vec2")
TRIALS = 3


def measured(command):
    """The seconds and the peak MiB of a command, which must succeed."""
    cost = cost_of(command)
    return cost.seconds, cost.peak_mib


def commands(stem, python):
    np.savez(f"{stem}.first.npz", **{name: values[:1] for name, values in np.load(f"{stem}.npz").items()})
    ours = [sys.executable, "-m", "versus", "convert", f"{stem}.onnx", "--inputs", f"{stem}.npz"]
    theirs = [python, "-m", "modelopt.onnx.autocast", "--onnx_path", f"{stem}.onnx", "--keep_io_types"]
    theirs += ["--calibration_data", f"{stem}.first.npz"]
    return [*ours, "--out", f"{stem}.fp16.onnx"], [*theirs, "--output_path", f"{stem}.autocast.onnx"]


def main(folder, python, names):
    print("| model | `versus` | AutoCast | ratio | `versus` | AutoCast |")
    for name in names:
        both = commands(folder / name, python)
        trials = [[measured(command) for command in both] for _ in range(TRIALS)]
        ratio = statistics.median(ours[0] / theirs[0] for ours, theirs in trials)
        (our_time, our_memory), (their_time, their_memory) = np.median(trials, axis=0)
        print(
            f"| {name} | {our_time:.1f} s | {their_time:.1f} s | {ratio:.2f} "
            f"| {our_memory:,.0f} MiB | {their_memory:,.0f} MiB |",
            flush=True,
        )


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2], sys.argv[3:] or MODELS)
