"""The sentences on what is wrong with a case, or in doubt: its error message, or how its outputs differ."""

from collections import defaultdict

from versus.base.outcome import Outcome
from versus.base.units import listing
from versus.explain.analysis import Analysis
from versus.judge.case import JudgedCase
from versus.judge.row import Row
from versus.report.words import naming, outputs, rows
from versus.report.words.answer import in_focus
from versus.report.words.row_choice import lead_rows
from versus.report.words.sentence import Names, Sentence
from versus.store.sample import Status

_ENDINGS = {
    Status.PARSE_ERROR: "cannot be parsed",
    Status.BUILD_ERROR: "fails to build",
    Status.LOAD_ERROR: "gives an engine that does not load",
    Status.INFER_ERROR: "gives an engine that fails to run",
    Status.CRASH: "crashes",
    Status.OUT_OF_MEMORY: "runs out of memory",
    Status.TIMEOUT: "does not end in time",
}


def _in_brief(row: Row, name: str) -> str:
    """A short sentence on the fault in a row, about the case called `name`. Empty if the fault has no short form."""
    if rows.is_only_wrong_on_both_sides(row):
        row = row.shared_faults[0]
    where = ""
    if row.shape:
        where = f" at {row.shape.label}"
    if row.outputs and (fault := outputs.in_brief(row.outputs)):
        return f"The output {row.outputs.outputs[0].name} of {name} {fault}{where}."
    if row.failure and row.failure.status is Status.GPU_REJECTED:
        return f"The release does not support this GPU, so it cannot run {name}."
    if row.failure and row.failure.status in _ENDINGS:
        if row.outcome is Outcome.BOTH_FAILING:
            return f"{name} fails on both sides{where}: {row.failure.error}"
        return f"{name} {_ENDINGS[row.failure.status]}{where}: {row.failure.error}"
    return ""


def _kind_of_detail(case: JudgedCase, row: Row) -> str:
    """Classifies a row of results as a "fault", as a "doubt" that holds up a GO, or as a mere "detail"."""
    if row.is_a_fault or row.is_wrong_on_both_sides:
        return "fault"
    if not row.allows_go(case.rules):
        return "doubt"
    return "detail"


def _has_a_detail(row: Row) -> bool:
    """Whether a row has an error or a note that the reader of a short report needs."""
    if rows.is_under_floor(row) or rows.simply_agrees(row) or rows.keeps_the_interface(row):
        return False
    if row.failure:
        return row.outcome is not Outcome.FIXED
    return row.is_wrong_on_both_sides or (row.gates and bool(row.outputs or row.note))


def details(analysis: Analysis, names: Names) -> list[Sentence]:
    """The errors and notes of the rows that decide the verdict. An error that candidates share is said once.

    Only faults are told of any candidate but the recommended one (or the last, if none is recommended).
    """
    # For each case, gist and kind of detail: the case and its row, by the candidate's name.
    grouped: dict[tuple[str, str, str], dict[str, tuple[JudgedCase, Row]]] = defaultdict(dict)
    focus = [judgement.candidate for judgement in in_focus(analysis)]
    for explained in analysis.gating():
        case = explained.case
        for row in lead_rows(case):
            is_wanted = row.is_a_fault or case.candidate_id in focus
            if not is_wanted or not _has_a_detail(row):
                continue
            gist = rows.detail(row, names)
            if row.failure and not rows.baseline_failure(row):
                gist = rows.error(row.failure)
            key = naming.title(case, analysis), gist, _kind_of_detail(case, row)
            grouped[key][names[case.candidate_id]] = case, row

    faults, others = [], []
    for (title, gist, code), by_candidate in grouped.items():
        case, row = next(iter(by_candidate.values()))
        where = ""
        if len(analysis.judgements) > 1:
            where = f" on {listing(list(by_candidate))}"
        text = gist
        if len(by_candidate) == 1:
            text = rows.detail(row, names)
        sentence = Sentence(code, f"{title}{where}: {text}", "Detail")
        if code == "fault":
            brief = _in_brief(row, naming.short_title(case, analysis) + where)
            faults.append(sentence._replace(heading="Fault", brief=brief))
        else:
            others.append(sentence)
    return faults + others
