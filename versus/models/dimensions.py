"""Interprets the names of dynamic dimensions: which is the batch, and which are formulas such as `past + sequence`."""

import ast
import math
import operator
import re
from collections.abc import Callable, Mapping
from functools import lru_cache

from versus.models.model import Axis, Profile
from versus.models.tensors import Dimension, Input

_MADE_BY_AN_EXPORTER = re.compile(r".*_dynamic_axes_\d+|.*_?dim_?\d+|unk__\d+|[sdu]\d+|dynamic\w*\.?\d*", re.I)
_GENERIC_WORDS = {"n", "b", "bs", "nb", "bsz", "none", "dim", "axis", "dyn", "dynamic", "input", "size", "unknown", "x"}
_OPERATORS: dict[type, Callable[[float, float], float]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
}
_FUNCTIONS: dict[str, Callable[[float], float]] = {"floor": math.floor, "ceil": math.ceil, "ceiling": math.ceil}
_LONGEST_EXPRESSION = 200


def all_axes(inputs: list[Input]) -> list[tuple[Input, int, Dimension]]:
    """Lists every axis of every input, as the input, the axis's position, and its size or name."""
    axes = []
    for item in inputs:
        for axis, dim in enumerate(item.dims or ()):
            axes.append((item, axis, dim))
    return axes


def is_nameless(dim: Dimension) -> bool:
    """Whether a dimension is dynamic, and has either no name or one that an exporter made up."""
    if isinstance(dim, str):
        return bool(_MADE_BY_AN_EXPORTER.fullmatch(dim))
    return dim is None


def is_batch(item: Input, axis: int, inputs: list[Input]) -> bool:
    """Whether a dynamic axis is the batch: any axis named so, or a first axis whose name says nothing else."""
    dims = item.dims or []
    if axis >= len(dims):
        return False
    dim = dims[axis]
    if isinstance(dim, int):
        return False
    if dim is None:
        return axis == 0 and len(dims) > 1
    if "batch" in dim.lower():
        return not is_expression(dim, inputs)
    if axis > 0:
        return False
    shapes = [declared.dims for declared in inputs if declared.dims]
    if any(dim in shape[1:] for shape in shapes):
        return False
    if is_nameless(dim):
        # A vector's only axis is the batch only if an input with more axes starts with the same dimension.
        return len(dims) > 1 or any(shape[0] == dim and len(shape) > 1 for shape in shapes)
    return set(re.findall("[a-z]+", dim.lower())) <= _GENERIC_WORDS


@lru_cache(maxsize=1024)
def _parsed(dim: Dimension) -> ast.expr | None:
    """The syntax tree of a dimension's name, or None unless that name reads as arithmetic."""
    if not isinstance(dim, str) or len(dim) > _LONGEST_EXPRESSION:
        return None
    try:
        tree = ast.parse(dim.strip(), mode="eval").body
    except (SyntaxError, ValueError):
        return None
    if isinstance(tree, ast.BinOp | ast.Call):
        return tree
    return None


def variables(dim: Dimension) -> set[str]:
    """The names in a dimension that is a formula, such as `past + sequence`. Any other dimension has none."""
    tree = _parsed(dim)
    if tree is None:
        return set()
    names = {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}
    return names - set(_FUNCTIONS)


def names_in(formula: str) -> set[str]:
    """The names of the dimensions that a user's formula refers to. A formula may also be just one name."""
    if names := variables(formula):
        return names
    return {formula}


def is_formula(text: str) -> bool:
    """Whether a user's text reads as the name of a dimension, or as arithmetic on such names."""
    if text.isidentifier():
        return True
    tree = _parsed(text)
    return tree is not None and bool(variables(text)) and all(map(_can_be_evaluated, ast.walk(tree)))


def _can_be_evaluated(node: ast.AST) -> bool:
    if isinstance(node, ast.Call):
        return isinstance(node.func, ast.Name) and node.func.id in _FUNCTIONS and len(node.args) == 1
    if isinstance(node, ast.Constant):
        return isinstance(node.value, int | float)
    return isinstance(node, ast.BinOp | ast.Name | ast.Load) or type(node) in _OPERATORS


