"""Turns the user's options into a run that is ready to measure. All input is checked before any install or pull."""

import os
import re
from datetime import datetime, timezone
from functools import cache
from pathlib import Path

from versus.base.errors import InputError, raise_all
from versus.base.events import Listener, Stop
from versus.base.units import listing
from versus.base.version import __version__
from versus.config.model_loading import Loader
from versus.config.spec import Spec
from versus.inputs.feeds import users_samples
from versus.jobs.fp16_needs import check_what_is_converted
from versus.jobs.output_names import check_output_rules
from versus.jobs.planning import make_plan
from versus.jobs.schedulers.scheduler import Scheduler
from versus.jobs.scores import check_scores, with_score_script
from versus.models.inspection import operators
from versus.models.model import Model
from versus.report.publish import junit_destination
from versus.report.words.targets import reading
from versus.runtimes.table import check_placement
from versus.store.folder import RunFolder
from versus.store.new_folder import check_free, default_name
from versus.store.run import Run, RunKind
from versus.targets.capabilities import documented_opset, removed_plugins
from versus.targets.keys import most_exact
from versus.targets.target import Target


def prepare(spec: Spec, kind: RunKind, scheduler: Scheduler, listener: Listener, stop: Stop, dry: bool = False) -> Run:
    """Loads the models and checks the options and the machine. With `dry`, it skips downloads and the machine."""
    _refuse_odd_bytes(spec.model_dump())
    check_placement(spec.targets, spec.placement)
    check_free(spec.out)
    junit_destination(spec.junit, spec.out or default_name(spec.targets[0].id, spec.targets[-1].id))
    spec = _with_a_run_to_reuse(spec, listener)
    shard = spec.placement.shard
    if shard and shard.total > len(spec.models):
        raise InputError(
            f"--shard {shard}: there are only {len(spec.models)} models to share out\n"
            f"  use at most {len(spec.models)} shards"
        )
    # A bisection starts with only its first and last release.
    ends = spec.targets
    if kind is RunKind.BISECT:
        ends = [spec.targets[0], spec.targets[-1]]
    for target in ends:
        if not target.varies:
            listener.say(f"{target.asked} is {reading(target)}")
    loader = Loader(listener, stop, spec.is_whole_review, spec.names_a_score, spec.verification is not None)

    def checked(fetch: bool) -> Run:
        models = load_models(spec, loader, fetch)
        run = Run(
            versus=__version__,
            created=datetime.now(timezone.utc).isoformat(timespec="seconds"),
            kind=kind,
            spec=spec,
            models=models,
            comparison_count=spec.case_count() * (len(ends) - 1) * len(spec.placement.addresses()),
            slots=scheduler.slots(ends),
        )
        _refuse_odd_bytes([model.model_dump() for model in models])
        make_plan(run, run.slots[0])
        check_inputs(spec, models)
        check_output_rules(run)
        return run

    run = checked(fetch=False)
    if not dry:
        scheduler.check(ends, listener)
        if any(request.is_remote for request in spec.models):
            run = checked(fetch=True)
    if not spec.verification:
        _warn_of_opsets(ends, run.models, listener)
        _warn_of_removed_plugins(ends, run.models, listener)
        check_what_is_converted(spec, run.models, listener)
    return run


def load_models(spec: Spec, loader: Loader, fetch: bool) -> list[Model]:
    """Reads and checks the run's models. Without `fetch`, those that must be downloaded are left unread."""
    models = loader.load(spec.models, spec.shapes, spec.inputs_for, fetch)
    return [with_score_script(model, spec.terms_for(model.name).sampling.score) for model in models]


def check_inputs(spec: Spec, models: list[Model]) -> None:
    """Raises if the user's samples do not fit the models, or lack what a score needs."""
    _check_samples(spec, models)
    check_scores(spec, models)


def _with_a_run_to_reuse(spec: Spec, listener: Listener) -> Spec:
    """Drops --reuse from the options if its folder is missing or empty, as it is before the first nightly run."""
    if not spec.reuse:
        return spec
    folder = Path(spec.reuse)
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        RunFolder.open(spec.reuse)
        return spec
    listener.warn(f"there is no run in {folder} yet, so nothing is reused")
    return spec.but(reuse=None)


def _check_samples(spec: Spec, models: list[Model]) -> None:
    """Raises unless every sample in the user's input files fits every engine that it will be run on."""
    problems = []
    for model in models:
        if not model.input_files:
            continue
        for batch in {variant.batch for variant in spec.terms_for(model.name).variants}:
            try:
                users_samples(model, batch)
            except InputError as error:
                problems.append(str(error))
    raise_all(problems)


def _refuse_odd_bytes(stored: object) -> None:
    """Raises if any text in `stored` is not UTF-8. Linux allows any bytes in a file name, but the reports do not."""
    if isinstance(stored, str) and re.search("[\ud800-\udfff]", stored):
        raise InputError(f"{os.fsencode(stored)!r} is not UTF-8 text\n  rename it, or name a link to it")
    if isinstance(stored, dict):
        stored = [*stored, *stored.values()]
    if isinstance(stored, list | tuple):
        for item in stored:
            _refuse_odd_bytes(item)


def _warn_of_opsets(targets: list[Target], models: list[Model], listener: Listener) -> None:
    for target in targets:
        newest = documented_opset(target)
        for model in models:
            if newest and model.file.opset > newest:
                listener.warn(
                    f"{model.name} has opset {model.file.opset}, "
                    f"and {target.id} documents opsets up to {newest}\n  it may not parse"
                )


def _warn_of_removed_plugins(targets: list[Target], models: list[Model], listener: Listener) -> None:
    """Warns of each model that needs a plugin which a target no longer ships, unless it brings a library for it."""
    operators_in = cache(operators)
    for target in targets:
        if not removed_plugins(target) or target.varies:
            continue
        for model in models:
            file = model.file_for(most_exact(filter(target.is_called, model.target_files)))
            if not file.is_checked or any(target.is_called(plugin.target) for plugin in model.plugins):
                continue
            needed = sorted(operators_in(Path(file.path)) & removed_plugins(target))
            if needed:
                listener.warn(
                    f"{model.name} uses {listing(needed)}, and TensorRT 11 no longer has that plugin\n"
                    f"  it will not parse on {target.id}: export it with ONNX's own operators, or add --plugin"
                )
