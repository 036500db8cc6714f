"""`--keep-engines`: decides whether a new engine is better to ship than the one saved so far for its build."""

from collections.abc import Iterator

from versus.judge.case import JudgedCase
from versus.judge.judge import Judge
from versus.judge.one_engine import one_engine, sample_of
from versus.measure.recorder import Recorder
from versus.outputs.records import OutputCheck
from versus.outputs.rounding import MOST_ROUNDING
from versus.store.sample import Sample


def is_better_than_the_kept(recorder: Recorder, sample: Sample) -> bool:
    """Whether a new sample's engine should replace the saved one.

    Engines are ranked by right outputs, then by the fewest failed checks, then by the most room within the margins.
    """
    kept = recorder.slot.engines.get(sample.build)
    if not kept:
        return True
    case = _case_of(recorder, sample)
    samples_of_build = case.samples.baseline
    if sample.build == case.planned.candidate.id:
        samples_of_build = case.samples.candidate
    kept_sample = sample_of(kept, samples_of_build)
    return kept_sample is None or _rank(case, sample) < _rank(case, kept_sample)


def _case_of(recorder: Recorder, sample: Sample) -> JudgedCase:
    """Judges the samples of this sample's model, and returns the first case that includes the sample's build."""
    samples = [recorded for recorded in recorder.samples() if recorded.model == sample.model]
    cases = Judge(recorder.folder.run, recorder.slot, []).cases(samples, sample.model)
    return next(case for case in cases if sample.build in (case.planned.baseline.id, case.planned.candidate.id))


def _rank(case: JudgedCase, sample: Sample) -> tuple[int, int, float, float]:
    return _outputs_off(case, sample), *one_engine(case, sample).rank


def _outputs_off(case: JudgedCase, sample: Sample) -> int:
    """Counts an engine's outputs that are further from ONNX Runtime's than the case allows, over all shapes."""
    if not any(row.has_wrong_outputs or row.is_wrong_on_baseline for row in case.rows):
        # The rule has passed every engine, so what is left of their distances is rounding.
        return 0
    allowed = {}
    for row in case.rows:
        if row.outputs:
            for output in row.outputs.outputs:
                allowed[output.name] = output.allowed
    wrong_count = 0
    for check in _checks(sample):
        for name, gap in check.from_referee.items():
            if gap.is_missing or gap.shape or gap.broken or gap.error > allowed.get(name, MOST_ROUNDING):
                wrong_count += 1
    return wrong_count


def _checks(sample: Sample) -> Iterator[OutputCheck]:
    """Yields every comparison of outputs that a sample holds, for all its workloads and shapes."""
    for workload_sample in sample.by_workload().values():
        details = workload_sample.details
        if details.output_check:
            yield details.output_check
        for shape_run in details.shapes.values():
            if shape_run.output_check:
                yield shape_run.output_check
