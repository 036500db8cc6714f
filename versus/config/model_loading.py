"""Finds, downloads and checks the requested models. All problems are collected before any is reported."""

import re
from collections.abc import Callable, Sequence
from pathlib import Path

from versus.base.errors import MOST_PROBLEMS, InputError, raise_all
from versus.base.events import Listener, Stop
from versus.base.files import first_bytes, sha256
from versus.base.record import short_hash
from versus.base.units import listing
from versus.config.cache_kinds import OWN_CACHE, SHARED_CACHE
from versus.config.engine_files import read_engine_file
from versus.inputs.users_data import UsersData
from versus.models import download, shapes, starter, weight_similarity
from versus.models.inspection import inspect
from versus.models.libraries import OFFERS_PLUGINS, has_function
from versus.models.model import ONLY_PROFILE, Attachment, CalibrationCache, EngineFile, Model, ModelFile, Plugin
from versus.models.request import (
    Download,
    HubFile,
    InputSource,
    LocalFile,
    ModelRequest,
    PluginRequest,
    ShapeRequest,
    Starter,
)
from versus.models.shape_messages import MissingSizes
from versus.models.shape_requests import overriding, unused
from versus.models.tensors import Input
from versus.worker.libraries import release_of

InputsByModel = Callable[[str], Sequence[InputSource]]
_TASK = "Checking models"
_NOT_DOWNLOADED = ModelFile(path="", digest="")


