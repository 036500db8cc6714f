"""Reads and writes the values of builder settings. Layer precisions and I/O formats are in `data_types.py`."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from typing import TYPE_CHECKING

from versus.base.errors import InputError, raise_all, suggest
from versus.base.units import MIB, exact_size, parse_size
from versus.config.cache_kinds import OWN_CACHE, SHARED_CACHE
from versus.config.read.paths import path_in
from versus.config.values.data_types import OTHER_NAMES
from versus.config.values.value_type import ValueType

if TYPE_CHECKING:
    from versus.config.read.raw_value import RawValue
    from versus.config.spec import Variation

Switches = dict[str, bool]
"""Whether each member of a TensorRT enum, such as a tactic source, is turned on, by the member's name."""
PRECISIONS = ("fp32", "fp16", "bf16", "int8", "fp8", "int4", "best")


def signed(switches: Switches) -> str:
    """Formats switches in trtexec's syntax, as in `+CUDNN,-CUBLAS`."""
    items = []
    for name, on in switches.items():
        sign = "+" if on else "-"
        items.append(sign + name)
    return ",".join(items)


def letters_and_digits(name: str) -> str:
    """The name in lower case without punctuation, so that `CUBLAS_LT` and `cublasLt` compare equal."""
    return re.sub(r"[^a-z0-9]", "", name.lower())


class Precisions(ValueType[list[str]]):
    """A list of precisions to try, such as `fp32,fp16+int8`."""

    is_sweep = True

    def read(self, raw: RawValue) -> list[str]:
        precisions = []
        for item in raw.items():
            typed = item.lower().removeprefix("builderflag.").lstrip("-").removeprefix("k")
            parts = OTHER_NAMES.get(typed, typed).split("+")
            if not set(parts) <= set(PRECISIONS):
                tf32 = f"{raw.origin.example('tf32', True)} and {raw.origin.example('tf32', False)}"
                raise InputError(
                    f"{raw.name} {item!r} is not known{suggest(typed, PRECISIONS)}\n"
                    f"  use {', '.join(PRECISIONS)}, or several joined with +; TF32 has {tf32}"
                )
            precisions.append("+".join(sorted(set(parts))))
        return list(dict.fromkeys(precisions))

    def flag_texts(self, value: list[str]) -> list[str]:
        return [",".join(value)]


def _known_spellings(kind: str) -> dict[str, str]:
    """The API's name for each switch of a kind, by the letters and digits of that name and of trtexec's."""
    from versus.targets import capabilities

    rows = [row for row in capabilities.table() if row.kind == kind]
    spellings = {letters_and_digits(row.trtexec): row.name for row in rows if row.trtexec[:1].isalpha()}
    return spellings | {letters_and_digits(row.name): row.name for row in rows}


def _switch_name(item: str, spellings: Mapping[str, str]) -> str:
    """The API's name for an item such as `-cublasLt` or `+TacticSource::kCUDNN`. An unknown name is put in capitals."""
    typed = re.split(r"\.|::", item.lstrip("+-–\u2014− "))[-1]
    plain = letters_and_digits(typed)
    for spelling in (plain, plain.removeprefix("k")):
        if spelling in spellings:
            return spellings[spelling]
    return typed.removeprefix("k").upper()


class SwitchSets(ValueType[list[Switches]]):
    """Sets of enum members to turn on or off, such as `+CUDNN,-CUBLAS`, with one set for each use of the flag.

    A name may be spelt as in Python, in C++ or in trtexec.
    """

    is_sweep = True

    def read(self, raw: RawValue) -> list[Switches]:
        from versus.worker.trt_settings import PRECISION_FLAGS

        spellings = _known_spellings(raw.option.name)
        variants, problems = [], []
        for text in raw.texts():
            chosen: Switches = {}
            for item in map(str.strip, text.split(",")):
                if item.lower() == "default":
                    continue
                on = not item.startswith(("-", "–", "\u2014", "−"))
                name = _switch_name(item, spellings)
                if not name:
                    problems.append(f"{raw.name} {text!r} lacks a name\n  write, for example: +NAME,-OTHER")
                elif name in PRECISION_FLAGS:
                    instead = raw.origin.example("precision", name.lower())
                    problems.append(f"{raw.name} {item} sets the precision\n  use {instead}")
                elif chosen.setdefault(name, on) != on:
                    fix = f"give {raw.name} twice"
                    if raw.origin.where:
                        fix = "give a list of two"
                    problems.append(f"{raw.name} {text} turns {name} both on and off\n  to try both, {fix}")
            variants.append(chosen)
        raise_all(problems)
        return variants

    def flag_texts(self, value: list[Switches]) -> list[str]:
        return [signed(switches) or "default" for switches in value]


