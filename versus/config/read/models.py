"""Chooses the models of a command, and gathers each one's files, shapes and plugins into a `ModelRequest`."""

import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from versus.base.errors import InputError
from versus.base.paths import absolute
from versus.base.units import listing
from versus.config.acceptance import Acceptance
from versus.config.cache_kinds import OWN_CACHE
from versus.config.read.collect import Collector, Found, no_model_in
from versus.config.read.review import Review
from versus.config.read.review_entry import Entry
from versus.config.read.sections import ConfigSection
from versus.config.spec import Variation
from versus.models.request import Download, HubFile, LocalFile, ModelRequest, Source, Starter
from versus.targets.keys import covers, exactness

_PRECISIONS = ("fp16", "bf16", "int8", "fp8", "int4", "quant")
"""The words that may end the name of a converted file. ModelOpt writes NAME.fp16.onnx and NAME.quant.onnx."""


class ModelSelection:
    """The models that -m names. With a review file and no -m, those are all of the file's."""

    def __init__(self, items: Sequence[str], review: Review | None, problems: list[str]) -> None:
        from_review, from_flags = Collector(problems), Collector(problems)
        if review:
            from_review.add_review(review)
            if review.is_without_models and not items:
                problems.append(str(no_model_in(review.path)))
        listed = from_review.named()
        chosen = _chosen_by(items, listed)

        # An item that names none of the review's models adds models of its own.
        if not items and not review:
            items = ["starter"]
        for item in items:
            if not any(_is_named_by(model, item) for model in chosen):
                from_flags.add(item, Path.cwd(), "")
        added = from_flags.named(taken=[model.name for model in listed])
        if review:
            added = [replace(model, inherited=(review.section, *model.inherited)) for model in added]

        self.models = [*chosen, *added]
        self.all_names = [model.name for model in (*listed, *added)]
        """The names of all the models, including those of the review file that -m left out."""
        self.is_whole = len(chosen) == len(listed)
        self.reviews = [*from_review.reviews, *from_flags.reviews]
        self.accepted = _accepted(review, self.reviews, [*listed, *added])


def _chosen_by(items: Sequence[str], listed: list[Found]) -> list[Found]:
    """The models of a review file that -m picks by name or by path. With no -m, all are picked."""
    if not items:
        return listed
    chosen = []
    for model in listed:
        if any(_is_named_by(model, item) for item in items):
            chosen.append(model)
    return chosen


def _accepted(review: Review | None, all_files: list[Review], models: list[Found]) -> list[Acceptance]:
    """The `[[accept]]` entries of all files. The main review's cover every model; another file's, only its own."""
    accepted = []
    if review:
        accepted += review.accepted
    for file in all_files:
        if file is not review and file.accepted:
            names = [model.name for model in models if file.path.resolve() in model.lists]
            accepted += [entry.limited_to(names) for entry in file.accepted]
    return accepted


def _is_named_by(model: Found, item: str) -> bool:
    if item == model.name:
        return True
    path = model.entry.path
    return path is not None and os.path.normpath(path) == os.path.normpath(absolute(item))


def sections_of(model: Found, flags: ConfigSection) -> list[ConfigSection]:
    """The sets of options that apply to a model, weakest first: those of its lists, its own table, and the flags."""
    return [*model.inherited, model.entry.section, flags]


def request_for(
    model: Found, flags: ConfigSection, variations: dict[str, Variation], is_alone: bool, run_options: list[str]
) -> ModelRequest:
    """Gathers the files, shapes and plugins that the flags and the review files give one model.

    `variations` holds the changes of --vs by target id. `is_alone` says that the run has no other model.
    `run_options` names the options that the review file gives the whole run.
    """
    entry, sections = model.entry, sections_of(model, flags)
    file_sections = sections[:-1]

    exports = {}
    for target, variation in variations.items():
        if variation.path:
            exports[target] = _other_export(model, variation.path, is_alone)

    plugins = list(flags.plugins)
    options_in_files = set(run_options)
    for section in file_sections:
        plugins += section.plugins
        for table in (section, *section.by_target.values()):
            options_in_files.update(table.option_names)

    calibration, target_calibrations = _given_to_targets(sections, lambda section: section.calibration)
    not_carried = []
    for section in sections:
        not_carried += [text for text in section.not_carried if text.strip()]

    return ModelRequest(
        name=model.name,
        source=_source(entry),
        listed_in=model.origin,
        shapes=entry.section.shapes,
        inherited_shapes=[
            section.shapes for section in model.inherited if section.shapes.model_dump(exclude_defaults=True)
        ],
        profiles=entry.profiles,
        files=_converted_files(model) | exports,
        engines=entry.engines,
        plugins=plugins,
        calibration=calibration,
        target_calibrations=target_calibrations,
        timing_caches=_timing_caches(sections),
        save_engine=entry.save_engine,
        not_carried=list(dict.fromkeys(not_carried)),
        options_in_files=sorted(options_in_files),
    )


