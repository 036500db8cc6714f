"""Chooses the sentences below the verdict in the short reports: the terminal, `report.md` and the top of the page."""

from collections import defaultdict

from versus.base.units import listing
from versus.config.metrics import BUILD, INTERFACE
from versus.explain.analysis import Analysis
from versus.judge.case import JudgedCase
from versus.judge.evidence import ComparedInterface
from versus.report.words.answer import in_focus
from versus.report.words.caveats import caveats
from versus.report.words.findings import details, findings
from versus.report.words.inference import inference_findings
from versus.report.words.interface import aspects_compared
from versus.report.words.rows import keeps_the_interface
from versus.report.words.sentence import Names, Sentence
from versus.report.words.timing_caches import timing_cache_findings

_LONGEST_DETAIL = 400
_MOST_FAULTS = 3
_LAST = ("Client", "GO rests on", "It rests on", "Not tested", "Note")
_LONG_HEADINGS = {
    "Fault": "What is wrong",
    "Detail": "In doubt",
    "Fix": "Fix, and its cost",
    "Client": "Client must change",
    "Note": "Notes",
}


def _few(sentences: list[Sentence], most: int, others: str = "in report.html") -> list[Sentence]:
    """Keeps the first `most` sentences, cut to length. A last one counts the rest, and `others` says where they are."""
    shown = [sentence._replace(text=_cut(sentence.text)) for sentence in sentences[:most]]
    if len(sentences) > most:
        shown.append(Sentence("more", f"And {len(sentences) - most} more, {others}.", shown[-1].heading))
    return shown


def _cut(text: str) -> str:
    if len(text) <= _LONGEST_DETAIL:
        return text
    return f"{text[:_LONGEST_DETAIL]} …"


def _major(sentences: list[Sentence]) -> list[Sentence]:
    return [sentence for sentence in sentences if not sentence.is_minor]


def standing_alone(analysis: Analysis, names: Names, most: int) -> list[Sentence]:
    """The sentences for the terminal and `report.md`, with up to `most` each of faults, details and run-time advice."""
    row_details = details(analysis, names)
    faults = [sentence for sentence in row_details if sentence.heading == "Fault"]
    others = [sentence for sentence in row_details if sentence.heading == "Detail"]
    running = _major(inference_findings(analysis.inference, names))
    return [
        *_few(faults, most),
        *findings(analysis, names, is_short=True),
        *_few(timing_cache_findings(analysis, names), most),
        *_few(others, most),
        *_few(running, most),
        *_major(caveats(analysis, names)),
    ]


def _rank(sentence: Sentence) -> int:
    """A sort key that moves sentences with the headings in `_LAST` to the end, and keeps the order of the rest."""
    if sentence.heading in _LAST:
        return _LAST.index(sentence.heading)
    return -1


def first_screen(analysis: Analysis, names: Names) -> dict[str, list[Sentence]]:
    """The sentences at the top of the HTML page, grouped by heading: what is wrong, the fix, what was not tested."""
    row_details = details(analysis, names)
    faults = [sentence for sentence in row_details if sentence.code == "fault"]
    doubts = [sentence for sentence in row_details if sentence.code == "doubt"]
    lines = [
        *_few(faults, _MOST_FAULTS, "below"),
        *_few(doubts, _MOST_FAULTS, "below"),
        *findings(analysis, names, is_short=True),
        *timing_cache_findings(analysis, names),
    ]
    headings = {sentence.heading for sentence in lines}
    if "Client" not in headings and not analysis.run.spec.verification:
        lines.append(_no_client_change(analysis))
    if "Not tested" not in headings:
        lines.append(_nothing_left_out(analysis))
    lines += _not_counted(analysis)
    lines += _major(caveats(analysis, names))
    groups: dict[str, list[Sentence]] = defaultdict(list)
    for sentence in sorted(lines, key=_rank):
        groups[_LONG_HEADINGS.get(sentence.heading, sentence.heading)].append(sentence)
    return groups


def _cases_in_focus(analysis: Analysis) -> list[JudgedCase]:
    """The cases of the recommended candidate, or of the last one if none is recommended."""
    cases: list[JudgedCase] = []
    for judgement in in_focus(analysis):
        cases += judgement.cases
    return cases


def _no_client_change(analysis: Analysis) -> Sentence:
    """Says that calling code needs no change, or for which models that is unknown, as no bindings were compared."""
    cases = _cases_in_focus(analysis)
    unknown: dict[str, None] = {}
    has_sizes_and_order = True
    for case in cases:
        row = case.row_of(INTERFACE)
        if not row or not keeps_the_interface(row):
            unknown[case.planned.model] = None
        elif isinstance(row.evidence, ComparedInterface) and not row.evidence.has_sizes_and_order:
            has_sizes_and_order = False
    text = f"Nothing: inputs and outputs keep their {aspects_compared(has_sizes_and_order)}."
    if len(unknown) == len({case.planned.model for case in cases}):
        text = "Not known: the names, types and formats of inputs and outputs were not compared."
    elif unknown:
        text = f"Nothing was found, but the interface of {listing(list(unknown))} was not compared."
    return Sentence("no-client-change", text, "Client")


def _nothing_left_out(analysis: Analysis) -> Sentence:
    """The sentence under "Not tested" for a run that has no particular gap to name."""
    text = "Other GPUs, settings and inputs than those on this page."
    if analysis.partial:
        text += " The run also stopped early."
    return Sentence("not-tested", text, "Not tested")


def _not_counted(analysis: Analysis) -> list[Sentence]:
    """Names the main metrics that were measured, but that --gate leaves out of the verdict."""
    headline_rows = []
    for case in _cases_in_focus(analysis):
        headline_rows += [row for row in case.rows if row.metric.is_headline]
    counted = {row.metric for row in headline_rows if row.gates or row.is_accepted}
    if analysis.choices:
        # Build time is what tuning is about, though it never gates there.
        counted.add(BUILD)
    titles = []
    for row in headline_rows:
        if row.figures.pairs and row.metric not in counted and row.metric.title not in titles:
            titles.append(row.metric.title)
    if not titles:
        return []
    text = f"Measured, but not counted toward the verdict: {listing(titles, len(titles))}."
    return [Sentence("not-counted", text, "Not tested")]
