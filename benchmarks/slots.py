"""What `--gpu all` gains: `python -m benchmarks.slots [doubled] [simulated]`.

`doubled` takes a minute, and needs a C compiler, two cores and nothing else running. `simulated` times nothing.
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tests.support.command_line import ROOT, samples
from tests.support.hand_out import lateness
from tests.support.scripted_models import compile_driver, double, scripted

MODELS, ROUNDS, BUILD_SECONDS = 4, 3, 1.5
REVIEWS = 20


def doubled():
    """The doubles of the driver and of TensorRT, whose builds keep a core busy."""
    compile_driver(Path.cwd())
    variables = os.environ | {"LD_LIBRARY_PATH": os.getcwd(), "FAKE_GPU_COUNT": "2", "PYTHONPATH": str(ROOT)}
    targets = [double(Path.cwd(), release, machine="burns-cpu") for release in ("8.0", "8.5")]
    models = [scripted(Path(f"{name}.onnx"), {name: {}, "*": {"seconds": BUILD_SECONDS}}) for name in range(MODELS)]
    command = [sys.executable, "-m", "versus", "compare", *targets, *(f"--model={path}" for path in models)]
    seconds = {}
    for gpus, cores in (("0", 1), ("0,1", 2)):
        pinned = ["taskset", "-c", ",".join(map(str, sorted(os.sched_getaffinity(0))[:cores]))]
        options = [f"--rounds={ROUNDS}", "--gate=size", f"--gpu={gpus}", f"--out=on{cores}"]
        began = time.perf_counter()
        subprocess.run([*pinned, *command, *options], env=variables, check=True, capture_output=True)
        seconds[cores], taken = time.perf_counter() - began, samples(f"on{cores}")
        assert (len(taken), len({each["gpu"] for each in taken})) == (2 * MODELS * ROUNDS, cores)
    one, two = seconds.values()
    print(f"two GPUs with a core each, against one: {one / two:.2f}× ({one:.1f} s, {two:.1f} s)")


def simulated():
    for size_tells, what in ((True, "tells of"), (False, "says nothing of")):
        found = [lateness(seed, size_tells=size_tells) for seed in range(REVIEWS)]
        print(
            f"four GPUs, 40 cases, a file's size {what} its time: after the ideal by {statistics.median(found):.1%} "
            f"(from {min(found):.1%} to {max(found):.1%}), "
            f"within 10% in {sum(each <= 0.1 for each in found)} of {REVIEWS} reviews"
        )


if __name__ == "__main__":
    benchmarks = {each.__name__: each for each in (doubled, simulated)}
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        for name in sys.argv[1:] or benchmarks:
            benchmarks[name]()
