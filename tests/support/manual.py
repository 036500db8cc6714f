"""Reads the manual's pages, and keeps account of which test runs which of their blocks of code."""

import re
import shlex
from typing import NamedTuple

import pytest

from tests.support.command_line import ROOT

MANUAL = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
PAGES = [*MANUAL, ROOT / "CONTRIBUTING.md", ROOT / "reports/README.md"]
_HEADING_OR_BLOCK = re.compile(r"^#+ ([^\n]*)|^ *```(\w*)\n(.*?)^ *```", re.MULTILINE | re.DOTALL)


class Place(NamedTuple):
    """Where blocks of code stand in the manual, and their language."""

    page: str
    heading: str
    language: str


class Block(NamedTuple):
    place: Place
    text: str


TESTED: set[Place] = set()
"""The places whose blocks some test has taken. It fills as the test files are imported."""


def text_of(name):
    return (ROOT / "docs" / name).read_text()


def blocks_of(page):
    heading, blocks = "", []
    for match in _HEADING_OR_BLOCK.finditer(page.read_text()):
        if match[1]:
            heading = match[1]
        else:
            blocks.append(Block(Place(page.name, heading, match[2]), match[3]))
    return blocks


def runs(page, heading, language="shell", name="block"):
    """Runs a test once for each block in this language under this heading, with its text as the argument `name`."""
    place = Place(page, heading, language)
    TESTED.add(place)
    (path,) = (path for path in MANUAL if path.name == page)
    texts = [block.text for block in blocks_of(path) if block.place == place]
    return pytest.mark.parametrize(name, texts, ids=[page] * len(texts))


def needs_nothing(block):
    """Whether the block is `versus` commands that run as they stand on any machine, with the output of each if any."""
    if block.place.language == "sh":
        return all(line.startswith("versus ") for line in block.text.splitlines())
    if block.place.language == "console":
        prompts = re.findall(r"^\$ (\S+)", block.text, re.MULTILINE)
        return set(prompts) == {"versus"} and all(shown for _, shown in commands(block.text))
    return False


def commands(text):
    """The arguments of each `versus` command of a block, with the lines that are shown under it."""
    for part in re.split(r"^(?:\$ )?(?=versus )", text.replace("\\\n", ""), flags=re.MULTILINE)[1:]:
        command, *shown = part.splitlines()
        yield shlex.split(command)[1:], [line for line in shown if line.strip()]


def lasting(line):
    """What is the same on every machine: nothing from the first timing on, and not whether that counts as improved."""
    line = re.split(r"[\d.]+ [µm]?s\b|…", " ".join(line.split()))[0]
    return line.replace("1 improved", "1 fine").strip()


def assert_prints(said, shown, as_compared=lasting):
    """A command's output has the lines that the manual shows of it, in their order."""
    printed = map(as_compared, said.splitlines())
    for wanted in filter(None, map(as_compared, shown)):
        assert any(line.startswith(wanted) for line in printed), f"{wanted}\nis not in its place in:\n{said}"


def table(name, first_heading):
    """The rows of a table, as lists of cells."""
    rows = re.search(rf"^\| {re.escape(first_heading)} \|.*\n.*\n((?:\|.*\n)+)", text_of(name), re.MULTILINE)[1]
    return [[cell.strip() for cell in row.split("|")[1:-1]] for row in rows.splitlines()]


def quoted(text):
    return re.findall(r"`([^`]+)`", text)
