"""Turns a subgraph into a model that can be measured, with its own input shapes and the values that really reach it."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

import numpy as np

from versus.base.arrays import Array
from versus.base.errors import MachineError
from versus.base.files import sha256
from versus.config.spec import Sampling
from versus.measure.bench import Bench
from versus.measure.referee import tap_of
from versus.models.cutting import Cut, Cutter
from versus.models.inspection import inspect
from versus.models.model import ONLY_PROFILE, InputFile, Model, Profile, Sizes, refuse_if_changed
from versus.models.tensors import Dimension
from versus.store.run import Run

_MOST_SAMPLES = 3


class Parts:
    """Cuts subgraphs out of one model, and writes each as an ONNX file with optimization profiles and inputs."""

    def __init__(self, bench: Bench, model: Model, sampling: Sampling, scratch: Path, sample: int) -> None:
        """Prepares to cut `model`. `sample` is the index of an input sample that every part must be fed."""
        self._bench, self._model, self._sampling, self._scratch, self._sample = bench, model, sampling, scratch, sample
        self.cutter = Cutter(Path(model.file.path))
        self._profiles = dict(model.profiles)
        for name, profile in model.profiles.items():
            if name in model.run_at:
                self._profiles[name] = model.run_at[name].as_profile(profile)

    @cached_property
    def _shape_ranges(self) -> dict[str, dict[str, Sizes]]:
        """The shape range of each tensor at which the model can be cut, by tensor name and then by profile.

        A tensor whose shape is unknown is left out, and cannot be cut at.
        """
        places = self.cutter.places_to_cut()
        by_profile = {name: self._shape_ranges_in(profile, places) for name, profile in self._profiles.items()}
        by_tensor = {}
        for place in places:
            if all(place in ranges for ranges in by_profile.values()):
                by_tensor[place] = {name: ranges[place] for name, ranges in by_profile.items()}
        return by_tensor

    def _shape_ranges_in(self, profile: Profile, places: list[str]) -> dict[str, Sizes]:
        """The range of shapes that each of these tensors takes over one optimization profile."""
        shapes_by_point = self._shapes_at_each_point(profile, places)
        _, at_optimum, _, at_timed_shape = shapes_by_point
        ranges = {}
        for place in places:
            if not all(place in at_point for at_point in shapes_by_point):
                continue
            shapes = []
            for at_point in shapes_by_point:
                shapes += at_point[place]
            ranks = {len(shape) for shape in shapes}
            if len(ranks) != 1:
                continue
            sizes_by_axis = list(zip(*shapes, strict=True))
            low = [min(sizes) for sizes in sizes_by_axis]
            high = [max(sizes) for sizes in sizes_by_axis]
            optimum, timed = at_optimum[place][0], at_timed_shape[place][0]
            run = None
            if timed != optimum:
                run = timed
            ranges[place] = Sizes(shapes=(low, optimum, high), run=run)
        return ranges

    def _shapes_at_each_point(self, profile: Profile, places: list[str]) -> list[dict[str, list[list[int]]]]:
        """The shapes of these tensors at the profile's minimum, optimum, maximum and timed input shapes."""
        fixed_profiles: list[Profile] = []
        shapes_by_point: list[dict[str, list[list[int]]]] = []
        for point in range(4):
            fixed = {name: _fixed_at(sizes, point) for name, sizes in profile.items()}
            if fixed in fixed_profiles:
                # Points that are equal are worked out once.
                shapes_by_point.append(shapes_by_point[fixed_profiles.index(fixed)])
            else:
                shapes_by_point.append(self._shapes_at(fixed, places))
            fixed_profiles.append(fixed)
        return shapes_by_point

    def _shapes_at(self, fixed: Profile, places: list[str]) -> dict[str, list[list[int]]]:
        """The shapes that each tensor takes at fixed input shapes: inferred, or else seen in ONNX Runtime."""
        shapes = {name: sizes.run_shape for name, sizes in fixed.items()}
        values = {name: sizes.values[1] for name, sizes in fixed.items() if sizes.values}
        known = {name: [shape] for name, shape in self.cutter.inferred_shapes(shapes, values).items()}
        if unknown := [name for name in places if name not in known]:
            model = self._model.but(profiles={ONLY_PROFILE: fixed}, run_at={}, input_files=[], real_inputs=[])
            seen = self._inner_tensors(model, unknown, "Shape")
            for name, arrays in seen.items():
                known[name] = [array.tolist() for array in arrays]
        return known

    def _inner_tensors(self, model: Model, names: Sequence[str], operator: str) -> dict[str, list[Array]]:
        """Runs the model in ONNX Runtime on a few input samples, and returns these inner tensors for each.

        `operator` is Identity for the tensors' values, or Shape for their shapes. The result is empty if the run fails.
        """
        path = self._scratch / "tap.onnx"
        self.cutter.write_tap(names, operator, path)
        tap, referee = tap_of(model, path), self._bench.referee()
        wanted = list(dict.fromkeys([self._sample, *range(_MOST_SAMPLES)]))
        runs = []
        for profile in tap.profiles:
            if referee:
                runs.append(referee.values(tap, profile, self._sampling, wanted))
            else:
                runs.append([])
        for file in tap.file.paths():
            file.unlink()
        if not all(runs):
            return {}
        tensors: dict[str, list[Array]] = {}
        for number, name in enumerate(names):
            tensors[name] = []
            for run in runs:
                tensors[name] += run[number]
        return tensors

    def make(self, chosen: Sequence[int], name: str, path: Path, inputs: Path) -> tuple[Model, Cut]:
        """Cuts out the nodes at the `chosen` positions. Writes the model to `path`, and its inputs to `inputs`."""
        cut, model = self.cutter.cut(chosen, self._shape_ranges), self._model
        model_inputs = [tensor for tensor in cut.inputs if tensor in model.sizes_at(None)]
        inner_inputs = [tensor for tensor in cut.inputs if tensor in self._shape_ranges]
        values = {}
        if self._sampling.infer and (model_inputs or inner_inputs):
            values = self._inner_tensors(model, model_inputs + inner_inputs, "Identity")
        ranges = {tensor: self._widened(tensor, values.get(tensor, [])) for tensor in inner_inputs}
        self.cutter.write(cut, self._dims(ranges), path)
        profiles = {}
        for key, profile in self._profiles.items():
            profiles[key] = {tensor: profile[tensor] for tensor in model_inputs}
            profiles[key] |= {tensor: ranges[tensor][key] for tensor in inner_inputs}
        part = model.but(
            name=name,
            file=inspect(path),
            source=str(path),
            profiles=profiles,
            run_at={},
            input_files=_save_inputs(values, inputs),
            real_inputs=list(values),
        )
        return part, cut

    def write_inputs(self, names: Sequence[str], folder: Path) -> list[InputFile]:
        """Saves the values of these tensors as `.npy` files. None are written if ONNX Runtime cannot run the model."""
        return _save_inputs(self._inner_tensors(self._model, names, "Identity"), folder)

    def _widened(self, name: str, arrays: list[Array]) -> dict[str, Sizes]:
        """A tensor's shape range in each profile.

        The first is widened to hold any data-dependent shape that fits no range.
        """
        ranges = dict(self._shape_ranges[name])
        for array in arrays:
            shape = array.shape
            bounds = [sizes.shapes for sizes in ranges.values()]
            if not any(np.all(np.less_equal(low, shape) & np.less_equal(shape, high)) for low, _, high in bounds):
                key, first = next(iter(ranges.items()))
                low, best, high = first.shapes
                ranges[key] = first.but(shapes=(list(map(min, low, shape)), best, list(map(max, high, shape))))
        return ranges

    def _dims(self, ranges: dict[str, dict[str, Sizes]]) -> dict[str, list[Dimension]]:
        """The dimensions to declare for each input. Axes whose sizes always agree share a name."""
        names: dict[tuple[int, ...], str] = {}
        for item in self._model.file.inputs:
            input_ranges = [profile[item.name] for profile in self._profiles.values()]
            for dim, sizes in zip(item.dims or (), _sizes_by_axis(input_ranges), strict=False):
                if isinstance(dim, str):
                    names.setdefault(sizes, dim)
        dims: dict[str, list[Dimension]] = {}
        for name, by_profile in ranges.items():
            dims[name] = []
            for sizes in _sizes_by_axis(list(by_profile.values())):
                if len(set(sizes)) == 1:
                    dims[name].append(sizes[0])
                else:
                    dims[name].append(names.setdefault(sizes, f"size{len(names)}"))
        return dims


