"""The words for a row of results, which compares one metric of one case: its figures, its outcome and its note."""

from versus.base.outcome import Outcome
from versus.base.units import count, show_share
from versus.config.acceptance import Acceptance
from versus.config.metrics import STATUS, Phase
from versus.judge.case import JudgedCase
from versus.judge.evidence import ComparedInterface, ComparedOutputs, FailedTries, Figures, MeasuredRatio, NotCompared
from versus.judge.row import Row, Standing
from versus.judge.verdict import Verdict
from versus.outputs.findings import Finding
from versus.plan.case import Case
from versus.report.words.outputs import inputs, summary
from versus.report.words.row_notes import ROW_NOTES
from versus.report.words.sentence import Names
from versus.report.words.wording import joined, worded
from versus.store.sample import Sample, Stage

MARKS = {"bad": "✗", "good": "✓", "open": "?", "wrong": "!", "none": "–"}
_TOO_WIDE = 100


def tone(outcome: Outcome | Verdict) -> str:
    """The name of the colour for an outcome or a verdict: bad, good, open or none."""
    if isinstance(outcome, Verdict):
        return {Verdict.GO: "good", Verdict.NO_GO: "bad", Verdict.INCONCLUSIVE: "open"}[outcome]
    if outcome.is_bad:
        return "bad"
    if outcome.is_good:
        return "good"
    if outcome in (Outcome.UNDECIDED, Outcome.FLAKY):
        return "open"
    return "none"


def mark(outcome: Outcome | Verdict) -> str:
    """The symbol for an outcome or a verdict, such as ✓ or ✗."""
    return MARKS[tone(outcome)]


def tone_in(case: JudgedCase, row: Row) -> str:
    """The name of the colour for a row of a case.

    Only rows that decide the verdict are coloured, and outputs that are wrong on both sides and not accepted.
    """
    if is_only_wrong_on_both_sides(row) and not row.is_accepted and not case.planned.is_alternative:
        return "wrong"
    if not case.decides_verdict(row):
        return "none"
    if row.is_open:
        return "open"
    return tone(row.outcome)


def is_under_floor(row: Row) -> bool:
    """Whether the absolute difference between the two sides is too small to matter, whatever their ratio."""
    return isinstance(row.evidence, MeasuredRatio) and row.evidence.is_under_floor


def is_left_to_the_score(row: Row) -> bool:
    """Whether the user's score function decides about these outputs, in place of the comparison of their values."""
    return isinstance(row.evidence, ComparedOutputs) and row.evidence.is_left_to_the_score


def keeps_the_interface(row: Row) -> bool:
    """Whether a row compared the bindings of the two engines, and found no change."""
    return isinstance(row.evidence, ComparedInterface) and not row.evidence.changes


def baseline_failure(row: Row) -> Sample | None:
    """The baseline's failed sample, if both sides fail with different errors."""
    if isinstance(row.evidence, FailedTries):
        return row.evidence.baseline_failure
    return None


def code_of(row: Row) -> str | None:
    """The stable code of a row's note or finding, by which scripts know it in `report.json` and in a manifest."""
    if not row.outputs:
        if row.note:
            return row.note.code
        return None
    finding = row.outputs.outputs[0].finding
    if row.outputs.against_referee and finding is Finding.AGREES:
        return "held-against-referee"
    return finding.value


def marked(row: Row) -> str:
    """A row's outcome after its symbol, such as "✗ regressed"."""
    sign = mark(row.outcome)
    if is_only_wrong_on_both_sides(row):
        sign = MARKS["wrong"]
    # A difference too small to matter may have any ratio, so it is not said to be within the margin.
    if is_under_floor(row):
        return f"{sign} negligible"
    return f"{sign} {outcome_of(row)}"


def is_only_wrong_on_both_sides(row: Row) -> bool:
    return row.is_wrong_on_both_sides and not row.outcome.is_bad


def outcome_of(row: Row) -> str:
    """A word or two for the outcome of a row, such as "regressed" or "unchanged"."""
    if is_only_wrong_on_both_sides(row):
        return "wrong on both sides"
    # These two rows pass without any margin.
    if keeps_the_interface(row):
        return "unchanged"
    if row.not_compared is NotCompared.SAME_AS_ON_ONE_STREAM:
        return "as on one stream"
    return row.outcome


