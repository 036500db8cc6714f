"""Reads the model options, and the entries of model lists, into requests for models."""

from pathlib import Path

from versus.errors import InputError
from versus.models.request import (
    Download,
    HubFile,
    LocalFile,
    ModelRequest,
    PluginRequest,
    ShapeRequest,
    Shapes,
    Source,
    Starter,
)
from versus.models.shape_text import parse_dims, parse_shapes
from versus.options import Options
from versus.parse.collect import Found, collect
from versus.parse.lists import Entry, ShapeText
from versus.paths import absolute


def read_shapes(options: Options) -> ShapeRequest:
    return ShapeRequest(
        dims=parse_dims(options.texts("dim")),
        minimum=parse_shapes(options.texts("min_shapes"), "--min-shapes"),
        optimum=parse_shapes(options.texts("opt_shapes"), "--opt-shapes"),
        run=parse_shapes(options.texts("shapes"), "--shapes"),
        maximum=parse_shapes(options.texts("max_shapes"), "--max-shapes"),
    )


def read_models(options: Options, problems: list[str]) -> list[ModelRequest]:
    """The models that can be found and read. What is wrong with the others is added to `problems`."""
    plugins = [_plugin_flag(text) for text in options.texts("plugin")]
    requests = []
    for found in collect(options.texts("model") or ["starter"], problems):
        try:
            requests.append(_request(found, plugins))
        except InputError as error:
            problems.append(str(error))
    return _calibrated(requests, options) if options.calibration else requests


def _calibrated(requests: list[ModelRequest], options: Options) -> list[ModelRequest]:
    if len(requests) > 1:
        raise InputError(
            "--calibration names the tensors of one model, and several were given\n  compare that model on its own"
        )
    if not any("int8" in text.lower() for text in options.texts("precision")):
        raise InputError("--calibration is for an INT8 build\n  add --precision int8")
    return [request.but(calibration=str(absolute(str(options.calibration)))) for request in requests]


def _plugin_flag(text: str) -> PluginRequest:
    target, _, path = text.rpartition("=")
    if not target or absolute(text).exists():
        target, path = "*", text
    return PluginRequest(target=target, path=str(absolute(path)), from_flag=True)


def _request(found: Found, plugins: list[PluginRequest]) -> ModelRequest:
    entry = found.entry
    return ModelRequest(
        name=found.name,
        source=_source(entry),
        listed_in=found.origin,
        shapes=_entry_shapes(entry, f"{found.origin}: {found.name}"),
        files={key: str(absolute(path, found.folder)) for key, path in entry.files.items()},
        plugins=[*plugins, *_entry_plugins(entry, found.folder)],
    )


def _source(entry: Entry) -> Source:
    sha256 = entry.sha256 and entry.sha256.lower()
    if entry.starter:
        return Starter(starter=entry.starter)
    if entry.repo and entry.file:
        return HubFile(repo=entry.repo, file=entry.file, revision=entry.revision, sha256=sha256)
    if entry.url and sha256:
        return Download(urls=[entry.url] if isinstance(entry.url, str) else entry.url, sha256=sha256)
    return LocalFile(path=str(entry.path), sha256=sha256)


def _entry_shapes(entry: Entry, where: str) -> ShapeRequest:
    def shapes(text: ShapeText) -> Shapes:
        if isinstance(text, str):
            return parse_shapes([text], where)
        return {name: parse_shapes([f"input:{value}"], where)["input"] for name, value in text.items()}

    return ShapeRequest(
        dims=parse_dims([f"{key}={size}" for key, size in entry.dims.items()], where),
        minimum=shapes(entry.min_shapes),
        optimum=shapes(entry.opt_shapes),
        run=shapes(entry.shapes),
        maximum=shapes(entry.max_shapes),
        values=shapes(entry.values),
    )


def _entry_plugins(entry: Entry, folder: Path) -> list[PluginRequest]:
    by_target = entry.plugins if isinstance(entry.plugins, dict) else {"*": entry.plugins}
    return [
        PluginRequest(target=target, path=str(absolute(path, folder)))
        for target, paths in by_target.items()
        for path in ([paths] if isinstance(paths, str) else paths)
    ]