def _given_to_targets(
    sections: Sequence[ConfigSection], value_in: Callable[[ConfigSection], str | None]
) -> tuple[str | None, dict[str, str]]:
    """Merges an option that names a cache. Returns its value for all targets, and its values by target key.

    As for any setting, a value overrides all that earlier sections gave to the targets which it is for.
    """
    for_all_targets = None
    by_key: dict[str, str] = {}
    for section in sections:
        if value := value_in(section):
            for_all_targets, by_key = value, {}
        for key in sorted(section.by_target, key=exactness):
            if value := value_in(section.by_target[key]):
                by_key = {earlier: cache for earlier, cache in by_key.items() if not covers(key, earlier)}
                by_key[key] = value
    return for_all_targets, by_key


def _timing_caches(sections: Sequence[ConfigSection]) -> dict[str, str]:
    """The timing cache for a model's warm builds, by target key. The table is empty if each build has its own."""
    for_all_targets, caches = _given_to_targets(sections, _named_cache)
    if for_all_targets:
        caches = {"*": for_all_targets} | caches
    if set(caches.values()) <= {OWN_CACHE}:
        return {}
    return caches


def _named_cache(section: ConfigSection) -> str | None:
    """The path of a section's timing cache, or the word for a shared cache or a build's own. None if it gives none."""
    if not section.timing_caches:
        return None
    return next((cache for cache in section.timing_caches if isinstance(cache, str)), OWN_CACHE)


def _file_name(model: Found) -> Path:
    return Path(Path(model.entry.path or model.entry.file or f"{model.name}.onnx").name)


def _in_folder(model: Found, folder: str) -> str | None:
    """Finds a model's file in a folder of converted models: NAME.onnx, or a form such as NAME.fp16.onnx."""
    name = _file_name(model)
    forms = [name.name]
    for precision in _PRECISIONS:
        forms += [f"{name.stem}{separator}{precision}.onnx" for separator in "._-"]
    paths = []
    for form in forms:
        path = Path(folder, form)
        if path.is_file() and str(path) != model.entry.path:
            paths.append(str(path))
    if not paths:
        return None
    if len(paths) > 1:
        raise InputError(f"{model.name} has several files in {folder}: {listing(paths)}\n  name one in its table")
    return paths[0]


def _converted_files(model: Found) -> dict[str, str]:
    """The ONNX files that particular targets build in place of the model's own, by target key."""
    folders: dict[str, str] = {}
    for section in model.inherited:
        folders |= section.folders

    # A folder at the top of a review file need not hold every model, but one in the model's own table must hold it.
    files = {}
    for key, folder in folders.items():
        if key in model.entry.files:
            continue
        path = _in_folder(model, folder)
        if path:
            files[key] = path
    for key, given in model.entry.files.items():
        path = given
        if os.path.isdir(given):
            path = _in_folder(model, given)
        if not path:
            name = _file_name(model)
            raise InputError(f"{given} has no file for {model.name}\n  call it {name} or {name.stem}.fp16.onnx")
        files[key] = path
    return files


def _other_export(model: Found, path: str, is_alone: bool) -> str:
    """The file that `--vs model=PATH` gives this model: PATH itself, or the file of the same name in that folder."""
    if os.path.isdir(path):
        return str(Path(path, _file_name(model)))
    if not is_alone:
        raise InputError(
            f"--vs names {path} as another export of one model, and several were given\n"
            "  choose that model with -m, or name a folder that holds an export of each under the same name"
        )
    return path


def _source(entry: Entry) -> Source:
    sha256 = entry.sha256
    if sha256:
        sha256 = sha256.lower()
    if entry.starter:
        return Starter(starter=entry.starter)
    if entry.repo and entry.file:
        return HubFile(repo=entry.repo, file=entry.file, revision=entry.revision, sha256=sha256)
    if entry.url and sha256:
        if isinstance(entry.url, str):
            return Download(urls=[entry.url], sha256=sha256)
        return Download(urls=entry.url, sha256=sha256)
    return LocalFile(path=str(entry.path), sha256=sha256)
