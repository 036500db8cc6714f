"""Works out which input of a model each tensor in the user's files is for."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path

import numpy as np

from versus.base.errors import InputError, suggest
from versus.base.units import count
from versus.inputs.files import Stored, open_file
from versus.models.request import InputSource
from versus.models.tensors import Input

Group = dict[str, Stored]
"""Tensors that are fed to the model together, keyed by the name of the input that each is for."""


def open_source(source: InputSource) -> list[list[Stored]]:
    """Opens a file of --inputs and returns its groups of tensors. `NAME:FILE` gives the tensors that name."""
    groups = open_file(Path(source.path))
    if source.name is None:
        return groups
    if any(len(group) > 1 for group in groups):
        raise InputError(
            f"{source.path} holds several tensors, so it cannot be {source.name} alone\n  give it with no name"
        )
    name, _, raw_type = source.name.rpartition(":")
    if raw_type in ("int32", "float32") and name and groups[0][0].dtype is None:
        return [[replace(groups[0][0], name=name, raw_type=raw_type)]]
    return [[replace(tensor, name=source.name, position=None)] for (tensor,) in groups]


def takes_type(item: Input, tensor: Stored) -> bool:
    """Whether the tensor's type can be converted to the input's."""
    if tensor.dtype is None:
        return tensor.raw_type is None or np.dtype(tensor.raw_type).kind == np.dtype(item.dtype).kind
    kind = np.dtype(item.dtype).kind
    if kind == "O":
        return tensor.dtype.kind in "USO"
    if kind in "biu":
        return tensor.dtype.kind in "biu"
    return tensor.dtype.kind in "biufV"


def one_samples_shape(item: Input, tensor: Stored) -> list[int] | None:
    """The tensor's shape without a leading axis of stacked samples. Returns None for raw bytes or a wrong rank."""
    shape = list(tensor.shape)
    if tensor.dtype is None:
        return None
    if item.dims is None or len(shape) == len(item.dims):
        return shape
    if len(shape) == len(item.dims) + 1:
        return shape[1:]
    return None


def _could_feed(item: Input, tensor: Stored) -> bool:
    """Whether the tensor's type, and its shape after the first axis, suit this input of the model."""
    if tensor.dtype is None:
        return True
    shape = one_samples_shape(item, tensor)
    differs_in_kind = (tensor.dtype.kind == "f") != (np.dtype(item.dtype).kind == "f")
    if shape is None or not takes_type(item, tensor) or differs_in_kind:
        return False
    after_the_batch = zip((item.dims or [])[1:], shape[1:], strict=False)
    return all(not isinstance(dim, int) or dim == size for dim, size in after_the_batch)


def _input_for(tensor: Stored, inputs: list[Input]) -> str | None:
    """The name of the input that the tensor is for: by name, position, file name, or else type and shape."""
    names = [item.name for item in inputs]
    if tensor.name in names:
        return tensor.name
    if tensor.position is not None:
        if tensor.position < len(inputs) and _could_feed(inputs[tensor.position], tensor):
            return names[tensor.position]
        return None
    if tensor.name is not None:
        return None
    if tensor.path.suffix.lower() != ".npz" and tensor.path.stem in names:
        return tensor.path.stem
    fitting = [item.name for item in inputs if _could_feed(item, tensor)]
    if len(fitting) > 1:
        raise InputError(
            f"{tensor.path} does not say which input a tensor is for, and it could be {' or '.join(fitting[:4])}\n"
            f"  name it: numpy.savez(FILE, **{{{fitting[0]!r}: array}}), or --inputs {fitting[0]}:FILE"
        )
    if not fitting:
        return None
    return fitting[0]


def _by_input(tensors: list[Stored], inputs: list[Input]) -> Group:
    """Keys the tensors of one file by the input that each is for. Tensors that are for no input are left out."""
    names = [_input_for(tensor, inputs) for tensor in tensors]
    group = {}
    for name, tensor in zip(names, tensors, strict=True):
        if not name:
            continue
        if name in group:
            raise InputError(
                f"{tensors[0].path} has several tensors with no name that fit the same input\n"
                "  name them as in numpy.savez(FILE, input_name=array), and stack samples along the first axis"
            )
        group[name] = tensor
    return group


def assign_to_inputs(groups: Sequence[list[Stored]], inputs: list[Input]) -> list[Group]:
    """Picks out the tensors that are for these inputs, and groups those that are fed together.

    Files that each cover different inputs are joined in order: the first file of one with the first of the other.
    """
    fed = [item for item in inputs if item.can_be_fed]
    by_names: dict[frozenset[str], list[Group]] = defaultdict(list)
    for tensors in groups:
        if group := _by_input(tensors, fed):
            by_names[frozenset(group)].append(group)
    columns = list(by_names.values())
    names_overlap = sum(map(len, by_names)) > len(frozenset().union(*by_names))
    if names_overlap:
        # Files that share an input cannot be joined, so each stands alone.
        return list(chain.from_iterable(columns))
    return _joined(columns)


def _joined(columns: list[list[Group]]) -> list[Group]:
    """Merges the nth groups of all columns into one. A column with a single group is used in every result."""
    counts = {len(column) for column in columns}
    if len(counts - {1}) > 1:
        files = ", ".join(f"{len(column)} of {' and '.join(column[0])}" for column in columns)
        raise InputError(
            f"the inputs do not come in equal numbers: {files}\n  give each as often, or once for all samples"
        )
    joined = []
    for number in range(max(counts, default=0)):
        group: Group = {}
        for column in columns:
            group.update(column[number % len(column)])
        joined.append(group)
    return joined


def unclaimed_message(alike: Sequence[Stored], inputs: list[Input]) -> str:
    """The error message for tensors that fit none of these inputs. They all share a name, or else a type and shape."""
    tensor = alike[0]
    where = str(tensor.path)
    other_files = len({stored.path for stored in alike}) - 1
    if other_files:
        where += f" and {count(other_files, 'other file')}"
    if tensor.name is not None:
        hint = suggest(tensor.name, [item.name for item in inputs])
        fix = "rename it, or add --score if it is for a score"
        if tensor.name == "labels":
            fix = "to judge by them, add --score top1"
        return f"{where}: no model has an input called {tensor.name!r}{hint}\n  {fix}"
    described = "\n  ".join(dict.fromkeys(item.describe() for item in inputs[:12]))
    return f"{where}: a tensor of {tensor.dtype} {list(tensor.shape)} fits no input\n  {described}"
