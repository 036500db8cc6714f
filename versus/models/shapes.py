"""Works out a model's optimization profile, from the user's flags or else their data. Only a batch size is assumed."""

import math
import shlex
from collections.abc import Mapping
from dataclasses import dataclass
from statistics import median_high

from versus.base.errors import InputError, raise_all
from versus.models import dimensions, shape_messages
from versus.models.dimensions import all_axes, is_batch
from versus.models.model import Axis, Profile, Range, Sizes
from versus.models.request import ShapeRequest, Shapes
from versus.models.shape_requests import asked_of
from versus.models.shape_text import show_shapes
from versus.models.tensors import Input

_Data = Mapping[str, list[list[int]]]
"""The shapes of the samples in the user's input files, by input name."""


@dataclass(frozen=True)
class Resolved:
    """An optimization profile that was worked out, whether its batch size is a guess, and warnings about it."""

    sizes: Profile
    batch_assumed: bool
    warnings: list[str]


@dataclass(frozen=True)
class _AxisSizes:
    """The size of every axis at a profile's minimum, optimum and maximum, and at the shape that is timed."""

    low: dict[Axis, int]
    best: dict[Axis, int]
    high: dict[Axis, int]
    run: dict[Axis, int]
    batch_assumed: bool


def resolve(model: str, inputs: list[Input], asked: ShapeRequest, data: _Data | None = None) -> Resolved:
    """Works out every input's sizes in one profile. `data` has the shapes in the user's input files, by input."""
    data = data or {}
    formulas = _formulas(model, inputs, asked)
    inputs = dimensions.with_formulas(inputs, formulas)
    # As in trtexec, --shapes stands for --opt-shapes unless both are given.
    only_run = asked.run.keys() - asked.optimum.keys()
    asked = asked.but(optimum=asked.run | asked.optimum)

    # The numbers that were given for a shape tensor are its values, and not its shape.
    values = {item.name: _shape_tensor_values(model, item, asked) for item in inputs if _takes_values(item, asked)}
    for field, shapes in asked.by_input().items():
        real_shapes = {name: shape for name, shape in shapes.items() if name not in values}
        asked = asked.but(**{field: real_shapes})
    raise_all(shape_messages.misfits(model, inputs, asked))

    inputs = [_with_rank(item, asked, data) for item in inputs]
    optimum = dict(asked.optimum)
    for item in inputs:
        if item.name in only_run and item.name not in values:
            optimum[item.name] = _optimum_for(item, asked, inputs)
    asked = asked.but(optimum=optimum)
    raise_all(shape_messages.contradictions(model, inputs, asked))

    sizes = _axis_sizes(model, inputs, asked, data)
    raise_all(shape_messages.out_of_order(model, sizes.low, sizes.best, sizes.high, sizes.run))
    raise_all(shape_messages.broken_formulas(model, inputs, formulas, sizes.run))
    warnings = shape_messages.names_with_two_sizes(model, inputs, sizes.best)
    return Resolved(_profile(inputs, sizes, values, formulas), sizes.batch_assumed, warnings)


def _axis_sizes(model: str, inputs: list[Input], asked: ShapeRequest, data: _Data) -> _AxisSizes:
    """Gives every axis its sizes. Raises `MissingSizes` if neither the request nor the data gives one an optimum."""
    given = _sizes_at_end(1, inputs, asked, {})
    seen = _sizes_in_data(inputs, data, given)
    assumed = {axis: 1 for axis in _batch_axes(inputs) if axis not in given}
    medians = {axis: median_high(sizes) for axis, sizes in seen.items()}
    best = _sizes_at_end(1, inputs, asked, assumed | medians)
    missing = [(item, dim) for item, axis, dim in all_axes(inputs) if (item.name, axis) not in best]
    if missing:
        raise shape_messages.MissingSizes(model, missing, inputs)
    run = _sizes_at(inputs, asked.run, {}, best)

    # Where no end was given, the range covers the user's data, or else just the optimum and the timed size.
    smallest, largest = {}, {}
    for key, size in best.items():
        covered = seen.get(key, [size, run[key]])
        smallest[key] = min(covered)
        largest[key] = max(covered)
    low = _sizes_at_end(0, inputs, asked, smallest)
    high = _sizes_at_end(2, inputs, asked, largest)

    # A shape that the user gave stays in range, even where an expression such as `a + b` gives another size.
    for item, axis, dim in all_axes(inputs):
        if item.name in asked.optimum and dimensions.variables(dim):
            key = item.name, axis
            if item.name not in asked.minimum:
                low[key] = min(low[key], best[key], run[key])
            if item.name not in asked.maximum:
                high[key] = max(high[key], best[key], run[key])
    return _AxisSizes(low, best, high, run, batch_assumed=bool(assumed))


