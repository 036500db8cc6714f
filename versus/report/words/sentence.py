"""A sentence, with the code by which scripts know it."""

from collections.abc import Iterable
from typing import NamedTuple


class Sentence(NamedTuple):
    code: str
    text: str
    heading: str = ""


def distinct(sentences: Iterable[Sentence]) -> list[Sentence]:
    return list(dict.fromkeys(sentences))
