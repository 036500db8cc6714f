"""Sentences about remedies: what a change of builder settings saves, what it costs at run time, and how surely."""

from versus.base.outcome import Outcome
from versus.base.units import count, listing, show_share
from versus.config.metrics import BUILD, LATENCY, OUTPUTS, STATUS, TOTAL, Phase
from versus.explain.analysis import Explained
from versus.judge.case import JudgedCase
from versus.judge.row import Row
from versus.judge.verdict import Verdict
from versus.report.words import rows
from versus.report.words.sentence import Names, Sentence, capitalized, on
from versus.report.words.wording import about, joined
from versus.search.assessment import Remedy, never_finishes
from versus.store.sample import Stage, Status

_NOTABLE_START_UP = 1.2


def can_tell_the_verdict(tried: Remedy) -> bool:
    """Whether a remedy helps, and its sentence has no figures, which leaves room to add the verdict it would bring."""
    return tried.helps and (tried.fault.metric is STATUS or not tried.result or tried.result.metric is OUTPUTS)


def remedy(tried: Remedy, names: Names, verdict: Verdict | None = None) -> str:
    """Says what a remedy does and what it costs. If `verdict` is given, the text opens with that as its result."""
    baseline = names[tried.case.planned.baseline.target]
    effect, mentioned_rows = _effect(tried, baseline, verdict)
    if not tried.helps:
        return effect
    return " ".join([effect, *_costs(tried, mentioned_rows, baseline)])


def _effect(tried: Remedy, baseline: str, verdict: Verdict | None) -> tuple[str, list[Row]]:
    """A sentence on what a remedy does about the fault, and the rows of results that the sentence mentions."""
    change, result = tried.case.planned.change_label, tried.result
    opening = f"With {change}"
    if verdict:
        opening += f" the verdict would be {verdict.upper()}:"
    if tried.case.worst.metric is STATUS and not tried.cures:
        if not tried.case.worst.failure:
            return f"{opening} it was not measured.", []
        if tried.fault.metric is STATUS:
            return f"{opening} it fails too.", []
        return f"{opening} it fails.", []
    if tried.fault.metric is STATUS or not result:
        return f"{opening} it works.", []
    if result.metric is OUTPUTS:
        return f"{opening} the outputs {_state_of_outputs(tried.case, result)}.", [result]

    with_change, without_change = result.figures.typical, tried.fault.figures.typical
    show, title = result.metric.show, rows.metric_title(result)
    if not with_change or not without_change:
        return f"{opening} the {title} was not measured.", [result]
    before, after = show(without_change.candidate), show(with_change.candidate)
    if not tried.helps:
        return f"{capitalized(change)} was not shown to help: a {title} of {after}, against {before} without it.", []

    text = f"{capitalized(change)} brings the {title} from {before} to {after}"
    total = tried.case.row_of(TOTAL)
    if result.metric is BUILD and total:
        waits = total.figures.typical
        if waits and waits.candidate > _NOTABLE_START_UP * with_change.candidate:
            text += f". With start-up that is {show(waits.candidate)}, against {show(waits.baseline)} on {baseline}"
            # The margin applies to the figure just given. The build call gets its own sentence if it does not pass.
            return f"{text}: {_standing(total)}.", [total]
    return f"{text}, against {show(with_change.baseline)} on {baseline}: {_standing(result)}.", [result]


def _state_of_outputs(case: JudgedCase, result: Row) -> str:
    """The end of the sentence "With this change the outputs …"."""
    if case.wrong_outputs or result.outcome.is_bad:
        if case.shared_fault:
            return "are still wrong"
        return "still differ"
    if not result.outcome.is_good:
        return "were not judged"
    error = result.figures.candidate_median
    if error and error <= (result.margin or 0):
        return f"agree, and are within {about(error)} of ONNX Runtime's"
    return "agree"


def _standing(row: Row) -> str:
    """Says whether a measured ratio is within its margin, and how sure that is."""
    if rows.is_under_floor(row):
        return "a difference too small to matter"
    if row.outcome.is_good:
        position = "within"
    elif row.outcome is Outcome.REGRESSED:
        position = "past"
    else:
        position = "perhaps past"
    return f"{position} the margin of {show_share(row.margin or 0)} ({_how_sure(row)})"


def _how_sure(row: Row) -> str:
    """The confidence interval of a ratio, if it has one, and the number of pairs of samples behind it."""
    pairs = count(row.figures.pairs, "pair")
    if rows.has_interval(row):
        return f"{rows.interval(row)}× after {pairs}"
    return f"only {pairs} so far"


def _as_fast(ratio: float) -> str:
    """Words a ratio of latencies as a comparison, such as "about 5% slower than"."""
    difference = abs(ratio - 1)
    if difference < 0.005:
        return "as fast as"
    if ratio > 1:
        return f"about {difference:.0%} slower than"
    return f"about {difference:.0%} faster than"


def _cost_in_latency(tried: Remedy, latency: Row, ratio: float, baseline: str) -> str:
    """Compares a remedy's latency with the baseline's, and with the candidate's latency without the remedy."""
    text = "It runs "
    if latency.workload.name:
        text = f"Its profile {latency.workload.name} runs "
    if tried.own_latency:
        text += f"{_as_fast(tried.own_latency)} without the change, and "
    text += f"{_as_fast(ratio)} {baseline}"
    is_open_but_fine = not latency.gates and not latency.outcome.is_good and latency.share_of_limit <= 1
    if is_open_but_fine:
        return f"{text} ({_how_sure(latency)})."
    return f"{text}: {_standing(latency)}."


