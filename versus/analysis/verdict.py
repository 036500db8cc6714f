"""From one candidate's cases to its verdict, and the words that go with it."""

from collections import Counter, defaultdict
from dataclasses import dataclass

from versus.analysis.comparison import BAD, GOOD, STATUS, Case
from versus.analysis.sequential import FIRST_LOOK
from versus.plan.rules import BUILD, METRICS, Rules
from versus.units import count, listing, show_share

GO, NO_GO, INCONCLUSIVE = "go", "no-go", "inconclusive"
_SINGULAR = {"build": "builds", "run": "runs", "give": "gives", "take": "takes"}


@dataclass(frozen=True)
class Verdict:
    candidate: str
    verdict: str
    reason: str
    counts: dict[str, int]
    """Gating cases: broken, regressed, undecided, fine."""
    not_tested: list[str]
    settle: list[str]
    """What would settle an inconclusive verdict."""
    alternatives: list[str]
    """Alternatives that fail, or that would change the answer."""
    build_seconds: tuple[float, float] | None
    """The sum of the median builds, on each side."""


def worst_of(verdicts: list[str]) -> str:
    return next((verdict for verdict in (NO_GO, INCONCLUSIVE, GO) if verdict in verdicts), INCONCLUSIVE)


def _decide(cases: list[Case], rules: Rules) -> str:
    rows = [row for case in cases for row in case.comparisons if row.decisive]
    if any(row.outcome in BAD for row in rows):
        return NO_GO
    passing = GOOD if rules.strict else (*GOOD, "both-failing")
    measured = any(row.metric != STATUS for row in rows)
    return GO if measured and all(row.outcome in passing for row in rows) else INCONCLUSIVE


def verdict_on(candidate: str, cases: list[Case], rules: Rules, missing: list[str], partial: bool) -> Verdict:
    """`missing` names the hosts and shards that have not been measured: any bars a GO."""
    gating = [case for case in cases if case.pairing.gating]
    verdict = _decide(gating, rules)
    verdict = INCONCLUSIVE if missing and verdict == GO else verdict
    kinds = {
        "newly-failing": "broken",
        "regressed": "regressed",
        "both-failing": "untested",
        **dict.fromkeys(GOOD, "fine"),
    }
    counts = Counter(kinds.get(case.outcome, "undecided") if case.worst.decisive else "undecided" for case in gating)
    builds = [row for case in gating if (row := case.comparison(BUILD.name)) and row.ratio]
    total = (sum(row.baseline_median or 0 for row in builds), sum(row.candidate_median or 0 for row in builds))
    obstacles = _obstacles(gating, rules, missing, partial) if verdict == INCONCLUSIVE else []
    if verdict == NO_GO:
        reason = _no_go_reason(gating, rules)
    else:
        reason = "; ".join(why for why, _ in obstacles) or _go_reason(gating)
    return Verdict(
        candidate,
        verdict,
        reason,
        {kind: counts[kind] for kind in ("broken", "regressed", "undecided", "fine")},
        _not_tested(gating, rules),
        list(dict.fromkeys(fix for _, fix in obstacles)),
        _alternatives(cases, verdict, rules, complete=not missing),
        total if builds else None,
    )


def _noun(cases: list[Case]) -> str:
    return "model" if len({case.pairing.model for case in cases}) == len(cases) else "case"


def _share(some: int, cases: list[Case]) -> str:
    return f"{some} of {count(len(cases), _noun(cases))}"


def _judged_on(cases: list[Case]) -> list[str]:
    gated = {row.metric for case in cases for row in case.comparisons if row.decisive}
    return [metric.title for name, metric in METRICS.items() if name in gated]


def _go_reason(cases: list[Case]) -> str:
    fine = sum(case.outcome in GOOD for case in cases)
    return f"{_share(fine, cases)} within the margins on {listing(_judged_on(cases), 6)}"


