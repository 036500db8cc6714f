"""Lets an export's manifest stand in for the baseline of a verification, so that the usual checks can judge it."""

from versus.config.metrics import METRICS, SCORE, SIZE
from versus.config.rules import Rules
from versus.config.verification import Expected, MeasuredOn
from versus.plan.case import Build
from versus.store.sample import Details, Sample, Stage, Status, WorkloadRun

_FINISHED = {Stage.INFER: Status.OK}


def manifest_samples(
    record: Build, expected: Expected, on_this_gpu: MeasuredOn | None, rules: Rules, runs: list[Sample]
) -> list[Sample]:
    """Returns a sample with the manifest's values to pair with each run of an engine. None of them is stored."""
    references: dict[str, dict[str, float]] = {}
    if on_this_gpu:
        for workload, figures in on_this_gpu.figures.items():
            references[workload] = {}
            for name, figure in figures.items():
                if name in METRICS and name != SCORE.name:
                    references[workload][name] = figure.reference(METRICS[name], rules.margin(METRICS[name]))
    of_the_file = {name: value for name, value in references.get("", {}).items() if name == SIZE.name}

    samples = []
    for run in runs:
        workload_runs = {}
        ran = run.by_workload()
        for workload in references.keys() | ran.keys():
            metrics = references.get(workload, {}) | _score(expected.scores.get(workload), ran.get(workload))
            workload_runs[workload] = WorkloadRun(status=Status.OK, stages=_FINISHED, metrics=metrics)
        samples.append(
            Sample(
                **run.model_dump(include={"format", "slot", "host", "model", "segment", "round", "purpose", "time"}),
                target=record.target,
                case=record.case,
                build=record.id,
                status=Status.OK,
                stages=_FINISHED,
                metrics=of_the_file,
                details=Details(interface=expected.interface, binding_order=expected.binding_order),
                profile_runs=workload_runs,
            )
        )
    return samples


def _score(judged: float | None, run: Sample | None) -> dict[str, float]:
    """The score that an engine is held against: the referee's, or that of the judged engines if it is lower.

    A precision such as INT8 may lose more than the margin to the referee, and the review passed it with that loss.
    """
    scores = [judged]
    if run and run.details.score:
        scores.append(run.details.score.of_referee)
    known = [score for score in scores if score is not None]
    if not known:
        return {}
    return {SCORE.name: min(known)}
