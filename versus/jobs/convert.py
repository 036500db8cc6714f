"""`versus convert`: writes the FP16 copy of each model, or checks a file of the team's own. It needs no target."""

import os
from dataclasses import dataclass
from pathlib import Path

from versus.base.errors import InputError, raise_all
from versus.base.events import Listener, Stop
from versus.base.paths import absolute
from versus.base.units import listing
from versus.config.model_loading import Loader
from versus.config.spec import Spec
from versus.fp16.conversion import check_file, write_copy
from versus.fp16.job import Job, job_for
from versus.fp16.saving import is_a_copy
from versus.jobs.fp16_needs import (
    is_built_in_fp16,
    is_in_half_precision,
    settings_in_fp16,
    tell_of_models_without_a_copy,
)
from versus.jobs.output_names import check_output_rules_of
from versus.jobs.pin_names import unmatched_pins
from versus.jobs.prepare import check_inputs, load_models
from versus.models.copy_records import Converted, Simulated
from versus.models.inspection import inspect


@dataclass(frozen=True)
class WrittenCopy:
    """The result of converting one model to FP16."""

    model: str
    path: Path | None
    """The path of the FP16 copy, or None if no copy passed the check of its outputs, so that none was written."""
    record: Converted


def convert(spec: Spec, out: str | Path, listener: Listener) -> list[WrittenCopy]:
    jobs = _jobs(spec, listener)
    paths = _destinations(jobs, out)
    copies = []
    for job, path in zip(jobs, paths, strict=True):
        record = write_copy(job, path)
        if record.problem:
            copies.append(WrittenCopy(job.model.name, None, record))
        else:
            copies.append(WrittenCopy(job.model.name, path, record))
    return copies


def check(spec: Spec, typed: str, listener: Listener) -> Simulated:
    """Simulates the FP16 file at the path `typed`, and compares its outputs with those of the given FP32 model."""
    job, *others = _jobs(spec, listener)
    if others:
        raise InputError("--check holds one file against one model\n  choose the model with -m NAME")
    file = inspect(absolute(typed))
    if "fp16" not in file.rounds_to:
        raise InputError(f"{typed} has nothing in FP16\n  give the FP32 model first, and the FP16 file to --check")
    source_inputs = {item.name for item in job.source.inputs}
    file_inputs = {item.name for item in file.inputs}
    if source_inputs != file_inputs:
        raise InputError(f"{typed} has other inputs than {job.model.name}\n  give the model that it was made from")
    return check_file(job, file)


def _jobs(spec: Spec, listener: Listener) -> list[Job]:
    """Loads the models, checks their inputs and options, and returns a job for each model that is to be converted."""
    stop = Stop()
    models = load_models(spec, Loader(listener, stop, spec.is_whole_review, spec.names_a_score), fetch=True)
    check_inputs(spec, models)
    check_output_rules_of(spec, models)
    # A review that builds some of its models in FP16 needs copies of only those.
    in_fp16 = [model for model in models if is_built_in_fp16(spec, model)]
    candidates = in_fp16 or models
    wanted = [model for model in candidates if not is_in_half_precision(model)]
    if not wanted:
        names = listing([model.name for model in candidates])
        raise InputError(
            f"there is nothing to convert, since the file is in FP16 or BF16 already: {names}\n"
            "  TensorRT 11 and TensorRT-RTX build such a file as it is\n"
            "  to check it against its FP32 model: versus convert FP32.onnx --check FP16.onnx"
        )
    tell_of_models_without_a_copy([model for model in models if model not in wanted], listener)
    jobs = []
    for model in wanted:
        settings = settings_in_fp16(spec, model)
        job = job_for(model, model.file, spec.terms_for(model.name), settings, listener, stop)
        jobs.append(job.with_pins(settings.layer_output_type | settings.layer_precision))
    problems = []
    for job in jobs:
        problems += unmatched_pins(job.model.name, job.path, job.pins)
    raise_all(problems)
    return jobs


def _destinations(jobs: list[Job], typed: str | Path) -> list[Path]:
    """Returns the path of each FP16 copy. Raises if writing one would overwrite anything but an earlier copy."""
    out = absolute(typed)
    if out.suffix.lower() != ".onnx" or out.is_dir():
        paths = [out / f"{job.model.name.replace('/', '_')}.fp16.onnx" for job in jobs]
    elif len(jobs) == 1:
        paths = [out]
    else:
        raise InputError(f"{typed} is one file, and there are {len(jobs)} models\n  give a folder to --out")
    for path in paths:
        for parent in path.parents:
            if parent.exists() and not parent.is_dir():
                raise InputError(f"{path} cannot be written, since {parent} is not a folder\n  choose another --out")
        is_a_source = path.exists() and any(path.samefile(job.path) for job in jobs)
        is_earlier_copy = not is_a_source and is_a_copy(path)
        for taken in (path, path.with_name(f"{path.name}.data")):
            if os.path.lexists(taken) and not is_earlier_copy:
                raise InputError(f"{taken} exists, and is not an earlier copy from versus\n  choose another --out")
    return paths