def _no_go_reason(cases: list[Case], rules: Rules) -> str:
    bad = Counter(metric for case in cases for metric in case.bad_metrics())
    parts = []
    if broken := [case.worst for case in cases if STATUS in case.bad_metrics()]:
        if all(row.status == "gpu-rejected" for row in broken):
            parts.append(
                "the candidate rejects this GPU" + ", so its engines do not load" * (broken[0].stage == "load")
            )
        else:
            parts.append(f"{_share(len(broken), cases)} newly {'fails' if len(broken) == 1 else 'fail'}")
    for name, metric in METRICS.items():
        if bad[name]:
            verb, rest = metric.worse.format(show_share(rules.margins.get(name, 0))).split(" ", 1)
            parts.append(f"{_share(bad[name], cases)} {_SINGULAR[verb] if bad[name] == 1 else verb} {rest}")
    return "; ".join(parts)


def _obstacles(cases: list[Case], rules: Rules, missing: list[str], partial: bool) -> list[tuple[str, str]]:
    """Each thing in the way of a verdict, with what would remove it."""
    found = (
        [
            (
                f"{listing(missing)} not measured",
                "Measure what is missing (`versus resume` for a host), and report all parts together.",
            )
        ]
        if missing
        else []
    )
    by_outcome: dict[str, list[Case]] = defaultdict(list)
    for case in cases:
        by_outcome[case.outcome if case.worst.decisive else "ungated"].append(case)
    if undecided := by_outcome["undecided"]:
        share = _share(len(undecided), cases)
        if any(sample.status == "timeout" for case in undecided for sample in (*case.baseline, *case.candidate)):
            found.append((f"{share} undecided, with time-outs", "Run again with a longer --sample-timeout."))
        elif rules.limit < FIRST_LOOK:
            found.append(("a quick look gives no verdict on timings", "`versus resume` measures until it is decided."))
        elif partial:
            found.append((f"{share} undecided when the run stopped", "`versus resume` finishes the run."))
        elif all(case.worst.metric == "outputs" for case in undecided):
            fix = "Give real input values with --inputs; for a random model, leave outputs out of --gate."
            found.append((f"the outputs of {share} cannot be judged", fix))
        else:
            fix = (
                "`versus resume` takes more rounds. If the ratio lies at the margin, only another --margin settles it."
            )
            found.append((f"{share} still undecided", fix))
    if flaky := by_outcome["flaky"]:
        found.append(
            (
                f"{_share(len(flaky), cases)} failed on some tries",
                "Find the cause in the logs; a flaky build is worth a ticket.",
            )
        )
    if unsupported := by_outcome["unsupported"]:
        found += [
            (f"{_share(len(unsupported), cases)} cannot be expressed on both sides", f"{unsupported[0].worst.error}.")
        ]
    if (failing := by_outcome["both-failing"]) and (rules.strict or not found):
        found.append((f"{_share(len(failing), cases)} failed on both sides", "Mend those models, or leave them out."))
    if by_outcome["ungated"] and not found:
        found.append(
            ("nothing that gates can be compared between these targets", "Add --infer, to judge latency and outputs.")
        )
    return found or [("no case was measured on both sides", "Add a model that both versions build.")]


def _not_tested(cases: list[Case], rules: Rules) -> list[str]:
    measured = {row.metric for case in cases for row in case.comparisons}
    found = [metric.title for metric in rules.metrics() if metric.name not in measured and measured - {STATUS}]
    found += [] if rules.infer else ["inference", "outputs"]
    for outcome, why in (("both-failing", "failing on both sides"), ("unsupported", "unsupported")):
        if names := list(dict.fromkeys(case.pairing.title for case in cases if case.outcome == outcome)):
            found.append(f"{listing(names)} ({why})")
    return found


def _alternatives(cases: list[Case], verdict: str, rules: Rules, complete: bool) -> list[str]:
    by_change: dict[str, dict[tuple[str, str | None], Case]] = defaultdict(dict)
    for case in cases:
        if not case.pairing.gating:
            by_change[case.pairing.change][case.slot.id, case.pairing.alternative_to] = case
    lines = []
    for change, varied in by_change.items():
        swapped = [varied.get((case.slot.id, case.pairing.id), case) for case in cases if case.pairing.gating]
        other = _decide(swapped, rules)
        if failing := [
            case.pairing.model for case in varied.values() if case.outcome in ("newly-failing", "flaky", "unsupported")
        ]:
            lines.append(f"{change} fails on {listing(list(dict.fromkeys(failing)))}")
        elif other not in (verdict, INCONCLUSIVE) and (complete or other == NO_GO):
            lines.append(f"{verdict.upper()} as is; {other.upper()} with {change}")
    return lines
