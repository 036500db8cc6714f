"""Fetches engines' outputs and measures how far apart they are. The outputs stay on disk; only distances are kept."""

import shutil
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np

from versus.measure.wire import Reply, SavedOutput
from versus.models.feeds import Array
from versus.runtimes.connection import Connection
from versus.store.sample import Distance, OutputDistances

_BLOCK = 1 << 20


def _blocks(values: Array) -> list[Array]:
    return [values.reshape(-1)[start : start + _BLOCK] for start in range(0, values.size, _BLOCK)]


class Outputs(Mapping[str, Array]):
    """A build's outputs on disk. Each is mapped only while it is looked at, since a map holds a descriptor."""

    def __init__(self, files: dict[str, tuple[Path, SavedOutput]]) -> None:
        self._files = files

    def __getitem__(self, name: str) -> Array:
        path, output = self._files[name]
        flat = np.memmap(path, output.dtype, "r") if path.stat().st_size else np.zeros(0, output.dtype)
        return flat.reshape(output.shape)

    def __iter__(self) -> Iterator[str]:
        return iter(self._files)

    def __len__(self) -> int:
        return len(self._files)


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


def distance(outputs: Outputs, expected: Outputs) -> Distance:
    """The worst error among continuous outputs, and apart from it, among discrete ones and data-dependent sizes."""
    worst = Distance(error=0, discrete=0)
    for name, theirs in expected.items():
        ours = outputs.get(name)
        # Old releases give a scalar the shape (1,).
        comparable = ours is not None and np.squeeze(ours).shape == np.squeeze(theirs).shape
        error = _error(ours, theirs) if ours is not None and comparable else 1.0
        is_discrete = ours is not None and (theirs.dtype.kind in "biu" or not comparable)
        if is_discrete and error > worst.discrete:
            worst = worst.but(discrete=error, discrete_in=name)
        elif not is_discrete and error > worst.error:
            worst = worst.but(error=error, error_in=name)
    return worst


class OutputStore:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._first: dict[str, Outputs] = {}
        self._tried: set[str] = set()

    def has_tried(self, build: str) -> bool:
        return build in self._tried

    def _fetch(self, connection: Connection, saved: list[SavedOutput], name: str) -> Outputs:
        folder = self._folder / name
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
        files = {output.name: (folder / str(index), output) for index, output in enumerate(saved)}
        for path, output in files.values():
            connection.get(output.file, path)
        return Outputs(files)

    def compare(
        self, connection: Connection, reply: Reply, build: str, baselines: Sequence[str], referee: str | None
    ) -> Reply:
        """Adds the distances of the reply's outputs from the first outputs of other builds, and of its own."""
        self._tried.add(build)
        if not reply.saved_outputs:
            return reply
        outputs = self._fetch(connection, reply.saved_outputs, "latest" if build in self._first else build)

        def distance_from(other: str | None) -> Distance | None:
            return distance(outputs, self._first[other]) if other in self._first else None

        distances = OutputDistances(
            non_finite=non_finite(outputs),
            from_builds={other: found for other in baselines if (found := distance_from(other))},
            from_own_first=distance_from(build),
            from_referee=distance_from(referee),
        )
        self._first.setdefault(build, outputs)
        return reply.but(details=reply.details.but(outputs=distances))
