"""Reads --vs, which adds a candidate that differs from the last target in its settings or its file."""

import itertools
from pathlib import Path

from versus.base.errors import InputError, suggest
from versus.config.option_row import Scope, Values
from versus.config.options import OPTIONS
from versus.config.read.options import axes_of, read_value
from versus.config.read.paths import path_in
from versus.config.read.raw_value import RawValue
from versus.config.settings import SETTINGS, TF32, Settings
from versus.config.spec import Variation

_VARIABLE = [TF32, *(setting.key for setting in SETTINGS if setting.scope is Scope.TARGET)]


def read_variations(raw: RawValue) -> dict[str, Variation]:
    """Parses --vs into the candidates that it adds, by name. A list, as in `opt-level=0,5`, adds one per value."""
    variations: dict[str, Variation] = {}
    # A comma starts a new change only before `key=`.
    for changes in raw.assignments(r"[, ]\s*(?=[\w-]+=)"):
        values: Values = {}
        for key, text in changes:
            values |= _read_change(raw, key, text)
        axes, path = axes_of(values), values.get("model")
        replaced = [axis for axis in axes if axis != TF32]
        for settings in itertools.product(*axes.values()):
            labels = [_label(axis, value) for axis, value in zip(axes, settings, strict=True)]
            if path:
                labels.insert(0, Path(path).name)
            name = ", ".join(labels)
            variation = Variation(settings=Settings.together(settings), replaced=replaced, path=path)
            if name in variations and variations[name] != variation:
                # Files of one name in different folders are told apart by the whole path.
                name = str(path)
            variations[name] = variation
    return variations


def _read_change(raw: RawValue, typed: str, text: str) -> Values:
    """Parses one change of --vs, such as `opt-level=5`, `no-tf32` or `model=new.onnx`."""
    if not typed:
        typed, text = text, ""
    key = typed.lstrip("-").replace("-", "_")
    bare = key.removeprefix("no_")
    if bare in _VARIABLE and OPTIONS[bare].is_on_or_off and not text:
        return read_value(bare, key == bare, raw.origin)
    if key not in ("model", *_VARIABLE):
        known = [name.replace("_", "-") for name in ("model", *_VARIABLE)]
        raise InputError(
            f"{raw.name} cannot change {typed!r}{suggest(typed, known)}\n"
            f"  write NAME=VALUE, with one of: {', '.join(known)}"
        )
    if not text:
        example = raw.origin.example("vs", "opt-level=5")
        raise InputError(f"{raw.name} {typed} lacks a value\n  write, for example: {example}")
    if key == "model":
        return {key: str(path_in(text, raw.origin.folder))}
    values = read_value(key, text, raw.origin)
    if any(isinstance(cache, str) for cache in values.get("warm_cache", ())):
        chosen, varied = raw.origin.example("timing_cache", text), raw.origin.example("vs", "timing-cache=cold")
        raise InputError(f"{raw.name} only turns the timing cache cold or warm\n  write {chosen}, and {varied}")
    return values


def _label(name: str, settings: Settings) -> str:
    """Describes the value of the builder setting `name`, for the name of a candidate that --vs adds."""
    if name == TF32:
        return settings.label()
    setting = next(setting for setting in SETTINGS if setting.name == name)
    return setting.name_of(getattr(settings, name))