def _sizes_at_end(end: int, inputs: list[Input], asked: ShapeRequest, otherwise: dict[Axis, int]) -> dict[Axis, int]:
    """The size of each axis at the profile's minimum (`end` 0), optimum (1) or maximum (2), where it is known.

    The requested shapes and --dim come first, and `otherwise` fills in the rest.
    """
    shapes = (asked.minimum, asked.optimum, asked.maximum)[end]
    named = {name: sizes[end] for name, sizes in asked.ranges().items()}
    by_axis = dict(otherwise)
    for item, axis, _ in all_axes(inputs):
        if sizes := asked_of(asked, item, axis, inputs):
            by_axis[item.name, axis] = sizes[end]
    return _sizes_at(inputs, shapes, named, by_axis)


def _profile(inputs: list[Input], sizes: _AxisSizes, values: dict[str, Range], formulas: dict[Axis, str]) -> Profile:
    """Gathers the sizes of the axes, the values of shape tensors and the formulas into one record for each input."""

    def shape(item: Input, by_axis: dict[Axis, int]) -> list[int]:
        return [by_axis[item.name, axis] for axis in range(len(item.dims or ()))]

    batch_axes, doubtful = _batch_and_doubtful_axes(inputs, sizes.best)
    profile = {}
    for item in inputs:
        optimum = shape(item, sizes.best)
        run: list[int] | None = shape(item, sizes.run)
        if run == optimum:
            run = None
        profile[item.name] = Sizes(
            shapes=(shape(item, sizes.low), optimum, shape(item, sizes.high)),
            run=run,
            values=values.get(item.name),
            batched=(item.name, 0) in batch_axes,
            later_batch_axes=[axis for name, axis in batch_axes if name == item.name and axis > 0],
            doubtful_axes=[axis for name, axis in doubtful if name == item.name],
            formulas={axis: formula for (name, axis), formula in formulas.items() if name == item.name},
        )
    return profile


def _formulas(model: str, inputs: list[Input], asked: ShapeRequest) -> dict[Axis, str]:
    """The formula of each axis that was given one. Raises if a formula cannot be worked out for this model."""
    names = {dim for _, _, dim in all_axes(inputs) if isinstance(dim, str)}
    by_name = {name: formula for name, formula in asked.formulas().items() if name in names}
    raise_all(shape_messages.unusable_formulas(model, by_name, names))
    by_axis = {}
    for item, axis, dim in all_axes(inputs):
        if isinstance(dim, str) and dim in by_name:
            by_axis[item.name, axis] = by_name[dim]
    return by_axis


def _with_rank(item: Input, asked: ShapeRequest, data: _Data) -> Input:
    """Gives an input of unknown rank the rank of its requested shape, or else of the user's data, or else 1."""
    if item.dims is not None:
        return item
    rank = 1
    if item.name in asked.optimum:
        rank = len(asked.optimum[item.name])
    elif data.get(item.name):
        rank = len(data[item.name][0])
    return item.but(dims=[None] * rank)


def _optimum_for(item: Input, asked: ShapeRequest, inputs: list[Input]) -> list[int]:
    """The optimum shape of an input that has only --shapes. Where --dim gives a range around it, that optimum wins."""
    shape = list(asked.run[item.name])
    for axis, size in enumerate(shape):
        sizes = asked_of(asked, item, axis, inputs)
        if sizes and sizes[0] <= size <= sizes[2]:
            shape[axis] = sizes[1]
    return shape


