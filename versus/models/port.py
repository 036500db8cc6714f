"""The record of one input or output of an engine."""

from versus.base.record import Record


class Port(Record):
    """An input or an output of an engine."""

    name: str
    is_input: bool
    dtype: str
    rank: int | None = None
    """The tensor's number of dimensions, or None if that is not known."""
    format: str = ""
    """The tensor's layout in memory. It is empty for a runtime that has only one layout."""
    sizes: list[int | None] | None = None
    """The tensor's shape, with None for each dynamic or unknown axis. The whole is None if the rank is unknown."""
    index: int | None = None
    """The tensor's binding index. It is None in older folders, which recorded neither indices nor shapes."""
