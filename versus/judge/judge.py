"""Judges the cases measured on one GPU. Each check gives a row per metric and workload: figures, or why none."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace

from versus.base.note import Note
from versus.base.outcome import Outcome
from versus.config.metrics import INTERFACE, METRICS, SCORE, STATUS, Check, Metric, Phase
from versus.config.rules import Method
from versus.config.verification import Expected, is_verified
from versus.judge import stopping, trials
from versus.judge.accepted import with_accepted
from versus.judge.case import JudgedCase
from versus.judge.checks import interface, ratio, score, shapes, status
from versus.judge.checks.series import Series
from versus.judge.evidence import FailedTries, Lack
from versus.judge.manifest_samples import manifest_samples
from versus.judge.noise import LEAST_OTHERS, PooledNoise, cases_for_pooled_noise
from versus.judge.paired_samples import timed_by_build
from versus.judge.right_by_chance import left_to_chance
from versus.judge.row import Row, with_the_needs_of
from versus.judge.sequential import EARLY_LOOK, FIRST_LOOK
from versus.models.overflow import Overflow
from versus.plan.case import Case, NextRound, Pair
from versus.plan.workloads import Workload, workloads_of
from versus.store.run import Run, Slot
from versus.store.sample import Diagnostic, Purpose, Sample, Status

_CHECKS: dict[Check, Callable[[Metric, Series], Row | None]] = {
    Check.STATUS: status.row,
    Check.RATIO: ratio.row,
    Check.OUTPUTS: shapes.outputs_row,
    Check.INTERFACE: interface.row,
    Check.SCORE: score.row,
}


class Judge:
    """Turns samples into judged cases for one slot, which is one host and GPU. All samples must be from that slot."""

    def __init__(self, run: Run, slot: Slot, samples: Sequence[Sample]) -> None:
        self._run, self._slot, self._noise = run, slot, PooledNoise(run, slot, samples)
        self._has_enough_cases = len(cases_for_pooled_noise(slot)) > LEAST_OTHERS
        self._gpu_name = slot.gpu.name if slot.gpu else None
        self._latest_canaries: dict[str, Sample] = {}
        self._failed_soaks: dict[str, Sample] = {}
        self._overflows: dict[str, Overflow] = {}
        for sample in samples:
            if sample.purpose is Purpose.CANARY:
                self._latest_canaries[sample.target] = sample
            if sample.step is Diagnostic.SOAK and sample.status not in (Status.OK, Status.START_ERROR):
                self._failed_soaks[sample.build] = sample
            if sample.details.overflow and sample.details.overflow.nodes:
                self._overflows[sample.model] = sample.details.overflow
        self._planned_cases: dict[str, list[Case]] = defaultdict(list)
        for case in slot.pairings:
            self._planned_cases[case.model].append(case)

    def cases(self, samples: Sequence[Sample], model: str | None = None) -> list[JudgedCase]:
        """Judges every planned case on these samples, or only the cases of one model."""
        by_build, ended_at = timed_by_build(samples), trials.times_when_ended(samples)
        planned_cases = self._slot.pairings
        if model is not None:
            planned_cases = self._planned_cases[model]
        cases = []
        for planned in planned_cases:
            case_samples = Pair(by_build[planned.baseline.id], by_build[planned.candidate.id])
            if planned.is_verification:
                case_samples = Pair(self._of_the_manifest(planned, case_samples.candidate), case_samples.candidate)
            cases.append(self._case(planned, trials.counted(planned, case_samples), ended_at.get(planned.candidate.id)))
        return stopping.with_alternatives_limited(cases)

    def _expected(self, planned: Case) -> Expected | None:
        """What the manifest says of a case's engine, or None unless the run is a verification."""
        verification = self._run.spec.verification
        if not verification:
            return None
        return verification.expected[planned.model]

    def _of_the_manifest(self, planned: Case, runs: list[Sample]) -> list[Sample]:
        """The samples that stand for the baseline of a verification, one for each run of the engine."""
        expected, rules = self._expected(planned), self._run.spec.terms_for(planned.model).rules
        assert expected
        return manifest_samples(planned.baseline, expected, expected.on(self._gpu_name), rules, runs)

    def learn(self, samples: Sequence[Sample]) -> bool:
        """Estimates the measurement noise again from all samples, and returns whether the estimate changed."""
        before, self._noise = self._noise, PooledNoise(self._run, self._slot, samples)
        return before.variances != self._noise.variances

    def next_round(self, model: str, samples: Sequence[Sample]) -> NextRound:
        """Says which builds of a model are needed next, given the samples so far."""
        return stopping.next_round(self.cases(samples, model))

    def _case(self, planned: Case, samples: Pair[list[Sample]], ended_at: float | None) -> JudgedCase:
        """Judges one case: runs the checks, applies `[[accept]]` entries, and works out which builds are still due."""
        run, slot, target = self._run, self._slot, planned.candidate.target
        terms = run.terms_for(planned.model, target)
        is_pooled = terms.rules.method is Method.POOLED
        noise = {}
        if is_pooled:
            noise = self._noise.of_others(planned)
        case_count = run.case_count_in(slot)
        if planned.reuse:
            case_count = planned.reuse.comparison_count
        build_series = Series(
            planned=planned,
            model=run.model(planned.model),
            terms=terms,
            products={slot.environments[build.target].capabilities.product for build in planned.builds},
            workload=Workload(),
            samples=samples,
            noise=noise,
            case_count=case_count,
            segment=slot.segments,
            expected=self._expected(planned),
            gpu=self._gpu_name,
        )
        entries = [entry for entry in run.spec.accepted if entry.is_about(planned.model, run.as_found(target))]
        rows = score.with_outputs_left_to_it(self._rows(build_series))
        rows = with_accepted(rows, entries, terms.rules, run.judged_on)

        # A case that can borrow the noise of other cases is first judged one round sooner.
        first_look = FIRST_LOOK
        if is_pooled and (self._has_enough_cases or noise):
            first_look = EARLY_LOOK
        chance = left_to_chance(self._overflows.get(planned.model), planned.candidate, rows)
        need = stopping.need_of(rows, samples, planned, terms.rules, first_look, slot.segments, bool(chance))
        need = trials.need_of(planned, rows, samples, terms.rules, ended_at, usual=need)
        return JudgedCase(
            slot=slot,
            planned=planned,
            rules=terms.rules,
            samples=samples,
            rows=rows,
            noise=build_series.noise,
            not_carried=build_series.model.not_carried,
            left_to_chance=chance,
            ended_at=ended_at,
            rounds_to_go=need.rounds,
            sides_to_build=need.sides,
        )

    def _rows(self, build_series: Series) -> list[Row]:
        """Runs every check on a case. The rows of failures come first, and then those of the metrics."""
        runs = []
        for workload in workloads_of(build_series.model, build_series.terms):
            old, new = build_series.samples
            samples = Pair(_under(workload, old), _under(workload, new))
            runs.append(replace(build_series, workload=workload, samples=samples))

        obstacle = self._never_built(build_series)
        rows = []
        if obstacle:
            rows.append(obstacle)
        else:
            rows += self._failures(build_series, runs)
        for metric, series in _metrics_to_check(build_series, runs):
            if metric is SCORE and not series.terms.sampling.score:
                continue
            if series.expected and not is_verified(metric):
                continue
            row = _check(metric, series, is_built=obstacle is None)
            if row and _has_something_to_say(row):
                rows.append(row)
        return rows

    def _failures(self, build_series: Series, runs: list[Series]) -> list[Row]:
        """The rows of failures: one for the build and one for each workload, wherever a release did not finish it."""
        rows: dict[str, Row] = {}
        main_runs = [series for series in runs if not series.workload.is_extra]
        for series in main_runs or [build_series]:
            failures = [row for row in (status.row(STATUS, series), shapes.failure_row(series)) if row]
            if not failures:
                continue
            worst = min(failures, key=lambda row: (not row.gates, row.rank))
            worst = with_the_needs_of(failures, worst)
            if worst.phase is not Phase.RUN:
                # Every workload sees the same failed build, which gets only one row.
                worst = replace(worst, workload=build_series.workload)
            rows[worst.workload.name] = worst

        baseline_soak = self._failed_soaks.get(build_series.planned.baseline.id)
        candidate_soak = self._failed_soaks.get(build_series.planned.candidate.id)
        if candidate_soak and not baseline_soak and not any(row.gates for row in rows.values()):
            # An engine that passed its samples and then fails in its one soak does not work every time.
            return [*rows.values(), build_series.row(STATUS, Outcome.FLAKY, FailedTries(failure=candidate_soak))]
        return list(rows.values())

    def _never_built(self, series: Series) -> Row | None:
        """The failure row of a case that is never built, because a release lacks a setting or rejects the GPU."""
        if why := series.planned.unsupported:
            return series.row(
                STATUS, Outcome.UNSUPPORTED, FailedTries(refusal=why), Note("cannot-be-expressed", why=why)
            )
        canary = self._latest_canaries.get(series.planned.candidate.target)
        if canary and canary.status is Status.GPU_REJECTED:
            return series.row(STATUS, Outcome.NEWLY_FAILING, FailedTries(failure=canary), Note("rejects-gpu"))
        return None


