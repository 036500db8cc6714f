"""The first screen of a report: the questions that a reader brings, each with one short sentence and its details."""

from collections import defaultdict
from dataclasses import dataclass
from textwrap import shorten

from versus.base.units import listing
from versus.config.metrics import BUILD, INTERFACE
from versus.explain.analysis import Analysis
from versus.judge.case import JudgedCase
from versus.judge.evidence import ComparedInterface
from versus.report.words.answer import in_focus
from versus.report.words.caveats import caveats
from versus.report.words.certainty import how_sure_of_a_fault
from versus.report.words.faults import details
from versus.report.words.findings import findings
from versus.report.words.interface import aspects_compared
from versus.report.words.naming import once_a_model
from versus.report.words.rows import keeps_the_interface
from versus.report.words.sentence import Names, Sentence
from versus.report.words.summary import cut_to_length, major
from versus.report.words.timing_caches import timing_cache_findings
from versus.report.words.wording import titles

FIX = "What fixes it?"
_HOW_SURE = "How sure is it?"
_QUESTIONS = {
    "Since when?": ("Since",),
    "Which part is at fault?": ("Reduced",),
    "How long do builds take?": ("Build time", "Timing cache"),
    "What is wrong?": ("Fault",),
    "What is in doubt?": ("Detail",),
    "What would settle it?": ("To settle it",),
    _HOW_SURE: ("How sure",),
    "Why?": ("Why", "Where"),
    FIX: ("Fix", "Alternative"),
    "What is accepted?": ("No longer accepted", "Not yet accepted", "Accepted", "Not needed"),
    "Must our code change?": ("Client",),
    "What was not tested?": ("Not tested",),
    "What next?": ("Next",),
    "Anything else?": ("Note",),
}
"""Each question in its place on the page, with the headings of the sentences that answer it."""
_QUESTION_OF = {heading: question for question, headings in _QUESTIONS.items() for heading in headings}
_COMES_FIRST = ("may-be-right-by-chance", "cache-did-not-pass")
_COMES_LAST = ("batch-assumed", "same-engine", "cases-reused", "outputs-renamed")
"""Only the first sentence under a question is seen unfolded, so these codes go before the others, or after them."""
_LONGEST_ANSWER = 170


@dataclass(frozen=True, kw_only=True)
class Answer:
    """What the first screen says to one question."""

    question: str
    short: str
    details: list[str]
    """All else that there is to say on the question. It is empty if the short sentence says it all."""
    others: int = 0
    """How many of the details are about something else than the short sentence is, such as another model."""

    @property
    def link(self) -> str:
        """The words that unfold the details."""
        if self.others:
            return f"{self.others} more"
        return "details"


def first_screen(analysis: Analysis, names: Names) -> list[Answer]:
    """The answer to each question on which the run has something to say."""
    by_question: dict[str, list[Sentence]] = defaultdict(list)
    for sentence in sorted(_sentences(analysis, names), key=_rank):
        question = _QUESTION_OF[sentence.heading]
        if sentence.code == "may-be-right-by-chance":
            question = _HOW_SURE
        by_question[question].append(sentence)
    return [_answer(question, by_question[question]) for question in _QUESTIONS if question in by_question]


def _rank(sentence: Sentence) -> int:
    if sentence.code in _COMES_FIRST:
        return -1
    if sentence.code in _COMES_LAST:
        return 1
    return 0


def _answer(question: str, sentences: list[Sentence]) -> Answer:
    first = sentences[0]
    short = first.brief or first.text
    has_more = len(sentences) > 1 or len(first.text) > len(short)
    if len(short) > _LONGEST_ANSWER:
        short, has_more = shorten(short, _LONGEST_ANSWER, placeholder=" …"), True
    if not has_more:
        return Answer(question=question, short=short, details=[])
    # A text that opens with its own short form goes on from there.
    texts = [first.text.removeprefix(f"{short} "), *(sentence.text for sentence in sentences[1:])]
    return Answer(
        question=question, short=short, details=[text for text in texts if text != short], others=len(texts) - 1
    )


def _sentences(analysis: Analysis, names: Names) -> list[Sentence]:
    """All that the first screen has to say, folded or not."""
    row_details = details(analysis, names)
    faults = [sentence for sentence in row_details if sentence.code == "fault"]
    doubts = [sentence for sentence in row_details if sentence.code == "doubt"]
    lines = [
        *map(cut_to_length, faults + doubts),
        *findings(analysis, names, is_short=True),
        *once_a_model(analysis, names, lambda explained: how_sure_of_a_fault(explained.case, names)),
        *timing_cache_findings(analysis, names),
    ]
    headings = {sentence.heading for sentence in lines}
    if "Client" not in headings and not analysis.run.spec.verification:
        lines.append(_no_client_change(analysis))
    lines += _not_counted(analysis)
    if "Not tested" not in headings:
        lines.append(_nothing_left_out(analysis))
    if any(_is_worth_a_ticket(explained.case) for explained in analysis.worse()):
        lines.append(Sentence("send-a-ticket", "`versus ticket` packs this run as a bug report for NVIDIA.", "Next"))
    return lines + major(caveats(analysis, names))


def _is_worth_a_ticket(case: JudgedCase) -> bool:
    """Whether a case's fault is one for NVIDIA: it shows in an engine that versus had TensorRT build."""
    product = case.slot.environments[case.candidate_id].capabilities.product
    return product.makes_engines and not case.planned.loads_an_engine and not case.has_only_changed_interface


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
    text = f"No: the inputs and outputs keep their {aspects_compared(has_sizes_and_order)}."
    if len(unknown) == len({case.planned.model for case in cases}):
        text = "That is not known, since the inputs and outputs of the engines were not compared."
    elif unknown:
        text = f"No change was found, but the inputs and outputs of {listing(list(unknown))} were not compared."
    return Sentence("no-client-change", text, "Client")


def _nothing_left_out(analysis: Analysis) -> Sentence:
    """The sentence under "Not tested" for a run that has no particular gap to name."""
    text = "Other GPUs, settings and inputs than those in this report were not tested."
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
    left_out = []
    for row in headline_rows:
        if row.figures.pairs and row.metric not in counted and row.metric not in left_out:
            left_out.append(row.metric)
    if not left_out:
        return []
    text = f"The verdict leaves out {titles(left_out)}, which the run measured too."
    return [Sentence("not-counted", text, "Not tested")]