def _batch_axes(inputs: list[Input]) -> list[Axis]:
    return [(item.name, axis) for item, axis, _ in all_axes(inputs) if is_batch(item, axis, inputs)]


def _sizes_at(
    inputs: list[Input], shapes: Shapes, named: dict[str, int], otherwise: dict[Axis, int]
) -> dict[Axis, int]:
    """The size of each axis at one end of the profile, where it is known.

    An input's own shape comes first, then the size that its dimension's name has elsewhere, then `otherwise`.
    """
    plain = {}
    for item, axis, dim in all_axes(inputs):
        if isinstance(dim, str) and (item.name, axis) in otherwise and not dimensions.is_expression(dim, inputs):
            plain[dim] = otherwise[item.name, axis]
    certain = dimensions.bind(inputs, shapes, named)
    likely = dimensions.bind(inputs, shapes, plain | certain)
    sizes = {}
    for item, axis, dim in all_axes(inputs):
        size = otherwise.get((item.name, axis))
        if item.name in shapes:
            size = shapes[item.name][axis]
        elif isinstance(dim, int):
            size = dim
        elif isinstance(dim, str) and (dim in certain or size is None or dimensions.is_expression(dim, inputs)):
            size = likely.get(dim, size)
        if size is not None:
            sizes[item.name, axis] = size
    return sizes


def _sizes_in_data(inputs: list[Input], data: _Data, given: dict[Axis, int]) -> dict[Axis, list[int]]:
    """The sizes that the user's data has on each axis with no given size, except the batch, which is cut to fit."""
    sizes = {}
    for item, axis, _ in all_axes(inputs):
        if item.name in data and (item.name, axis) not in given and not is_batch(item, axis, inputs):
            sizes[item.name, axis] = [shape[axis] for shape in data[item.name]]
    return sizes


def _batch_and_doubtful_axes(inputs: list[Input], best: dict[Axis, int]) -> tuple[list[Axis], list[Axis]]:
    """Lists the batch axes, and the axes that may be: unnamed ones of the batch's size, and formulas of the batch."""
    sure = _batch_axes(inputs)
    doubtful: list[Axis] = []
    sizes = {best[axis] for axis in sure}
    for item, axis, dim in all_axes(inputs):
        if (item.name, axis) in sure:
            continue
        if dimensions.is_nameless(dim) and best[item.name, axis] in sizes:
            if len(item.dims or ()) == 1:
                # A vector of that size holds one number per item of the batch, such as its length.
                sure.append((item.name, axis))
            else:
                doubtful.append((item.name, axis))
        elif any("batch" in name.lower() for name in dimensions.variables(dim)):
            doubtful.append((item.name, axis))
    return sure, doubtful


def _takes_values(item: Input, asked: ShapeRequest) -> bool:
    """Whether the input is a shape tensor: by the graph, or as a small integer vector that was given values."""
    if item.is_shape_tensor or item.name in asked.values:
        return True
    given = asked.optimum.get(item.name)
    return given is not None and item.could_be_shape_tensor and given != item.dims and len(given) == _length(item)


def _length(item: Input) -> int:
    """The number of elements in an input, counting only its fixed axes."""
    return math.prod(dim for dim in item.dims or () if isinstance(dim, int))


def _shape_tensor_values(model: str, item: Input, asked: ShapeRequest) -> Range:
    """The minimum, optimum and maximum values of a shape tensor. As in trtexec, --shapes may hold them."""
    length = _length(item)
    best = asked.optimum.get(item.name, asked.values.get(item.name))
    if best is not None:
        low, high = asked.minimum.get(item.name, best), asked.maximum.get(item.name, best)
        if len(low) == len(best) == len(high) == length:
            return low, best, high
    raise InputError(
        f"{model}: the values of an input decide a shape, so it needs {length} of them\n  {item.describe()}\n"
        f"  add its values, for example: --shapes {shlex.quote(show_shapes({item.name: [2] * length}))}"
    )
