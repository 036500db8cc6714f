"""Cuts the user's tensors into samples, each with a shape that fits the optimization profile."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from versus.base.arrays import Array
from versus.base.errors import InputError
from versus.base.limits import MOST_INPUT_SETS
from versus.inputs.binding import Group, one_samples_shape, takes_type
from versus.inputs.files import Stored
from versus.models.model import Profile, Sizes
from versus.models.tensors import Input


@dataclass(frozen=True, kw_only=True)
class Piece:
    """The part of a stored tensor that belongs to one sample."""

    tensor: Stored
    shape: list[int]
    number: int = 0
    """The sample's position, where several lie one after another in the tensor."""
    axis: int | None = None
    items: range | None = None
    """The sample's positions along `axis`, if it is a slice of a larger batch. Positions past the end wrap around."""

    @property
    def own_items(self) -> range | None:
        """The sample's positions in the stored batch, without those that wrap around to fill the last batch."""
        if not self.items:
            return self.items
        stored_items = self.tensor.shape[self.axis or 0]
        return range(self.items.start, min(self.items.stop, stored_items))

    def without_filling(self) -> "Piece":
        return replace(self, items=self.own_items)

    def cut_from(self, values: Array, dtype: str) -> Array:
        """Takes this sample out of the whole tensor's `values`. Raw bytes with no stated type are read as `dtype`."""
        if self.tensor.dtype is None:
            values = values.view(self.tensor.raw_type or dtype)
        if self.items is not None:
            return np.take(values, self.items, axis=self.axis, mode="wrap")
        size = math.prod(self.shape)
        return values.reshape(-1)[self.number * size : (self.number + 1) * size].reshape(self.shape)


def _pieces(model: str, item: Input, tensor: Stored, sizes: Sizes) -> list[Piece]:
    """Cuts one tensor into samples. Raises if its type or shape does not fit the input."""
    if not takes_type(item, tensor):
        raise InputError(
            f"{tensor.path}: {item.name} is {tensor.raw_type or tensor.dtype}, and {model} takes {item.dtype}\n"
            "  save it as that"
        )
    if tensor.dtype is None:
        return _raw_pieces(model, item, tensor, sizes.run_shape)

    low, _, high = sizes.shapes
    shape = one_samples_shape(item, tensor)
    if shape is not None and len(shape) == len(sizes.run_shape):
        outside = [axis for axis, size in enumerate(shape) if not low[axis] <= size <= high[axis]]
        is_stacked = len(shape) < len(tensor.shape)
        count = tensor.shape[0] if is_stacked else 1
        if not outside and count:
            return _consecutive_pieces(tensor, shape, count)
        axis = next(iter(sizes.batch_axes), 0)
        can_be_batched = bool(sizes.batch_axes) or _is_whole_fixed_batches(item, shape, sizes)
        if outside == [axis] and not is_stacked and shape[axis] and can_be_batched:
            return _batch_slices(tensor, axis, sizes)

    built = f"{low} to {high}"
    if low == high:
        built = f"{sizes.run_shape}"
    raise InputError(
        f"{tensor.path}: {item.name} is {list(tensor.shape)}, and {model} is built for {built}\n  {item.describe()}\n"
        "  save it in such a shape, or widen a dynamic axis as in --dim NAME=MIN:OPT:MAX"
    )


def _raw_pieces(model: str, item: Input, tensor: Stored, shape: list[int]) -> list[Piece]:
    """Cuts a file of raw bytes into samples of this shape. Raises unless it holds a whole number of them."""
    item = item.but(dtype=tensor.raw_type or item.dtype)
    size = math.prod(shape) * item.element_bytes
    if not size or not tensor.shape[0] or tensor.shape[0] % size:
        raise InputError(
            f"{tensor.path} has {tensor.shape[0]:,} bytes, and {item.name} of {model} takes {size:,} "
            f"as {item.dtype} {shape}\n"
            "  a raw file has no shape of its own: give it with --shapes, in the model's type, "
            "or say what it holds, as in NAME:int32:FILE"
        )
    return _consecutive_pieces(tensor, shape, tensor.shape[0] // size)


def _consecutive_pieces(tensor: Stored, shape: list[int], count: int) -> list[Piece]:
    """The samples of a tensor that holds `count` of them one after another, all of this shape."""
    _check_count(count, str(tensor.path))
    return [Piece(tensor=tensor, shape=shape, number=number) for number in range(count)]


def _is_whole_fixed_batches(item: Input, shape: list[int], sizes: Sizes) -> bool:
    """Whether the model fixes the input's first axis, and the tensor's first axis is a multiple of that size."""
    if not item.dims or not isinstance(item.dims[0], int):
        return False
    low, _, high = sizes.shapes
    batch = sizes.run_shape[0]
    return low[0] == high[0] and batch != 0 and shape[0] % batch == 0


def _batch_slices(tensor: Stored, axis: int, sizes: Sizes) -> list[Piece]:
    """Slices a tensor along its batch axis into batches of the timed size.

    The last batch may be smaller. If it would be under the profile's minimum, it is filled from the tensor's start.
    """
    least_batch = sizes.shapes[0][axis]
    batch = sizes.run_shape[axis]
    starts = range(0, tensor.shape[axis], batch)
    _check_count(len(starts), str(tensor.path))
    pieces = []
    for start in starts:
        length = max(least_batch, min(batch, tensor.shape[axis] - start))
        shape = list(tensor.shape)
        shape[axis] = length
        pieces.append(Piece(tensor=tensor, shape=shape, axis=axis, items=range(start, start + length)))
    return pieces


def _check_count(samples: int, where: str) -> None:
    if samples > MOST_INPUT_SETS:
        raise InputError(
            f"{where}: that is over {MOST_INPUT_SETS:,} samples, and every build runs them all\n"
            "  give fewer, or a larger batch, which makes fewer samples of as many items"
        )


def cut(model: str, inputs: list[Input], groups: Sequence[Group], profile: Profile) -> list[dict[str, Piece]]:
    """Cuts groups of tensors into samples, each a dict of pieces by input name.

    A tensor that holds just one sample is used in every sample of its group.
    """
    by_name = {item.name: item for item in inputs}
    samples = []
    for group in groups:
        by_input = {name: _pieces(model, by_name[name], tensor, profile[name]) for name, tensor in group.items()}
        counts = {len(pieces) for pieces in by_input.values()}
        if len(counts - {1}) > 1:
            numbers = ", ".join(f"{len(pieces)} of {name}" for name, pieces in by_input.items())
            raise InputError(
                f"{next(iter(group.values())).path} has samples in unequal numbers: {numbers}\n  save as many of each"
            )
        for number in range(max(counts)):
            samples.append({name: pieces[number % len(pieces)] for name, pieces in by_input.items()})
        _check_count(len(samples), f"the inputs of {model}")
    return samples
