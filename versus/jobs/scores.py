"""Checks a --score function before the long builds: first without running it, then on ONNX Runtime's outputs."""

from pathlib import Path

from versus.base.errors import InputError, attempt_each, raise_all, suggest
from versus.base.files import sha256
from versus.base.units import listing
from versus.config.spec import Spec
from versus.inputs.feeds import scored_samples
from versus.inputs.scored import LABELS, ScoredSample
from versus.measure.bench import Bench
from versus.measure.recorder import Recorder
from versus.measure.rounds import task_name
from versus.models.model import Attachment, Model
from versus.models.request import TOP1, script_and_function


def with_score_script(model: Model, score: str | None) -> Model:
    """Returns the model with the digest of its score script, so that a later change to the script is noticed."""
    if not score or score.startswith(TOP1):
        return model
    path, _ = script_and_function(score)
    return model.but(score_script=Attachment(path=path, digest=sha256([Path(path)])))


def check_scores(spec: Spec, models: list[Model]) -> None:
    """Raises if a scored model lacks the inputs, labels or output that its score needs. No user code is run."""
    problems: list[str] = []
    scored = {model.name: model for model in models if spec.is_scored(model.name) and model.file.is_checked}
    attempt_each(scored, lambda _, model: _check(spec, model), problems)
    raise_all(problems)


def _check(spec: Spec, model: Model) -> None:
    terms = spec.terms_for(model.name)
    missing = [item.name for item in model.file.inputs if item.can_be_fed and item.name not in model.real_inputs]
    if missing:
        raise InputError(
            f"a score is only of your own samples, and {model.name} lacks values for {listing(missing)}\n"
            f"  give them in every sample with --inputs, as in numpy.savez(FILE, {missing[0]}=…, {LABELS}=…)"
        )
    batches = {variant.batch for variant in terms.variants}
    samples = []
    for batch in batches:
        for profile in model.profiles:
            samples += scored_samples(model, batch, profile)
    if not model.score_script:
        _check_top1(model, (terms.sampling.score or "").partition(":")[2], samples)


def _check_top1(model: Model, output: str, samples: list[ScoredSample]) -> None:
    """Raises unless every sample has labels, and it is clear which output holds the classes."""
    for sample in samples:
        if LABELS in sample.others or LABELS in sample.inputs:
            continue
        path = next(iter(sample.inputs.values())).tensor.path
        raise InputError(
            f"{TOP1} needs an array called {LABELS}, and {path} comes with {listing(list(sample.others)) or 'none'}\n"
            f"  save it with the inputs, as in numpy.savez(FILE, {LABELS}=…), or add --inputs {LABELS}:FILE.npy"
        )
    names = [declared.name for declared in model.file.outputs]
    if output and output not in names:
        raise InputError(
            f"{model.name} has no output {output!r}{suggest(output, names)}\n  its outputs are {listing(names, 12)}"
        )
    if not output and len(names) > 1:
        raise InputError(
            f"{model.name} has the outputs {listing(names, 12)}, and {TOP1} takes one\n"
            f"  name the one that holds the classes, as in --score {TOP1}:{names[0]}"
        )


def try_scores(bench: Bench, recorder: Recorder) -> None:
    """Raises if a score fails on ONNX Runtime's outputs, at any batch size that is still to be measured."""
    spec = recorder.folder.run.spec
    builds = {}
    for case in recorder.slot.pairings:
        if spec.is_scored(case.model) and not case.reuse:
            builds[case.model, case.settings.batch] = case.baseline
    for done, build in enumerate(builds.values()):
        bench.show(task_name(recorder), done, len(builds), f"trying the score of {build.model}")
        if not bench.try_score(build, recorder):
            bench.listener.warn(f"The referee did not run {build.model}, so its score is first tried on a build.")
