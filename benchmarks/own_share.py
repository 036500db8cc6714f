"""Runs a versus command, and prints what share of its wall time lies outside the calls of the library under test.

Usage: python -m benchmarks.own_share compare 8.5 8.6 -m model.onnx --infer

The library's time is that of the workers' stages, from its import to the last inference. What a worker does after its
stages (timing in a CUDA graph, and freeing the engine) counts as ours, so the share errs on the high side.
"""

import sys
import time
from collections import Counter
from typing import Any
from unittest import mock

BEGAN = time.perf_counter()
LIBRARY = "the library's own calls"


def library_seconds(output: str) -> float:
    """Reads the library's time from what this program printed."""
    return float(output.rpartition(LIBRARY)[2].split()[0])


def main() -> None:
    from versus.cli.main import main as versus
    from versus.measure.open_target import OpenTarget
    from versus.store.sample import REFEREE, Stage

    seconds: Counter[str] = Counter()
    ask = OpenTarget._ask

    def timed(target: OpenTarget, request: Any) -> Any:
        began = time.perf_counter()
        reply = ask(target, request)
        took = time.perf_counter() - began
        if target.target.id == REFEREE:
            seconds["the referee"] += took
            return reply
        inside = sum(reply.metrics.get(f"{stage}_seconds", 0) for stage in reply.stages if stage is not Stage.START)
        seconds[LIBRARY] += inside
        seconds["starting and ending workers"] += took - inside
        return reply

    try:
        with mock.patch.object(OpenTarget, "_ask", timed):
            versus()
    finally:
        wall = time.perf_counter() - BEGAN
        seconds["the orchestrator"] = wall - sum(seconds.values())
        for what, took in [*seconds.most_common(), ("in all", wall)]:
            print(f"{what:30} {took:8.2f} s {took / wall:7.1%}", file=sys.stderr)


if __name__ == "__main__":
    main()
