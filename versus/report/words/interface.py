"""Phrases for how the bindings of two engines differ, and for what the code that calls the new engine must change."""

from versus.base.units import listing
from versus.judge.checks.interface import Aspect, differences
from versus.judge.evidence import ComparedInterface, PortPair
from versus.models.port import Port
from versus.report.words.sentence import Names
from versus.report.words.wording import joined

_MOST_CHANGES = 6


def describe(port: Port | None) -> str:
    """A binding's name, type, shape, format and index in one phrase, or "none" for a binding that is absent."""
    if port is None:
        return "none"
    parts = [port.dtype, _shape(port), port.format]
    if port.index is not None:
        parts.append(f"index {port.index}")
    return f"{port.name}: " + joined(", ", *parts)


def _shape(port: Port) -> str:
    """A binding's dimensions, with a question mark for a dynamic one; or its rank, if they were not recorded."""
    if port.sizes:
        return "×".join(map(_dimension, port.sizes))
    if port.rank is None:
        return ""
    return f"rank {port.rank}"


def _dimension(size: int | None) -> str:
    if size is None:
        return "?"
    return str(size)


def kind(change: PortPair) -> str:
    """The word "input" or "output", for a binding that changed."""
    if any(port and port.is_input for port in change):
        return "input"
    return "output"


def aspects_compared(has_sizes_and_order: bool) -> str:
    """Lists the properties of bindings that were compared. Older runs did not record sizes and order."""
    if has_sizes_and_order:
        return "names, types, sizes, formats and order"
    return "names, types, ranks and formats"


def nothing_changed(names: Names, interface: ComparedInterface) -> str:
    return f"same {aspects_compared(interface.has_sizes_and_order)}"


def what_changed(names: Names, interface: ComparedInterface) -> str:
    return listing([_what_changed(change) for change in interface.changes], _MOST_CHANGES)


def _what_changed(change: PortPair) -> str:
    old, new = change
    if old and new and differences(old, new) == [Aspect.INDEX]:
        return f"{kind(change)} {old.name} moves from index {old.index} to {new.index}"
    if old and new and differences(old, new) == [Aspect.SIZES]:
        return f"{kind(change)} {old.name} changes its size from {_shape(old)} to {_shape(new)}"
    return f"{kind(change)} {describe(old)} → {describe(new)}"


def to_do(changes: list[PortPair]) -> str:
    """The end of the sentence "The client must …", for the bindings that changed."""
    return listing([_to_do(change) for change in changes], _MOST_CHANGES)


def _to_do(change: PortPair) -> str:
    old, new = change
    if kind(change) == "input":
        verb, doing = "feed", "feeding"
    else:
        verb, doing = "read", "reading"
    if old is None:
        return f"also {verb} {describe(new)}"
    if new is None:
        return f"stop {doing} {old.name}"
    ways = {
        Aspect.NAME: f"under the name {new.name}",
        Aspect.TYPE: f"as {new.dtype}, not {old.dtype}",
        Aspect.RANK: f"with rank {new.rank}, not {old.rank}",
        Aspect.SIZES: f"with the size {_shape(new)}, not {_shape(old)}",
        Aspect.FORMAT: f"in the format {new.format}, not {old.format}",
        Aspect.INDEX: f"by name or at index {new.index}, not {old.index}",
    }
    return f"{verb} {old.name} {', '.join(ways[aspect] for aspect in differences(old, new))}"
