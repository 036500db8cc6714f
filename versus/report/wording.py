"""The phrases that all formats share."""

from versus.analysis.comparison import STATUS, Case, Comparison
from versus.analysis.verdict import Verdict
from versus.analysis.whole import Analysis
from versus.plan.rules import METRICS, OUTPUTS
from versus.store.records import Run
from versus.targets.target import ENGINE_NAMES
from versus.units import listing, show_seconds

MARKS = {
    **dict.fromkeys(["regressed", "newly-failing", "no-go"], "✗"),
    **dict.fromkeys(["within-margin", "improved", "fixed", "go"], "✓"),
    **dict.fromkeys(["undecided", "flaky", "inconclusive"], "?"),
    **dict.fromkeys(["unsupported", "both-failing"], "–"),
}
TONES = {"✗": "bad", "✓": "good", "?": "open", "–": "none"}
_ACTIVITIES = {
    **dict.fromkeys(["load", "context"], "loading"),
    **dict.fromkeys(["buffers", "first_run", "infer"], "running"),
}
_MOST_FINDINGS = 3


def tone(outcome: str) -> str:
    return TONES[MARKS[outcome]]


def marked(outcome: str) -> str:
    return f"{MARKS[outcome]} {outcome}"


def product(run: Run, name: str) -> str:
    """The version that was found, not the one asked for."""
    environment = run.environment(name)
    return environment.product if environment else name


def short_name(run: Run, name: str) -> str:
    """The version found; with the target's id where that alone would not tell targets apart."""
    found = run.found(name)
    others = [run.found(target.id) for target in run.targets if target.id != name]
    engines = {environment.capabilities.engine for target in run.targets if (environment := run.environment(target.id))}
    return name if not found else f"{found} ({name})" if found in others or len(engines) > 1 else found


def title(analysis: Analysis) -> str:
    run = analysis.run
    names = [run.targets[0].id, *(verdict.candidate for verdict in analysis.verdicts)]
    engines = {environment.capabilities.engine for name in names if (environment := run.environment(name))}
    if len(engines) != 1:
        return f"{product(run, names[0])} → {', '.join(product(run, name) for name in names[1:])}"
    return (
        f"{ENGINE_NAMES[engines.pop()]} {short_name(run, names[0])} → "
        f"{', '.join(short_name(run, name) for name in names[1:])}"
    )


def machines(run: Run) -> str:
    found = []
    for slot in run.slots:
        if slot.gpu:
            found.append(f"{slot.gpu.name} · driver {slot.gpu.driver}")
        elif slot.environments:
            found.append(f"{next(iter(slot.environments.values())).facts.get('CPU', 'CPU')} · no GPU")
    return listing(list(dict.fromkeys(found)))


def tally(verdict: Verdict) -> str:
    parts = [f"{number} {kind}" for kind, number in verdict.counts.items()]
    if verdict.build_seconds:
        parts.append("all builds: {} → {}".format(*map(show_seconds, verdict.build_seconds)))
    return " · ".join(parts)


def metric_title(row: Comparison) -> str:
    return _ACTIVITIES.get(str(row.stage), "building") if row.metric == STATUS else METRICS[row.metric].title


def medians(row: Comparison) -> str:
    if row.baseline_median is None or row.candidate_median is None or row.metric == OUTPUTS.name:
        return ""
    show = METRICS[row.metric].show
    return f"{show(row.baseline_median)} → {show(row.candidate_median)}"


def _times(ratio: float) -> str:
    return f"{ratio:.2f}" if ratio < 100 else f"{ratio:.3g}"


def ratio(row: Comparison) -> str:
    if row.ratio is None:
        return ""
    bound = "≥ " if row.high is None and row.low else "≤ " if row.low is None and row.high else ""
    return f"{bound}{_times(row.ratio)}×"


def interval(row: Comparison) -> str:
    return f"{_times(row.low)}–{_times(row.high)}" if row.low is not None and row.high is not None else ""


def change(row: Comparison | None) -> str:
    if not row or not row.baseline_median or row.candidate_median is None:
        return ""
    percent = round((row.candidate_median / row.baseline_median - 1) * 100)
    return f"{percent:+}%".replace("-", "−") if percent else "0%"


def detail(row: Comparison) -> str:
    """What a row says beyond its figures."""
    if not row.status:
        return row.error or row.note
    stage = "" if row.status.startswith(str(row.stage)) else f" in the {row.stage} stage"
    return f"{row.status}{stage}{f' ({row.note})' * bool(row.note)}: {row.error}"


def sentence(row: Comparison) -> str:
    figures = f"{medians(row)}, {ratio(row)}" if row.ratio else ""
    figures += f" (interval {interval(row)}, {row.pairs} pairs)" if interval(row) else ""
    return f"{metric_title(row)} {row.outcome}: " + "; ".join(filter(None, [figures, detail(row)]))


def lead_rows(case: Case) -> list[Comparison]:
    """The comparisons that stand for a case: its timings, and whatever else is not fine."""
    rows = [
        row
        for row in case.comparisons
        if row.metric in (STATUS, "build_seconds", "latency_seconds") or (row.decisive and tone(row.outcome) != "good")
    ]
    return sorted(rows or case.comparisons[:1], key=lambda row: row.metric != STATUS)


def findings(analysis: Analysis) -> list[tuple[str, str]]:
    """The few lines under the verdict, each with its heading."""
    lines = [("Since", analysis.bisection.finding)] if analysis.bisection else []
    several = len(analysis.verdicts) > 1
    worse = [(each, each.case.pairing.title + f" on {each.case.candidate_id}" * several) for each in analysis.worse()]
    why = [f"{name}: {each.why.finding}" for each, name in worse if each.why and each.why.finding]
    lines += [("Why", text) for text in list(dict.fromkeys(why))[:_MOST_FINDINGS]]
    fixes = [f"{name}: {each.fix}" for each, name in worse if each.fix]
    lines += [("Fix", text) for text in list(dict.fromkeys(fixes))[:_MOST_FINDINGS]]
    regressed = [each.case for each, _ in worse if each.case.outcome == "regressed"]
    engines = {case.slot.environments[case.candidate_id].capabilities.engine for case in regressed}
    if engines - {"ort"} and not fixes and not analysis.run.options.try_remedies:
        lines.append(("Fix", "No alternative was tried; --try-remedies tries the usual ones."))
    for verdict in analysis.verdicts:
        prefix = f"{verdict.candidate}: " * several
        lines += [("Alternative", f"{prefix}{text}.") for text in verdict.alternatives]
        lines += [("To settle it", text) for text in verdict.settle]
    untested = dict.fromkeys(item for verdict in analysis.verdicts for item in verdict.not_tested)
    separator = "; " if any("(" in item for item in untested) else ", "
    return list(dict.fromkeys(lines + ([("Not tested", separator.join(untested) + ".")] if untested else [])))
