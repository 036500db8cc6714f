"""Judges a case's output tensors from the differences that its samples recorded. The worst output decides."""

from dataclasses import replace

from versus.base.note import Note
from versus.base.outcome import Outcome
from versus.config.metrics import Metric
from versus.config.verification import Expected
from versus.judge.checks import old_folders
from versus.judge.checks.series import Series
from versus.judge.evidence import ComparedOutputs, Figures, Lack, NotCompared
from versus.judge.row import NEITHER, Progress, Row
from versus.outputs.findings import Finding, OutputsJudged
from versus.outputs.judging import judge_outputs
from versus.outputs.records import OutputCheck
from versus.outputs.rounding import rounding_of
from versus.plan.case import Pair
from versus.store.sample import Sample, Stage

_UNTESTED = (Outcome.NOT_APPLICABLE, Outcome.NOT_MEASURED)


def row(metric: Metric, series: Series) -> Row:
    """Compares the candidate's outputs with the baseline's and with ONNX Runtime's, at one set of input shapes."""
    case, model, rules = series.planned, series.model, series.terms.rules
    if case.candidate.makes_up_ranges(model):
        evidence = ComparedOutputs(result=NotCompared.UNCALIBRATED, lack=Lack.BOTH)
        return series.row(metric, Outcome.NOT_MEASURED, evidence, Note("scales-made-up"))
    tolerance = _tolerance(series)
    old, new = map(_output_checks, series.samples)
    if series.expected:
        return _against_the_referee(metric, series, new, tolerance, series.expected)
    if case.baseline.makes_up_ranges(model):
        old, new = [], [check.but(from_builds={}) for check in new]
    are_compared = any(case.baseline.id in check.from_builds for check in new)

    old_rules = old_folders.rules_for(metric, series, tolerance, are_compared)
    if old_rules.row:
        return old_rules.row

    lacking = series.row_without_pairs(metric, Pair(bool(old), bool(new)))
    if not are_compared and lacking.lack is not Lack.BASELINE:
        return _without_outputs(lacking, series)
    outcome, judged = judge_outputs(
        old,
        new,
        case.baseline.id,
        model,
        rules.outputs,
        tolerance,
        old_rules.judge_one,
        baseline_is_one_build=case.baseline.is_loaded,
        candidate_is_one_build=case.candidate.is_loaded,
    )
    worst = judged.outputs[0]
    # The baseline's failure excuses the comparison, but not a candidate that is wrong or untested.
    if not are_compared and worst.finding is Finding.NO_COUNTERPART:
        return lacking
    if not are_compared and outcome.is_good:
        evidence = ComparedOutputs(result=judged, margin=worst.allowed, lack=Lack.BASELINE)
        return replace(lacking, evidence=evidence, note=None)

    if old:
        compared = [check for check in new if check.from_builds.get(case.baseline.id)]
    else:
        compared = [check for check in new if check.from_referee]
    progress = Progress(usable_rounds=len(old))
    if series.can_grow(metric):
        to_confirm = _to_confirm(outcome, judged, len(old), len(compared))
        if case.baseline.is_loaded and to_confirm.baseline:
            # Another run of an engine file confirms nothing, so it is the candidate that must show the same again.
            to_confirm = Pair(False, len(compared) == 1)
        progress = progress._replace(can_grow=len(old) == 1 and not outcome.is_bad, to_confirm=to_confirm)
    return series.row(metric, outcome, _evidence(judged, len(compared)), progress=progress)


def _against_the_referee(
    metric: Metric, series: Series, checks: list[OutputCheck], tolerance: float, expected: Expected
) -> Row:
    """Judges an engine for a verification. There is no baseline, so outputs without a referee are not tested."""
    if not checks:
        return series.row_without_pairs(metric, Pair(True, False))
    outcome, judged = judge_outputs(
        [],
        checks,
        series.planned.baseline.id,
        series.model,
        series.terms.rules.outputs,
        tolerance,
        candidate_is_one_build=True,
        judged_errors=expected.output_errors,
    )
    return series.row(metric, outcome, _evidence(judged, len(checks)))


def _evidence(judged: OutputsJudged, pairs: int) -> ComparedOutputs:
    """The evidence of a row whose outputs were compared this many times. Its figures are the worst output's."""
    worst = judged.outputs[0]
    figures = Figures(pairs=pairs, baseline_median=worst.baseline_from_referee, candidate_median=worst.from_referee)
    return ComparedOutputs(result=judged, figures=figures, margin=worst.allowed)


def _tolerance(series: Series) -> float:
    """The user's tolerance, or else the default for the lowest precision that either release computes in."""
    if series.terms.rules.tolerance is not None:
        return series.terms.rules.tolerance
    files = [build.file(series.model) for build in series.planned.builds]
    return max(rounding_of(asked, files) for asked in series.planned.asked).tolerance


def _output_checks(samples: list[Sample]) -> list[OutputCheck]:
    return [sample.details.output_check for sample in samples if sample.details.output_check]


def _without_outputs(lacking: Row, series: Series) -> Row:
    """Makes the row for a candidate that has no outputs.

    Failing on both releases normally does not bar a GO. It does if the inputs were generated, since real inputs might
    work.
    """
    model = series.model
    generated = [item.name for item in model.file.inputs if item.name not in model.real_inputs]
    if lacking.lack is Lack.BOTH and generated and all(map(_fails_on_its_inputs, series.samples)):
        evidence = ComparedOutputs(result=NotCompared.FAILS_ON_GENERATED_INPUTS)
        return replace(lacking, evidence=evidence, note=Note("fails-on-made-up-inputs", inputs=generated))
    return lacking


def of_a_repeat(against_baseline: Row, series: Series) -> Row:
    """Judges the outputs of a workload that reuses the default one's inputs, such as several streams at once.

    Outputs that are bit-identical to the default workload's pass, since those are judged in their own row. Others are
    compared as usual: with the baseline's under the default workload, and with ONNX Runtime's.
    """
    ran = [sample.metrics for sample in series.samples.candidate if "differing_samples" in sample.metrics]
    was_judged = against_baseline.outputs and against_baseline.outcome not in _UNTESTED
    if not was_judged or any(metrics["differing_samples"] for metrics in ran):
        return against_baseline
    evidence = ComparedOutputs(result=NotCompared.SAME_AS_ON_ONE_STREAM, figures=Figures(pairs=len(ran)))
    note = Note("same-as-one-stream", inferences=int(sum(metrics["checked_inferences"] for metrics in ran)))
    return series.row(against_baseline.metric, Outcome.WITHIN_MARGIN, evidence, note)


def _to_confirm(outcome: Outcome, judged: OutputsJudged, baseline_builds: int, candidate_builds: int) -> Pair[bool]:
    """Says which release must be built once more to confirm that the candidate's outputs are wrong.

    A second build of the candidate is enough if ONNX Runtime vouches for the baseline's one build. Otherwise it takes a
    second build of the baseline, to see how far builds differ anyway.
    """
    worst = judged.outputs[0]
    if outcome.is_bad:
        return Pair(False, baseline_builds == 1 and candidate_builds == 1)
    if baseline_builds != 1 or worst.finding is not Finding.DIFFERS:
        return NEITHER
    asks_candidate = worst.is_baseline_right and candidate_builds == 1
    return Pair(not asks_candidate, asks_candidate)


def _fails_on_its_inputs(samples: list[Sample]) -> bool:
    """Whether any sample failed while its engine was being fed or run, where the input values may be to blame."""
    return any(not sample.ok and sample.stage in (Stage.BUFFERS, Stage.FIRST_RUN, Stage.INFER) for sample in samples)
