"""The CPU time and memory that it takes to compare 300 MB of outputs with another build's: large_outputs.py"""

import resource
import tempfile
import time
from pathlib import Path

import numpy as np

from versus.models.tensors import Output
from versus.models.value_sources import ValueSource
from versus.outputs.contents import content
from versus.outputs.gaps import Traits, gaps
from versus.outputs.rounding import ROUNDING
from versus.outputs.tensors import OnDisk, Tensor

VALUES, PIECE = 75_000_000, 1_000_000
TRAITS = Traits(rounding=ROUNDING["fp16"], declared=[Output(name="y", sources=[ValueSource.MEASURED])])


def main():
    with tempfile.TemporaryDirectory() as folder:
        paths, random = [Path(folder, name) for name in ("ours", "theirs")], np.random.default_rng(0)
        with paths[0].open("wb") as ours, paths[1].open("wb") as theirs:
            for _ in range(VALUES // PIECE):
                values = random.standard_normal(PIECE, np.float32)
                values.tofile(theirs)
                values.astype(np.float16).astype(np.float32).tofile(ours)
        for shape in ((1, 3, 5000, 5000), (1, 1500, 50000), (VALUES,), (VALUES // 4, 4)):
            sides = [{"y": [Tensor(OnDisk(path, 0), "float32", shape)]} for path in paths]
            began = time.process_time()
            content(sides[0]["y"], 0, inputs_differ=False)
            gap = gaps(*sides, TRAITS)["y"]
            peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
            print(f"{shape}: {time.process_time() - began:.1f} s of CPU, {peak:.0f} MiB at most, error {gap.error:.3%}")


if __name__ == "__main__":
    main()
