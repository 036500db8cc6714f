"""From the model options to checked models. Every problem is found before any is reported."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from versus.errors import InputError, raise_all
from versus.events import Listener
from versus.models import download, starter
from versus.models.collect import Found, collect
from versus.models.inspection import digest, inspect
from versus.models.lists import ShapeText
from versus.models.model import BATCH_ASSUMED, Model, ModelFile, Plugin
from versus.models.shape_text import Shapes, parse_dims, parse_shapes
from versus.models.shapes import Wishes, resolve
from versus.options import Options
from versus.paths import absolute
from versus.units import listing


def load_models(options: Options, listener: Listener, fetch: bool = True) -> list[Model]:
    """Without `fetch`, a model that is not yet downloaded stays unchecked, and has no digest."""
    ends = (
        parse_shapes(options.min_shapes, "--min-shapes"),
        parse_shapes([*options.shapes, *options.opt_shapes], "--shapes"),
        parse_shapes(options.max_shapes, "--max-shapes"),
    )
    wishes = Wishes(parse_dims(options.dim), ends)
    plugins = [_plugin(*_split_plugin(text), Path.cwd()).but(from_flag=True) for text in options.plugin]
    problems: list[str] = []
    found = collect(options.model or ["starter"], problems)
    models, files = [], []
    for done, item in enumerate(found):
        listener.progress("Checking models", done, len(found), item.name)
        try:
            file = _file(item, listener, fetch)
            files.append(file)
            models.append(_model(item, file, wishes, plugins, sweeps_batch=bool(options.batch)))
        except InputError as error:
            problems.append(str(error))
    listener.finish("Checking models")
    if files and len(files) == len(found) and all(file.digest for file in files):
        problems[:0] = wishes.unused([item for file in files for item in file.inputs], "no model")
    raise_all(problems)
    return models


def _file(found: Found, listener: Listener, fetch: bool) -> ModelFile:
    entry = found.entry
    if entry.starter:
        return inspect(starter.generated(entry.starter))
    if entry.path:
        if entry.sha256 and digest([Path(entry.path)]) != entry.sha256.lower():
            raise InputError(f"{entry.path} does not have the list's sha256\n  fetch it again, or correct the list")
        return inspect(Path(entry.path))
    if not fetch and not download.place(entry).exists():
        return ModelFile(path=str(download.place(entry)), digest="")
    beside = partial(download.fetch, entry, found.name, listener) if entry.repo else None
    return inspect(download.fetch(entry, found.name, listener), beside)


def _shapes(text: ShapeText, where: str) -> Shapes:
    if isinstance(text, str):
        return parse_shapes([text], where)
    return {name: parse_shapes([f"input:{value}"], where)["input"] for name, value in text.items()}


def _model(found: Found, file: ModelFile, wishes: Wishes, plugins: Sequence[Plugin], sweeps_batch: bool) -> Model:
    entry, name = found.entry, found.name
    where = f"{found.origin}: {name}"
    best = _shapes(entry.shapes, where) | _shapes(entry.opt_shapes, where)
    own = Wishes(
        parse_dims([f"{key}={size}" for key, size in entry.dims.items()], where),
        (_shapes(entry.min_shapes, where), best, _shapes(entry.max_shapes, where)),
        _shapes(entry.values, where),
    )
    if file.digest:
        raise_all(own.unused(file.inputs, f"{where}: nothing in the model"))
    sizes, assumed = resolve(name, file.inputs, wishes.over(own, file.inputs))
    if sweeps_batch and file.digest and not any(item.batched for item in sizes.values()):
        described = "\n  ".join(item.describe() for item in file.inputs)
        raise InputError(
            f"{name} has a fixed batch size, so --batch cannot change it\n  {described}\n"
            "  export it with a dynamic first axis"
        )

    target_files = {target: inspect(absolute(path, found.folder)) for target, path in entry.files.items()}
    for other in target_files.values():
        if file.digest and [(i.name, i.dims) for i in other.inputs] != [(i.name, i.dims) for i in file.inputs]:
            inputs = listing([item.describe() for item in file.inputs])
            raise InputError(f"{where}: {other.path} has other inputs than the model\n  it must take {inputs}")
    by_target = entry.plugins if isinstance(entry.plugins, dict) else {"*": entry.plugins}
    own_plugins = [
        _plugin(target, path, found.folder)
        for target, paths in by_target.items()
        for path in ([paths] if isinstance(paths, str) else paths)
    ]
    needs_list = found.origin and (target_files or own_plugins)
    return Model(
        name=name,
        file=file,
        source=(found.origin if needs_list else None) or file.path,
        target_files=target_files,
        plugins=[*plugins, *own_plugins],
        sizes=sizes,
        notes=[BATCH_ASSUMED] if assumed and not sweeps_batch else [],
    )


def _split_plugin(text: str) -> tuple[str, str]:
    target, _, path = text.rpartition("=")
    return (target, path) if target and not absolute(text).exists() else ("*", text)


def _plugin(target: str, typed: str, folder: Path) -> Plugin:
    path = absolute(typed, folder)
    if not path.is_file():
        raise InputError(f"there is no plugin library {path}\n  check the path")
    return Plugin(target=target, path=str(path), digest=digest([path]))
