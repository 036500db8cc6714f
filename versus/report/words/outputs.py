"""Sentences on how the candidate's output tensors compare with the baseline's and with ONNX Runtime's."""

from versus.base.units import count, listing
from versus.config.output_rules import Measure
from versus.explain.analysis import Analysis
from versus.judge.case import JudgedCase
from versus.outputs.findings import Finding, OutputReport, OutputsJudged
from versus.outputs.records import Content, Gap
from versus.report.words.wording import about

_ASK = "give real inputs with --inputs"
_FAULTS = {
    Finding.DIFFERS: "differs by more than is allowed",
    Finding.BOTH_WRONG: "is wrong on both sides",
    Finding.MISSING: "is missing",
    Finding.OTHER_SHAPE: "has the wrong shape",
    Finding.BROKEN: "has values that are NaN or infinite",
}
_CONTENTS = {
    Content.CONSTANT: "is constant",
    Content.EMPTY: "is empty",
    Content.NOT_NUMBERS: "holds NaN or nothing finite",
    Content.DROPPED: "is not a tensor of numbers",
    Content.VARIED: "varies",
}


def error(report: OutputReport, value: float | None) -> str:
    """Formats an error of an output, as a cosine distance or a percentage, by how that output is measured."""
    if value is None:
        return "–"
    if value >= 100:
        return "far more than its size"
    if report.measure is Measure.COSINE:
        return f"{value:.2g} in cosine"
    return about(value)


def place(gap: Gap) -> str:
    """Says where two output tensors differ most: the sample, and if known, the index and the two values."""
    worst = gap.worst
    if not worst:
        return ""
    if not worst.value:
        return f"sample {worst.sample + 1}"
    return f"sample {worst.sample + 1} at {worst.place}: {worst.value} in place of {worst.expected}"


def inputs(note: OutputsJudged) -> str:
    """Says on how many input samples the outputs were compared, and whether those were real or generated."""
    if note.generated and not note.real:
        return count(note.samples, "generated sample")
    text = count(note.samples, "real sample")
    if note.generated:
        text += f", with {listing(note.generated)} generated"
    return text


def _unit(report: OutputReport) -> str:
    """The words after an error's percentage, for an output whose error is the share of ids or classes that differ."""
    if report.gap.are_labels:
        return " of its ids"
    if report.measure is Measure.TOP1:
        return " of its classes"
    return ""


def _distance(report: OutputReport, note: OutputsJudged) -> str:
    """The predicate "differs from the baseline by 12% (5% allowed)"."""
    amount = f"{error(report, report.error)}{_unit(report)}"
    return f"differs from {_reference(report, note)} by {amount} ({error(report, report.allowed)} allowed)"


def _reference(report: OutputReport, note: OutputsJudged) -> str:
    if note.against_referee or report.wrong_baseline_builds:
        return "ONNX Runtime"
    return "the baseline"


def _gap(report: OutputReport, note: OutputsJudged) -> str:
    """The predicate that says how far an output is from its reference, how far it may be, and how the others fare."""
    if report.gap.flips and report.is_put_down_to_flips:
        share, rest = about(report.gap.flips.share), about(report.gap.flips.rest)
        return (
            f"differs from {_reference(report, note)} in {share} of its values, which near ties can flip, "
            f"and by {rest} in the rest"
        )
    if report.is_excused:
        text = f"is no further from ONNX Runtime than the baseline, give or take {error(report, report.allowed)}"
        return f"{text}, at any rank of their errors"
    text = _distance(report, note)
    if note.is_verification and report.baseline_from_referee is not None:
        return f"{text}, where the engines of the review differed by {error(report, report.baseline_from_referee)}"
    if report.from_referee is None or report.baseline_from_referee is None or report.wrong_baseline_builds:
        return text
    return f"{text}; {_both_from_the_referee(report)}"


