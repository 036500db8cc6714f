"""Reads and writes the values of the options that go with a model: its shapes, plugins, inputs and score."""

from __future__ import annotations

import re
from itertools import chain
from typing import TYPE_CHECKING

from versus.base.errors import InputError, suggest
from versus.config.read.paths import path_in
from versus.config.values.value_type import ValueType

if TYPE_CHECKING:
    from versus.config.read.raw_value import RawValue
    from versus.models.request import InputSource, PluginRequest, Shapes

SizesByDimension = dict[str, tuple[int, int, int] | str]


class InputShapes(ValueType["Shapes"]):
    def read(self, raw: RawValue) -> Shapes:
        from versus.models.shape_text import parse_shapes, parse_sizes

        if not raw.is_table:
            ends = " and ".join(map(raw.origin.name, ("min_shapes", "max_shapes")))
            return parse_shapes(raw.texts(), raw.name, ends)
        return {name: parse_sizes(sizes, f"{raw.name}.{name}") for name, sizes in raw.pairs(list_joined_by=",")}

    def flag_texts(self, value: Shapes) -> list[str]:
        from versus.models.shape_text import show_shapes

        if not value:
            return []
        return [show_shapes(value)]

    def key_value(self, value: Shapes) -> Shapes:
        return value


class Dimensions(ValueType[SizesByDimension]):
    """The sizes of dynamic dimensions, by name.

    Each is a minimum, optimum and maximum, from `batch=1` or `sequence=1:128:512`; or a formula, from `total=past+new`.
    """

    def read(self, raw: RawValue) -> SizesByDimension:
        from versus.models.dimensions import is_formula

        dimensions: SizesByDimension = {}
        for name, text in chain(*raw.assignments(",", list_joined_by=":")):
            item = text
            if name:
                item = f"{name}={text}"
            if name not in ("", "batch") and is_formula(text):
                if dimensions.setdefault(name, text) != text:
                    raise InputError(f"{raw.name} gives {name} two sizes\n  give a formula or a range, and only one")
                continue
            match = re.fullmatch(r"([0-9]{1,10})(?::([0-9]{1,10}):([0-9]{1,10}))?", text)
            if not name or not match:
                raise InputError(
                    f"{raw.name}: cannot read {item!r}\n"
                    "  write batch=1, or sequence=1:128:512 for minimum, optimum and maximum, or total=past+sequence; "
                    f"to try several batch sizes, use {raw.origin.name('batch')}"
                )
            low, best, high = int(match[1]), int(match[2] or match[1]), int(match[3] or match[1])
            if not low <= best <= high or (name == "batch" and high == 0):
                raise InputError(
                    f"{raw.name} {item}: sizes must be in the order minimum:optimum:maximum, and a batch above 0"
                )
            if dimensions.setdefault(name, (low, best, high)) != (low, best, high):
                raise InputError(f"{raw.name} gives {name} two sizes\n  give one, or a range such as {name}=1:4:8")
        return dimensions

    def flag_texts(self, value: SizesByDimension) -> list[str]:
        return [f"{name}={text}" for name, text in self.key_value(value).items()]

    def key_value(self, value: SizesByDimension) -> dict[str, str]:
        texts = {}
        for name, sizes in value.items():
            if isinstance(sizes, str):
                texts[name] = sizes
            else:
                texts[name] = ":".join(map(str, sizes))
        return texts


class Plugins(ValueType[list["PluginRequest"]]):
    def read(self, raw: RawValue) -> list[PluginRequest]:
        from versus.models.request import PluginRequest
        from versus.targets.keys import exactness

        folder = raw.origin.folder
        # Libraries load in this order: those for all targets first, and those of one key as they are listed.
        pairs = sorted(raw.pairs(), key=lambda pair: exactness(pair[0]))
        if not raw.is_table:
            for text in raw.texts():
                # The path of a file that exists may hold a `=` of its own.
                if path_in(text, folder).exists():
                    pairs.append(("*", text))
                else:
                    target, _, library = text.rpartition("=")
                    pairs.append((target, library))
        return [
            PluginRequest(target=target or "*", path=str(path_in(library, folder)), from_flag=folder is None)
            for target, library in pairs
        ]

    def flag_texts(self, value: list[PluginRequest]) -> list[str]:
        texts = []
        for plugin in value:
            if plugin.target == "*":
                texts.append(plugin.path)
            else:
                texts.append(f"{plugin.target}={plugin.path}")
        return texts

    def key_value(self, value: list[PluginRequest]) -> dict[str, list[str]]:
        paths_by_target: dict[str, list[str]] = {}
        for plugin in value:
            paths_by_target.setdefault(plugin.target, []).append(plugin.path)
        return paths_by_target


class InputFiles(ValueType[list["InputSource"]]):
    def read(self, raw: RawValue) -> list[InputSource] | None:
        from versus.config.read.inputs import read_input_files

        return read_input_files(raw)

    def flag_texts(self, value: list[InputSource]) -> list[str]:
        texts = []
        for source in value:
            if not source.name:
                texts.append(source.path)
            elif "," in source.name:
                texts.append(f"'{source.name}':{source.path}")
            else:
                texts.append(f"{source.name}:{source.path}")
        return texts

    def key_value(self, value: list[InputSource]) -> object:
        paths_by_input: dict[str, list[str]] = {}
        for source in value:
            # A table has no place for a file without the name of an input.
            if not source.name:
                return self.flag_texts(value)
            paths_by_input.setdefault(source.name, []).append(source.path)
        return paths_by_input


class ScoreName(ValueType[str]):
    """The value of --score: `top1`, `top1:OUTPUT`, or `FILE.py:FUNCTION` with the path made absolute.

    An empty text cancels a score that was given earlier.
    """

    def read(self, raw: RawValue) -> str:
        from versus.models.request import TOP1, script_and_function

        text = raw.text().strip()
        if not text or text.partition(":")[0] == TOP1:
            return text.removesuffix(":")
        file, function = script_and_function(text)
        if not file.endswith(".py") or not function.isidentifier() or "\0" in file:
            forms = " or ".join(raw.origin.example(raw.option.key, form) for form in (TOP1, "eval.py:accuracy"))
            raise InputError(
                f"{raw.name} {text!r} is not a file and its function{suggest(text, [TOP1])}\n  write {forms}"
            )
        path = path_in(file, raw.origin.folder)
        if not path.is_file():
            raise InputError(f"{raw.name}: there is no script {path}\n  check the path")
        return f"{path}:{function}"