def with_formulas(inputs: list[Input], formulas: Mapping[Axis, str]) -> list[Input]:
    """Returns the inputs with each of these axes renamed to its formula, as if the ONNX file had named it so."""
    related = []
    for item in inputs:
        if item.dims:
            item = item.but(dims=[formulas.get((item.name, axis), dim) for axis, dim in enumerate(item.dims)])
        related.append(item)
    return related


def with_formulas_of(profile: Profile, inputs: list[Input]) -> list[Input]:
    """Returns the inputs with their axes renamed to the formulas that the user gave in this optimization profile."""
    formulas = {}
    for name, sizes in profile.items():
        for axis, formula in sizes.formulas.items():
            formulas[name, axis] = formula
    return with_formulas(inputs, formulas)


def formulas_by_name(profile: Profile, inputs: list[Input]) -> dict[str, str]:
    """The formulas of an optimization profile, keyed by the name of their dimension, as --dim takes them."""
    formulas = {}
    for item, axis, dim in all_axes(inputs):
        if axis in profile[item.name].formulas:
            formulas[str(dim)] = profile[item.name].formulas[axis]
    return formulas


def is_expression(dim: Dimension, inputs: list[Input]) -> bool:
    """Whether a dimension is a formula. `batch-size` is only a name, unless the model has a `batch` or a `size`."""
    if isinstance(dim, str) and re.fullmatch(r"[A-Za-z_]+(-[A-Za-z_]+)+", dim):
        names = variables(dim)
        return any(not names.isdisjoint(item.dims or ()) for item in inputs)
    return bool(variables(dim))


def evaluate(dim: Dimension, sizes: Mapping[str, int]) -> int | None:
    """Computes a formula's size, rounded down. Returns None if `dim` is no formula, or a size in it is not known."""

    def value(node: ast.expr) -> float:
        match node:
            case ast.Constant(value=int() | float() as number):
                return number
            case ast.Name():
                return sizes[node.id]
            case ast.BinOp():
                return _OPERATORS[type(node.op)](value(node.left), value(node.right))
            case ast.Call(func=ast.Name() as function, args=[argument]):
                return _FUNCTIONS[function.id](value(argument))
        raise KeyError(node)

    tree = _parsed(dim)
    if tree is None:
        return None
    try:
        result = math.floor(value(tree))
    except (KeyError, ArithmeticError):
        return None
    if result < 0:
        return None
    return result


def solve(dim: str, size: int, sizes: Mapping[str, int]) -> dict[str, int]:
    """Solves a formula for its one unknown dimension, so that it gives `size`. The result is empty if that fails.

    The search is a bisection, so the formula must rise with the unknown.
    """
    unknown = variables(dim) - sizes.keys()
    if len(unknown) != 1:
        return {}
    name = unknown.pop()
    low, high = 0, 1 << 32
    while low < high:
        middle = (low + high) // 2
        result = evaluate(dim, {**sizes, name: middle})
        if result is None or result < size:
            low = middle + 1
        else:
            high = middle
    if evaluate(dim, {**sizes, name: low}) != size:
        return {}
    return {name: low}


def bind(inputs: list[Input], shapes: Mapping[str, list[int]], given: Mapping[str, int]) -> dict[str, int]:
    """The size of every named dimension that follows from `given` sizes and from the shapes of some inputs.

    A name that the shapes give two sizes is left out.
    """
    seen: dict[str, set[int]] = {}
    for item in inputs:
        for dim, size in zip(item.dims or (), shapes.get(item.name, ()), strict=False):
            if isinstance(dim, str):
                seen.setdefault(dim, set()).add(size)
    sizes = dict(given)
    for dim, sizes_seen in seen.items():
        if len(sizes_seen) == 1:
            sizes[dim] = sizes_seen.pop()
    expressions = dict.fromkeys(dim for _, _, dim in all_axes(inputs) if isinstance(dim, str) and variables(dim))
    for dim in expressions:
        if dim in sizes:
            sizes |= solve(dim, sizes[dim], sizes)
    for dim in expressions:
        if dim not in sizes and (worked_out := evaluate(dim, sizes)) is not None:
            sizes[dim] = worked_out
    return sizes
