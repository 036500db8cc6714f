"""The sentence on how sure a NO-GO is. `verdict_basis` has the one for a GO."""

from versus.base.units import count
from versus.judge.case import JudgedCase
from versus.judge.row import Row
from versus.report.words import rows
from versus.report.words.outputs import inputs
from versus.report.words.sentence import Names, Sentence, capitalized
from versus.search.assessment import fault_of


def how_sure_of_a_fault(case: JudgedCase, names: Names) -> Sentence | None:
    """Says on how many measurements the worst fault of a case rests. None if the case has no fault."""
    if not case.is_bad:
        return None
    text = _evidence(fault_of(case), names)
    if not text:
        return None
    return Sentence("fault-rests-on", text, "How sure")


def _evidence(row: Row, names: Names) -> str:
    if row.failure and row.note:
        note = rows.note(row, names)
        # A note that opens with the name of a target keeps that name's spelling.
        if not note.startswith(tuple(names.values())):
            note = capitalized(note)
        return f"{note}."
    if row.outputs and row.outputs.is_verification:
        return f"The check ran this very engine file, on {inputs(row.outputs)}."
    if row.outputs and (wrong_builds := row.outputs.outputs[0].builds_off):
        return f"The outputs were wrong in {wrong_builds} of {row.outputs.builds} builds, on {inputs(row.outputs)}."
    if not rows.has_interval(row):
        return ""
    opening = f"After {count(row.figures.pairs, 'round')}, the ratio for {rows.metric_title(row)}"
    low, _, high = rows.interval(row).partition("–")
    if low == high:
        return f"{opening} is {low}× with next to no noise, and the margin is {rows.margin(row)}."
    return f"{opening} lies between {low}× and {high}×, wholly past the margin of {rows.margin(row)}."
