"""Computes the layout of charts. Positions are percentages, so a chart fits any width with text of a fixed size."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from versus.judge.row import Row

Show = Callable[[float], str]
Point = tuple[float, float]
GLYPHS = "●■▲◆▼★"
_WIDEST_RATIO = 16


def limit_of(row: Row) -> float:
    """The ratio beyond which a row counts as a regression.

    That is set by the row's margin, or by the smallest absolute difference that matters, whichever is larger.
    """
    margin = row.margin or 0
    typical = row.figures.typical
    if typical and typical.baseline:
        margin = max(margin, row.metric.floor / typical.baseline)
    return row.metric.times_worse(row.metric.limit(margin))


@dataclass(frozen=True)
class RatioAxis:
    """A logarithmic axis of candidate ÷ baseline."""

    # The ends of the axis, as powers of two.
    low: float
    high: float

    @classmethod
    def around(cls, rows: Sequence[Row]) -> "RatioAxis":
        """An axis that fits the rows' ratios and limits. A wider interval runs off the edge, and loses its end cap."""
        exponents = []
        for row in rows:
            if row.figures.ratio:
                exponents += [math.log2(row.figures.ratio), math.log2(limit_of(row))]
        widest = math.log2(_WIDEST_RATIO)
        low = max(-widest, min([-1, *exponents]))
        high = min(widest, max([1, *exponents]))
        return cls(low - 0.35, high + 0.35)

    def at(self, ratio: float) -> float:
        """The position of a ratio on the axis, in percent of its width. A ratio beyond an end is put at that end."""
        exponent = math.log2(max(ratio, 1e-9))
        percent = (exponent - self.low) / (self.high - self.low) * 100
        return round(min(100, max(0, percent)), 1)

    def ticks(self) -> list[tuple[float, str]]:
        """The position and label of each tick: every power of two, or every second one on a long axis."""
        powers = list(range(math.ceil(self.low), math.floor(self.high) + 1))
        if self.high - self.low > 5:
            powers = [power for power in powers if power % 2 == 0]
        return [(self.at(2**power), f"{2**power:.2g}×") for power in powers]


@dataclass(frozen=True)
class ChartLine:
    label: str
    points: list[Point]


@dataclass(frozen=True)
class Chart:
    """A line chart that is ready to draw, with every position in percent of its area."""

    title: str
    x_title: str
    x_ticks: list[tuple[float, str]]
    y_ticks: list[tuple[float, str]]
    lines: list[ChartLine]
    marked: bool
    """Whether each point gets a symbol."""
    rule: float | None
    """The x position of a vertical line, if one is drawn."""


def steps_to(top: float) -> list[float]:
    """Round values for the ticks of an axis, from 0 to the first one that reaches `top`."""
    top = max(top, 1e-12)
    rough_step = top / 3
    unit = 10 ** math.floor(math.log10(rough_step))
    step = next(unit * factor for factor in (1, 2, 5, 10) if unit * factor >= rough_step)
    last_index = math.ceil(top / step - 1e-9)
    return [step * index for index in range(last_index + 1)]


def whole(value: float) -> str:
    """The label of a tick on an axis that counts things. A fraction gets no label."""
    if value != round(value):
        return ""
    return f"{value:,.0f}"


def chart(
    title: str,
    x_title: str,
    series: Mapping[str, Sequence[Point]],
    show_y: Show,
    *,
    categories: Sequence[str] = (),
    marked: bool = True,
    rule: float | None = None,
) -> Chart | None:
    """Lays out a line chart whose axes both start at zero, or returns None if there are no points.

    With `categories`, the x of a point is an index into them.
    """
    points: list[Point] = []
    for line in series.values():
        points += line
    if not points:
        return None
    largest_x = max(x for x, _ in points)
    y_steps = steps_to(max(y for _, y in points))
    right_edge = largest_x * 1.03 or 1

    def place_x(x: float) -> float:
        if categories:
            return round((x + 0.5) / len(categories) * 100, 1)
        return round(x / right_edge * 100, 1)

    def place_y(y: float) -> float:
        return round(100 - y / y_steps[-1] * 100, 1)

    if categories:
        x_ticks = [(place_x(index), category) for index, category in enumerate(categories)]
    else:
        x_ticks = [(place_x(x), whole(x)) for x in steps_to(largest_x) if x <= right_edge]
    y_ticks = [(place_y(y), show_y(y)) for y in y_steps]
    lines = []
    for label, line in series.items():
        lines.append(ChartLine(label, [(place_x(x), place_y(y)) for x, y in line]))
    if rule is not None:
        rule = place_x(rule)
    return Chart(title, x_title, x_ticks, y_ticks, lines, marked, rule)
