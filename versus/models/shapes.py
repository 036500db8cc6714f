"""Gives every input of a model its sizes, from what the user said. Only a leading batch is ever assumed."""

import math
import re
import shlex
from dataclasses import dataclass

from versus.errors import InputError, raise_all, suggest
from versus.models.model import Dimension, Input, Profile, Range, Sizes
from versus.models.request import ShapeRequest
from versus.models.shape_text import show_shapes

_NOT_A_BATCH = re.compile(r"seq|len|time|token|frame|point|node|edge|box|sample|height|width|channel|^[thwlsc]$", re.I)
_EXAMPLE_SIZE = 128


@dataclass(frozen=True)
class Resolved:
    sizes: Profile
    batch_assumed: bool


def overriding(first: ShapeRequest, other: ShapeRequest, inputs: list[Input]) -> ShapeRequest:
    """Both requests in one. An input that the first sizes at all loses the other's shapes."""
    sized = {
        item.name
        for item in inputs
        if any(_dim_wish(first, item, axis, inputs) for axis in range(len(item.dims or ())))
    }
    sized |= first.optimum.keys()
    minimum, optimum, maximum = (
        {name: shape for name, shape in theirs.items() if name not in sized} | mine
        for mine, theirs in zip(first.ends, other.ends, strict=True)
    )
    named = {dim for item in inputs if item.name in first.optimum for dim in item.dims or ()}
    return ShapeRequest(
        dims={name: sizes for name, sizes in other.dims.items() if name not in named} | first.dims,
        minimum=minimum,
        optimum=optimum,
        maximum=maximum,
        values={name: values for name, values in other.values.items() if name not in first.optimum} | first.values,
    )


def unused(asked: ShapeRequest, inputs: list[Input], where: str) -> list[str]:
    """A message for each name that none of these inputs has."""
    names = list(dict.fromkeys(item.name for item in inputs))
    dims = list(dict.fromkeys(dim for item in inputs for dim in item.dims or () if isinstance(dim, str)))
    if any(item.dims and not isinstance(item.dims[0], int) for item in inputs) and "batch" not in dims:
        dims.append("batch")
    problems = [
        f"{where} has an input called {name!r}{suggest(name, names)}\n  the inputs are: {', '.join(names[:12])}"
        for shapes in (*asked.ends, asked.values)
        for name in shapes
        if name not in names
    ]
    known = (
        f"the dynamic dimensions are: {', '.join(dims[:12])}"
        if dims
        else "none is named: leave it out, or use --shapes"
    )
    return problems + [
        f"{where} has a dimension called {name!r}{suggest(name, dims)}\n  {known}"
        for name in asked.dims
        if name not in dims
    ]


def _is_batch(item: Input, axis: int, inputs: list[Input]) -> bool:
    dims = item.dims or []
    if axis or not dims or isinstance(dims[0], int):
        return False
    name = dims[0]
    if name is None:
        return len(dims) > 1
    if any(name in (other.dims or [])[1:] for other in inputs):
        return False
    return "batch" in name.lower() or not _NOT_A_BATCH.search(name)


def _dim_wish(asked: ShapeRequest, item: Input, axis: int, inputs: list[Input]) -> tuple[int, int, int] | None:
    dim = (item.dims or [])[axis]
    own = asked.dims.get(dim) if isinstance(dim, str) else None
    return own or (asked.dims.get("batch") if _is_batch(item, axis, inputs) else None)


def _example(item: Input, inputs: list[Input], typed: list[int]) -> str:
    """A right --shapes for the input, as near as can be to the one typed."""
    dims = item.dims if item.dims is not None else [1, _EXAMPLE_SIZE]
    padded = ([0] * len(dims) + typed)[-len(dims) :]
    sizes = []
    for axis, dim in enumerate(dims):
        if isinstance(dim, int):
            sizes.append(dim)
        elif padded[axis] > 0:
            sizes.append(padded[axis])
        else:
            sizes.append(1 if _is_batch(item, axis, inputs) else _EXAMPLE_SIZE)
    return f"--shapes {shlex.quote(show_shapes({item.name: sizes}))}"


def _misfit(item: Input, shape: list[int]) -> str | None:
    if item.dims is not None and len(shape) != len(item.dims):
        return f"it has {len(item.dims)} dimensions, not {len(shape)}"
    for axis, (dim, size) in enumerate(zip(item.dims or [None] * len(shape), shape, strict=True)):
        if size < 0:
            return f"axis {axis} needs a real size, not {size}"
        if isinstance(dim, int) and dim != size:
            return f"axis {axis} is fixed at {dim}, not {size}"
    return None


