"""Matches requested sizes to one model's inputs: expands wildcards, merges requests, and finds unknown names."""

from versus.base.errors import suggest
from versus.base.wildcards import matches
from versus.models.dimensions import all_axes, is_batch, variables
from versus.models.request import ShapeRequest, Shapes
from versus.models.tensors import Input

_MOST_NAMED = 12


def _matching(pattern: str, names: list[str]) -> list[str]:
    """The input names that match a pattern with `*`. Any other text stands for itself, even if no input has it."""
    if pattern in names or "*" not in pattern:
        return [pattern]
    return [name for name in names if matches(pattern, name)]


def spelt_out(asked: ShapeRequest, inputs: list[Input]) -> ShapeRequest:
    """The request with each `*` expanded to input names. As in trtexec, an exact name wins over a pattern."""
    names = [item.name for item in inputs]

    def expanded(shapes: Shapes) -> Shapes:
        by_name = {}
        for pattern, shape in shapes.items():
            for name in _matching(pattern, names):
                by_name[name] = shape
        for name, shape in shapes.items():
            if name in names:
                by_name[name] = shape
        return by_name

    return asked.but(**{field: expanded(shapes) for field, shapes in asked.by_input().items()})


def asked_of(asked: ShapeRequest, item: Input, axis: int, inputs: list[Input]) -> tuple[int, int, int] | None:
    """The minimum, optimum and maximum that --dim gives to one axis, if any."""
    ranges = asked.ranges()
    if item.dims:
        dim = item.dims[axis]
        if isinstance(dim, str) and dim in ranges:
            return ranges[dim]
    if is_batch(item, axis, inputs):
        return ranges.get("batch")
    return None


def overriding(first: ShapeRequest, other: ShapeRequest, inputs: list[Input]) -> ShapeRequest:
    """Merges two requests for shapes. An input to which `first` gives any size takes none of the shapes of `other`."""
    first = spelt_out(first, inputs)
    other = spelt_out(other, inputs)
    shaped = first.optimum.keys() | first.run.keys()
    sized = shaped | {item.name for item, axis, _ in all_axes(inputs) if asked_of(first, item, axis, inputs)}
    merged = {}
    for field, shapes in other.by_input().items():
        inherited = {name: shape for name, shape in shapes.items() if name not in sized}
        merged[field] = inherited | first.by_input()[field]
    named = {dim for item, _, dim in all_axes(inputs) if item.name in shaped}
    ranges = {name: sizes for name, sizes in other.ranges().items() if name not in named}
    return ShapeRequest(dims={**ranges, **other.formulas(), **first.dims}, **merged)


def unused(asked: ShapeRequest, inputs: list[Input], where: str) -> list[str]:
    """An error message for each input name and each dimension name in the request that none of these inputs has."""
    problems = []
    names = list(dict.fromkeys(item.name for item in inputs))
    for shapes in asked.by_input().values():
        for name in shapes:
            if set(names).isdisjoint(_matching(name, names)):
                problems.append(
                    f"{where} has an input called {name!r}{suggest(name, names)}\n"
                    f"  the inputs are: {', '.join(names[:_MOST_NAMED])}"
                )

    dims = _dimension_names(inputs)
    known = "none is named: leave it out, or use --shapes"
    if dims:
        known = f"the dynamic dimensions are: {', '.join(dims[:_MOST_NAMED])}"
    for name in asked.dims:
        if name not in dims:
            problems.append(f"{where} has a dimension called {name!r}{suggest(name, dims)}\n  {known}")
    return problems


def _dimension_names(inputs: list[Input]) -> list[str]:
    """The names that --dim accepts: the named dimensions, the names within formulas, and `batch` if there is one."""
    declared = [dim for _, _, dim in all_axes(inputs) if isinstance(dim, str)]
    names = list(declared)
    for dim in declared:
        names += sorted(variables(dim))
    if any(is_batch(item, axis, [item]) for item, axis, _ in all_axes(inputs)):
        names.append("batch")
    return list(dict.fromkeys(names))
