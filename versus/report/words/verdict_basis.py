"""Sentences on the evidence behind a GO (margins, shapes, streams, builds), and on the shapes that were not tested."""

from versus.base.limits import MOST_TOP_BYTES
from versus.base.units import count, listing, show_bytes, show_share
from versus.config.metrics import INTERFACE, OUTPUTS, Metric
from versus.explain.analysis import Analysis
from versus.judge.verdict_basis import Basis, margins_of
from versus.report.words.sentence import Names, Sentence
from versus.report.words.wording import about, joined
from versus.store.sample import LeftOut

_MOST_CASES_NAMED, _MOST_SHAPES_NAMED = 3, 8
_AT_THE_INPUTS = "Outputs were compared at the shapes of the inputs"
_WHY_LEFT_OUT = {
    LeftOut.TOO_LARGE: "too large to try",
    LeftOut.TOO_SLOW: "too slow to try",
    LeftOut.BASELINE_FAILS: "the baseline fails there",
    LeftOut.IMPOSSIBLE: "the model itself cannot run there",
    LeftOut.TELLS_NOTHING: "the outputs there tell nothing",
}


def rests_on(basis: Basis) -> Sentence:
    """Says which number of builds, input shapes, streams and margins a GO rests on."""
    text = joined(" ", _builds(basis), _shapes(basis), _streams(basis), _margins(basis.margins))
    brief = f"The verdict rests on {_builds_of_each(basis)}, so a rare crash may have gone unseen."
    if basis.are_engine_files:
        brief = "The check ran the very files that you will deploy."
    return Sentence("rests-on", text, "How sure", brief=brief)


def gating_margins(analysis: Analysis) -> str:
    """Lists the margins of the metrics that decide the verdict, whatever their outcomes."""
    rows = []
    for explained in analysis.gating():
        rows += [row for row in explained.case.rows if row.gates and row.margin is not None]
    return _margins(margins_of(rows))


def _margins(margins: dict[Metric, list[float]]) -> str:
    phrases = []
    for metric, shares in margins.items():
        if shares and metric is not INTERFACE:
            phrases.append(_margin(metric, shares))
    sentences = []
    if phrases:
        sentences.append(f"The candidate may be worse by {listing(phrases, len(phrases))}.")
    if INTERFACE in margins:
        sentences.append("Its interface must not change.")
    return " ".join(sentences)


def _margin(metric: Metric, margins: list[float]) -> str:
    """A metric's name and its margin, or the range of its margins if they differ among models."""
    show = about if metric is OUTPUTS else show_share
    labels = [show(margin) for margin in margins]
    return f"{_span(labels)} in {metric.title}"


def _shapes(basis: Basis) -> str:
    """Says at which input shapes the outputs were compared, in less detail the more cases there are."""
    if not basis.swept:
        return "No outputs were compared."
    swept = {title: labels for title, labels in basis.swept.items() if labels}
    if not swept:
        return f"{_AT_THE_INPUTS}, and at no others."
    if len(basis.swept) == 1:
        (labels,) = swept.values()
        return f"{_AT_THE_INPUTS}, and at {shapes_named(labels)}."
    if len(swept) <= _MOST_CASES_NAMED:
        phrases = [f"{len(labels)} more for {title} ({_span(labels)})" for title, labels in swept.items()]
        return f"{_AT_THE_INPUTS}, and at {listing(phrases)}."
    total = sum(map(len, swept.values()))
    return f"{_AT_THE_INPUTS}, and at {total} more over the profiles of {len(swept)} cases."


def _streams(basis: Basis) -> str:
    if not basis.streams:
        return ""
    numbers = listing(list(map(str, basis.streams)))
    return f"Engines also ran on {numbers} streams at once, at the shapes of the inputs only."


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


def _builds_of_each(basis: Basis) -> str:
    if basis.fewest_builds == basis.most_builds:
        return f"{count(basis.most_builds, 'build')} of each case"
    return f"{basis.fewest_builds} to {basis.most_builds} builds of each case"


def _builds(basis: Basis) -> str:
    """Says how often each case was built, and how likely that is to miss a crash that hits one build in five."""
    if basis.are_engine_files:
        return "The verdict holds for these very engine files, and for no other build."
    return (
        f"The verdict rests on {_builds_of_each(basis)}. "
        f"A crash that hits one build in five would go unseen {basis.chance_to_miss:.0%} of the time."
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