def _metrics_to_check(build_series: Series, runs: list[Series]) -> list[tuple[Metric, Series]]:
    """Each metric with the samples that it is judged on, in report order: the build, and then workload by workload."""
    to_check = [(metric, build_series) for metric in METRICS.values() if metric.phase is Phase.BUILD]
    runs_by_name = defaultdict(list)
    for series in runs:
        runs_by_name[series.workload.name].append(series)
    for runs_of_one_name in runs_by_name.values():
        for metric in METRICS.values():
            for series in runs_of_one_name:
                if series.workload.measures(metric):
                    to_check.append((metric, series))
    return to_check


def _check(metric: Metric, series: Series, is_built: bool) -> Row | None:
    """Runs the metric's check. A case that is never built gets a row that says the candidate has no value."""
    if not is_built:
        return series.row_lacking(metric, Lack.CANDIDATE)
    return _CHECKS[metric.check](metric, series)


def _under(workload: Workload, samples: list[Sample]) -> list[Sample]:
    """The samples, each narrowed to its results under one workload."""
    return [sample.under(workload.name) for sample in samples]


def _has_something_to_say(row: Row) -> bool:
    """Whether a row is worth reporting.

    A workload that the user did not ask for is reported only if both releases ran it, or the candidate no longer can.
    An interface that does not gate is reported only if it was recorded, which run folders of formats 1 and 2 did not
    do.
    """
    if row.metric is INTERFACE:
        samples = row.samples.baseline + row.samples.candidate
        return row.gates or row.not_held is not None or any(sample.details.interface for sample in samples)
    if row.workload.is_asked_for or row.progress.usable_rounds:
        return True
    baseline_ran_it = any(row.metric.name in sample.metrics for sample in row.samples.baseline)
    return baseline_ran_it and row.lack is Lack.CANDIDATE and any(sample.ok for sample in row.samples.candidate)
