"""The records of a model whose files have been found and checked, and whose input shapes have been worked out."""

import math
import shutil
from collections.abc import Iterable
from pathlib import Path

from versus.base.errors import InputError, raise_all
from versus.base.files import is_untouched, sha256
from versus.base.record import Record, TextEnum
from versus.models.copy_records import Converted, Simulated
from versus.models.request import LocalFile, ModelRequest, PluginRequest, ShapeRequest
from versus.models.tensors import Input, Output

Range = tuple[list[int], list[int], list[int]]
"""The minimum, optimum and maximum of a shape, or of a shape tensor's values."""
Axis = tuple[str, int]
"""One axis of one input, as the input's name and the axis's position in its shape."""
FOLDED = "folded-"
"""The prefix of those keys in `Model.target_files` that name a copy of the model with its constants folded."""
CONVERTED = "converted-"
"""The prefix of those keys in `Model.target_files` that name an FP16 copy which --convert made."""
ONLY_PROFILE = ""
"""The name of the optimization profile of a model that has just one."""


class Attachment(Record):
    """A file that affects the measurements, such as a model or a plugin, and so must not change during a run."""

    path: str
    digest: str
    """The SHA-256 of the file's content followed by the content of its external data."""
    external: list[str] = []
    """The paths of the file's external data, relative to its folder."""

    def paths(self) -> list[Path]:
        return [Path(self.path), *(Path(self.path).parent / location for location in self.external)]

    def exists(self) -> bool:
        """Whether the file and all its external data are there, whatever their content."""
        return all(path.is_file() for path in self.paths())

    def copied_to(self, path: Path) -> "Attachment":
        """Copies the file to `path`, with its external data beside it, and returns the record of the copy.

        The copy is not atomic, so it belongs in the draft of a folder.
        """
        copy = self.but(path=str(path))
        for source, destination in zip(self.paths(), copy.paths(), strict=True):
            destination.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(source, destination)
        return copy

    def is_unchanged(self) -> bool:
        """Whether the file's content still has the recorded digest. This reads every byte."""
        return self.exists() and sha256(self.paths()) == self.digest

    def refuse_if_touched(self) -> None:
        """Raises if the file was written to since it was hashed. This reads no content, so it is cheap to repeat."""
        if not is_untouched(self.paths(), self.digest):
            raise InputError(
                f"{self.path}, or a file that goes with it, changed during the run\n"
                "  put it back; a run that has samples can then be resumed"
            )


class ModelFile(Attachment):
    sha256: str | None = None
    """The checksum of the ONNX file without its external data. Run folders of format 1 did not keep it."""
    inputs: list[Input] = []
    size: int = 0
    """The size of the file and its external data, in bytes."""
    opset: int = 0
    precisions: list[str] = []
    """The reduced precisions that the model computes in, out of fp16, bf16, int8, fp8 and int4."""
    rounds_to: list[str] = []
    """The reduced precisions that any of the model's values pass through, even if only for storage."""
    outputs: list[Output] = []
    """The model's outputs. Run folders of format 1 did not record them."""
    converted: Converted | None = None
    """How versus made the file, if it is an FP16 copy of a model."""
    simulated: Simulated | None = None
    """The simulated comparison with the FP32 model, if this is the user's own FP16 file and its engine is not run."""

    @property
    def fixed_batch(self) -> int | None:
        """The size of the first axis of the model's first input. Returns None if that axis is dynamic."""
        first = next((item.dims[0] for item in self.inputs if item.dims), 1)
        if not isinstance(first, int):
            return None
        return first

    @property
    def fixed_inputs(self) -> set[str]:
        """The names of the inputs that have no dynamic axis."""
        return {tensor.name for tensor in self.inputs if tensor.has_fixed_shape}

    @property
    def has_selected_outputs(self) -> bool:
        return any(output.is_selected for output in self.outputs)

    @property
    def is_checked(self) -> bool:
        """Whether the ONNX file has been read. It has not if it is still to be downloaded."""
        return bool(self.digest)


class Plugin(Attachment):
    target: str
    from_flag: bool = False
    waits_to_be_asked: bool = False
    """Whether the library offers its plugins through `getCreators`, instead of registering them as it loads."""


class CalibrationCache(Attachment):
    release: str | None = None
    """The release of TensorRT that wrote the calibration cache, such as 8.6."""
    algorithm: str | None = None
    """The calibration algorithm in the cache's first line, such as MinMaxCalibration. Older runs did not record it."""


class EngineFile(Attachment):
    """A serialized engine that one side loads in place of building the model."""

    problem: str | None = None
    """The error message if the file is missing or is no engine. `digest` is then empty.

    Only `versus verify` records such a file, to judge it as a failure. Every other command refuses it.
    """


