"""Lists what a verdict does not cover, so that the reader does not take a GO for more than it is."""

from collections import defaultdict
from collections.abc import Sequence

from versus.base.note import Note
from versus.base.outcome import Outcome
from versus.config.metrics import GRAPH_LATENCY, LATENCY, OUTPUTS, STATUS, Metric
from versus.judge.case import JudgedCase, titles_where
from versus.judge.evidence import Lack, NotCompared, NotHeld
from versus.judge.obstacles import ignores_all_outputs
from versus.store.sample import LeftOut


def not_tested(cases: list[JudgedCase], not_run: list[str]) -> list[Note]:
    """The notes on everything that was not tested. `not_run` names the models whose engines were built but not run."""
    notes = []
    if not_run and {case.planned.model for case in cases} <= set(not_run):
        notes += [Note("inference-not-run"), Note("metric-not-measured", metric=OUTPUTS)]
    elif not_run:
        notes.append(Note("models-not-run", models=not_run))
    if loaded := titles_where(_has_no_build_times, cases):
        notes.append(Note("build-not-compared", cases=loaded))
    notes += _not_held_against_the_manifest(cases)
    if excused := titles_where(_has_an_accepted_failure, cases):
        notes.append(Note("failure-accepted", cases=excused))
    notes += _metrics_that_the_baseline_lacks(cases)
    if ignored := titles_where(ignores_all_outputs, cases):
        notes.append(Note("outputs-ignored", cases=ignored))
    if uncalibrated := titles_where(_is_uncalibrated, cases):
        notes.append(Note("outputs-not-calibrated", cases=uncalibrated))
    for model, parts in not_carried(cases).items():
        notes.append(Note("not-carried", model=model, parts=list(parts)))
    notes += _shapes_left_out(cases)
    notes += _failures_on_both_sides(cases)
    if unsupported := titles_where(lambda case: _has_status(case, Outcome.UNSUPPORTED), cases):
        notes.append(Note("cases-unsupported", cases=unsupported))
    return notes


def not_carried(cases: list[JudgedCase]) -> dict[str, Sequence[str]]:
    """For each model, the parts of its production build that the comparison does not reproduce."""
    return {case.planned.model: case.not_carried for case in cases if case.not_carried}


def _has_status(case: JudgedCase, outcome: Outcome) -> bool:
    """Whether the case has a failed build or run, and the worst one has this outcome."""
    status = case.row_of(STATUS)
    return status is not None and status.outcome is outcome


def _has_no_build_times(case: JudgedCase) -> bool:
    return case.planned.loads_an_engine and not case.planned.is_verification


def _not_held_against_the_manifest(cases: list[JudgedCase]) -> list[Note]:
    """The notes on metrics that would decide a verification, and that its manifest gives nothing to be held against."""
    titles: dict[tuple[NotHeld, tuple[Metric, ...]], list[str]] = defaultdict(list)
    for case in cases:
        metrics_by_reason: dict[NotHeld, dict[Metric, None]] = defaultdict(dict)
        for row in case.rows:
            in_a_graph = case.row_at(GRAPH_LATENCY, row.workload.name)
            is_covered = row.metric is LATENCY and in_a_graph is not None and in_a_graph.gates
            if row.not_held and row.metric.name in case.rules.gates and not is_covered:
                metrics_by_reason[row.not_held][row.metric] = None
        for why, metrics in metrics_by_reason.items():
            titles[why, tuple(metrics)].append(case.planned.model)
    return [Note("metrics-not-held", metrics=metrics, cases=names, why=why) for (why, metrics), names in titles.items()]


def _has_an_accepted_failure(case: JudgedCase) -> bool:
    return any(row.is_accepted and row.lack for row in case.rows)


def _is_uncalibrated(case: JudgedCase) -> bool:
    return any(row.not_compared is NotCompared.UNCALIBRATED for row in case.rows)


def _metrics_that_the_baseline_lacks(cases: list[JudgedCase]) -> list[Note]:
    """One note for each set of gating metrics that the baseline has no values for, naming the cases concerned."""
    titles: dict[tuple[Metric, ...], dict[str, None]] = defaultdict(dict)
    for case in cases:
        lacking = [row.metric for row in case.rows if row.gates and row.lack is Lack.BASELINE]
        if lacking:
            titles[tuple(dict.fromkeys(lacking))][case.planned.title] = None
    return [Note("baseline-lacks", metrics=metrics, cases=list(names)) for metrics, names in titles.items()]


def _shapes_left_out(cases: list[JudgedCase]) -> list[Note]:
    """The notes on input shapes of an optimization profile at which outputs were not compared, by case and reason."""
    labels: dict[tuple[str, LeftOut], dict[str, None]] = defaultdict(dict)
    for case in cases:
        for row in case.rows:
            if not row.swept:
                continue
            for label, why in row.swept.left_out.items():
                labels[case.title_for(row), why][label] = None
    notes = []
    for (title, why), shape_labels in labels.items():
        notes.append(Note("shapes-left-out", case=title, why=why, labels=list(shape_labels)))
    return notes


def _failures_on_both_sides(cases: list[JudgedCase]) -> list[Note]:
    """The notes on cases that fail on both releases: one for those that do not build, and one for the rest."""
    failing = titles_where(lambda case: _has_status(case, Outcome.BOTH_FAILING), cases)
    if not failing:
        return []
    built = titles_where(lambda case: case.candidate_builds, cases)
    fail_to_build = [title for title in failing if title not in built]
    fail_to_run = [title for title in failing if title in built]
    notes = []
    if fail_to_build:
        notes.append(Note("cases-fail-on-both-sides", cases=fail_to_build, only_to_run=False))
    if fail_to_run:
        notes.append(Note("cases-fail-on-both-sides", cases=fail_to_run, only_to_run=True))
    return notes
