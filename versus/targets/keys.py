"""Ranks target keys, such as `*`, `10` and `10.8`, which select versions in a review file.

Every table that is keyed by target follows this ranking, and never the order in the file.
"""

from collections.abc import Iterable

from versus.targets.target import VERSION_KEY, numbers

_FIRST_YEAR_OF_TAGS = 20
"""A key that starts with this number or a higher one, such as `22.12`, is an NGC tag and not a version."""


def _version_in(key: str) -> list[str] | None:
    """Splits a version prefix such as `rtx-1.7` into its product, if any, and its numbers. Other keys give None."""
    match = VERSION_KEY.fullmatch(key.lower())
    if not match or numbers(match[2]) >= (_FIRST_YEAR_OF_TAGS,):
        return None
    parts = [str(number) for number in numbers(match[2])]
    if match[1]:
        parts.insert(0, match[1])
    return parts


def is_a_version(key: str) -> bool:
    """Whether a key selects targets by product or version, and is neither `*` nor a name such as `22.12`."""
    return _version_in(key) is not None


def exactness(key: str | None) -> tuple[int, int, str]:
    """A sort key that orders the keys which select one target from the widest to the most exact, with no ties.

    First comes no key, then `*`, then version prefixes by how many numbers they have, and last the target's own names,
    such as `22.12` and `8.6#2`.
    """
    if key is None:
        return 0, 0, ""
    if key == "*":
        return 1, 0, key
    version = _version_in(key)
    if version is not None:
        return 2, len(version), key
    return 3, len(key), key


def most_exact(keys: Iterable[str]) -> str | None:
    """The most specific of several keys that select the same target, or None if there are no keys."""
    return max(keys, key=exactness, default=None)


def covers(wider: str, key: str) -> bool:
    """Whether the key `wider` means every target that `key` means, as `10` does for `10.8`."""
    start, version = _version_in(wider), _version_in(key)
    if start and version:
        return version[: len(start)] == start
    return wider in ("*", key) or key.startswith((f"{wider.removesuffix('.x')}.", f"{wider}-"))
