"""Classifies an output's values: plain floats ("measurements"), ids, and values that depend on a discrete choice.

The graph says which kinds an output can hold, and ONNX Runtime's values say in which columns. Mask and padding values,
the fourth kind, are found in `fills`.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto

import numpy as np

from versus.base.arrays import Array
from versus.models.tensors import Output
from versus.models.value_sources import ValueSource
from versus.outputs.fills import Fills
from versus.outputs.tensors import Region, Tensor

_FEW_STEPS = 16
"""If all of an output's whole numbers are below this, a difference of one is another answer, and not rounding."""
_MOST_CLASSES_IN_A_NARROW_TYPE = 32
"""An 8-bit or 16-bit output with more distinct values than this is a picture or a sound, unless the graph says not."""
_LONGEST_AXIS = 1 << 16
_COMPUTED = {ValueSource.MEASURED, ValueSource.CHOSEN}
_FROM_A_CHOICE = {ValueSource.CHOSEN, ValueSource.INDEX, ValueSource.ROUNDED}
_WITHOUT_CHOICE = {ValueSource.EXACT, ValueSource.COPIED}


@dataclass(frozen=True)
class Columns:
    """A set of positions along one axis of a tensor, such as the class column of a table of detections."""

    axis: int
    positions: tuple[int, ...]

    def mask(self, region: Region) -> Array:
        """A mask of the values of a block that lie in these columns. It broadcasts to the block's shape."""
        along = region[self.axis]
        is_inside = np.isin(np.arange(along.start, along.stop), self.positions)
        return is_inside.reshape(-1, *[1] * (len(region) - self.axis - 1))


class WholeNumbers(Enum):
    """What the whole numbers in an output stand for."""

    NOTHING = auto()
    """The output has no whole numbers, or only measurements that happen to be whole."""
    STEPS = auto()
    """The numbers are rounded measurements, such as pixels. Each may be off by one."""
    CHOSEN_IDS = auto()
    """The numbers are classes, positions or flags, of which a near tie can change a few."""
    EXACT_IDS = auto()
    """The numbers are ids that depend on no comparison of floats, so rounding cannot change them."""

    @property
    def are_ids(self) -> bool:
        return self in (WholeNumbers.CHOSEN_IDS, WholeNumbers.EXACT_IDS)


@dataclass(frozen=True)
class Kinds:
    """What kinds of values one output holds, which decides how they are compared. The default is plain floats."""

    whole_numbers: WholeNumbers = WholeNumbers.NOTHING
    columns: Columns | None = None
    """The columns that hold the whole numbers. None means that they fill the output."""
    follows_a_choice: bool = False
    """Whether the output depends on a comparison, so that a near tie can change a float value completely."""
    is_fed_back: bool = False
    """Whether a near tie can change all the values that come after it, as in the text of a decoder."""

    def where_whole(self, region: Region) -> Array:
        """A mask of the values of a block that are ids or rounded measurements. It broadcasts to the block's shape."""
        if self.columns:
            return self.columns.mask(region)
        return np.asarray(self.whole_numbers is not WholeNumbers.NOTHING)


def kinds_of(output: Output, samples: Sequence[Tensor]) -> Kinds:
    """Classifies an output's values, from the operators that compute it and from reference samples of it."""
    return replace(_kinds_of_values(output, samples), is_fed_back=output.is_fed_back)