def _costs(tried: Remedy, mentioned_rows: list[Row], baseline: str) -> list[str]:
    """Sentences on a remedy's latency and on each other metric that bars a GO, except those in `mentioned_rows`."""
    case = tried.case
    costs = []
    latency = case.row_of(LATENCY)
    if latency and latency not in mentioned_rows and latency.figures.ratio:
        costs.append(_cost_in_latency(tried, latency, latency.figures.ratio, baseline))
    elif not any(row.phase is Phase.RUN for row in case.rows):
        costs.append("What it costs at run time was not measured: add --infer.")
    for row in case.rows:
        if row.gates and not row.allows_go(case.rules) and row not in (*mentioned_rows, latency):
            result = joined(" ", rows.ratio(row), row.outcome)
            costs.append(f"{capitalized(rows.metric_title(row))}: {result}.")
    return costs


def _in_brief(tried: Remedy, names: Names) -> str:
    """One short sentence on a remedy that helps: what it gains, and whatever speaks most against it."""
    result, gain = tried.result, "it works"
    if tried.fault.metric is not STATUS and result:
        before, after = tried.fault.figures.typical, result.figures.typical
        if result.metric is OUTPUTS:
            gain = "the outputs are right"
        elif before and after:
            show = result.metric.show
            gain = f"the {rows.metric_title(result)} goes from {show(before.candidate)} to {show(after.candidate)}"
    return f"With {tried.case.planned.change_label}, {gain}{_main_cost(tried.case, names)}."


def _main_cost(case: JudgedCase, names: Names) -> str:
    """The clause that ends a remedy's short sentence: what still does not pass, or else how fast its engine runs."""
    open_rows = [row for row in case.rows if row.gates and not row.allows_go(case.rules)]
    if failing := [rows.metric_title(row) for row in open_rows if row.outcome.is_bad]:
        return f", but it does not pass on {listing(failing)}"
    if open_rows:
        return f", but it is not yet shown to pass on {listing([rows.metric_title(row) for row in open_rows])}"
    latencies = [row.figures.ratio for row in case.rows if row.metric is LATENCY and row.figures.ratio]
    if latencies:
        return f", and the engine runs {_as_fast(max(latencies))} {on(names, case.planned.baseline.target)}"
    if not any(row.phase is Phase.RUN for row in case.rows):
        return ", but the engine was not run"
    return ""


def _why_no_setting_helps(case: JudgedCase) -> str | None:
    """The reason that no builder setting can cure a case's fault, or None if one might."""
    failure = case.worst.failure
    if case.planned.candidate.is_loaded:
        return "the candidate is an engine file, which no builder setting changes"
    if case.has_only_changed_interface:
        return "it is the client that must change"
    if failure and failure.status is Status.GPU_REJECTED:
        return "the release rejects this GPU, whatever the settings"
    if failure and failure.stage is Stage.PARSE:
        return "no builder setting reaches the parser, and the model has no constants to fold"
    if not case.slot.environments[case.candidate_id].capabilities.product.makes_engines:
        return "ONNX Runtime has no builder settings"
    return None


def _other_releases(case: JudgedCase) -> str:
    """Advises another release when no setting helps. A changed interface is intended, so it gets no such advice."""
    if case.has_only_changed_interface or case.planned.candidate.is_loaded:
        return ""
    failure = case.worst.failure
    if not case.is_bad or (failure and failure.status is Status.GPU_REJECTED):
        return " Another release may do better."
    baseline, candidate = (case.slot.environments[build.target].capabilities for build in case.planned.builds)
    if baseline.product is not candidate.product or baseline.version == candidate.version:
        return " Another release may do better."
    return " Another release may do better: compare a later one, or find the last good one with `versus bisect`."


def fix(explained: Explained, names: Names, were_asked_for: bool, verdict: Verdict | None = None) -> Sentence | None:
    """Says what the best remedy of a case does, or that none helps. `verdict` is the one that remedy would bring."""
    remedies, case = explained.remedies, explained.case
    has_a_fault = case.is_bad or case.shared_fault
    if not remedies and not has_a_fault and not (never_finishes(case) and _why_no_setting_helps(case)):
        return None
    if not remedies:
        if not were_asked_for:
            return None
        why = _why_no_setting_helps(case) or "this release has no setting that is known to help"
        brief = f"There is nothing to try: {why}."
        return Sentence("nothing-to-try", brief + _other_releases(case), "Fix", brief=brief)
    if remedies[0].helps:
        text = remedy(remedies[0], names, verdict)
        return Sentence("remedy-helps", text, "Fix", brief=_in_brief(remedies[0], names))
    if len(remedies) == 1:
        return Sentence("no-remedy-helps", remedy(remedies[0], names), "Fix")
    text = f"None of the {count(len(remedies), 'alternative')} tried was shown to help."
    return Sentence("no-remedy-helps", text, "Fix")


def has_remedies(explained: Explained) -> bool:
    """Whether --try-remedies would have anything to try for this case."""
    case = explained.case
    if case.planned.candidate.is_loaded:
        return False
    if explained.overflow:
        return True
    product = case.slot.environments[case.candidate_id].capabilities.product
    is_rejected = case.worst.failure and case.worst.failure.status is Status.GPU_REJECTED
    return product.makes_engines and not is_rejected and not case.has_only_changed_interface
