"""Builds batches of other shapes from the user's samples, with as many different rows in each batch as possible."""

import hashlib
import zlib
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from versus.base.arrays import Array
from versus.inputs import generated
from versus.inputs.feeds import users_samples
from versus.inputs.files import Stored, values_of
from versus.inputs.samples import Piece
from versus.models.model import Model, Point
from versus.models.tensors import Input

_FEW_VALUES = 4


class BatchItem(NamedTuple):
    """One row of the batch in one of the user's samples, across all the inputs that the sample covers."""

    sample: dict[str, Piece]
    position: int


class Batch(NamedTuple):
    """The rows of the user's data that fill the batch at one of the shapes at which outputs are compared."""

    rows: list[BatchItem]
    """The rows, of which no two have the same values. The list is empty if the user gave no samples."""
    fits: bool
    """Whether the rows have the wanted size on every axis but the batch, so that nothing is cut or stretched."""
    is_short: bool
    """Whether the wanted batch is larger than the number of different rows, so that some rows must repeat."""


class UsersRows:
    """Serves rows from all the user's samples for one profile. For each input, it keeps one tensor in memory."""

    def __init__(self, model: Model, batch: int | None, profile_name: str) -> None:
        self._inputs = {item.name: item for item in model.file.inputs}
        self._profile = model.sizes_at(batch, profile_name)
        self._samples = users_samples(model, batch)[profile_name]
        self._tensors: dict[str, tuple[Stored, Array]] = {}
        self._pieces: dict[str, tuple[Piece, Array]] = {}

    def batch_for(self, point: Point) -> Batch:
        """Picks different rows for the batch at these shapes, up to its size. Rows that need no resizing come first."""
        if not self._samples:
            return Batch([], fits=False, is_short=False)
        fitting = [sample for sample in self._samples if self._fits(sample, point)]
        samples = fitting or self._samples
        start = point.input_set % len(samples)
        first = samples[start]
        wanted = self._batch_size({name: point.shapes[name] for name in first})
        distinct: dict[bytes, BatchItem] = {}
        for row in self._rows_of([*samples[start:], *samples[:start]]):
            distinct.setdefault(self._digest(row), row)
            if len(distinct) >= wanted:
                break
        return Batch(list(distinct.values()), fits=bool(fitting), is_short=0 < len(distinct) < wanted)

    def batch_axis(self, name: str) -> int | None:
        """The first batch axis of the input with this name, or None if the input has none."""
        return next(iter(self._profile[name].batch_axes), None)

    def values(self, name: str, batch: Batch, shape: list[int], varies_rows: bool) -> Iterator[Array]:
        """Yields an input's values at this shape: row by row if the input has a batch axis, and otherwise whole.

        The user's rows repeat where there are too few. With `varies_rows`, each repeat is altered.
        """
        item, axis = self._inputs[name], self.batch_axis(name)
        if axis is None or 0 in shape:
            yield _with_varied_repeats(self._values_of(batch.rows[0], name), shape, item)
            return
        row_shape = [*shape[:axis], 1, *shape[axis + 1 :]]
        for position in range(shape[axis]):
            row = _resized(self._values_of(batch.rows[position % len(batch.rows)], name), row_shape)
            if varies_rows and position >= len(batch.rows):
                row = _varied(row, item, position)
            yield row

    def _fits(self, sample: dict[str, Piece], point: Point) -> bool:
        """Whether the sample has the point's size on every axis but the batch."""
        for name, piece in sample.items():
            for axis, size in enumerate(piece.shape):
                if size != point.shapes[name][axis] and axis != self.batch_axis(name):
                    return False
        return True

    def _batch_size(self, shapes: dict[str, list[int]]) -> int:
        sizes = []
        for name, shape in shapes.items():
            axis = self.batch_axis(name)
            if axis is not None:
                sizes.append(shape[axis])
        return max(sizes, default=1)

    def _rows_of(self, samples: list[dict[str, Piece]]) -> Iterator[BatchItem]:
        """Yields the rows of those samples that have values for exactly the same inputs as the first sample."""
        for sample in samples:
            if _inputs_with_values(sample) == _inputs_with_values(samples[0]):
                size = self._batch_size({name: piece.shape for name, piece in sample.items()})
                for position in range(size):
                    yield BatchItem(sample, position)

    def _digest(self, row: BatchItem) -> bytes:
        """A hash of a row's values in all batched inputs, by which equal rows are recognized."""
        digest = hashlib.sha256()
        for name in sorted(_inputs_with_values(row.sample)):
            if self.batch_axis(name) is not None:
                digest.update(self._values_of(row, name).tobytes())
        return digest.digest()

    def _values_of(self, row: BatchItem, name: str) -> Array:
        """Reads one row of one input. The last tensor and sample that were read are cached for the next call."""
        piece = row.sample[name]
        if name not in self._tensors or self._tensors[name][0] is not piece.tensor:
            self._tensors[name] = piece.tensor, values_of(piece.tensor)
        if name not in self._pieces or self._pieces[name][0] is not piece:
            self._pieces[name] = piece, piece.cut_from(self._tensors[name][1], self._inputs[name].dtype)
        values, axis = self._pieces[name][1], self.batch_axis(name)
        if axis is None:
            return values
        return np.take(values, [row.position], axis=axis, mode="wrap")


def _inputs_with_values(sample: dict[str, Piece]) -> set[str]:
    return {name for name, piece in sample.items() if 0 not in piece.shape}


def _resized(values: Array, shape: list[int]) -> Array:
    """Cuts or repeats the values along each axis until they have this shape."""
    # Cutting comes before repeating, so that nothing larger than the result is ever made.
    values = values[tuple(slice(size) for size in shape)]
    for axis, size in enumerate(shape):
        if size > values.shape[axis]:
            values = np.take(values, np.arange(size), axis=axis, mode="wrap")
    return np.asarray(values)


def _with_varied_repeats(values: Array, shape: list[int], item: Input) -> Array:
    """Resizes an input that has no batch axis. Its first axis may still count items, so repeats there are altered."""
    resized = _resized(values, shape)
    if len(shape) > 1 and 0 not in shape:
        step = len(values)
        for start in range(step, shape[0], step):
            resized[start : start + step] = _varied(resized[start : start + step], item, start)
    return resized


def _varied(values: Array, item: Input, seed: int) -> Array:
    """Alters an input's values so that they stay valid: ids stay within their table, and no other number grows."""
    if generated.describes_other_inputs(item) or values.dtype.kind not in "iuf":
        return values
    random = np.random.default_rng([zlib.crc32(item.name.encode()), seed])
    long_axes = [axis for axis, size in enumerate(values.shape) if size > 1]
    if item.index_limit and values.dtype.kind != "f":
        rows = min(item.index_limit, int(np.iinfo(values.dtype).max) + 1)
        return np.asarray((values.astype(np.int64) + random.integers(0, rows, values.shape)) % rows, values.dtype)
    if values.dtype.kind != "f" and values.itemsize > 1:
        # Nothing says which integers are valid, so they only change places. A few are more likely sizes than data.
        if values.size <= _FEW_VALUES:
            return values
        return np.roll(values, seed, long_axes[-1])
    if len(long_axes) > 1:
        # An image is shifted and dimmed. The last axis may hold features of unlike sizes, so it stays in place.
        axis = long_axes[-2]
        shifted = np.roll(values, int(random.integers(1, values.shape[axis])), axis)
        return np.asarray(shifted * np.float32(random.uniform(0.5, 1)), values.dtype)
    return np.asarray(values * random.uniform(0.1, 1, values.shape), values.dtype)
