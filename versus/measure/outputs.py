"""Fetches engines' outputs and measures how far apart they are. The outputs stay on disk; only distances are kept."""

import shutil
from pathlib import Path
from typing import Any

import numpy as np

from versus.measure.status import Result
from versus.models.feeds import Array
from versus.runtimes.base import Runtime

Outputs = dict[str, Array]
_BLOCK = 1 << 20


def _blocks(values: Array) -> list[Array]:
    return [values.reshape(-1)[start : start + _BLOCK] for start in range(0, values.size, _BLOCK)]


def non_finite(outputs: Outputs) -> int:
    return sum(
        int((~np.isfinite(block.astype(np.float64))).sum()) for values in outputs.values() for block in _blocks(values)
    )


def _error(values: Array, expected: Array) -> float:
    """Floats: the largest difference, as a share of the largest expected magnitude. Others: the share that differs."""
    if not values.size:
        return 0.0
    pairs = list(zip(_blocks(values), _blocks(expected), strict=True))
    if expected.dtype.kind in "biu":
        return sum(int((ours != theirs).sum()) for ours, theirs in pairs) / values.size
    difference = scale = 0.0
    for block, expected_block in pairs:
        ours, theirs = block.astype(np.float64), expected_block.astype(np.float64)
        finite = np.isfinite(ours) & np.isfinite(theirs)
        difference = max(difference, float(np.abs(ours[finite] - theirs[finite]).max(initial=0)))
        scale = max(scale, float(np.abs(theirs[finite]).max(initial=0)))
    return min(difference / max(scale, 1e-6), 1e9)


def distance(outputs: Outputs, expected: Outputs) -> dict[str, Any]:
    """The worst error among continuous outputs, and apart from it, among discrete ones and data-dependent sizes."""
    worst: dict[str, Any] = {"error": 0.0, "discrete": 0.0}
    for name, theirs in expected.items():
        ours = outputs.get(name)
        # Old releases give a scalar the shape (1,).
        comparable = ours is not None and np.squeeze(ours).shape == np.squeeze(theirs).shape
        kind = "discrete" if ours is not None and (theirs.dtype.kind in "biu" or not comparable) else "error"
        error = _error(ours, theirs) if ours is not None and comparable else 1.0
        if error > worst[kind]:
            worst |= {kind: error, f"{kind}_in": name}
    return worst


class OutputStore:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._first: dict[str, Outputs] = {}

    def _fetch(self, runtime: Runtime, result: Result, name: str) -> Outputs:
        folder = self._folder / name
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
        outputs: Outputs = {}
        for index, output in enumerate(result["details"]["outputs"]):
            runtime.get(output["file"], path := folder / str(index))
            shape = tuple(output["shape"])
            flat = np.memmap(path, output["dtype"], "r") if path.stat().st_size else np.zeros(0, output["dtype"])
            outputs[output["name"]] = flat.reshape(shape)
        return outputs

    def compare(self, runtime: Runtime, result: Result, build: str, others: dict[str, str]) -> Result:
        """Swaps the result's outputs for their distances from the first outputs of other builds, and of its own."""
        if "outputs" not in result["details"]:
            return result
        outputs = self._fetch(runtime, result, "latest" if build in self._first else build)
        known = {
            label: self._first[other] for label, other in (others | {"self": build}).items() if other in self._first
        }
        summary = {
            "non_finite": non_finite(outputs),
            "against": {label: distance(outputs, theirs) for label, theirs in known.items()},
        }
        self._first.setdefault(build, outputs)
        return result | {"details": result["details"] | {"outputs": summary}}
