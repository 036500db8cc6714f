"""Chooses the extra shapes ("points") at which outputs are compared: a profile's ends, and a few sizes between."""

import math
import random
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from versus.models import dimensions
from versus.models.model import Axis, Point, Profile, Role
from versus.models.tensors import Dimension, Input

_MOST_GROWN_ALONE = 3
"""The most dimensions that each get a shape in which that dimension alone is at its maximum."""
_MOST_SHAPES_APART = 4
"""The most shapes in which unnamed axes of one input differ. As many again make those of different inputs differ."""

_Sizes = dict[Axis, int]


@dataclass(frozen=True)
class _Dimension:
    """A group of dynamic axes that usually have the same size, such as all the batch axes, with their range."""

    name: str
    axes: list[Axis]
    low: int
    best: int
    high: int

    def at(self, size: int) -> _Sizes:
        """Gives this size to every axis of the group."""
        return dict.fromkeys(self.axes, size)


def usual_point(profile: Profile) -> Point:
    """The shapes of an optimization profile at which inference is timed."""
    return _at_end(profile, 1).but(shapes={name: sizes.run_shape for name, sizes in profile.items()})


def points_of(inputs: list[Input], profile: Profile) -> dict[str, Point]:
    """Chooses a profile's shapes for comparing outputs, by labels such as `batch=1, sequence=7`. A fixed one has none.

    The smallest comes first, and those at which unnamed axes part come last, since the model may not run there.
    The sizes between are drawn from a seed, so every target and every run gets the same.
    """
    inputs = [item for item in dimensions.with_formulas_of(profile, inputs) if item.can_be_fed]
    bottom, usual, top = _at_end(profile, 0), usual_point(profile), _at_end(profile, 2)
    if bottom == top:
        return {}
    moving = _dimensions(inputs, profile)

    def points_at(wanted: list[_Sizes], role: Role, start: Point = usual) -> list[Point]:
        points = []
        for sizes in wanted:
            if shapes := _shapes_with(sizes, inputs, profile):
                points.append(start.but(shapes=shapes, role=role))
        return points

    # An end can contradict a sum: with `past + sequence` capped, the two cannot both be at their largest.
    lowest = points_at([_sizes_in(bottom, moving)], Role.DECLARED, bottom)
    highest = points_at([_sizes_in(top, moving)], Role.TOP, top)
    alone = [_grown_alone(grown, moving, inputs, profile) for grown in moving[:_MOST_GROWN_ALONE]]
    role_of_alone = Role.BETWEEN
    if not highest:
        role_of_alone = Role.TOP
    tied = [
        *points_at(_sizes_between(moving), Role.BETWEEN),
        *points_at(alone, role_of_alone),
        *lowest,
        usual,
        *highest,
    ]
    apart = points_at(_apart_within_inputs(moving, inputs)[:_MOST_SHAPES_APART], Role.APART)
    untied = points_at(_apart_between_inputs(moving, inputs)[:_MOST_SHAPES_APART], Role.UNTIED)

    # Of equal points the last one stays, which has the weightiest role.
    labelled = {_label(point, moving, profile): point for point in sorted(tied, key=Point.elements)}
    for point in apart + untied:
        labelled.setdefault(_label(point, moving, profile), point)
    return {label: point.but(input_set=number) for number, (label, point) in enumerate(labelled.items())}


def _at_end(profile: Profile, end: int) -> Point:
    """The shapes and shape-tensor values at a profile's minimum (`end` 0), optimum (1) or maximum (2)."""
    return Point(
        shapes={name: sizes.shapes[end] for name, sizes in profile.items()},
        values={name: sizes.values[end] for name, sizes in profile.items() if sizes.values},
        role=Role.DECLARED,
    )


def _sizes_in(point: Point, moving: list[_Dimension]) -> _Sizes:
    """The size that each dynamic axis has at this point."""
    sizes = {}
    for dimension in moving:
        for name, axis in dimension.axes:
            sizes[name, axis] = point.shapes[name][axis]
    return sizes


def _follows_others(dim: Dimension, inputs: list[Input]) -> bool:
    """Whether a dimension is a formula of other dimensions that the inputs have, so that its size is not free."""
    if not dimensions.is_expression(dim, inputs):
        return False
    return dimensions.variables(dim) <= {name for _, _, name in dimensions.all_axes(inputs)}


