"""A comparison: its figures, its outcome and its note."""

from versus.analysis import row_notes as notes
from versus.analysis.comparison import Comparison, JudgedCase, Outcome, Standing
from versus.analysis.outputs.notes import FailsOnMadeUpInputs, OutputsJudged
from versus.analysis.verdict import Verdict
from versus.plan.pairing import Pairing
from versus.report.words.outputs import about, summary
from versus.report.words.plan import plan_note
from versus.spec.acceptance import Acceptance
from versus.spec.metrics import BUILD, GRAPH_LATENCY, LATENCY, METRICS, OUTPUTS, STATUS, TOTAL, Phase
from versus.store.sample import Stage
from versus.units import listing, show_seconds

_MARKS = {"bad": "✗", "good": "✓", "open": "?", "none": "–"}
_LACKS = {
    notes.Lack.BASELINE: "the baseline does not get that far",
    notes.Lack.CANDIDATE: "the candidate gave no value",
    notes.Lack.BOTH: "neither side gets that far",
}


def tone(outcome: Outcome | Verdict) -> str:
    """Bad, good, open or none: the name of its colour."""
    if isinstance(outcome, Verdict):
        return {Verdict.GO: "good", Verdict.NO_GO: "bad", Verdict.INCONCLUSIVE: "open"}[outcome]
    if outcome.is_bad or outcome.is_good:
        return "bad" if outcome.is_bad else "good"
    return "open" if outcome in (Outcome.UNDECIDED, Outcome.FLAKY) else "none"


def mark(outcome: Outcome | Verdict) -> str:
    return _MARKS[tone(outcome)]


def marked(outcome: Outcome) -> str:
    return f"{mark(outcome)} {outcome}"


def role(case: JudgedCase, row: Comparison) -> str:
    """What to say beside the outcome of a row that does not decide the verdict."""
    return "" if case.decides_verdict(row) else "accepted" if row.is_accepted else "does not gate"


def limits_of(entry: Acceptance) -> str:
    return (f" up to {entry.up_to:g}×" if entry.up_to else "") + (f" until {entry.until}" if entry.until else "")


def acceptance(row: Comparison) -> str:
    if not row.covered:
        return ""
    entry, standing = row.covered
    terms = limits_of(entry)
    when = " after the run" if entry.is_afterthought else ""
    if standing is Standing.HOLDS:
        return f"accepted{when}{terms}: {entry.reason}"
    why = "that day has passed" if standing is Standing.EXPIRED else "it has outgrown that"
    return f"it was accepted{terms}, and {why}: {entry.reason}"


def metric_title(row: Comparison) -> str:
    return f"{_metric_title(row)} ({row.profile})" if row.profile else _metric_title(row)


def _metric_title(row: Comparison) -> str:
    if row.metric != STATUS:
        return METRICS[row.metric].title
    if not row.failure or row.failure.stage.phase is Phase.BUILD:
        return "building"
    return "loading" if row.failure.stage in (Stage.LOAD, Stage.CONTEXT) else "running"


def medians(row: Comparison) -> str:
    old, new = row.figures.baseline_median, row.figures.candidate_median
    if old is None or new is None or row.metric == OUTPUTS.name:
        return ""
    show = METRICS[row.metric].show
    return f"{show(old)} → {show(new)}"


def _times(ratio: float) -> str:
    return f"{ratio:.2f}" if ratio < 100 else f"{ratio:.3g}"


def ratio(row: Comparison) -> str:
    figures = row.figures
    if figures.ratio is None:
        return ""
    if figures.low and figures.high is None:
        return f"≥ {_times(figures.ratio)}×"
    if figures.high and figures.low is None:
        return f"≤ {_times(figures.ratio)}×"
    return f"{_times(figures.ratio)}×"


def interval(row: Comparison) -> str:
    low, high = row.figures.low, row.figures.high
    return "" if low is None or high is None else f"{_times(low)}–{_times(high)}"


def change(row: Comparison | None) -> str:
    if not row or not row.figures.baseline_median or row.figures.candidate_median is None:
        return ""
    percent = round((row.figures.candidate_median / row.figures.baseline_median - 1) * 100)
    return f"{percent:+}%".replace("-", "−") if percent else "0%"


def _gap(gap: notes.OutputGap) -> str:
    text = f"off the baseline by {about(gap.from_baseline)} ({about(gap.allowed)} allowed)"
    if gap.from_referee is None or gap.baseline_from_referee is None:
        return text
    return f"{text}; off ONNX Runtime by {about(gap.from_referee)}, the baseline by {about(gap.baseline_from_referee)}"


