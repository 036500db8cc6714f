"""Writes the inputs for a sweep, which compares outputs at several shapes ("points") of an optimization profile."""

import math
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import BinaryIO

import numpy as np

from versus.base.arrays import Array
from versus.base.limits import MOST_SWEPT_BYTES, MOST_TOP_BYTES
from versus.base.stretch import Stretch
from versus.inputs import generated
from versus.inputs.feeds import Feeds, InputSet, TensorAt, append, append_pieces, write_feeds
from versus.inputs.rows import Batch, UsersRows
from versus.models.model import Model, ModelFile, Point, Profile, Role, Sizes
from versus.models.sweep import label_by_shapes, points_of, usual_point
from versus.models.tensors import Input


def points_to_sweep(model: Model, batch: int | None, profile_name: str, sets: Sequence[InputSet]) -> dict[str, Point]:
    """The shapes of a profile at which to compare outputs, by label. Shapes that `sets` already cover are left out.

    Where the user's rows must repeat to fill a batch, the point is run twice: on them as they are, which is real
    evidence, and with every repeat altered, which shows an engine that mixes rows up.
    """
    profile = model.sizes_at(batch, profile_name)
    usual = usual_point(profile)
    rows = UsersRows(model, batch, profile_name)
    covered = []
    for inputs in sets:
        covered.append({name: place.shape for name, place in inputs.items()})
    every_point = points_of(model.file.inputs, profile)
    if not every_point:
        every_point = {label_by_shapes(usual): usual}
    points = {}
    for label, point in every_point.items():
        if point.values != usual.values or not any(shapes.items() <= point.shapes.items() for shapes in covered):
            points[label] = point
        users = rows.batch_for(point)
        if users.fits and users.is_short:
            points[f"{label} with varied rows"] = point.but(varies_rows=True)
    return points


def input_bytes(model: Model, point: Point) -> int:
    """The bytes that the inputs take at these shapes, in the original model's types, so all releases get one figure."""
    inputs = [item for item in model.file.inputs if item.can_be_fed]
    return sum(math.prod(point.shapes[item.name]) * item.element_bytes for item in inputs)


def write_sweep_feeds(
    model: Model, file: ModelFile, batch: int | None, profile_name: str, points: Mapping[str, Point], path: Path
) -> dict[str, Feeds]:
    """Writes a set of inputs for each point to `path`, and returns where each set lies, by the point's label.

    Points that exceed the size limit are left out. The profile's maximum has a limit of its own.

    Where the user gave values, theirs are cut or repeated to the shape, since a model may accept no others.
    They then count as generated, unless they are whole rows of theirs.
    """
    rows = UsersRows(model, batch, profile_name)
    profile = model.sizes_at(batch, profile_name)
    room = MOST_SWEPT_BYTES
    feeds = {}
    with path.open("wb") as out:
        for label, point in sorted(points.items(), key=lambda entry: entry[1].elements()):
            needed = input_bytes(model, point)
            if point.role is Role.TOP:
                if needed > MOST_TOP_BYTES:
                    continue
            else:
                if needed > room:
                    continue
                room -= needed
            feeds[label] = _write_point(out, path, file, point, point.as_profile(profile), rows)
    return {label: feeds[label] for label in points if label in feeds}


def write_feeds_at(
    model: Model, file: ModelFile, batch: int | None, profile_name: str, point: Point | None, path: Path
) -> Feeds:
    """Writes the inputs that a sweep uses at this point. With no point, it writes the model's usual sets of inputs."""
    if point is None:
        return write_feeds(model, file, batch, profile_name, path)
    return write_sweep_feeds(model, file, batch, profile_name, {"": point}, path)[""]


def _write_point(out: BinaryIO, path: Path, file: ModelFile, point: Point, profile: Profile, rows: UsersRows) -> Feeds:
    """Appends one set of inputs at the point's shapes: the user's values where they can be used, else generated."""
    inputs = [item for item in file.inputs if item.can_be_fed]
    users = rows.batch_for(point)
    # Rows that are cut or stretched count as generated anyway, so nothing is lost by altering their repeats.
    varies_rows = users.is_short and (point.varies_rows or not users.fits)
    written, made_up, guessed = {}, [], []
    of_rows = within_rows = 1
    has_generated_data = False
    for item in inputs:
        sizes = profile[item.name]
        if _takes_users_values(item, users, sizes):
            axis = rows.batch_axis(item.name)
            pieces = rows.values(item.name, users, sizes.run_shape, varies_rows)
            written[item.name] = _append_rows(out, pieces, item, sizes.run_shape, axis)
            is_real = _has_whole_rows(item, users, sizes) and not (varies_rows and axis is not None)
            within_rows = max(within_rows, _repeats_within_rows(item, users, sizes.run_shape, axis))
            if axis is not None:
                of_rows = max(of_rows, math.ceil(sizes.run_shape[axis] / len(users.rows)))
        else:
            has_generated_data |= not generated.is_length(item)
            number = point.input_set % generated.set_count(inputs)
            pieces = generated.in_pieces(item, number, inputs, point.shapes, sizes)
            written[item.name] = append_pieces(out, pieces, item, sizes.run_shape)
            is_real = False
            if generated.is_a_guess(item, inputs, sizes):
                guessed.append(item.name)
        if not is_real:
            made_up.append(item.name)
    stretch = Stretch(of_rows, within_rows, is_altered=bool(made_up and users.rows) and not has_generated_data)
    return Feeds(path=path, sets=[written], timed=written, generated=made_up, guessed=guessed, stretch=stretch)


def _repeats_within_rows(item: Input, users: Batch, shape: list[int], batch_axis: int | None) -> int:
    """How often one of the user's values of this input is repeated to fill one row of the shape, at most."""
    repeats = 1
    for axis, size in enumerate(shape):
        if axis != batch_axis:
            given = min(row.sample[item.name].shape[axis] for row in users.rows)
            repeats *= math.ceil(size / max(given, 1))
    return repeats


def _takes_users_values(item: Input, users: Batch, sizes: Sizes) -> bool:
    """Whether an input gets the user's values. Values that describe a shape are generated, to match the new shape."""
    if not users.rows:
        return False
    piece = users.rows[0].sample.get(item.name)
    if piece is None or 0 in piece.shape or sizes.values:
        return False
    return users.fits or not generated.is_length(item)


def _has_whole_rows(item: Input, users: Batch, sizes: Sizes) -> bool:
    """Whether the user's values of this input have the wanted size on every axis but the batch."""
    for row in users.rows:
        shape = row.sample[item.name].shape
        for axis, wanted in enumerate(sizes.run_shape):
            if axis not in sizes.batch_axes and shape[axis] != wanted:
                return False
    return True


def _append_rows(out: BinaryIO, rows: Iterator[Array], item: Input, shape: list[int], axis: int | None) -> TensorAt:
    """Writes an input from its rows. Where it can, it writes them one by one, so a large batch is never held whole."""
    if axis is None or (axis == 0 and item.dtype != "object"):
        return append_pieces(out, rows, item, shape)
    return append(out, np.concatenate(list(rows), axis), item)