def role(case: JudgedCase, row: Row) -> str:
    """A label that says why a row does not decide the verdict. It is empty for a row that does."""
    if is_left_to_the_score(row):
        return "left to the score"
    if case.decides_verdict(row):
        return ""
    if row.is_accepted:
        return "accepted"
    return "not in the verdict"


def limits_of(entry: Acceptance) -> str:
    """The ceiling and the last day of an `[[accept]]` entry, as in " up to 1.5× until 2030-01-31"."""
    text = ""
    if entry.up_to:
        text += f" up to {entry.up_to:g}×"
    if entry.until:
        text += f" until {entry.until}"
    return text


def acceptance(row: Row) -> str:
    """Says whether the `[[accept]]` entry that covers a row still holds, and gives its reason. Empty if none does."""
    if not row.covered:
        return ""
    entry, standing = row.covered
    terms = limits_of(entry)
    if standing is Standing.HOLDS:
        if entry.added_after_run:
            return f"accepted after the run{terms}: {entry.reason}"
        return f"accepted{terms}: {entry.reason}"
    if standing is Standing.NEAR_CEILING:
        return f"it is accepted{terms}, and may be past that: {entry.reason}"
    if standing is Standing.EXPIRED:
        return f"it was accepted{terms}, and that day has passed: {entry.reason}"
    return f"it was accepted{terms}, and it has outgrown that: {entry.reason}"


def metric_title(row: Row) -> str:
    """The name of a row's metric and workload. It omits the worst input shape, so it is the same in every run."""
    if row.workload.name:
        return f"{bare_title(row)} ({row.workload.name})"
    return bare_title(row)


def title_with_shape(row: Row) -> str:
    """The name of a row's metric and workload, with the input shape that the row is about, if any."""
    if row.shape:
        return f"{metric_title(row)} at {row.shape.label}"
    return metric_title(row)


def bare_title(row: Row) -> str:
    """The name of a row's metric. A row about failures is called "building", "loading" or "running"."""
    if row.metric is not STATUS:
        return row.metric.title
    if not row.failure or row.failure.stage.phase is Phase.BUILD:
        return "building"
    if row.failure.stage in (Stage.LOAD, Stage.CONTEXT):
        return "loading"
    return "running"


def shown_figures(row: Row) -> Figures:
    """The figures of a row that a reader is shown.

    A reading taken while other work was on the GPU may be that work's, so only `report.json` has it.
    """
    if isinstance(row.evidence, MeasuredRatio) and row.evidence.is_spoilt:
        return Figures()
    return row.figures


def values(row: Row) -> str:
    """The typical values of the baseline and the candidate, as in "2.0 s → 3.1 s". Empty if there are none."""
    typical = shown_figures(row).typical
    if not typical:
        return ""
    return " → ".join(map(row.metric.show, typical))


def _times(row: Row, ratio: float) -> str:
    """Formats a ratio with the decimals of the row's metric, or with three digits if it is large."""
    if ratio < 100:
        return f"{ratio:.{row.metric.decimals}f}"
    return f"{ratio:.3g}"


def ratio(row: Row) -> str:
    """The ratio of candidate to baseline, as in "1.55×", with ≥ or ≤ if only a bound is known."""
    figures = shown_figures(row)
    if figures.ratio is None:
        return ""
    if figures.low and figures.high is None:
        return f"≥ {_times(row, figures.ratio)}×"
    if figures.high and figures.low is None:
        return f"≤ {_times(row, figures.ratio)}×"
    return f"{_times(row, figures.ratio)}×"


def has_interval(row: Row) -> bool:
    """Whether a row's ratio has a confidence interval that is narrow enough to be worth printing."""
    low, high = shown_figures(row).low, shown_figures(row).high
    return low is not None and high is not None and high < _TOO_WIDE * low


