"""Writes all the sets of input values that an engine is run on to one file, which the worker reads."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import BinaryIO

import numpy as np

from versus.base.arrays import Array
from versus.base.errors import attempt_each, raise_all
from versus.base.record import Record
from versus.base.stretch import NO_STRETCH, Stretch
from versus.inputs import binding, generated
from versus.inputs.files import Stored, values_of
from versus.inputs.samples import Piece, cut
from versus.inputs.scored import ScoredSample, Splitter, other_arrays
from versus.models import dimensions
from versus.models.model import Model, ModelFile, Profile
from versus.models.request import InputSource
from versus.models.tensors import Input

_ALIGNMENT = 64


class TensorAt(Record):
    """The place, type and shape of one tensor's raw values, in a file that holds many tensors."""

    offset: int
    size: int
    """The length of the tensor's values in bytes."""
    dtype: str
    shape: list[int]


InputSet = dict[str, TensorAt]


@dataclass(frozen=True, kw_only=True)
class Feeds:
    """A file of input values for an engine, and where each input of each set lies in that file."""

    path: Path
    sets: list[InputSet]
    """The sets of inputs whose outputs are compared."""
    timed: InputSet
    """The set of inputs on which inference is timed."""
    generated: list[str]
    """The inputs that the user's files do not cover in every set."""
    guessed: list[str]
    """The generated inputs whose values may leave a part of the model unused."""
    stretch: Stretch = NO_STRETCH


def users_samples(model: Model, batch: int | None) -> dict[str, list[dict[str, Piece]]]:
    """The user's samples that fit each optimization profile, by the profile's name. Raises if a sample fits none."""
    groups = binding.assign_to_inputs(_stored(model), model.file.inputs)
    fitting: dict[str, list[binding.Group]] = {name: [] for name in model.profiles}
    for group in groups:
        for name in _cut_for_each_profile(model, group, batch):
            fitting[name].append(group)
    return {name: _cut(model, fitting[name], name, model.sizes_at(batch, name)) for name in model.profiles}


def scored_samples(model: Model, batch: int | None, profile_name: str) -> list[ScoredSample]:
    """The user's samples for one profile, in the order in which they are run, each with its labels and other arrays."""
    stored = _stored(model)
    groups = binding.assign_to_inputs(stored, model.file.inputs)
    names, samples_by_group = [], []
    for group in groups:
        by_profile = _cut_for_each_profile(model, group, batch)
        name = profile_name
        if name not in by_profile:
            # A group that is for another profile still has its rows in an array that is given once for all.
            name = next(iter(by_profile))
        names.append(name)
        samples_by_group.append(by_profile[name])
    profiles = [model.sizes_at(batch, name) for name in names]
    splitter = Splitter(samples_by_group, profiles, other_arrays(stored, groups))

    samples = []
    for number, name in enumerate(names):
        if name == profile_name:
            samples += splitter.samples_of(number)
    return samples


def _stored(model: Model) -> list[list[Stored]]:
    """Opens all the user's input files for the model, and returns their groups of tensors."""
    groups = []
    for file in model.input_files:
        groups += binding.open_source(InputSource(path=file.path, name=file.name))
    return groups


def _cut_for_each_profile(model: Model, group: binding.Group, batch: int | None) -> dict[str, list[dict[str, Piece]]]:
    """Cuts a group of tensors into samples for each profile that it fits, by profile name. Raises if it fits none."""
    profiles = {name: model.sizes_at(batch, name) for name in model.profiles}
    misfits: list[str] = []
    by_profile = attempt_each(profiles, partial(_cut, model, [group]), misfits)
    if not by_profile:
        raise_all(misfits)
    return by_profile


def _cut(model: Model, groups: list[binding.Group], name: str, profile: Profile) -> list[dict[str, Piece]]:
    """Cuts groups of tensors into samples that fit the optimization profile called `name`."""
    subject = model.name
    if name:
        subject += f", profile {name},"
    return cut(subject, model.file.inputs, groups, profile)


