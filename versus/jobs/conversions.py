"""Makes the FP16 copies of models that a run needs, and checks the user's own FP16 files if no engine is run."""

from collections.abc import Iterable
from functools import partial

from versus.fp16 import cache, conversion
from versus.fp16.job import Job, job_for
from versus.jobs.scores import with_score_script
from versus.measure.bench import Bench
from versus.models.inspection import inspect
from versus.models.model import ModelFile, is_made
from versus.plan.case import Build
from versus.report.words.copies import of_a_copy
from versus.store.folder import RunFolder
from versus.store.run import Run


def job_of(bench: Bench, run: Run, build: Build, source: ModelFile) -> Job:
    """Describes the conversion of the file `source` to FP16, with the batch size and builder flags of `build`."""
    terms = run.spec.terms_for(build.model)
    model = with_score_script(run.model(build.model), terms.sampling_if_run.score)
    return job_for(model, source, terms, build.settings, bench.listener, bench.stop)


def make_copies(bench: Bench, folder: RunFolder, builds: Iterable[Build]) -> bool:
    """Makes the FP16 copies that these builds lack. Returns whether any lacked one, and so must be planned again."""
    was_any_lacking = False
    for build in builds:
        wanted = build.conversion
        if not wanted or wanted.key == build.file_key:
            continue
        was_any_lacking = True
        with folder.making_a_copy:
            model = folder.run.model(build.model)
            if wanted.key not in model.target_files:
                job = job_of(bench, folder.run, build, model.file_for(wanted.source_key)).with_pins(wanted.pins)
                folder.add_file(model.name, wanted.key, _copy(job))
        bench.stage(folder.run.model(model.name), partial(folder.run.terms_for, model.name))
    return was_any_lacking


def _copy(job: Job) -> ModelFile:
    """Returns the FP16 copy with a record of its conversion. If that failed, returns the source with the reason."""
    path, record = cache.copy_for(job)
    if record.problem:
        return job.source.but(converted=record)
    job.listener.say(f"{job.model.name} was converted to FP16. {of_a_copy(record)}")
    return inspect(path).but(converted=record)


def check_own_files(bench: Bench, folder: RunFolder, builds: Iterable[Build]) -> bool:
    """Simulates FP16 rounding in each of the user's own FP16 files whose engine will not be run.

    Returns whether any file was checked, in which case the cases must be planned again.
    """
    was_any_checked = False
    for build in builds:
        with folder.making_a_copy:
            model = folder.run.model(build.model)
            # A file from --vs, which has its target's id for a key, may be another model altogether.
            if build.file_key is None or folder.run.target(build.target).varies or is_made(build.file_key):
                continue
            file = build.file(model)
            is_converted = "fp16" in file.precisions and "fp16" not in model.file.precisions
            if not is_converted or file.simulated or folder.run.spec.terms_for(model.name).sampling.infer:
                continue
            simulated = conversion.check_file(job_of(bench, folder.run, build, model.file), file)
            folder.add_file(model.name, build.file_key, file.but(simulated=simulated))
            was_any_checked = True
    return was_any_checked