def _both_from_the_referee(report: OutputReport) -> str:
    candidate, baseline = error(report, report.from_referee), error(report, report.baseline_from_referee)
    return f"the candidate differs from ONNX Runtime by {candidate}, and the baseline by {baseline}"


def _agreement(report: OutputReport, text: str) -> str:
    """Adds to the text about an output that agrees any remark about the order of its rows."""
    if report.gap.ties_swapped:
        text += ", once rows that nearly tie are swapped back"
    if report.only_order_differs_from_referee:
        return f"{text}: the two agree, and ONNX Runtime has the same rows in another order"
    return text


def _both_wrong(report: OutputReport, note: OutputsJudged) -> str:
    """Describes an output in which both the baseline and the candidate differ from ONNX Runtime."""
    gap = report.gap_from_referee
    if report.wrong_baseline_builds:
        builds = f"{report.builds_off} of the candidate's {note.builds} builds"
        return f"{report.name} is wrong on both sides, but not always: in {builds}"
    if report.content is Content.CONSTANT:
        baseline = error(report, report.baseline_from_referee)
        return (
            f"{report.name} is wrong on both sides: it is constant, and differs from ONNX Runtime by {baseline}, "
            "so nothing shows whether the candidate is worse"
        )
    text = f"{report.name} is wrong on both sides, which is no regression: "
    if gap.is_missing:
        return f"{text}only ONNX Runtime has it"
    if gap.shape:
        return f"{text}ONNX Runtime gives it another shape, in sample {gap.shape.sample + 1}"
    text += _both_from_the_referee(report)
    if gap.far_off:
        text += f"; {count(gap.far_off, 'value')} cannot be rounding"
    return f"{text}; the worst value is in {place(gap)}"


def _near_ties(note: OutputsJudged) -> str:
    """Says why nearly equal scores may explain a difference in the outputs, and what would decide it."""
    if note.generated:
        return f"generated inputs make near ties, so {_ask(note)}"
    return "so few values differ that near ties may explain it: give more samples with --inputs, or a --score"


def _ask(note: OutputsJudged) -> str:
    """Asks the user for real input values, naming the missing inputs if some were given."""
    if note.real:
        return f"give real values of {listing(note.generated)} with --inputs"
    return _ASK


def _other_measure(report: OutputReport) -> str:
    """Tells the user which option loosens the rule for an output. A limit in --output overrides --tolerance."""
    if report.measure is Measure.ELEMENTS and not report.gap.are_labels and not report.has_own_limit:
        return f"set --tolerance, or --output {report.name}=cosine"
    return f"set a limit with --output {report.name}={report.measure}:LIMIT"


def _changed_shape(report: OutputReport, note: OutputsJudged) -> str:
    """Describes an output whose shape differs from the expected one."""
    mismatch = report.gap.shape
    assert mismatch
    shape = "another shape"
    if mismatch.shape:
        shape = f"the shape {mismatch.shape} in place of {mismatch.expected}"
    text = f"{report.name} has {shape}, in sample {mismatch.sample + 1}"
    if mismatch.follows_data and note.generated:
        text += f"; {_near_ties(note)}"
    return text


def _how_to_test(report: OutputReport, note: OutputsJudged) -> str:
    """Tells the user how to make an output testable that was constant, empty or not numeric on every sample."""
    if report.content is Content.DROPPED:
        return "export it as tensors"
    if note.generated:
        return _ask(note)
    return "give other --inputs"


