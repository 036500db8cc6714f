"""Checks the input sizes that the user gave, and words the errors. Every flag that a message suggests must work."""

import shlex

from versus.base import toml_text
from versus.base.errors import InputError, suggest
from versus.models import dimensions
from versus.models.model import Axis
from versus.models.request import ShapeRequest
from versus.models.shape_requests import asked_of
from versus.models.shape_text import show_shapes
from versus.models.tensors import Dimension, Input

_EXAMPLE_SIZE = 128


def _example(item: Input, inputs: list[Input], typed: list[int]) -> str:
    """A valid `name:shape` text for the input, as close as possible to the shape that the user typed."""
    dims = item.dims
    if dims is None:
        dims = [None] * len(typed)
    # The typed sizes are matched with the input's last axes. Axes before those get a zero.
    padded = ([0] * len(dims) + typed)[len(typed) :]
    sizes = []
    for axis, dim in enumerate(dims):
        if isinstance(dim, int):
            sizes.append(dim)
        elif padded[axis] > 0:
            sizes.append(padded[axis])
        elif dimensions.is_batch(item, axis, inputs):
            sizes.append(1)
        else:
            sizes.append(_EXAMPLE_SIZE)
    return show_shapes({item.name: sizes})


def _misfit(item: Input, shape: list[int]) -> str | None:
    """The reason why a shape does not fit the input, or None if it fits."""
    if item.dims is not None and len(shape) != len(item.dims):
        return f"it has {len(item.dims)} dimensions, not {len(shape)}"
    for axis, (dim, size) in enumerate(zip(item.dims or [None] * len(shape), shape, strict=True)):
        if size < 0:
            return f"axis {axis} needs a real size, not {size}"
        if isinstance(dim, int) and dim != size:
            return f"axis {axis} is fixed at {dim}, not {size}"
    return None


def misfits(model: str, inputs: list[Input], asked: ShapeRequest) -> list[str]:
    """An error message for each requested shape that has the wrong rank, a negative size or a wrong fixed size."""
    problems = []
    for shapes in asked.by_input().values():
        for item in inputs:
            if item.name not in shapes:
                continue
            shape = shapes[item.name]
            if why := _misfit(item, shape):
                problems.append(
                    f"{model}: {show_shapes({item.name: shape})} does not fit, since {why}\n  {item.describe()}\n"
                    f"  the nearest right form is: --shapes {shlex.quote(_example(item, inputs, shape))}"
                )
    return problems


def contradictions(model: str, inputs: list[Input], asked: ShapeRequest) -> list[str]:
    """An error message for each shape that does not fit its input, or contradicts --dim. Every input needs a rank."""
    problems = misfits(model, inputs, asked)
    for item in inputs:
        for axis, size in enumerate(asked.optimum.get(item.name, ())):
            sizes = asked_of(asked, item, axis, inputs)
            if not sizes or sizes[1] == size:
                continue
            low, best, high = sizes
            by_dim = f"{low}:{best}:{high}"
            if low == high:
                by_dim = str(best)
            problems.append(
                f"{model}: --dim makes axis {axis} of {item.name} {by_dim}, and its shape {size}\n  drop one"
            )
    return problems


def out_of_order(
    model: str, low: dict[Axis, int], best: dict[Axis, int], high: dict[Axis, int], run: dict[Axis, int]
) -> list[str]:
    """An error message for each axis whose optimum or timed size is not between its minimum and its maximum."""
    problems = []
    for key in best:
        where = f"{model}: axis {key[1]} of {key[0]}"
        if not low[key] <= best[key] <= high[key]:
            problems.append(
                f"{where} has min {low[key]}, opt {best[key]} and max {high[key]}\n"
                "  keep --min-shapes ≤ --opt-shapes ≤ --max-shapes on every axis"
            )
        elif not low[key] <= run[key] <= high[key]:
            problems.append(
                f"{where} is to run at {run[key]}, and is built for {low[key]} to {high[key]}\n"
                "  keep --shapes between --min-shapes and --max-shapes"
            )
    return problems


