"""Reads and writes the common kinds of option value: switches, texts, numbers, percentages, durations and paths."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from versus.base.errors import InputError
from versus.base.units import exact_duration, exact_share, parse_duration, parse_share
from versus.config.read.paths import path_in
from versus.config.values.value_type import ValueType

if TYPE_CHECKING:
    from versus.config.read.raw_value import RawValue


class OnOrOff(ValueType[bool]):
    example = True

    def read(self, raw: RawValue) -> bool:
        return raw.converted_to(bool)

    def flag_texts(self, value: bool) -> list[str]:
        return [str(value).lower()]

    def key_value(self, value: bool) -> bool:
        return value


class Text(ValueType[str]):
    text_of_none = ""

    def read(self, raw: RawValue) -> str:
        return raw.text()


class Texts(ValueType[list[str]]):
    def read(self, raw: RawValue) -> list[str]:
        return raw.texts()

    def flag_texts(self, value: list[str]) -> list[str]:
        return value

    def key_value(self, value: list[str]) -> list[str]:
        return value


class WholeNumber(ValueType[int]):
    example = 3

    def __init__(self, lowest: int = 1, highest: int = 999_999_999, why: str = "") -> None:
        """`why` explains the limits to a user who gives a number outside them."""
        self.lowest, self.highest, self._why = lowest, highest, why

    def read(self, raw: RawValue) -> int:
        return self.within_limits(raw, str(raw.converted_to(int)), example=100)

    def within_limits(self, raw: RawValue, text: str, example: object) -> int:
        """Parses an integer, and raises InputError, showing `example`, if it is outside the limits."""
        if not re.fullmatch(r"[0-9]{1,18}", text) or not self.lowest <= int(text) <= self.highest:
            limits = f"from {self.lowest} to {self.highest}"
            if self._why:
                limits += f" ({self._why})"
            raise InputError(
                f"{raw.name} {text!r} is not a whole number {limits}\n"
                f"  write, for example: {raw.origin.example(raw.option.key, example)}"
            )
        return int(text)

    def key_value(self, value: int) -> int:
        return value


class NumberList(ValueType[list[int]]):
    """A list of integers to try, such as `0,3,5`. Repeats are dropped."""

    is_sweep = True

    def __init__(self, lowest: int, highest: int, why: str = "") -> None:
        self._number = WholeNumber(lowest, highest, why)

    def read(self, raw: RawValue) -> list[int]:
        numbers = [self._number.within_limits(raw, item, example=[1, 3]) for item in raw.items()]
        return list(dict.fromkeys(numbers))

    def flag_texts(self, value: list[int]) -> list[str]:
        return [",".join(map(str, value))]

    def key_value(self, value: list[int]) -> int | list[int]:
        if len(value) == 1:
            return value[0]
        return value


class Share(ValueType[float]):
    """A fraction, written as `1%` or `0.01`."""

    def read(self, raw: RawValue) -> float:
        return parse_share(raw.text(), raw.name)

    def flag_texts(self, value: float) -> list[str]:
        return [exact_share(value)]


class Duration(ValueType[float]):
    """A time in seconds, above zero."""

    def read(self, raw: RawValue) -> float | None:
        seconds = parse_duration(raw.text(), raw.name)
        if not seconds:
            raise InputError(f"{raw.name} {raw.text()} leaves no time\n  give more, or leave it out")
        return seconds

    def flag_texts(self, value: float) -> list[str]:
        return [exact_duration(value)]


class Pause(Duration):
    """A time in seconds that may be zero. It needs its unit, since trtexec's bare number counts milliseconds."""

    def read(self, raw: RawValue) -> float | None:
        if not raw.text():
            return None
        return parse_duration(raw.text(), raw.name, bare_seconds=False)


class AbsolutePath(ValueType[str]):
    def read(self, raw: RawValue) -> str | None:
        if not raw.text():
            return None
        return str(path_in(raw.text(), raw.origin.folder))


class PathAsTyped(AbsolutePath):
    """A path that stays as it was typed after a flag. In a review file, it is relative to the file."""

    def read(self, raw: RawValue) -> str | None:
        if raw.origin.folder:
            return super().read(raw)
        return raw.text() or None