class Loader:
    """Checks models, and caches each ONNX file's inspection, since a run checks before and after its downloads."""

    def __init__(
        self,
        listener: Listener,
        stop: Stop,
        is_whole: bool = True,
        is_scored: Callable[[str], bool] = lambda _: False,
        judges_engine_files: bool = False,
    ) -> None:
        """Pass `is_whole=False` if -m chose only some of a list's models.

        A shape at the top of the list that fits none of the chosen models is then no error. With
        `judges_engine_files`, neither is a missing or empty engine file, whose record says what is wrong.
        """
        self._listener, self._stop, self._is_whole = listener, stop, is_whole
        self._is_scored, self._judges_engine_files = is_scored, judges_engine_files
        self._inspected: dict[Path, ModelFile] = {}
        self._data = UsersData()
        self._warned: set[str] = set()
        self._timing_caches: dict[str, Attachment] = {}

    def load(
        self, requests: Sequence[ModelRequest], for_all: ShapeRequest, inputs: InputsByModel, fetch: bool
    ) -> list[Model]:
        """Returns the checked models, or raises one error that lists every problem.

        `for_all` overrides each model's shapes. Without `fetch`, a model that is not downloaded yet stays unchecked.
        """
        problems: list[str] = []
        models = self.check(requests, for_all, inputs, problems, fetch)
        raise_all(problems)
        return models

    def check(
        self,
        requests: Sequence[ModelRequest],
        for_all: ShapeRequest,
        inputs: InputsByModel,
        problems: list[str],
        fetch: bool = False,
    ) -> list[Model]:
        """Returns the models that pass their checks, and adds a message to `problems` for each fault of the others."""
        models, files, all_found = [], [], not problems
        for done, request in enumerate(requests):
            if len(problems) >= MOST_PROBLEMS:
                break
            self._stop.check()
            self._listener.progress(_TASK, done, len(requests), request.name)
            try:
                files.append(self._file(request, fetch))
                models.append(self._model(request, files[-1], for_all, inputs(request.name)))
            except InputError as error:
                keys: Sequence[str] = []
                if isinstance(error, MissingSizes):
                    keys = error.keys
                problems += [_located(problem, request, keys) for problem in error.problems]
        self._listener.finish(_TASK)
        if all_found and files and len(files) == len(requests) and all(file.is_checked for file in files):
            # Only with every file read can a name be known to fit no input.
            every_input: list[Input] = []
            for file in files:
                every_input += file.inputs
            if self._is_whole and not problems:
                problems += self._data.unclaimed(every_input)
                self._warn_of_spare_arrays()
            problems[:0] = unused(for_all, every_input, "no model")
            if self._is_whole:
                problems[:0] = _unused_in_lists(requests, every_input)
        return models

    def _warn_of_spare_arrays(self) -> None:
        if names := self._data.spare_names():
            self._listener.warn(
                f"no model has an input for the arrays {listing(names)} in --inputs, so they are not used\n"
                "  to judge accuracy by them, add --score"
            )

    def _inspect(self, path: Path, fetch_data: Callable[[str], object] | None = None) -> ModelFile:
        if path not in self._inspected:
            self._inspected[path] = inspect(path, fetch_data)
        return self._inspected[path]

    def _file(self, request: ModelRequest, fetch: bool) -> ModelFile:
        """Locates and inspects a model's ONNX file. With `fetch`, a file that is not cached is downloaded."""
        match source := request.source:
            case Starter():
                return self._inspect(starter.generated(source.starter))
            case LocalFile():
                return _verified(self._inspect(Path(source.path)), source.sha256)
            case Download():
                if not fetch and not download.cached(source):
                    return _NOT_DOWNLOADED
                return self._inspect(download.fetch(source, request.name, self._listener, self._stop))
            case HubFile():
                return _verified(self._from_hub(source, request.name, fetch), source.sha256)

    def _from_hub(self, source: HubFile, name: str, fetch: bool) -> ModelFile:
        from versus.models import hub

        if fetch:
            path = hub.fetch(source, name, self._listener, self._stop)
            return self._inspect(
                path, lambda data: hub.fetch(hub.beside(source, path, data), data, self._listener, self._stop)
            )
        earlier = hub.cached(source)
        if not earlier:
            return _NOT_DOWNLOADED
        try:
            return _verified(self._inspect(earlier), source.sha256)
        except InputError:
            # The download was cut off before its external data, or the repository has moved on.
            return _NOT_DOWNLOADED

    def _timing_cache(self, cache: str) -> Attachment | str:
        """Checks and hashes the team's timing cache, once for all models. `warm` and `shared` stay as they are."""
        if cache in (OWN_CACHE, SHARED_CACHE):
            return cache
        if cache not in self._timing_caches:
            self._timing_caches[cache] = _read_timing_cache(Path(cache))
        return self._timing_caches[cache]

    def _engine_file(self, path: str) -> EngineFile:
        try:
            return read_engine_file(Path(path))
        except InputError as error:
            if not self._judges_engine_files:
                raise
            return EngineFile(path=path, digest="", problem=str(error))

    def _model(
        self, request: ModelRequest, file: ModelFile, for_all: ShapeRequest, sources: Sequence[InputSource]
    ) -> Model:
        where = request.name
        data = self._data.for_model(sources, file.inputs, self._is_scored(request.name))
        profiles, assumed = {}, False
        requested_profiles = request.profiles or {ONLY_PROFILE: ShapeRequest()}
        for name, profile_shapes in requested_profiles.items():
            if file.is_checked:
                problems: list[str] = []
                for given in (profile_shapes, request.shapes):
                    problems += unused(given, file.inputs, f"{where}: nothing in the model")
                raise_all(problems)
            asked = ShapeRequest()
            for later in (*request.inherited_shapes, request.shapes, profile_shapes, for_all):
                asked = overriding(later, asked, file.inputs)
            called = request.name
            if name:
                called += f", profile {name}"
            resolved = shapes.resolve(called, file.inputs, asked, data.shapes)
            profiles[name] = resolved.sizes
            assumed |= resolved.batch_assumed
            for warning in set(resolved.warnings) - self._warned:
                self._warned.add(warning)
                self._listener.warn(warning)

        target_files = {key: self._inspect(Path(path)) for key, path in request.files.items()}
        if file.is_checked:
            for target_file in target_files.values():
                _check_alike(file, target_file, where)

        # The path of the ONNX file stands for the model, unless its list gives it more than flags could.
        source = file.path
        has_listed_plugins = not all(plugin.from_flag for plugin in request.plugins)
        if request.listed_in and (target_files or request.engines or request.profiles or has_listed_plugins):
            source = request.listed_in

        plugins = [_plugin(plugin) for plugin in request.plugins]
        calibration = None
        if request.calibration:
            calibration = read_calibration_cache(Path(request.calibration))
        return Model(
            name=request.name,
            file=file,
            source=source,
            target_files=target_files,
            engines={key: self._engine_file(path) for key, path in request.engines.items()},
            plugins=plugins,
            calibration=calibration,
            target_calibrations={
                key: read_calibration_cache(Path(path)) for key, path in request.target_calibrations.items()
            },
            timing_caches={key: self._timing_cache(cache) for key, cache in request.timing_caches.items()},
            input_files=data.files,
            real_inputs=data.covered,
            profiles=profiles,
            batch_assumed=assumed,
            save_engine=request.save_engine,
            not_carried=request.not_carried,
        )


def _located(problem: str, request: ModelRequest, keys: Sequence[str] = ()) -> str:
    """Adds to a message the TOML file that lists the model, if any, and the keys that would fix it there."""
    if not request.listed_in or not request.listed_in.lower().endswith(".toml"):
        return problem
    message = f"{request.listed_in}: {problem}"
    if keys:
        message += f"\n  or, in its table: {' and '.join(keys)}"
    return message