def unusable_formulas(model: str, formulas: dict[str, str], names: set[str]) -> list[str]:
    """An error message for each formula that uses an unknown dimension, or one that has a formula itself.

    `formulas` is keyed by the dimension that each formula gives, and `names` are the model's dynamic dimensions.
    """
    free = sorted(names - formulas.keys())
    problems = []
    for name, formula in formulas.items():
        subject = f"{model}: {name} is to be {formula}"
        used = dimensions.names_in(formula)
        if unknown := sorted(used - names):
            problems.append(
                f"{subject}, and no dimension is called {unknown[0]!r}{suggest(unknown[0], free)}\n"
                f"  give it a size, or a formula of the other dynamic dimensions: {', '.join(free) or 'there are none'}"
            )
        elif derived := sorted(used & formulas.keys()):
            problems.append(
                f"{subject}, and {derived[0]} has a formula too\n  write it with dimensions that have sizes"
            )
    return problems


def broken_formulas(model: str, inputs: list[Input], formulas: dict[Axis, str], run: dict[Axis, int]) -> list[str]:
    """An error message for each formula that is false at the timed shape. The axes of `inputs` bear the formulas."""
    named = {}
    for item, axis, dim in dimensions.all_axes(inputs):
        if isinstance(dim, str) and (item.name, axis) not in formulas:
            named[dim] = run[item.name, axis]
    problems = []
    for (name, axis), formula in formulas.items():
        size = named.get(formula, dimensions.evaluate(formula, named))
        if size != run[name, axis]:
            problems.append(
                f"{model}: axis {axis} of {name} is to run at {run[name, axis]}, and {formula} is {size} there\n"
                "  correct the shapes or the formula"
            )
    return problems


def names_with_two_sizes(model: str, inputs: list[Input], best: dict[Axis, int]) -> list[str]:
    """A warning for each named dimension to which the optimum shapes give more than one size."""
    sizes_by_name: dict[str, list[int]] = {}
    for item, axis, dim in dimensions.all_axes(inputs):
        if isinstance(dim, str):
            sizes = sizes_by_name.setdefault(dim, [])
            if best[item.name, axis] not in sizes:
                sizes.append(best[item.name, axis])
    warnings = []
    for name, sizes in sizes_by_name.items():
        if len(sizes) > 1:
            warnings.append(
                f"{model}: the shapes make the dimension {name} both {' and '.join(map(str, sizes))}\n"
                "  ONNX Runtime allows that; TensorRT takes axes of one name to be equal, and may refuse it"
            )
    return warnings


class MissingSizes(InputError):
    """The error for dynamic inputs that were given no size. Its message suggests flags; `keys` has the same as TOML."""

    def __init__(self, model: str, missing: list[tuple[Input, Dimension]], inputs: list[Input]) -> None:
        unnamed = {item.name: item for item, dim in missing if dim is None or "," in str(dim)}
        shapes = [_example(item, inputs, []) for item in unnamed.values()]
        # A whole shape gives its named axes their sizes too, and a sum follows from its parts.
        shaped: set[Dimension] = set()
        for item in unnamed.values():
            shaped.update(item.dims or ())
        lacking = dict.fromkeys(dim for _, dim in missing)
        dims = [str(dim) for dim in lacking if dim not in shaped and not lacking.keys() & dimensions.variables(dim)]
        flags = [f"--dim {shlex.quote(f'{dim}={_EXAMPLE_SIZE}')}" for dim in dims]
        flags += [f"--shapes {shlex.quote(shape)}" for shape in shapes]
        lines = [f"{model} has dynamic inputs, and no size was given for them"]
        lines += dict.fromkeys(item.describe() for item, _ in missing)
        super().__init__("\n  ".join([*lines, f"add, for example: {' '.join(flags)}"]))
        keys = {"dims": dict.fromkeys(dims, _EXAMPLE_SIZE), "shapes": ",".join(shapes)}
        self.keys = [f"{key} = {toml_text.value(value)}" for key, value in keys.items() if value]