def finding(report: OutputReport, note: OutputsJudged) -> str:
    """Says what the comparison of one output found, and what the user can do if that settles nothing."""
    name = report.name
    gap = _gap(report, note)
    builds = f", in {report.builds_off} of {note.builds} builds"
    if note.is_verification:
        builds = ""
    rule = f"--output {name}"
    match report.finding:
        case Finding.AGREES:
            return _agreement(report, f"{name} {gap}")
        case Finding.BOTH_WRONG:
            return _both_wrong(report, note)
        case Finding.VOUCHED_FOR:
            return f"{name} {gap}: ONNX Runtime sides with the candidate"
        case Finding.IGNORED:
            return f"{name} is ignored, as was asked"
        case Finding.DIFFERS:
            return f"{name} {gap}{builds}; the worst value is in {place(report.gap)}"
        case Finding.NEAR_TIES:
            if report.gap.rows is not None and report.gap.rows <= report.allowed:
                return f"{name} has the same rows in another order; if that is fine, add {rule}=rows"
            if report.gap.is_fed_back:
                return f"{name} {gap}; in its loop, one near tie changes all that follows: give a --score"
            return f"{name} {gap}; {_near_ties(note)}"
        case Finding.NOISY if note.is_verification:
            return f"{name} {gap}, so it may be rounding: {_other_measure(report)}"
        case Finding.NOISY:
            return f"{name} {gap}, but the baseline is about as noisy: {_other_measure(report)}"
        case Finding.TAIL:
            return (
                f"{name} {gap}, but 99% of it is within {about(report.gap.background)}, as when a model magnifies "
                f"rounding; look at {place(report.gap)}, then {_other_measure(report)}"
            )
        case Finding.MISSING:
            return f"the candidate has no output {name}"
        case Finding.OTHER_SHAPE:
            return _changed_shape(report, note)
        case Finding.BROKEN:
            return f"{report.gap.broken:,} values of {name} are NaN or infinite{builds}; one is in {place(report.gap)}"
        case Finding.RANDOM:
            return f"{name} is random, so it cannot be compared: export the model with its noise as an input"
        case Finding.UNTESTED:
            fix = _how_to_test(report, note)
            return (
                f"{name} {_CONTENTS[report.content]} on every sample, so it was not tested: {fix}, or add {rule}=ignore"
            )
        case Finding.GUESSED:
            return f"made-up values of {listing(note.guessed)} may have switched a part of the model off: {_ask(note)}"
        case Finding.NO_ROWS:
            return (
                f"the rows of {name} were not matched: there are too many, or the run was measured without {rule}=rows"
            )
        case Finding.NO_COUNTERPART:
            return f"there is nothing to hold {name} against"


def in_brief(note: OutputsJudged) -> str:
    """A short predicate for the fault of a model's worst output. Empty if the fault has no short form."""
    worst = note.outputs[0]
    if worst.finding is Finding.DIFFERS and not worst.is_excused and not worst.is_put_down_to_flips:
        return _distance(worst, note)
    return _FAULTS.get(worst.finding, "")


def summary(note: OutputsJudged) -> str:
    """Sums up a model's outputs: the finding for the worst one, and which others are wrong on both sides or ignored."""
    worst, *others = note.outputs
    text = f"{finding(worst, note)} (on {inputs(note)})"
    also_wrong = [output.name for output in others if output.finding is Finding.BOTH_WRONG]
    if also_wrong:
        text += f"; wrong on both sides: {listing(also_wrong)}"
    wrong_builds = max(output.wrong_baseline_builds for output in note.outputs)
    if wrong_builds:
        text += f"; the baseline was itself wrong in {wrong_builds} of {note.baseline_builds} builds"
    if note.against_referee and not note.is_verification:
        text = f"the baseline has no outputs; {text}"
    ignored = [output.name for output in others if output.finding is Finding.IGNORED]
    if ignored:
        text += f"; ignored: {listing(ignored)}"
    return text


def judged(analysis: Analysis) -> list[tuple[JudgedCase, str, OutputsJudged]]:
    """Every comparison of outputs in a run, with its case and the name of its workload.

    A case that only tries alternative settings is listed only if its outputs do not pass.
    """
    comparisons = []
    for explained in analysis.cases:
        case = explained.case
        for row in case.rows:
            if row.outputs and not (case.planned.is_alternative and row.outcome.is_good):
                comparisons.append((case, row.workload.name, row.outputs))
    return comparisons
