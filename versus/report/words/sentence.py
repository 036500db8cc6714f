"""A sentence, with the code by which scripts know it."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

Names = Mapping[str, str]
"""What each target is called, by its id."""


class Sentence(NamedTuple):
    code: str
    text: str
    heading: str = ""
    is_minor: bool = False
    """Whether it is left out where room is short, as in the terminal."""


def distinct(sentences: Iterable[Sentence]) -> list[Sentence]:
    return list(dict.fromkeys(sentences))


def capitalized(text: str) -> str:
    return text[:1].upper() + text[1:]