def fed_part(bench: Bench, run: Run, room: Path) -> Model:
    """The subgraph that a reduction found, with its input files. If those have gone, they are made again in `room`."""
    assert run.reduction
    part, source = run.models[0], run.reduction.source
    if not run.has_private_part_inputs or all(file.is_unchanged() for file in part.input_files):
        return part
    refuse_if_changed([source])
    parts = Parts(bench, source, run.spec.terms.sampling, room, run.reduction.fault.sample)
    files = parts.write_inputs(part.real_inputs, room / "inputs")
    if not files:
        raise MachineError(
            f"ONNX Runtime could not run {source.name}, which gives the part its inputs\n"
            "  install onnxruntime beside versus, and try again"
        )
    return part.but(input_files=files)


def _sizes_by_axis(ranges: list[Sizes]) -> list[tuple[int, ...]]:
    """For each axis of a tensor, its size at every point of every one of these shape ranges."""
    shapes = []
    for sizes in ranges:
        shapes += sizes.range_and_run_shape
    return list(zip(*shapes, strict=True))


def _fixed_at(sizes: Sizes, point: int) -> Sizes:
    """Narrows an input's range to one shape. `point` is 0 to 3, for the minimum, optimum, maximum or timed shape."""
    shape = sizes.range_and_run_shape[point]
    if sizes.values:
        # A shape tensor is timed at its optimum values.
        values = [*sizes.values, sizes.values[1]][point]
        if values:
            return Sizes(shapes=(shape, shape, shape), values=(values, values, values))
    return Sizes(shapes=(shape, shape, shape), values=None)


def _save_inputs(values: dict[str, list[Array]], folder: Path) -> list[InputFile]:
    """Writes each tensor's value in each sample to its own `.npy` file."""
    files = []
    for number, (name, arrays) in enumerate(values.items()):
        folder.mkdir(exist_ok=True)
        for sample, array in enumerate(arrays):
            path = folder / f"reduced-{number}-{sample}.npy"
            np.save(path, array)
            files.append(InputFile(path=str(path), name=name, digest=sha256([path])))
    return files