class InputFile(Attachment):
    name: str | None = None
    """The name of the model input that the file is for, if the user gave one."""


class Sizes(Record):
    """One input's entry in an optimization profile: the shapes that it is built for, and the one that is timed."""

    shapes: Range
    values: Range | None = None
    """The minimum, optimum and maximum of the input's values, if it is a shape tensor."""
    batched: bool = False
    """Whether the first axis is a dynamic batch."""
    later_batch_axes: list[int] = []
    doubtful_axes: list[int] = []
    """Axes that may or may not be the batch. With any, the batch size cannot safely be changed."""
    run: list[int] | None = None
    """The shape that inference is timed at, if that is not the optimum."""
    formulas: dict[int, str] = {}
    """The user's formulas, such as `past + sequence`, for the axes whose size follows from others, by axis."""

    @property
    def batch_axes(self) -> list[int]:
        if self.batched:
            return [0, *self.later_batch_axes]
        return self.later_batch_axes

    @property
    def run_shape(self) -> list[int]:
        if self.run is None:
            return self.shapes[1]
        return self.run

    @property
    def range_and_run_shape(self) -> list[list[int]]:
        """The minimum, optimum and maximum shape, and then the one that is timed."""
        return [*self.shapes, self.run_shape]

    def at_batch(self, batch: int) -> "Sizes":
        """A copy of these sizes in which every batch axis has this size, in all the shapes."""

        def resized(shape: list[int]) -> list[int]:
            return [batch if axis in self.batch_axes else size for axis, size in enumerate(shape)]

        sizes = self.but(shapes=tuple(map(resized, self.shapes)))
        if self.run:
            return sizes.but(run=resized(self.run))
        return sizes


Profile = dict[str, Sizes]
"""An optimization profile: the sizes of every input."""


class Role(TextEnum):
    """Why outputs are compared at a certain shape, which tells how sure it is that the model can run there."""

    DECLARED = "declared"
    """The shape is the minimum or the optimum of the profile."""
    TOP = "top"
    """The shape is the profile's maximum. Where a formula forbids that, one dimension is as large as it can be."""
    BETWEEN = "between"
    APART = "apart"
    """Unnamed axes of one input differ, such as its height and width."""
    UNTIED = "untied"
    """Unnamed axes of different inputs differ. They may have to be equal, as those of token ids and their mask do."""

    @property
    def is_a_trial(self) -> bool:
        return self in (Role.APART, Role.UNTIED)


class Point(Record):
    """One shape for each input, within an optimization profile, at which outputs are compared."""

    shapes: dict[str, list[int]]
    values: dict[str, list[int]] = {}
    """The values of the inputs that are shape tensors."""
    input_set: int = 0
    """The number of the user's sample, or of the generated set, that gives the input values. Numbers wrap around."""
    role: Role = Role.BETWEEN
    varies_rows: bool = False
    """Whether the user's rows are altered where they must repeat to fill the batch."""

    def as_profile(self, profile: Profile) -> Profile:
        """A copy of the optimization profile whose timed shapes and shape-tensor values are those of this point."""
        moved = {}
        for name, sizes in profile.items():
            values = sizes.values
            if values:
                values = values[0], self.values[name], values[2]
            moved[name] = sizes.but(run=self.shapes[name], values=values)
        return moved

    def elements(self) -> int:
        return sum(math.prod(shape) for shape in self.shapes.values())


