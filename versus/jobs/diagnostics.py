"""Takes verbose builds, soaks and per-layer profiles. They would disturb the timings, so they follow the rounds."""

from collections.abc import Sequence

from versus.config.metrics import Trace
from versus.explain.layers import UNNAMED, run_costs
from versus.fp16 import diagnosis
from versus.jobs.conversions import job_of
from versus.judge.case import JudgedCase
from versus.judge.right_by_chance import passes_as_the_builder_chose
from versus.measure.bench import Bench
from versus.measure.recorder import Recorder
from versus.measure.rounds import task_name
from versus.measure.wire import End, Reply
from versus.models.model import ModelFile
from versus.models.overflow import Overflow
from versus.plan.case import Build, Case, builds_of, lead_builds
from versus.store.run import Run
from versus.store.sample import REFEREE, Details, Diagnostic, Purpose, Sample, Stage


def explain(bench: Bench, recorder: Recorder, worse: Sequence[JudgedCase]) -> None:
    """Takes a verbose build of both sides of each case whose build became slower, to show where the time went."""
    slower = [case for case in worse if case.has_a_time_to_explain]
    # A build's log tells nothing without the other side's, and an engine file has none.
    built = builds_of(case.planned for case in slower if not case.planned.loads_an_engine)
    _take(bench, recorder, [(build, Diagnostic.VERBOSE) for build in built])


def overflow_in(bench: Bench, recorder: Recorder, case: JudgedCase) -> Overflow | None:
    """Finds the nodes that go wrong in FP16, for a case whose outputs are wrong or may be right only by chance.

    The result is stored as a sample, so that the search is made only once.
    """
    build, run = case.planned.candidate, recorder.folder.run
    if build.is_loaded:
        return None
    asked, file = case.planned.asked.candidate, build.file(run.model(build.model))
    is_in_fp16 = "fp16" in (*asked.reduced_precisions(), *asked.io_types(), *file.rounds_to)
    is_wrong = bool(case.wrong_outputs) and is_in_fp16
    if not is_wrong and not passes_as_the_builder_chose(build, case.rows):
        return None
    # A copy is the result of a search already.
    chooses_pins = is_wrong and not build.conversion
    for sample in reversed(recorder.samples()):
        known = sample.details.overflow
        if sample.build == build.id and known and (known.chosen is not None or not chooses_pins):
            return known
    overflow = diagnosis.diagnose(job_of(bench, run, build, file_before_rounding(run, build)), chooses_pins)
    if overflow:
        reply = Reply(end=End.OK, stages=[Stage.INFER], details=Details(overflow=overflow))
        recorder.keep(reply, build.but(target=REFEREE), Purpose.DIAGNOSTIC, step=Diagnostic.RANGES)
    return overflow


def file_before_rounding(run: Run, build: Build) -> ModelFile:
    """Returns a build's ONNX file or, if that is in FP16, the original from which it was converted."""
    model = run.model(build.model)
    if build.conversion:
        return model.file_for(build.conversion.source_key)
    if "fp16" in build.file(model).rounds_to:
        return model.file
    return build.file(model)


def diagnose(bench: Bench, recorder: Recorder, worse: Sequence[JudgedCase], cases: Sequence[Case]) -> None:
    """Takes the diagnostics that explain the `worse` cases, and the routine soaks and profiles of all `cases`."""
    explain(bench, recorder, worse)
    builds = builds_of(case.planned for case in worse if _needs_layer_times(case))
    profiles = [(build, Diagnostic.PROFILE) for build in builds]
    _take(bench, recorder, _of_inference(recorder, cases) + profiles)
    # It takes another build to learn what a fused layer holds, so that is done only to explain a regression.
    unclear = {sample.build for sample in recorder.samples() if _is_a_profile_with_unnamed_layers(sample)}
    to_build = [build for build in builds if build.id in unclear and not build.is_loaded]
    _take(bench, recorder, [(build, Diagnostic.DETAILED_PROFILE) for build in to_build])


def _needs_layer_times(case: JudgedCase) -> bool:
    return any(metric.trace is Trace.LAYER_TIMES for metric in case.bad_metrics())


def _is_a_profile_with_unnamed_layers(sample: Sample) -> bool:
    if sample.step is not Diagnostic.PROFILE:
        return False
    return any(UNNAMED in run_costs(workload_sample) for workload_sample in sample.by_workload().values())


def _take(bench: Bench, recorder: Recorder, wanted: list[tuple[Build, Diagnostic]]) -> None:
    """Takes each wanted diagnostic that the run folder does not hold yet."""
    done = {(sample.build, sample.step) for sample in recorder.samples()}
    due = {(build.id, step): build for build, step in wanted if (build.id, step) not in done}
    for position, ((_, step), build) in enumerate(due.items()):
        what = "verbose build" if step is Diagnostic.VERBOSE else step
        bench.show(task_name(recorder), position, len(due), f"{what} of {build.model} on {build.target}")
        bench.diagnostic(build, step, recorder)


def _of_inference(recorder: Recorder, cases: Sequence[Case]) -> list[tuple[Build, Diagnostic]]:
    """Lists the routine soaks and profiles, which each model's main engines get if they ran successfully."""
    ran = {sample.build for sample in recorder.samples() if sample.ok and sample.stage is Stage.INFER}
    soaks, profiles = [], []
    for build in lead_builds(cases):
        sampling = recorder.folder.run.terms_for(build.model, build.target).sampling
        if sampling.infer and build.id in ran:
            profiles.append((build, Diagnostic.PROFILE))
            if sampling.soak:
                soaks.append((build, Diagnostic.SOAK))
    return soaks + profiles
