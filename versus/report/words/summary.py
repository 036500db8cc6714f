"""Chooses the sentences below the verdict, for the terminal and for the details of `report.md`."""

from versus.explain.analysis import Analysis
from versus.report.words.caveats import caveats
from versus.report.words.faults import details
from versus.report.words.findings import findings
from versus.report.words.inference import inference_findings
from versus.report.words.sentence import Names, Sentence
from versus.report.words.timing_caches import timing_cache_findings

_LONGEST_DETAIL = 400


def few(sentences: list[Sentence], most: int, others: str = "in report.html") -> list[Sentence]:
    """Keeps the first `most` sentences, cut to length. A last one counts the rest, and `others` says where they are."""
    shown = [sentence._replace(text=_cut(sentence.text)) for sentence in sentences[:most]]
    if len(sentences) > most:
        shown.append(Sentence("more", f"And {len(sentences) - most} more, {others}.", shown[-1].heading))
    return shown


def _cut(text: str) -> str:
    if len(text) <= _LONGEST_DETAIL:
        return text
    return f"{text[:_LONGEST_DETAIL]} …"


def major(sentences: list[Sentence]) -> list[Sentence]:
    return [sentence for sentence in sentences if not sentence.is_minor]


def standing_alone(analysis: Analysis, names: Names, most: int) -> list[Sentence]:
    """The sentences for the terminal and `report.md`, with up to `most` each of faults, details and run-time advice."""
    row_details = details(analysis, names)
    faults = [sentence for sentence in row_details if sentence.heading == "Fault"]
    others = [sentence for sentence in row_details if sentence.heading == "Detail"]
    running = major(inference_findings(analysis.inference, names))
    return [
        *few(faults, most),
        *findings(analysis, names, is_short=True),
        *few(timing_cache_findings(analysis, names), most),
        *few(others, most),
        *few(running, most),
        *major(caveats(analysis, names)),
    ]