def _dimensions(inputs: list[Input], profile: Profile) -> list[_Dimension]:
    """Groups the axes that move together: those that are the batch, share a name, or are unnamed and share a range."""
    in_sums: set[str] = set()
    for _, _, dim in dimensions.all_axes(inputs):
        in_sums |= dimensions.variables(dim)
    groups: dict[object, list[tuple[str, Axis]]] = defaultdict(list)
    for item in inputs:
        sizes = profile[item.name]
        for axis, span in enumerate(zip(*sizes.shapes, strict=True)):
            dim = item.dims[axis] if item.dims else None
            if span[0] == span[2] or _follows_others(dim, inputs):
                continue
            is_named = not dimensions.is_nameless(dim) or dim in in_sums
            if axis in sizes.batch_axes and is_named:
                groups["batch"].append((str(dim), (item.name, axis)))
            elif axis in sizes.batch_axes:
                groups["batch"].append(("batch", (item.name, axis)))
            elif is_named:
                groups[dim].append((str(dim), (item.name, axis)))
            else:
                groups[span].append((f"{item.name}[{axis}]", (item.name, axis)))
    moving = []
    for members in groups.values():
        label, (name, axis) = members[0]
        low, best, high = (shape[axis] for shape in profile[name].shapes)
        moving.append(_Dimension(label, [member for _, member in members], low, best, high))
    return moving


def _sizes_between(moving: list[_Dimension]) -> list[_Sizes]:
    """Draws three sets of sizes: odd ones below the optimum, odd ones above it, and multiples of the range's stride."""
    draw = random.Random(str([(dimension.low, dimension.best, dimension.high) for dimension in moving]))

    def between(dimension: _Dimension, low: int, high: int, step: int, offset: int) -> _Sizes:
        """Draws a size strictly between `low` and `high` that is `offset` modulo `step`, or else takes the optimum."""
        choices = range(low + 1 + (offset - low - 1) % step, high, step)
        if not choices:
            return dimension.at(dimension.best)
        return dimension.at(choices[int(draw.random() * len(choices))])

    odd_below: _Sizes = {}
    odd_above: _Sizes = {}
    aligned: _Sizes = {}
    for dimension in moving:
        odd_below |= between(dimension, dimension.low, dimension.best, step=2, offset=1)
    for dimension in moving:
        odd_above |= between(dimension, dimension.best, dimension.high, step=2, offset=1)
    # A model that needs a multiple of its stride fails at every odd size, and can still run this one.
    for dimension in moving:
        stride = max(2, math.gcd(dimension.low, dimension.best, dimension.high))
        aligned |= between(dimension, dimension.low, dimension.high, step=stride, offset=0)
    return [odd_below, odd_above, aligned]


def _grown_alone(grown: _Dimension, moving: list[_Dimension], inputs: list[Input], profile: Profile) -> _Sizes:
    """The sizes at which one dimension is as large as the profile allows, and all the others are at their smallest."""
    smallest: _Sizes = {}
    for dimension in moving:
        smallest |= dimension.at(max(dimension.low, 1))
    if _shapes_with(smallest | grown.at(grown.high), inputs, profile):
        return smallest | grown.at(grown.high)
    # A sum that holds it reaches its own maximum first.
    fits, too_large = grown.low, grown.high
    while too_large - fits > 1:
        middle = (fits + too_large) // 2
        if _shapes_with(smallest | grown.at(middle), inputs, profile):
            fits = middle
        else:
            too_large = middle
    return smallest | grown.at(fits)


def _identities(dimension: _Dimension, inputs: list[Input]) -> dict[Axis, object]:
    """Gives each axis a key that it shares with the axes that must equal it: its name, if it has one.

    TensorRT takes axes of one name to be equal.
    """
    names = {(item.name, axis): dim for item, axis, dim in dimensions.all_axes(inputs)}
    return {axis: names.get(axis) or axis for axis in dimension.axes}


def _apart_within_inputs(moving: list[_Dimension], inputs: list[Input]) -> list[_Sizes]:
    """Shapes in which the axes of one input differ, such as height and width. A mask's last axis follows an image's."""
    wanted = []
    for dimension in moving:
        identities = _identities(dimension, inputs)
        counts: dict[str, int] = defaultdict(int)
        place_from_the_end: dict[object, int] = {}
        for name, axis in reversed(dimension.axes):
            place_from_the_end.setdefault(identities[name, axis], counts[name])
            counts[name] += 1
        for place in sorted(set(place_from_the_end.values())):
            larger = {axis for axis in dimension.axes if place_from_the_end[identities[axis]] == place}
            wanted += _parted(dimension, larger)
    return wanted


