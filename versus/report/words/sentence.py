"""The sentences of a report, and the names by which they call targets."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

Names = Mapping[str, str]
"""The display name of each target, keyed by its id. The name of its release is under `release_key(id)`."""


class Sentence(NamedTuple):
    """One statement of a report, with a stable code by which scripts recognize it."""

    code: str
    text: str
    heading: str = ""
    is_minor: bool = False
    """Whether the sentence is left out where room is short, as in the terminal."""
    brief: str = ""
    """A short form for the first screen, which folds the whole text below it. Empty if there is none."""

    def after(self, opening: str, brief_opening: str | None = None) -> "Sentence":
        """The sentence with some words before it, such as the name of its case. The short form may get other words."""
        if not self.brief:
            return self._replace(text=opening + self.text)
        return self._replace(text=opening + self.text, brief=(brief_opening or opening) + self.brief)


def release_key(target: str) -> str:
    """The key under which `Names` holds the name of a target's release."""
    return f"release of {target}"


def release(names: Names, target: str) -> str:
    """The name of a target's release, without the settings that --vs varies. The id stands in for a missing name."""
    return names.get(release_key(target), target.partition(" with ")[0])


def on(names: Names, target: str) -> str:
    """The phrase "on 8.6" for a release, or "with fp16" for a side that --vs names by its settings."""
    name = names[target]
    if release(names, target) in name:
        return f"on {name}"
    return f"with {name}"


def distinct(sentences: Iterable[Sentence]) -> list[Sentence]:
    """The sentences in their order, without repeats."""
    return list(dict.fromkeys(sentences))


def capitalized(text: str) -> str:
    return text[:1].upper() + text[1:]