def write_feeds(model: Model, file: ModelFile, batch: int | None, profile_name: str, path: Path) -> Feeds:
    """Writes the input values to `path`, in the types that `file` takes. Every target gets the same values."""
    inputs = [item for item in file.inputs if item.can_be_fed]
    samples = users_samples(model, batch)[profile_name]
    every_input = model.sizes_at(batch, profile_name)
    profile = {item.name: every_input[item.name] for item in inputs}
    if not samples:
        made_up = inputs
    else:
        in_every_sample = set(samples[0]).intersection(*samples)
        made_up = [item for item in inputs if item.name not in in_every_sample]
    if made_up:
        # Generated inputs go through all their sets, so the user's samples repeat if there are fewer.
        wanted = max(len(samples), generated.set_count(made_up))
        given = samples or [{}]
        samples = [given[number % len(given)] for number in range(wanted)]
    # Another export may name its axes differently, and must still get the same shapes.
    related = dimensions.with_formulas_of(profile, [original_input(model, item) for item in inputs])
    shapes = [_shapes(related, profile, sample) for sample in samples]
    compared = len(samples)
    timed_shapes = {name: sizes.run_shape for name, sizes in profile.items()}
    if timed_shapes not in shapes:
        # A generated set is added for timing alone.
        samples = [*samples, {}]
        shapes.append(timed_shapes)
    sets: list[InputSet] = [{} for _ in samples]
    with path.open("wb") as out:
        for item in inputs:
            loaded: tuple[Stored, Array] | None = None
            for number, sample in enumerate(samples):
                if piece := sample.get(item.name):
                    if loaded is None or loaded[0] is not piece.tensor:
                        loaded = piece.tensor, values_of(piece.tensor)
                    values = piece.cut_from(loaded[1], original_input(model, item).dtype)
                else:
                    values = generated.generate(item, number, inputs, shapes[number], profile[item.name])
                sets[number][item.name] = append(out, values, item)
    return Feeds(
        path=path,
        sets=sets[:compared],
        timed=sets[shapes.index(timed_shapes)],
        generated=[item.name for item in made_up],
        guessed=[item.name for item in made_up if generated.is_a_guess(item, inputs, profile[item.name])],
    )


def original_input(model: Model, item: Input) -> Input:
    """Looks up an input in the model's original file. Raw bytes have its type there, even for an FP16 copy."""
    return next(original for original in model.file.inputs if original.name == item.name)


def _shapes(inputs: list[Input], profile: Profile, sample: dict[str, Piece]) -> dict[str, list[int]]:
    """The shape of every input in one sample. Generated inputs take their sizes from the real ones."""
    timed = {name: sizes.run_shape for name, sizes in profile.items()}
    real = {name: piece.shape for name, piece in sample.items()}
    if all(shape == timed[name] for name, shape in real.items()):
        return timed
    usual = {name: size for name, size in dimensions.bind(inputs, timed, {}).items() if not dimensions.variables(name)}
    named = dimensions.bind(inputs, real, usual)
    batch = _batch_size(real, profile)
    shapes = {}
    for item in inputs:
        shape = list(timed[item.name])
        for axis, dim in enumerate(item.dims or ()):
            if batch is not None and axis in profile[item.name].batch_axes:
                shape[axis] = batch
            elif isinstance(dim, str):
                shape[axis] = named.get(dim, shape[axis])
        shapes[item.name] = shape
    return shapes | real


def _batch_size(shapes: dict[str, list[int]], profile: Profile) -> int | None:
    """The batch size in the first of these shapes that has a batch axis. Returns None if none has one."""
    for name, shape in shapes.items():
        if axes := profile[name].batch_axes:
            return shape[axes[0]]
    return None


def append(out: BinaryIO, values: Array, item: Input) -> TensorAt:
    """Writes one tensor to the end of the file in the input's type, and returns where it lies."""
    return append_pieces(out, [values], item, list(np.shape(values)))


def append_pieces(out: BinaryIO, pieces: Iterable[Array], item: Input, shape: list[int]) -> TensorAt:
    """Writes one tensor whose values come in consecutive pieces. Text must be one piece, since that sets its width."""
    is_text, dtype = item.dtype == "object", item.dtype
    out.write(bytes(-out.tell() % _ALIGNMENT))
    offset = out.tell()
    for piece in pieces:
        typed = np.asarray(piece).astype(str if is_text else item.dtype, order="C", copy=False)
        out.write(typed.reshape(-1).view(np.uint8).data)
        if is_text:
            dtype = typed.dtype.str
    return TensorAt(offset=offset, size=out.tell() - offset, dtype=dtype, shape=shape)