def _apart_between_inputs(moving: list[_Dimension], inputs: list[Input]) -> list[_Sizes]:
    """Shapes in which the first inputs differ from the later ones, as a source and its mask do from a target.

    Nothing says whether such axes are free, so the referee tries each shape first. The dimensions take turns.
    """
    turns: dict[int, list[_Sizes]] = defaultdict(list)
    for dimension in moving:
        for turn, first_axes in enumerate(_divisions(dimension, inputs)):
            turns[turn] += _parted(dimension, first_axes)
            turns[turn + len(inputs)] += _parted(dimension, set(dimension.axes) - first_axes)
    wanted = []
    for turn in sorted(turns):
        wanted += turns[turn]
    return wanted


def _divisions(dimension: _Dimension, inputs: list[Input]) -> Iterator[set[Axis]]:
    """For each way to split the list of inputs in two, yields the axes of the first part. The middle split is first."""
    identities = _identities(dimension, inputs)
    names = list(dict.fromkeys(name for name, _ in dimension.axes))
    for cut in sorted(range(1, len(names)), key=lambda cut: abs(2 * cut - len(names))):
        before = {identity for (name, _), identity in identities.items() if name in names[:cut]}
        yield {axis for axis, identity in identities.items() if identity in before}


def _parted(dimension: _Dimension, larger: set[Axis]) -> list[_Sizes]:
    """A list of one shape in which the axes `larger` exceed the dimension's other axes. It is empty if none exists.

    A size of 1 is avoided, since it would broadcast, and so pass where the axes must be equal.
    """
    sizes = sorted({size for size in (dimension.low, dimension.best, dimension.high) if size > 1})
    if len(sizes) == 1 and dimension.high > 2:
        sizes.insert(0, max(2, dimension.high // 2))
    if len(sizes) < 2 or not 0 < len(larger) < len(dimension.axes):
        return []
    return [dimension.at(sizes[0]) | dict.fromkeys(larger, sizes[1])]


def _shapes_with(sizes: Mapping[Axis, int], inputs: list[Input], profile: Profile) -> dict[str, list[int]] | None:
    """Every input's shape, given these axes' sizes. Returns None if one falls outside the profile, as a sum can."""
    shapes = {name: list(ranges.run_shape) for name, ranges in profile.items()}
    for (name, axis), size in sizes.items():
        shapes[name][axis] = size
    every_axis = dimensions.all_axes(inputs)
    named = {dim: shapes[item.name][axis] for item, axis, dim in every_axis if isinstance(dim, str)}
    for item, axis, dim in every_axis:
        if dimensions.is_expression(dim, inputs):
            result = dimensions.evaluate(dim, named)
            if result is not None:
                shapes[item.name][axis] = result
    for name, ranges in profile.items():
        for low, size, high in zip(ranges.shapes[0], shapes[name], ranges.shapes[2], strict=True):
            if not low <= size <= high:
                return None
    return shapes


def _label(point: Point, moving: list[_Dimension], profile: Profile) -> str:
    """Names a point by the sizes that can vary, as in `batch=1, sequence=7`."""
    parts = []
    for dimension in moving:
        first_axis_of_size: dict[int, Axis] = {}
        for name, axis in dimension.axes:
            first_axis_of_size.setdefault(point.shapes[name][axis], (name, axis))
        if point.role.is_a_trial and len(first_axis_of_size) > 1:
            parts += [f"{name}[{axis}]={size}" for size, (name, axis) in first_axis_of_size.items()]
        else:
            parts.append(f"{dimension.name}={next(iter(first_axis_of_size))}")
    for name, sizes in profile.items():
        if sizes.values and sizes.values[0] != sizes.values[2]:
            parts.append(f"{name}={'x'.join(map(str, point.values[name]))}")
    if not parts:
        return label_by_shapes(point)
    return ", ".join(parts)


def label_by_shapes(point: Point) -> str:
    """Names a point by the whole shape of each input, as in `image=1x3x8x8`."""
    return ", ".join(f"{name}={'x'.join(map(str, shape))}" for name, shape in point.shapes.items())
