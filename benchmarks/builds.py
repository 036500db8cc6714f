"""How many builds a fault costs, and how versus's own work grows: `python -m benchmarks.builds [wrong] [t5] [growth]`.

`wrong` runs on real ONNX Runtime. The others run the real loop and judge over a runtime that starts nothing, and `t5`
gives it the engines of the review in reports/h100-t5-overflow.
"""

import os
import resource
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import onnx

from tests.support import t5_review
from tests.support.command_line import samples, versus
from tests.support.fake_runtime import Behaviour, World, files
from tests.support.reviews import compared
from tests.support.scripted_models import overflowing


def wrong() -> None:
    broken = onnx.load(overflowing(Path("right.onnx")))
    broken.graph.node[2].op_type = "Add"
    onnx.save(broken, "wrong.onnx")
    for name, gates in (("--gate outputs", ["--gate", "outputs"]), ("the default gates", [])):
        out = f"run-{len(gates)}"
        versus(
            "compare",
            "ort-1.23",
            "-m",
            "right.onnx",
            "--vs",
            "model=wrong.onnx",
            "--infer",
            *gates,
            "--out",
            out,
            expect=1,
            fresh=True,
        )
        steps = Counter(each.get("step", each["purpose"]) for each in samples(out, None))
        print(f"wrong outputs under {name}: {steps['timed']} timed builds, {steps['verbose']} verbose")


def t5() -> None:
    for noise in (0, 0.03):
        runs = [t5_review.replayed(seed, noise=noise, out=f"t5-{noise}-{seed}") for seed in range(200)]
        builds = dict(sorted(Counter(run.builds for run in runs).items()))
        verdicts = dict(Counter(run.verdict for run in runs))
        proven = sum(run.is_proven for run in runs)
        print(
            f"T5 with {noise:.0%} more noise: runs by builds {builds}, by verdict {verdicts}; pins proven in {proven}"
        )


def review(models: int, rounds: int) -> tuple[float, int, int]:
    """The CPU seconds, the growth of the peak memory in KiB, and the samples. One model in ten has wrong outputs."""
    names = files(*(f"model-{number}" for number in range(models)))
    world = World(lambda target, name, _: Behaviour(scale=2 if target == "8.5" and name.endswith("7") else 1))
    sys.stdout = sys.stderr = Path(os.devnull).open("w")  # noqa: SIM115
    out, flags = f"run-{models}-{rounds}", ["--infer", "--rounds", str(rounds)]
    compared(world, "8.0", "8.5", "-m", names[0], *flags, out=f"{out}-warm-up")
    memory, began = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss, time.process_time()
    assert compared(world, "8.0", "8.5", *(f"--model={name}" for name in names), *flags, out=out) == 1
    seconds = time.process_time() - began
    return seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - memory, len(samples(out))


def growth() -> None:
    for models, rounds in ((20, 3), (200, 3), (20, 30)):
        with ProcessPoolExecutor(1) as fresh:
            seconds, memory, taken = fresh.submit(review, models, rounds).result()
        print(
            f"{models} models, {taken} samples: {seconds:.1f} s of CPU ({1000 * seconds / taken:.1f} ms a sample), "
            f"{memory / 1024:.0f} MiB more ({memory / taken:.0f} KiB a sample)"
        )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        for name in sys.argv[1:] or ("wrong", "t5", "growth"):
            {"wrong": wrong, "t5": t5, "growth": growth}[name]()
