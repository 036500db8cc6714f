"""Compares each output of two builds by every measure, so that a stored run can be judged again by another measure."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from versus.base.stretch import NO_STRETCH, Stretch
from versus.models.tensors import Output
from versus.outputs.errors import Pairs
from versus.outputs.ids import MOST, ids_gap, shift_gap
from versus.outputs.kinds import WholeNumbers, kinds_of
from versus.outputs.measurements import measurements_gap
from versus.outputs.order import has_ranking, in_their_order, with_ties_undone
from versus.outputs.ranks import ranked
from versus.outputs.records import Gap, OtherShape
from versus.outputs.rounding import Rounding
from versus.outputs.tensors import Tensor

Outputs = Mapping[str, Sequence[Tensor]]
"""A model's outputs by name, with one tensor for each sample. An output that is not a tensor of numbers has none."""


@dataclass(frozen=True, kw_only=True)
class Traits:
    """What is known about a model's outputs before their values are compared, such as the tolerance and batch size."""

    rounding: Rounding
    declared: Sequence[Output] = ()
    """The outputs as the ONNX graph describes them."""
    batch: int | None = 1
    """The size of the model's batch. None if it is dynamic."""
    stretch: Stretch = NO_STRETCH
    varying_in_size: frozenset[str] = frozenset()
    wants_rows: Callable[[str], bool] = lambda _: False
    room: float = 1
    """The share of the allowed error that the outputs may use. It also scales what the baseline's errors excuse."""

    def output(self, name: str) -> Output:
        return next((output for output in self.declared if output.name == name), Output(name=name))


def gaps(ours: Outputs, theirs: Outputs, traits: Traits, referee: Outputs | None = None) -> dict[str, Gap]:
    """Measures how far each output in `ours` is from the same output in `theirs`.

    ONNX Runtime's outputs (`referee`) tell which values are ids, and how noisy `theirs` are.
    """
    referee = referee or {}
    comparers = {}
    for name, expected in theirs.items():
        if expected:
            comparers[name] = _Comparer(name, expected, referee.get(name), traits)
    tolerance = traits.rounding.tolerance
    with np.errstate(all="ignore"):
        result = {name: comparer.gap(ours.get(name)) for name, comparer in comparers.items()}
        lists = [name for name in result if traits.output(name).is_a_list and ours.get(name)]
        if any(result[name].largest_error > tolerance for name in lists):
            swapped = _with_ties_undone(lists, ours, theirs, tolerance)
            for name, reordered in swapped.items():
                result[name] = comparers[name].gap(reordered).but(ties_swapped=True)
            for name in _ids_that_left_their_rows(lists, theirs, result, tolerance):
                if not traits.wants_rows(name):
                    result[name] = comparers[name].gap(swapped.get(name, ours[name]), in_any_order=False)
    return result


def _ids_that_left_their_rows(
    lists: list[str], theirs: Outputs, gap_of: Mapping[str, Gap], tolerance: float
) -> list[str]:
    """Names the outputs of ids, such as classes, that are mostly wrong while the scores and boxes are mostly right.

    Another order of the rows cannot explain those, since it would have moved the boxes too, or have shown as ties.
    """
    ids = [name for name in lists if gap_of[name].are_labels]
    measurements = [name for name in lists if name not in ids]
    if not any(has_ranking(theirs[name][0]) for name in measurements):
        return []
    for name in measurements:
        gap = gap_of[name]
        if gap.error > tolerance and (gap.flips is None or gap.flips.share > MOST):
            return []
    return [name for name in ids if gap_of[name].top1 > MOST and gap_of[name].rows is not None]


def _with_ties_undone(names: list[str], ours: Outputs, theirs: Outputs, tolerance: float) -> dict[str, list[Tensor]]:
    """Swaps back, in every sample, the rows that near ties exchanged. Returns the outputs that were reordered."""
    reordered: dict[str, list[Tensor]] = {}
    for sample in range(min(len(ours[name]) for name in names)):
        alike = {}
        for name in names:
            actual, expected = ours[name][sample], theirs[name][sample]
            if actual.shape == expected.shape:
                alike[name] = actual, expected
        for name, tensor in with_ties_undone(alike, tolerance).items():
            reordered.setdefault(name, list(ours[name]))[sample] = tensor
    return reordered