def _unused_in_lists(requests: Sequence[ModelRequest], inputs: list[Input]) -> list[str]:
    """A message for each shape or dimension at the top of a model list that fits no input of any model."""
    # The models of one list inherit the same shapes, which are checked only once.
    distinct = {}
    for request in requests:
        for inherited in request.inherited_shapes:
            distinct[short_hash(inherited)] = (inherited, request)
    problems = []
    for inherited, request in distinct.values():
        problems += [_located(problem, request) for problem in unused(inherited, inputs, "no model")]
    return problems


def _fixed_sizes(file: ModelFile) -> dict[str, list[int | None] | None]:
    """Each input's dimensions by its name, with None for a dynamic one.

    Two exports of one model agree in these, though they may order their inputs and name their dynamic axes differently.
    """
    sizes: dict[str, list[int | None] | None] = {}
    for tensor in file.inputs:
        if tensor.dims is None:
            sizes[tensor.name] = None
        else:
            sizes[tensor.name] = [dim if isinstance(dim, int) else None for dim in tensor.dims]
    return sizes


def _check_alike(file: ModelFile, other: ModelFile, where: str) -> None:
    """Raises InputError unless the ONNX file `other` can be another export or a conversion of `file`."""
    if _fixed_sizes(other) != _fixed_sizes(file):
        inputs = listing([item.describe() for item in file.inputs])
        raise InputError(f"{where}: {other.path} has other inputs than the model\n  it must take {inputs}")
    names = {output.name for output in file.outputs}
    other_names = {output.name for output in other.outputs}
    if len(names) != len(other_names) and not names <= other_names:
        raise InputError(
            f"{where}: {other.path} has other outputs than the model\n  it must give {listing(sorted(names))}"
        )
    is_converted = set(other.precisions) - set(file.precisions) in ({"fp16"}, {"bf16"})
    if is_converted and weight_similarity.are_unrelated(Path(file.path), Path(other.path)):
        raise InputError(
            f"{where}: {other.path} was not converted from this model: the two have no weights in common\n"
            f"  convert {file.path} again, or let versus do it with --convert"
        )


def _verified(file: ModelFile, expected: str | None) -> ModelFile:
    """Returns the file, or raises InputError if it does not have the expected SHA-256."""
    if expected and file.is_checked and file.sha256 != expected:
        raise InputError(f"{file.path} does not have the list's sha256\n  fetch it again, or correct the list")
    return file


def _plugin(request: PluginRequest) -> Plugin:
    path = Path(request.path)
    if not path.is_file():
        raise InputError(f"there is no plugin library {path}\n  check the path")
    return Plugin(
        target=request.target,
        path=request.path,
        digest=sha256([path]),
        from_flag=request.from_flag,
        waits_to_be_asked=has_function(path, OFFERS_PLUGINS, searches_all=True),
    )


def _read_timing_cache(path: Path) -> Attachment:
    """Hashes a timing cache. Its format is not published, so only TensorRT can tell of damage inside it."""
    fix = "give the file as TensorRT wrote it, or give `shared` in its place for a cache that starts empty"
    if not path.is_file():
        raise InputError(f"there is no timing cache {path}\n  {fix}")
    start = first_bytes(path, 4096)
    if not start:
        raise InputError(f"the timing cache {path} is empty\n  {fix}")
    if b"\0" not in start:
        raise InputError(
            f"{path} is not a timing cache, which is binary; it may be a calibration cache or a Git LFS pointer\n"
            f"  {fix}"
        )
    return Attachment(path=str(path), digest=sha256([path]))


def read_calibration_cache(path: Path) -> CalibrationCache:
    """Reads the release and algorithm from an INT8 calibration cache's header, and hashes the file."""
    if not path.is_file():
        raise InputError(f"there is no calibration cache {path}\n  check the path")
    header = re.match(rb"TRT-(\d{1,9})-(EntropyCalibration2?|MinMaxCalibration)\s", first_bytes(path, 100))
    if not header:
        raise InputError(
            f"{path} is not an entropy or min-max calibration cache\n"
            "  give the file as TensorRT wrote it; it starts like TRT-8601-EntropyCalibration2, "
            "in ASCII with no byte-order mark"
        )
    major, minor, _ = release_of(int(header[1]))
    return CalibrationCache(
        path=str(path), digest=sha256([path]), release=f"{major}.{minor}", algorithm=header[2].decode()
    )
