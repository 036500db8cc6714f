"""Chooses the sentences below the verdict, for the terminal and for the details of `report.md`."""

from versus.explain.analysis import Analysis
from versus.report.words.caveats import caveats
from versus.report.words.faults import details
from versus.report.words.findings import findings
from versus.report.words.inference import inference_findings
from versus.report.words.sentence import Names, Sentence
from versus.report.words.timing_caches import timing_cache_findings

_LONGEST_DETAIL = 400


def _few(sentences: list[Sentence], most: int) -> list[Sentence]:
    """Keeps the first `most` sentences, cut to length. A last one counts the rest."""
    shown = [cut_to_length(sentence) for sentence in sentences[:most]]
    if len(sentences) > most:
        shown.append(Sentence("more", f"And {len(sentences) - most} more, in report.html.", shown[-1].heading))
    return shown


def cut_to_length(sentence: Sentence) -> Sentence:
    if len(sentence.text) <= _LONGEST_DETAIL:
        return sentence
    return sentence._replace(text=f"{sentence.text[:_LONGEST_DETAIL]} …")


def major(sentences: list[Sentence]) -> list[Sentence]:
    return [sentence for sentence in sentences if not sentence.is_minor]


def standing_alone(analysis: Analysis, names: Names, most: int) -> list[Sentence]:
    """The sentences for the terminal and `report.md`, with up to `most` each of faults, details and run-time advice."""
    row_details = details(analysis, names)
    faults = [sentence for sentence in row_details if sentence.heading == "Fault"]
    others = [sentence for sentence in row_details if sentence.heading == "Detail"]
    running = major(inference_findings(analysis.inference, names))
    return [
        *_few(faults, most),
        *findings(analysis, names, is_short=True),
        *_few(timing_cache_findings(analysis, names), most),
        *_few(others, most),
        *_few(running, most),
        *major(caveats(analysis, names)),
    ]
