"""Writes keys, values and comments as TOML, with any string safely quoted."""

import json
import re
from collections.abc import Iterable, Mapping

from versus.base.printable import on_one_line


def key(name: str) -> str:
    """A key as TOML text, in quotes if it needs them."""
    if re.fullmatch(r"[A-Za-z][A-Za-z0-9_-]*", name):
        return name
    return value(name)


def value(item: object) -> str:
    """A value as TOML text. Scalars are written as in JSON, except that TOML needs DEL escaped."""
    if isinstance(item, Mapping):
        entries = [f"{key(name)} = {value(member)}" for name, member in item.items()]
        return "{ " + ", ".join(entries) + " }"
    if isinstance(item, list):
        return f"[{', '.join(map(value, item))}]"
    return json.dumps(item, ensure_ascii=False).replace("\x7f", "\\u007f")


def comments(lines: Iterable[str]) -> str:
    """Each text as a comment on a line of its own. A line break in a text cannot end its comment."""
    return "".join(f"# {on_one_line(line)}\n" for line in lines)
