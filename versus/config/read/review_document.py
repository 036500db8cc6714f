"""Parses the TOML of a review file, and explains a syntax error or a format that this release cannot read."""

import re
import sys
import unicodedata
from decimal import Decimal
from pathlib import Path

from versus.base.errors import InputError
from versus.config.read.lists import read_text
from versus.config.read.raw_value import Table, shown
from versus.models.request import without_token

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

FORMAT = 1
_LONGEST_SHOWN = 120
_USUAL_FIX = "correct or delete it; words and paths go in straight quotes, and backslashes in 'single quotes'"


def read_document(path: Path) -> Table:
    """Parses a review file's TOML, and checks that this release can read its format."""
    try:
        text = read_text(path)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}\n  check its name and permissions") from None
    try:
        # As a float, the version 10.10 would be 10.1.
        document = tomllib.loads(text, parse_float=Decimal)
    except (ValueError, RecursionError, ArithmeticError) as error:
        raise InputError(f"{path} is not valid TOML: {error}\n  {_where_it_stops(text, error)}") from None
    version = document.get("format", FORMAT)
    if version != FORMAT:
        fix = f"write format = {FORMAT}"
        if isinstance(version, int) and version > FORMAT:
            fix = "upgrade versus"
        raise InputError(f"{path} has format {shown(version)}, and this versus reads format {FORMAT}\n  {fix}")
    return document


def _where_it_stops(text: str, error: Exception) -> str:
    """Advice for a TOML syntax error. It quotes the line, and names the character, which may look like another."""
    place = re.search(r"at line (\d+), column (\d+)\)$", str(error))
    if not place:
        return "check that every quote and bracket is closed"
    line, column = text.split("\n")[int(place[1]) - 1], int(place[2]) - 1
    character = line[column : column + 1]
    culprit = "the end"
    if character:
        culprit = f"{character!r} ({unicodedata.name(character, 'a control character').lower()})"
    fix = _USUAL_FIX
    if re.search(r"overwrite|twice|Duplicate", str(error)):
        fix = "its key is given twice in one table; keep one, or start a new table with [[model]]"
    elif "key part" in str(error) and line[:column].rstrip().endswith(("{", ",")) and character in ("", "}"):
        fix = "a table in curly brackets stays on one line, and has no comma after its last key"
    elif line[column:].startswith(("True", "False")):
        fix = "write true and false in small letters"
    return f"it stops at {culprit} in this line: {without_token(line).strip()[:_LONGEST_SHOWN]}\n  {fix}"