class Model(Record):
    """A model that is ready to be built: its ONNX files, plugins, input data and optimization profiles."""

    name: str
    file: ModelFile
    source: str
    """The argument of the -m flag that gives this model again."""
    target_files: dict[str, ModelFile] = {}
    engines: dict[str, EngineFile] = {}
    """The engine files that some releases load in place of building the model, keyed by those releases."""
    plugins: list[Plugin] = []
    calibration: CalibrationCache | None = None
    """The calibration cache for INT8."""
    target_calibrations: dict[str, CalibrationCache] = {}
    """The calibration caches that replace `calibration` on some releases, keyed by those releases."""
    timing_caches: dict[str, Attachment | str] = {}
    """The timing cache of the model's warm builds, by target key: `warm` for their own, `shared`, or a file."""
    input_files: list[InputFile] = []
    """The user's files that hold values for the model's inputs."""
    real_inputs: list[str] = []
    """The names of the inputs for which the user's files have values."""
    score_script: Attachment | None = None
    """The file of the team's own score function."""
    profiles: dict[str, Profile] = {ONLY_PROFILE: {}}
    run_at: dict[str, Point] = {}
    """The one shape in each profile at which `versus reduce` runs the model, in place of its input data's shapes."""
    batch_assumed: bool = False
    """Whether the model's batch size is 1 only because the user gave none."""
    save_engine: str | None = None
    """The path at which the team keeps the model's engine. Only an export uses it, and no id depends on it."""
    not_carried: list[str] = []
    """The features of the team's real engine build that this comparison does not reproduce."""

    def files(self) -> list[ModelFile]:
        return [self.file, *self.target_files.values()]

    def file_for(self, key: str | None) -> ModelFile:
        if key is None:
            return self.file
        return self.target_files[key]

    def needed_by_workers(self) -> list[Attachment]:
        calibrations = [*filter(None, [self.calibration]), *self.target_calibrations.values()]
        timing_caches = [cache for cache in self.timing_caches.values() if isinstance(cache, Attachment)]
        engines = [engine for engine in self.engines.values() if not engine.problem]
        return [*self.files(), *self.plugins, *calibrations, *timing_caches, *engines]

    def attachments(self) -> list[Attachment]:
        return [*self.needed_by_workers(), *self.input_files, *filter(None, [self.score_script])]

    def renamed_outputs(self, file: ModelFile) -> dict[str, str]:
        """Maps each output that `file` names differently to the model's own name for it. They are matched in order."""
        original_names = [output.name for output in self.file.outputs]
        names_in_file = [output.name for output in file.outputs]
        added = [name for name in names_in_file if name not in original_names]
        missing = [name for name in original_names if name not in names_in_file]
        return dict(zip(added, missing, strict=False))

    def shape_identity(self) -> object:
        """The profiles in the form that is hashed into a build's id. A single profile has no name, as in format 1."""
        return self.profiles.get(ONLY_PROFILE, self.profiles)

    def content(self) -> object:
        """The file digests and shapes that decide which engine is built. Paths are left out, so files may move."""
        given = self.but(target_files={key: file for key, file in self.target_files.items() if not is_made(key)})
        timing_caches = {key: digest_or_word(cache) for key, cache in self.timing_caches.items()}
        return [[file.digest for file in given.needed_by_workers()], self.shape_identity(), timing_caches]

    def sizes_at(self, batch: int | None, profile: str | None = None) -> Profile:
        """One of the model's optimization profiles, by default the first, with another batch size if one is given."""
        if profile is None:
            profile = next(iter(self.profiles))
        if batch is None:
            return self.profiles[profile]
        return {name: sizes.at_batch(batch) for name, sizes in self.profiles[profile].items()}

    def as_request(self) -> ModelRequest:
        """A request which, when it is loaded, gives exactly this model again."""
        profiles = {name: _request_for(profile) for name, profile in self.profiles.items()}
        return ModelRequest(
            name=self.name,
            source=LocalFile(path=self.file.path),
            shapes=profiles.pop(ONLY_PROFILE, ShapeRequest()),
            profiles=profiles,
            calibration=self.calibration.path if self.calibration else None,
            target_calibrations={key: cache.path for key, cache in self.target_calibrations.items()},
            timing_caches={key: path_or_word(cache) for key, cache in self.timing_caches.items()},
            files={key: file.path for key, file in self.target_files.items()},
            engines={key: file.path for key, file in self.engines.items()},
            plugins=[
                PluginRequest(target=plugin.target, path=plugin.path, from_flag=plugin.from_flag)
                for plugin in self.plugins
            ],
        )


def path_or_word(cache: Attachment | str) -> str:
    """One of `Model.timing_caches` as --timing-cache takes it."""
    if isinstance(cache, Attachment):
        return cache.path
    return cache


def digest_or_word(cache: Attachment | str) -> str:
    """One of `Model.timing_caches` in a form that is the same wherever its file lies."""
    if isinstance(cache, Attachment):
        return cache.digest
    return cache


def is_made(file_key: str | None) -> bool:
    """Whether a key of `Model.target_files` names a folded or FP16 copy, which the run made from the other files."""
    return file_key is not None and file_key.startswith((FOLDED, CONVERTED))


def _request_for(profile: Profile) -> ShapeRequest:
    """A request for shapes that gives exactly this optimization profile."""
    minimum, optimum, maximum = {}, {}, {}
    for name, sizes in profile.items():
        # As in trtexec, a shape tensor's values stand in place of its shape.
        minimum[name], optimum[name], maximum[name] = sizes.values or sizes.shapes
    run = {name: sizes.run for name, sizes in profile.items() if sizes.run}
    return ShapeRequest(minimum=minimum, optimum=optimum, maximum=maximum, run=run)


def refuse_if_changed(models: Iterable[Model]) -> None:
    """Raises if any file of these models no longer has the content that the run measured."""
    files = {}
    for model in models:
        for file in model.attachments():
            files[file.path, file.digest] = model, file
    problems = []
    for model, file in files.values():
        if not file.is_unchanged():
            problems.append(
                f"{file.path}, a file of the model {model.name}, has changed or gone since the run began\n"
                "  put it back, or start a new run"
            )
    raise_all(problems)