def _tally(tally: notes.Tally) -> str:
    if not tally.failures:
        return f"{tally.target} timed out in {tally.timeouts} of {tally.tries}"
    text = f"{tally.target} failed {tally.failures} of {tally.tries}"
    return f"{text} and timed out in {tally.timeouts}" if tally.timeouts else text


def row_note(note: notes.RowNote) -> str:
    match note:
        case notes.Failed():
            text = "; ".join(map(_tally, note.tallies))
            return text if note.confirmed else f"{text}, which is not yet confirmed"
        case notes.NotMeasured():
            return _LACKS[note.lack]
        case notes.NotApplicable():
            return "these two cannot be compared on it"
        case notes.NoGraph():
            return "neither engine can be captured in a graph, as with loops and sizes that depend on the data"
        case notes.BesideNeighbour():
            return f"something else was on the GPU in {note.rounds} of {note.of} rounds, which do not count"
        case notes.HeldAgainstReferee():
            return f"the baseline has none; off ONNX Runtime by {about(note.error)} ({about(note.allowed)} allowed)"
        case notes.NotMeasuredYet():
            return "not measured yet"
        case notes.RejectsGpu():
            return "it rejects this GPU even for a tiny model"
        case notes.CannotBeExpressed():
            return plan_note(note.why)
        case notes.TimedOut():
            return f"timed out in {note.rounds} of {note.of} rounds"
        case notes.TimeLimitIsABound():
            return f"{note.target} timed out after {show_seconds(note.seconds)}, so the true gap is larger"
        case notes.UnderFloor():
            metric = METRICS[note.metric]
            return f"the difference is under the floor of {metric.show(metric.floor)}"
        case notes.OutputsCompared():
            if note.both_off_referee:
                return f"{_gap(note.gap)}: the two agree, but neither agrees with ONNX Runtime"
            return _gap(note.gap)
        case notes.OutputDiffers():
            return f"{note.output} is {_gap(note.gap)}, in {note.builds} of {note.of} builds"
        case notes.NewNonFinite():
            return f"{note.values:,} values are NaN or infinite, in {note.builds} of {note.of} builds"
        case notes.NonFiniteOnBothSides():
            return "both sides give NaN or infinite values on these inputs: give real ones with --inputs"
        case notes.DiscreteOutputDiffers():
            text = f"{note.output} differs in its size, or in {about(note.share)} of its values"
            if note.may_be_near_ties:
                return f"{text}; random inputs make near ties, so give real ones with --inputs"
            return text
        case OutputsJudged():
            return summary(note)
        case FailsOnMadeUpInputs():
            return f"neither side runs on the values made up for {listing(note.inputs)}: give real ones with --inputs"
        case notes.RandomOutputs():
            return f"even two builds of the baseline differ by {about(note.spread)}, as they do if the model is random"


def note(row: Comparison) -> str:
    return row_note(row.note) if row.note else ""


def detail(row: Comparison) -> str:
    """What a row says beyond its figures."""
    if not row.failure:
        return note(row)
    text = str(row.failure.status)
    if not text.startswith(row.failure.stage):
        text += f" in the {row.failure.stage} stage"
    if row.note:
        text += f" ({note(row)})"
    if other := row.baseline_failure:
        return f"{text}: {row.failure.error}; on {other.target}: {other.error}"
    return f"{text}: {row.failure.error}"


def sentence(row: Comparison) -> str:
    figures = f"{medians(row)}, {ratio(row)}" if row.figures.ratio else ""
    if interval(row):
        figures += f" (interval {interval(row)}, {row.figures.pairs} pairs)"
    return f"{metric_title(row)} {row.outcome}: " + "; ".join(filter(None, [figures, detail(row)]))


def lead_rows(case: JudgedCase) -> list[Comparison]:
    """The comparisons that stand for a case: its status, timings and outputs, and whatever else bars a GO."""
    has_status = case.comparison(STATUS) is not None

    def is_lead(row: Comparison) -> bool:
        if row.metric == STATUS or (row.gates and row.outcome.is_bad) or (row.is_accepted and not row.lack):
            return True
        if isinstance(row.note, OutputsJudged | FailsOnMadeUpInputs):
            return True
        if row.metric in (BUILD.name, LATENCY.name) and row.figures.ratio:
            return True
        if row.metric in (TOTAL.name, GRAPH_LATENCY.name) and row.gates and row.figures.ratio:
            return True
        # A row with nothing in it only repeats what the status says.
        return row.gates and not row.allows_go(case.rules) and (bool(row.figures.pairs) or not has_status)

    return [row for row in case.comparisons if is_lead(row)] or case.comparisons[:1]


def settings_of(pairing: Pairing) -> str:
    """Those of both sides, where they differ."""
    old, new = (asked.label() for asked in pairing.asked)
    return old if old == new else f"{old or 'default'} → {new or 'default'}"
