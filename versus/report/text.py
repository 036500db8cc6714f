"""Keeps users' text as text, in each language that a report is written in."""

import re

from versus.printable import printable


def markdown(text: object) -> str:
    line = " ".join(printable(text).split())
    # An @ or a # before a name or number would notify a person or link to a ticket.
    return re.sub(
        r"(?<=[@#])(?=\w)|(?<=:)(?=//)|(?<=www)(?=\.)", "\u200b", re.sub(r"[\\`*_\[\]<>|&~$]", r"\\\g<0>", line)
    )


def fenced(text: object, language: str = "") -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", str(text)))])
    return f"{fence}{language}\n{printable(text)}\n{fence}"


def cell(value: object) -> object:
    """A spreadsheet would run a cell that starts like a formula."""
    if not isinstance(value, str):
        return value
    return ("'" if value.lstrip().startswith(("=", "+", "-", "@")) else "") + printable(value)
