"""The values that engines are run on: the user's, or generated from a fixed random state."""

import math
import zipfile
import zlib
from collections.abc import Mapping, Sequence
from typing import Any

import ml_dtypes  # noqa: F401  (teaches NumPy the name bfloat16)
import numpy as np
from numpy.typing import NDArray

from versus.errors import InputError, suggest
from versus.limits import LARGEST_INPUT_BYTES
from versus.models.model import Input, Model, ModelFile, Sizes
from versus.units import show_bytes

Array = NDArray[Any]


def read_inputs(paths: Sequence[str]) -> dict[str, Array]:
    return {name: values for path in paths for name, values in _read_archive(path).items()}


def _read_archive(path: str) -> dict[str, Array]:
    try:
        with zipfile.ZipFile(path) as members, np.load(path, allow_pickle=False) as archive:
            for name in members.namelist():
                with members.open(name) as member:
                    is_first_version = np.lib.format.read_magic(member) == (1, 0)
                    read_header = (
                        np.lib.format.read_array_header_1_0 if is_first_version else np.lib.format.read_array_header_2_0
                    )
                    shape, _, dtype = read_header(member)
                if math.prod(shape) * dtype.itemsize > LARGEST_INPUT_BYTES:
                    raise InputError(
                        f"--inputs {path}: {name} is over {show_bytes(LARGEST_INPUT_BYTES)}\n  save fewer samples"
                    )
            return {name: archive[name] for name in archive.files}
    except (OSError, ValueError, zipfile.BadZipFile) as error:
        raise InputError(
            f"cannot read --inputs {path}: {error}\n  write it with numpy.savez(FILE, input_name=array)"
        ) from None


def input_problems(given: Mapping[str, Array], models: list[Model], batches: list[int | None]) -> list[str]:
    names = [name for model in models for name in model.sizes_at(None)]
    problems = [
        f"--inputs: no model has an input called {name!r}{suggest(name, names)}" for name in given if name not in names
    ]
    for model, batch in ((model, batch) for model in models for batch in batches):
        for item in model.file.inputs:
            if item.name not in given:
                continue
            values, sizes = given[item.name], model.sizes_at(batch)[item.name]
            wanted, free = tuple(sizes.shapes[1]), int(sizes.batched)
            if values.ndim != len(wanted) or values.shape[free:] != wanted[free:] or not values.size:
                problems.append(
                    f"--inputs: {item.name} is {list(values.shape)}, and {model.name} runs with {list(wanted)}\n"
                    "  make them agree, with --shapes or --dim"
                )
            elif values.dtype.kind not in ("biu" if np.dtype(item.dtype).kind in "biu" else "biuf"):
                problems.append(
                    f"--inputs: {item.name} is {values.dtype}, and {model.name} takes {item.dtype}\n  save it as that"
                )
    return problems


def feeds(model: Model, file: ModelFile, batch: int | None, given: Mapping[str, Array]) -> dict[str, Array]:
    """The same values for every target, in the types that its file takes. The user's rows repeat to fill a batch."""
    sizes = model.sizes_at(batch)
    return {
        item.name: (
            np.resize(given[item.name], sizes[item.name].shapes[1])
            if item.name in given
            else _generate(item, sizes[item.name])
        ).astype(item.dtype)
        for item in file.inputs
    }


def _generate(item: Input, sizes: Sizes) -> Array:
    shape, name = sizes.shapes[1], item.name.lower()
    random = np.random.RandomState(zlib.crc32(item.name.encode()))
    if sizes.values:
        return np.reshape(sizes.values[1], shape)
    if item.dtype == "bool" or "mask" in name:
        return np.ones(shape)
    if np.dtype(item.dtype).kind not in "iu":
        return np.asarray(random.random_sample(shape))
    if "position" in name and shape:
        return np.broadcast_to(np.arange(shape[-1]) % (item.index_limit or shape[-1]), shape)
    if "type" in name or "segment" in name:
        return np.zeros(shape)
    if item.index_limit or item.dtype in ("int8", "uint8"):
        return np.asarray(random.randint(0, item.index_limit or 128, shape))
    # With no table to go by, 1 is valid as an index, a length and a divisor.
    return np.ones(shape)