def _values(model: str, item: Input, asked: ShapeRequest) -> Range:
    """As in trtexec, a shape tensor's entry in --shapes holds its values."""
    length = math.prod(dim for dim in item.dims or () if isinstance(dim, int))
    best = asked.ends[1].get(item.name, asked.values.get(item.name))
    if best is not None:
        low, high = asked.ends[0].get(item.name, best), asked.ends[2].get(item.name, best)
        if len(low) == len(best) == len(high) == length:
            return low, best, high
    raise InputError(
        f"{model}: the values of an input decide a shape, so it needs {length} of them\n  {item.describe()}\n"
        f"  add its values, for example: --shapes {shlex.quote(show_shapes({item.name: [2] * length}))}"
    )


def _known_sizes(model: str, inputs: list[Input], asked: ShapeRequest, end: int) -> dict[object, int]:
    """The size of each dynamic axis that the shapes give at one end. A named axis is one for all inputs."""
    known: dict[object, int] = {}
    for item in inputs:
        shape = asked.ends[end].get(item.name)
        if shape is None or item.is_shape_tensor:
            continue
        if why := _misfit(item, shape):
            raise InputError(
                f"{model}: {show_shapes({item.name: shape})} does not fit, since {why}\n  {item.describe()}\n"
                f"  the nearest right form is: {_example(item, inputs, shape)}"
            )
        for axis, size in enumerate(shape):
            key = _key(item, axis)
            if known.setdefault(key, size) != size:
                raise InputError(
                    f"{model}: the shapes make the dimension {key} both {known[key]} and {size}\n"
                    f"  give it one size, for example: --dim {shlex.quote(f'{key}={size}')}"
                )
    return known


def _key(item: Input, axis: int) -> object:
    dim = item.dims[axis] if item.dims else None
    return dim if isinstance(dim, str) else (item.name, axis)


def resolve(model: str, inputs: list[Input], asked: ShapeRequest) -> Resolved:
    known = [_known_sizes(model, inputs, asked, end) for end in range(3)]
    sizes, assumed, missing, problems = {}, [], [], []
    for item in inputs:
        dims: list[Dimension] = item.dims if item.dims is not None else [None] * len(asked.ends[1].get(item.name, [0]))
        axes = []
        for axis, dim in enumerate(dims):
            key, wish = _key(item, axis), _dim_wish(asked, item, axis, inputs) if item.dims else None
            best = dim if isinstance(dim, int) else known[1].get(key, wish[1] if wish else None)
            if wish and best != wish[1]:
                problems.append(
                    f"{model}: --dim makes axis {axis} of {item.name} {wish[1]}, and --shapes {best}\n  drop one"
                )
            if best is None and _is_batch(item, axis, inputs):
                best = 1
                assumed.append(item.name)
            if best is None:
                missing.append((item, dim))
                continue
            low, high = known[0].get(key, wish[0] if wish else best), known[2].get(key, wish[2] if wish else best)
            if not low <= best <= high:
                problems.append(
                    f"{model}: axis {axis} of {item.name} has min {low}, opt {best} and max {high}\n"
                    "  keep --min-shapes ≤ --opt-shapes ≤ --max-shapes on every axis"
                )
            axes.append((low, best, high))
        has_values = item.is_shape_tensor or item.name in asked.values
        low_shape, best_shape, high_shape = ([axis[end] for axis in axes] for end in range(3))
        sizes[item.name] = Sizes(
            shapes=(low_shape, best_shape, high_shape),
            values=_values(model, item, asked) if has_values else None,
            batched=_is_batch(item, 0, inputs),
        )
    raise_all([_ask_for(model, missing, inputs)] if missing else problems)
    return Resolved(sizes, batch_assumed=bool(assumed))


def _ask_for(model: str, missing: list[tuple[Input, Dimension]], inputs: list[Input]) -> str:
    unnamed = {item.name for item, dim in missing if dim is None or "," in str(dim)}
    flags = [
        _example(item, inputs, []) if item.name in unnamed else f"--dim {shlex.quote(f'{dim}={_EXAMPLE_SIZE}')}"
        for item, dim in missing
    ]
    lines = [f"{model} has dynamic inputs, and no size was given for them"]
    lines += dict.fromkeys(item.describe() for item, _ in missing)
    return "\n  ".join([*lines, "add, for example: " + " ".join(dict.fromkeys(flags))])