def interval(row: Row) -> str:
    """The confidence interval of a row's ratio, as in "1.41–1.69". Empty if there is none."""
    low, high = shown_figures(row).low, shown_figures(row).high
    if low is None or high is None:
        return ""
    if not has_interval(row):
        return "very wide"
    return f"{_times(row, low)}–{_times(row, high)}"


def margin(row: Row) -> str:
    """How much worse the candidate may be on a row's metric, as a percentage. Empty if the row has no margin."""
    if row.margin is None:
        return ""
    return show_share(round(row.margin, 4))


def change(row: Row | None) -> str:
    """A row's ratio as a signed percentage, such as "+55%". Empty if there is no ratio."""
    if not row or not row.figures.ratio:
        return ""
    percent = round((row.figures.ratio - 1) * 100)
    if not percent:
        return "0%"
    return f"{percent:+}%".replace("-", "−")


def _at_its_shape(row: Row) -> str:
    if row.shape:
        return f"at {row.shape.label}, "
    return ""


def note(row: Row, names: Names) -> str:
    """The summary of a row's outputs, or else the English of its note. Empty if it has neither."""
    if row.outputs:
        text = _at_its_shape(row) + summary(row.outputs)
        if row.shape and row.outputs.outputs[0].finding is Finding.NEAR_TIES and row.outputs.generated:
            text += "; only samples of this very shape count as real here"
        if row.shared_faults and row not in row.shared_faults:
            return f"{note(row.shared_faults[0], names)}; otherwise, {text}"
        return text
    if row.note:
        return worded(row.note, ROW_NOTES, names)
    return ""


def simply_agrees(row: Row) -> bool:
    """Whether a row compares outputs, and has nothing more to say than that they agree."""
    if row.is_wrong_on_baseline:
        return False
    if row.outputs:
        for output in row.outputs.outputs:
            has_a_remark = output.only_order_differs_from_referee or output.wrong_baseline_builds
            if output.finding is not Finding.AGREES or has_a_remark:
                return False
        return True
    return isinstance(row.evidence, ComparedOutputs) and row.evidence.agrees_with_baseline


def in_brief(row: Row, names: Names) -> str:
    """One phrase for a row that has no ratio to show, such as a failure or a comparison of outputs."""
    if row.outputs and simply_agrees(row):
        text = f"{metric_title(row)} agree, on {inputs(row.outputs)}"
        if row.swept and row.swept.compared:
            text += f", and at {count(len(row.swept.compared), 'more shape')}"
        return text
    text = joined("; ", values(row), detail(row, names))
    if row.metric is STATUS:
        return text
    return f"{metric_title(row)}: {text}"


def _ending(failure: Sample) -> str:
    """Says how a failed sample ended, and in which stage, unless its status already names the stage."""
    status = str(failure.status)
    if status.startswith(failure.stage):
        return status
    return f"{status} in the {failure.stage} stage"


def error(failure: Sample) -> str:
    """Says how a failed sample ended, followed by its error message."""
    return f"{_ending(failure)}: {failure.error}"


def detail(row: Row, names: Names) -> str:
    """The text that goes beside a row's figures: its note, and the error message of any failure."""
    if not row.failure:
        return note(row, names)
    text = _at_its_shape(row) + _ending(row.failure)
    if row.note:
        text += f" ({note(row, names)})"
    text += f": {row.failure.error}"
    if on_baseline := baseline_failure(row):
        text += f"; on {names[on_baseline.target]}: {on_baseline.error}"
    return text


def sentence(row: Row, names: Names) -> str:
    """A whole row in one line: its metric, outcome, values, ratio, interval and detail."""
    figures = values(row)
    if ratio(row):
        figures += f", {ratio(row)}"
    if has_interval(row):
        figures += f" (interval {interval(row)}, {row.figures.pairs} pairs)"
    return f"{metric_title(row)} {outcome_of(row)}: " + joined("; ", figures, detail(row, names))


def settings_of(case: Case) -> str:
    """Names the builder settings of a case, as "baseline's → candidate's" if the two sides differ."""
    old, new = (asked.label() for asked in case.asked)
    if old == new:
        return old
    return f"{old or 'default'} → {new or 'default'}"