def _kinds_of_values(output: Output, samples: Sequence[Tensor]) -> Kinds:
    samples = [tensor for tensor in samples if tensor.size]
    sources = _sources(output)
    follows_a_choice = ValueSource.CHOSEN in sources
    if not samples or (samples[0].is_float and sources <= _COMPUTED):
        return Kinds(follows_a_choice=follows_a_choice)

    columns = None
    if samples[0].is_float:
        whole = _whole_columns(samples)
        if whole is False:
            # What a choice gave and is not whole, such as a position divided by a width, jumps at a near tie.
            return Kinds(follows_a_choice=not sources.isdisjoint(_FROM_A_CHOICE))
        if isinstance(whole, Columns):
            columns = whole
    if columns:
        # The computed values lie in the other columns.
        sources -= _COMPUTED
    if _are_rounded_measurements(sources, samples):
        return Kinds(WholeNumbers.STEPS, columns, follows_a_choice)
    if sources <= _WITHOUT_CHOICE:
        return Kinds(WholeNumbers.EXACT_IDS, columns, follows_a_choice)
    return Kinds(WholeNumbers.CHOSEN_IDS, columns, follows_a_choice)


def _sources(output: Output) -> frozenset[ValueSource]:
    """The ways in which the graph computes an output. An older run recorded only whether it follows a selection."""
    if output.sources:
        return frozenset(output.sources)
    if output.is_selected:
        return frozenset({ValueSource.INDEX})
    return frozenset({ValueSource.UNKNOWN})


def _has_large_values(samples: Sequence[Tensor]) -> bool:
    """Whether any value is large enough for a difference of one to be rounding."""
    for tensor in samples:
        for _, block in tensor.blocks():
            if np.abs(block).max() >= _FEW_STEPS:
                return True
    return False


def _are_rounded_measurements(sources: frozenset[ValueSource], samples: Sequence[Tensor]) -> bool:
    """Whether an output of whole numbers holds amounts, such as pixels, and not ids."""
    if sources & {ValueSource.ROUNDED, *_COMPUTED}:
        return _has_large_values(samples)
    if ValueSource.INDEX in sources or samples[0].is_float or np.dtype(samples[0].dtype).itemsize > 2:
        return False
    levels: set[float] = set()
    for tensor in samples:
        for _, block in tensor.blocks():
            levels.update(np.unique(block).tolist())
            if len(levels) > _MOST_CLASSES_IN_A_NARROW_TYPE:
                return True
    return False


def _whole_columns(samples: Sequence[Tensor]) -> Columns | bool:
    """Finds the columns of a float output that hold only whole numbers. Returns True if all do, False if none does."""
    fills, shape = Fills.found_in(samples), samples[0].shape
    axes = _axes_that_may_be_columns(samples)
    has_fraction = {axis: np.zeros(shape[axis], bool) for axis in axes}
    has_data = {axis: np.zeros(shape[axis], bool) for axis in axes}
    is_all_whole = True
    for tensor in samples:
        # Past this, a float has no fraction whatever it stands for.
        most = 2 ** (np.finfo(tensor.dtype).nmant + 1)
        for region, block in tensor.blocks():
            is_data = fills.is_data(block)
            is_fraction = is_data & ((block != np.round(block)) | (np.abs(block) > most))
            is_all_whole &= not is_fraction.any()
            for axis in axes:
                other_axes = (*range(axis), *range(axis + 1, block.ndim))
                has_fraction[axis][region[axis]] |= is_fraction.any(other_axes)
                has_data[axis][region[axis]] |= is_data.any(other_axes)
    if is_all_whole:
        return True
    for axis in axes:
        positions = np.flatnonzero(has_data[axis] & ~has_fraction[axis])
        if len(positions):
            return Columns(axis, tuple(positions.tolist()))
    return False


def _axes_that_may_be_columns(samples: Sequence[Tensor]) -> list[int]:
    """The axes whose length is the same in every sample, shortest first, since a table has fewer columns than rows."""
    shape = samples[0].shape
    if any(len(tensor.shape) != len(shape) for tensor in samples):
        return []
    axes = []
    for axis in reversed(range(len(shape))):
        is_batch = axis == 0 and len(shape) > 1
        if is_batch or not 1 < shape[axis] <= _LONGEST_AXIS:
            continue
        if all(tensor.shape[axis] == shape[axis] for tensor in samples):
            axes.append(axis)
    return sorted(axes, key=lambda axis: shape[axis])