class EnumMembers(ValueType[list[str | None]]):
    """A list of members of a TensorRT enum to try, by their names in the API. None is the release's default."""

    is_sweep = True
    text_of_none = "default"

    def __init__(self, words: Mapping[str, str], usual: str) -> None:
        """`words` has trtexec's word for each member, and `usual` is trtexec's word for the release's default."""
        self._words, self._usual = words, usual

    def read(self, raw: RawValue) -> list[str | None]:
        members: dict[str, str | None] = {"default": None, letters_and_digits(self._usual): None}
        for member, word in self._words.items():
            members[letters_and_digits(member)] = members[letters_and_digits(word)] = member
        words = [*self._words.values(), self._usual]
        chosen = []
        for item in raw.items():
            if letters_and_digits(item) not in members:
                raise InputError(f"{raw.name} {item!r} is not known{suggest(item, words)}\n  use {', '.join(words)}")
            chosen.append(members[letters_and_digits(item)])
        return list(dict.fromkeys(chosen))

    def flag_texts(self, value: list[str | None]) -> list[str]:
        words = []
        for member in value:
            if member:
                words.append(self._words[member])
            else:
                words.append("default")
        return [",".join(words)]


_CACHE_WORDS: dict[str, bool | str] = {"cold": False, OWN_CACHE: True, SHARED_CACHE: SHARED_CACHE}


class TimingCaches(ValueType[list[bool | str]]):
    """A list of timing caches to try, with at most one that is warm.

    False is a cold cache, and True a warm one of the build's own. A text is `shared`, or the absolute path of a file.
    """

    is_sweep = True
    example = "cold,warm"

    def read(self, raw: RawValue) -> list[bool | str]:
        caches: list[bool | str] = []
        for text in raw.texts():
            caches += [self._cache(item, raw) for item in self._items(text)]
        caches = list(dict.fromkeys(caches))
        if len([cache for cache in caches if cache]) > 1:
            raise InputError(
                f"{raw.name} takes one of warm, shared and a file, beside cold\n  try them in separate runs"
            )
        return caches

    @staticmethod
    def _items(text: str) -> list[str]:
        """Splits a text at the commas beside its words. Any other comma is part of a file's name."""
        items: list[str] = []
        for piece in text.split(","):
            if piece.strip().lower() in _CACHE_WORDS:
                items.append(piece.strip().lower())
            elif items and items[-1] not in _CACHE_WORDS:
                items[-1] += f",{piece}"
            else:
                items.append(piece.lstrip())
        return items

    @staticmethod
    def _cache(item: str, raw: RawValue) -> bool | str:
        if item in _CACHE_WORDS:
            return _CACHE_WORDS[item]
        path = path_in(item, raw.origin.folder)
        if re.fullmatch(r"\w*", item) and not os.path.isfile(path):
            raise InputError(
                f"{raw.name} cannot be {item!r}{suggest(item, list(_CACHE_WORDS))}\n"
                "  give cold, warm, shared or the path of a timing cache, or cold beside one of those, as in cold,warm"
            )
        return str(path)

    def flag_texts(self, value: list[bool | str]) -> list[str]:
        words = {cache: word for word, cache in _CACHE_WORDS.items()}
        return [",".join(words.get(cache, str(cache)) for cache in value)]


class WorkspaceSize(ValueType[int]):
    """The builder's workspace limit in bytes. None, written as `native`, keeps the release's default."""

    text_of_none = "native"

    def read(self, raw: RawValue) -> int | None:
        if raw.text().strip().lower() == "native":
            return None
        size = parse_size(raw.text(), raw.name)
        if size < MIB:
            raise InputError(f"{raw.name} {raw.text()} leaves the builder no room\n  give 1MiB or more, or `native`")
        return size

    def flag_texts(self, value: int) -> list[str]:
        return [exact_size(value)]


class GpuGeneration(ValueType[int]):
    """A compute capability, as 75 for 7.5."""

    def read(self, raw: RawValue) -> int:
        match = re.fullmatch(r"(?:k?sm_?)?([0-9]{1,2})\.?([0-9])", raw.text().strip().lower())
        if not match:
            raise InputError(f"{raw.name} {raw.text()!r} cannot be read\n  write one, such as 7.5 or 75")
        return int(match[1] + match[2])


class Variations(ValueType[dict[str, "Variation"]]):
    """The candidates that --vs adds, by their names."""

    def read(self, raw: RawValue) -> dict[str, Variation]:
        from versus.config.read.variations import read_variations

        return read_variations(raw)

    def flag_texts(self, value: dict[str, Variation]) -> list[str]:
        from versus.config.write import variation_text

        return [variation_text(variation) for variation in value.values()]
