"""Generates input values that exercise a model. The random seed is fixed, so every release gets the same values."""

import math
import re
import zlib
from collections.abc import Iterator, Mapping

import numpy as np

from versus.base.arrays import Array
from versus.models.dimensions import is_batch
from versus.models.model import Sizes
from versus.models.tensors import Input

_SETS, _MOST_SETS = 4, 16
_IS_A_LENGTH = re.compile(r"(^|[_.])(seq_?)?len(s|gths?)?($|[_.])", re.I)
_TRUE_MEANS_IGNORE = re.compile(r"padding|ignore", re.I)
_FEW_VALUES = 4
_PATCH = 16
_LARGEST_PIECE = 1 << 24
"""The largest number of elements that are generated at once for a float input."""


def set_count(inputs: list[Input]) -> int:
    """How many sets of inputs to generate: enough to feed each value that picks a branch."""
    most_values = max((len(item.telling_values) for item in inputs), default=0)
    return min(_MOST_SETS, max(_SETS, most_values))


def is_a_guess(item: Input, inputs: list[Input], sizes: Sizes) -> bool:
    """Whether generated values may leave a part of the model unused."""
    if sizes.values:
        return False
    if is_length(item):
        return _axis_of_length(item, inputs) is None
    is_a_switch = item.dtype == "bool" and np.prod(sizes.run_shape) == 1
    return item.picks_a_branch and not item.telling_values and not is_a_switch


def generate(item: Input, number: int, inputs: list[Input], shapes: Mapping[str, list[int]], sizes: Sizes) -> Array:
    """Generates one input's values for the set with this `number`. `shapes` has the shapes of all inputs in the set."""
    shape = shapes[item.name]
    name = item.name.lower()
    kind = np.dtype(item.dtype).kind
    random = np.random.default_rng([zlib.crc32(item.name.encode()), number])
    if sizes.values:
        return np.reshape(sizes.values[1], shape)
    if kind == "O":
        return np.asarray(random.integers(0, 100, shape)).astype(str)
    if np.prod(shape) == 1 and (item.telling_values or kind == "b"):
        return np.full(shape, _switch_value(item, number, inputs))
    if kind == "b" or "mask" in name:
        return _mask(shape, random, inverted=bool(_TRUE_MEANS_IGNORE.search(name)))
    if kind not in "iu":
        return _floats(shape, number, random, sizes.batch_axes)
    if is_length(item) and (described := _axis_of_length(item, inputs)):
        input_name, axis = described
        full = shapes[input_name][axis]
        lengths = np.asarray(random.integers((full + 1) // 2, full + 1, shape))
        lengths.reshape(-1)[:1] = full
        return lengths
    if "position" in name and shape:
        return np.broadcast_to(np.arange(shape[-1]) % (item.index_limit or max(1, shape[-1])), shape)
    if item.index_limit or item.dtype in ("int8", "uint8"):
        return np.asarray(random.integers(0, item.index_limit or 128, shape, dtype=np.int32))
    # With no table to go by, 0 is valid as a kind of token, and 1 as an index, a length and a divisor.
    if "type" in name or "segment" in name:
        return np.zeros(shape, np.int8)
    return np.ones(shape, np.int8)


def _switch_value(item: Input, number: int, inputs: list[Input]) -> float:
    """The value that a one-element input, such as a flag that picks a branch, takes in the set with this `number`."""
    choices = item.telling_values or [1, 0]
    if len(choices) != 2:
        return choices[number % len(choices)]
    # Each input goes through its values at a pace of its own, so that two switches meet in every combination.
    switches = [switch.name for switch in inputs if switch.picks_a_branch or switch is item]
    pace = 1 + switches.index(item.name) % 2
    return choices[number // pace % 2]


def in_pieces(
    item: Input, number: int, inputs: list[Input], shapes: Mapping[str, list[int]], sizes: Sizes
) -> Iterator[Array]:
    """Yields an input's generated values in pieces. A very large float input is plain noise, and never held whole."""
    length = math.prod(shapes[item.name])
    if length <= _LARGEST_PIECE or np.dtype(item.dtype).kind != "f" or describes_other_inputs(item):
        yield generate(item, number, inputs, shapes, sizes)
        return
    random = np.random.default_rng([zlib.crc32(item.name.encode()), number])
    for start in range(0, length, _LARGEST_PIECE):
        values = random.random(min(_LARGEST_PIECE, length - start), np.float32)
        yield _signed_in_odd_sets(values, number)


def _signed_in_odd_sets(values: Array, number: int) -> Array:
    """Maps noise from the range 0 to 1 to the range −1 to 1, if the `number` of the set is odd."""
    if number % 2:
        return np.asarray(values * 2 - 1)
    return values


def describes_other_inputs(item: Input) -> bool:
    """Whether an input's name suggests a mask, positions or lengths, which only make sense beside other inputs."""
    name = item.name.lower()
    return "mask" in name or is_length(item) or ("position" in name and "int" in item.dtype)


def _mask(shape: list[int], random: np.random.Generator, inverted: bool) -> Array:
    """A mask whose rows are ones and then zeros, so that something is left whichever of them means "ignore"."""
    if not shape or shape[-1] < 2:
        return np.full(shape, not inverted)
    ends = random.integers(shape[-1] // 2, shape[-1], [*shape[:-1], 1])
    return np.asarray((np.arange(shape[-1]) < ends) != inverted)


def _floats(shape: list[int], number: int, random: np.random.Generator, batch_axes: list[int]) -> Array:
    """Noise from 0 to 1, or −1 to 1 in odd sets. Sets 2 and 3 have patches, which convolutions do not blur away."""
    if np.prod(shape) <= _FEW_VALUES and len(shape) <= 1:
        # More likely a scale or a threshold than data.
        return np.asarray(random.uniform(0.5, 1, shape))
    values = np.asarray(random.random(shape, np.float32))
    if number % 4 >= 2:
        for axis, size in enumerate(shape):
            if size >= 4 * _PATCH and axis not in batch_axes:
                values = np.take(values, np.arange(size) // _PATCH, axis)
    return _signed_in_odd_sets(values, number)


def is_length(item: Input) -> bool:
    """Whether an input's name, type and shape suggest that it holds the length of each sequence in the batch."""
    is_one_per_item = item.dims is not None and all(dim == 1 for dim in item.dims[1:])
    return "int" in item.dtype and is_one_per_item and bool(_IS_A_LENGTH.search(item.name))


def _axis_of_length(item: Input, inputs: list[Input]) -> tuple[str, int] | None:
    """Finds the input and axis whose length `item` holds: a dynamic axis, preferably of an input named like `item`."""
    stem = _IS_A_LENGTH.sub("", item.name)
    sequences = [sequence for sequence in inputs if not is_length(sequence) and len(sequence.dims or ()) > 1]
    named_alike = [sequence for sequence in sequences if stem and sequence.name.startswith(stem)]
    if named_alike:
        sequences = named_alike
    for sequence in sequences:
        dims = sequence.dims or []
        for axis in reversed(range(len(dims))):
            if not isinstance(dims[axis], int) and not is_batch(sequence, axis, inputs):
                return sequence.name, axis
        if len(dims) == 2:
            return sequence.name, 1
    return None
