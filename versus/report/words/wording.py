"""Turns a note (a code and its facts) into English, from a table that has one wording for each code."""

from collections.abc import Callable, Mapping, Sequence
from string import Formatter
from typing import Any

from versus.base.note import Note
from versus.base.units import listing, show_seconds, show_share
from versus.config.metrics import Metric
from versus.report.words.sentence import Names

Wording = str | Callable[..., str]
"""A format string that is filled with a note's facts, or a function that takes the targets' names and those facts."""

_MOST_SUBJECTS = 3


def about(share: float) -> str:
    """Formats a fraction as a percentage with two significant digits."""
    return show_share(float(f"{share:.2g}"))


def subject(cases: list[str]) -> str:
    """Joins the names of cases into the subject of a sentence, shortening a long list."""
    return listing(cases, _MOST_SUBJECTS)


def for_number(number: int, singular: str, plural: str) -> str:
    """Picks the form of a word that agrees with a number."""
    if number == 1:
        return singular
    return plural


def all_of(number: int, noun: str) -> str:
    """The phrase for every one of some things: "the model", "both models" or "all 3 models"."""
    if number == 1:
        return f"the {noun}"
    if number == 2:
        return f"both {noun}s"
    return f"all {number} {noun}s"


def titles(metrics: Sequence[Metric]) -> str:
    """Lists the names of metrics, however many there are."""
    return listing([metric.title for metric in metrics], len(metrics))


def verb_ending(cases: list[str]) -> str:
    """The "s" that a verb takes when its subject is a single case."""
    return for_number(len(cases), "s", "")


def joined(separator: str, *parts: str | None) -> str:
    """Joins the parts that are not empty."""
    return separator.join(part for part in parts if part)


_FORMATS: dict[str, Callable[[Any], str]] = {
    "list": lambda items: listing(list(items)),
    "titles": titles,
    "subject": subject,
    "s": verb_ending,
    "is": lambda cases: for_number(len(cases), "is", "are"),
    "has": lambda cases: for_number(len(cases), "has", "have"),
    "on": lambda is_on: "on" if is_on else "off",
    "upper": lambda text: str(text).upper(),
    "share": show_share,
    "about": about,
    "seconds": show_seconds,
}


class _Formatter(Formatter):
    """A string formatter with the format specs of `_FORMATS`, and with `name` and `names`.

    Those two turn the ids of targets into display names. `name` prints the id of a target that has no name yet.
    """

    def __init__(self, names: Names) -> None:
        self._names = names

    def format_field(self, value: Any, format_spec: str) -> str:
        if format_spec == "name":
            return self._names.get(value, value)
        if format_spec == "names":
            return listing([self._names[target] for target in value])
        if format_spec in _FORMATS:
            return _FORMATS[format_spec](value)
        return format(value, format_spec)


def filled(template: str, names: Names, /, **facts: Any) -> str:
    """Fills a format string with facts. The string may use this module's format specs, as in `{cases:list}`."""
    return _Formatter(names).format(template, **facts)


def worded(note: Note, wordings: Mapping[str, Wording], names: Names) -> str:
    """The English for a note, from the entry of `wordings` for its code."""
    wording = wordings[note.code]
    if isinstance(wording, str):
        return filled(wording, names, **note.facts)
    return wording(names, **note.facts)
