"""Sentences on the evidence behind a GO (margins, shapes, streams, builds), and on the shapes that were not tested."""

from versus.base.limits import MOST_TOP_BYTES
from versus.base.units import count, listing, show_bytes, show_share
from versus.config.metrics import INTERFACE, OUTPUTS, Metric
from versus.explain.analysis import Analysis
from versus.judge.verdict_basis import Basis, margins_of
from versus.report.words.sentence import Names
from versus.report.words.wording import about, joined
from versus.store.sample import LeftOut

_MOST_CASES_NAMED, _MOST_SHAPES_NAMED = 3, 8
_WHY_LEFT_OUT = {
    LeftOut.TOO_LARGE: "too large to try",
    LeftOut.TOO_SLOW: "too slow to try",
    LeftOut.BASELINE_FAILS: "the baseline fails there",
    LeftOut.IMPOSSIBLE: "the model itself cannot run there",
    LeftOut.TELLS_NOTHING: "the outputs there tell nothing",
}


def rests_on(basis: Basis) -> str:
    """Says which margins, input shapes, streams and number of builds a GO rests on."""
    return joined(" ", _margins(basis.margins), _shapes(basis), _streams(basis), _builds(basis))


def gating_margins(analysis: Analysis) -> str:
    """Lists the margins of the metrics that decide the verdict, whatever their outcomes."""
    rows = []
    for explained in analysis.gating():
        rows += [row for row in explained.case.rows if row.gates and row.margin is not None]
    return _margins(margins_of(rows))


def _margins(margins: dict[Metric, list[float]]) -> str:
    phrases = []
    for metric, shares in margins.items():
        if metric is INTERFACE:
            phrases.append("no change of interface")
        elif shares:
            phrases.append(_margin(metric, shares))
    if not phrases:
        return ""
    return f"Margins: {', '.join(phrases)}."


def _margin(metric: Metric, margins: list[float]) -> str:
    """A metric's name and its margin, or the range of its margins if they differ among models."""
    show = about if metric is OUTPUTS else show_share
    labels = [show(margin) for margin in margins]
    return f"{metric.title} {_span(labels)}"


def _shapes(basis: Basis) -> str:
    """Says at which input shapes the outputs were compared, in less detail the more cases there are."""
    if not basis.swept:
        return "No outputs were compared."
    swept = {title: labels for title, labels in basis.swept.items() if labels}
    if not swept:
        return "Shapes: those of the inputs, and no others."
    if len(basis.swept) == 1:
        (labels,) = swept.values()
        return f"Shapes: those of the inputs, and {shapes_named(labels)}."
    if len(swept) <= _MOST_CASES_NAMED:
        phrases = [f"{len(labels)} more for {title} ({_span(labels)})" for title, labels in swept.items()]
        return f"Shapes: those of the inputs, and {listing(phrases)}."
    total = sum(map(len, swept.values()))
    return f"Shapes: those of the inputs, and {total} more over the profiles of {len(swept)} cases."


def _streams(basis: Basis) -> str:
    if not basis.streams:
        return ""
    return f"Streams: {listing(list(map(str, basis.streams)))} at once, only at the shapes of the inputs."


def _span(labels: list[str]) -> str:
    """The phrase "first to last", or just the first label if the two are equal."""
    first, last = labels[0], labels[-1]
    if first == last:
        return first
    return f"{first} to {last}"


def shapes_named(labels: list[str]) -> str:
    """Lists the labels of input shapes, with brackets around any label that has commas of its own."""
    bracketed = []
    for label in labels:
        if "," in label:
            bracketed.append(f"({label})")
        else:
            bracketed.append(label)
    return listing(bracketed, _MOST_SHAPES_NAMED)


def _builds(basis: Basis) -> str:
    """Says how often each case was built, and how likely that is to miss a crash that hits one build in five."""
    if basis.are_engine_files:
        return "Builds: these very engine files, and no other build."
    number = _span([str(basis.fewest_builds), str(basis.most_builds)])
    return (
        f"Builds: {number} a case; a crash in one build of five escapes {count(basis.fewest_builds, 'build')} "
        f"{basis.chance_to_miss:.0%} of the time."
    )


def top_not_run(names: Names, why: LeftOut) -> str:
    """Says why the maximum shape of a profile was not run, and how the user can get it tested."""
    problem = f"the top of the profile is {_WHY_LEFT_OUT[why]}, so nothing shows that the engine is right there"
    if why is LeftOut.TOO_SLOW:
        return f"{problem}: raise --sample-timeout, or lower the profile's maximum"
    return (
        f"{problem}: lower the maximum until inputs and outputs each take under {show_bytes(MOST_TOP_BYTES)}, "
        "and fit into any --memory-limit"
    )


def shapes_left_out(names: Names, case: str, why: LeftOut, labels: list[str]) -> str:
    return f"{case} at {shapes_named(labels)} ({_WHY_LEFT_OUT[why]})"