class _Comparer:
    """Compares versions of one output, such as the original and a reordered one, with the expected values."""

    def __init__(self, name: str, expected: Sequence[Tensor], truths: Sequence[Tensor] | None, traits: Traits) -> None:
        self._output = traits.output(name)
        self._expected = expected
        self._traits = traits
        self._varies_in_size = name in traits.varying_in_size
        self._truths = None
        if truths:
            self._truths = _fitted_all(truths, expected)
        self._kinds = kinds_of(self._output, self._truths or expected)

    def gap(self, ours: Sequence[Tensor] | None, in_any_order: bool = True) -> Gap:
        """Measures how far these samples are from the expected ones. `in_any_order` also tries matching up rows."""
        if not ours:
            return Gap(is_missing=True)
        sides = []
        pairs = {}
        for sample, (actual, expected) in enumerate(zip(ours, self._expected, strict=True)):
            actual = _fitted(actual, expected)
            sides.append((actual, expected))
            if actual.shape == expected.shape:
                pairs[sample] = actual, expected
        gap = self._gap_by_kind(pairs)
        if len(pairs) < len(sides):
            return gap.but(shape=self._other_shape(sides))
        if in_any_order:
            gap = self._with_rows(gap, pairs)
        return self._with_ranks(gap, pairs)

    def _gap_by_kind(self, pairs: Pairs) -> Gap:
        """Compares the samples as ids, as float values, or as both, according to what the output holds."""
        kinds, traits = self._kinds, self._traits
        if kinds.whole_numbers.are_ids and not self._expected[0].is_float:
            return ids_gap(pairs, kinds, traits.batch, traits.stretch)
        gap = measurements_gap(pairs, traits.rounding, kinds, self._output.is_a_list, traits.stretch.of_rows)
        if kinds.whole_numbers is WholeNumbers.NOTHING:
            return gap
        if kinds.whole_numbers.are_ids:
            ids = ids_gap(pairs, kinds, traits.batch, traits.stretch)
        else:
            ids = shift_gap(pairs, kinds)
        if ids.error:
            return gap.but(ids=ids)
        return gap

    def _other_shape(self, sides: list[tuple[Tensor, Tensor]]) -> OtherShape:
        """Records the actual and the expected shape of the sample whose sizes differ most."""
        differences = {}
        for sample, (actual, expected) in enumerate(sides):
            if actual.shape != expected.shape:
                differences[sample] = abs(actual.size - expected.size)
        sample = max(differences, key=differences.__getitem__)
        actual, expected = sides[sample]
        follows_data = self._output.is_selected or self._varies_in_size
        return OtherShape(sample=sample, shape=actual.shape, expected=expected.shape, follows_data=follows_data)

    def _with_rows(self, gap: Gap, pairs: Pairs) -> Gap:
        """Adds the error that remains when rows may come in any order, if that is useful and there are few enough."""
        if gap.largest_error <= 0 or not (self._output.is_a_list or self._traits.wants_rows(self._output.name)):
            return gap
        ordered = {}
        for sample, (actual, expected) in pairs.items():
            moved = in_their_order(actual, expected, self._varies_in_size)
            if not moved:
                return gap
            ordered[sample] = moved, expected
        reordered = self._gap_by_kind(ordered)
        rows, ids = reordered.largest_error, gap.ids
        if ids:
            ids = _with_fewer_ties(ids, reordered.ids or Gap()).but(rows=rows)
        return _with_fewer_ties(gap, reordered).but(rows=rows, ids=ids)

    def _with_ranks(self, gap: Gap, pairs: Pairs) -> Gap:
        """Adds both releases' ranked errors from ONNX Runtime, if the output's floats are beyond the tolerance."""
        rounding = self._traits.rounding
        is_close = (gap.weighed or 0) <= self._traits.room * rounding.tolerance
        if not self._truths or is_close or not self._expected[0].is_float:
            return gap
        baseline_and_referee = dict(enumerate(zip(self._expected, self._truths, strict=True)))
        ours = [actual for actual, _ in pairs.values()]
        return gap.but(ranked=ranked(ours, baseline_and_referee, rounding, self._kinds, self._traits.room))


def _with_fewer_ties(gap: Gap, reordered: Gap) -> Gap:
    """Lets near ties explain as much of a difference as they explain once the rows are matched in any order.

    One row that a tie lets in, or keeps out, moves all the rows after it.
    """
    gap = gap.but(is_gross=gap.is_gross and reordered.is_gross)
    if gap.beyond_near_ties is None or reordered.beyond_near_ties is None:
        return gap
    return gap.but(beyond_near_ties=min(gap.beyond_near_ties, reordered.beyond_near_ties))


def _fitted(tensor: Tensor, like: Tensor) -> Tensor:
    """Reshapes a tensor to the shape of `like` if they differ only in axes of length one, as between releases."""
    is_alike = [size for size in tensor.shape if size != 1] == [size for size in like.shape if size != 1]
    if is_alike and len(tensor.shape) != len(like.shape):
        return Tensor(tensor.source, tensor.dtype, like.shape)
    return tensor


def _fitted_all(tensors: Sequence[Tensor], like: Sequence[Tensor]) -> list[Tensor] | None:
    """Reshapes each tensor to its counterpart in `like`. Returns None if one really has another shape."""
    fitted = [_fitted(tensor, counterpart) for tensor, counterpart in zip(tensors, like, strict=True)]
    if any(tensor.shape != counterpart.shape for tensor, counterpart in zip(fitted, like, strict=True)):
        return None
    return fitted
