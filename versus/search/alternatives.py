"""Makes an alternative to a case: the same baseline, against a candidate with other settings or another file."""

from dataclasses import replace

from versus.base.record import short_hash
from versus.config.settings import Settings
from versus.models.model import Model, is_made
from versus.models.overflow import Pinned
from versus.plan.case import Case
from versus.plan.side import Side


def changed(case: Case, model: Model, candidate: Side, change: Settings, file_key: str | None = None) -> Case:
    """Makes an alternative to a case, whose candidate has changed builder settings.

    If `file_key` is given, the candidate also builds that one of the model's files.
    """
    side = candidate.plus(change)
    build = side.build(model, file_key)
    # The baseline's precision stays in sight, since its rounding is still allowed for.
    settings = case.settings.plus(change).but(precision=case.settings.precision)
    asked_of_candidate = case.asked.candidate.plus(change)
    candidate_settings = None
    if asked_of_candidate != settings:
        candidate_settings = asked_of_candidate
    return case.but(
        id=short_hash(case.baseline.id, build.id, case.settings.precision),
        settings=settings,
        candidate_settings=candidate_settings,
        candidate=build,
        alternative_to=case.id,
        change=change,
        remedy=True,
        unsupported=side.obstacle(model, build),
        files_differ=case.files_differ or build.file_key != case.candidate.file_key,
        wrong_part=None,
        reuse=None,
    )


def on_top_of(basis: Case, original: Case, model: Model, candidate: Side, change: Settings) -> Case:
    """Makes an alternative to `original` that adds a change to those which `basis` has made to it already."""
    converts = candidate.converts or basis.candidate.conversion is not None
    case = changed(original, model, replace(candidate, converts=converts), basis.change.plus(change), _own_file(basis))
    return case.but(is_folded=basis.is_folded, remedy=False)


def with_caches(chosen: Case, original: Case, model: Model, baseline: Side, candidate: Side) -> Case:
    """Makes an alternative in which both the reference and the chosen settings are built from a timing cache."""
    warm = Settings(warm_cache=True)
    case = on_top_of(chosen, original, model, candidate, warm)
    old, new = baseline.plus(warm).build(model), case.candidate
    if chosen.candidate.id == chosen.baseline.id:
        # The choice is the reference itself, so one build serves both.
        new = new.but(id=old.id)
    return case.but(id=short_hash(old.id, new.id, chosen.id), baseline=old, candidate=new)


def _own_file(case: Case) -> str | None:
    """The key of the file that a remedy gave its candidate. An FP16 copy is found again through the settings."""
    if not case.is_alternative or case.candidate.conversion:
        return None
    return case.candidate.file_key


def with_pins(case: Case, model: Model, candidate: Side, pinned: Pinned) -> Case | None:
    """Makes an alternative that keeps these nodes in FP32, or returns None if the release has no way to.

    A strongly typed release takes no per-layer precisions, so it gets an FP16 copy converted from the FP32 file.
    """
    change = Settings(
        layer_precision=dict.fromkeys(pinned.layers, "fp32"), layer_output_type=dict.fromkeys(pinned.outputs, "fp32")
    )
    if not candidate.offers.strongly_typed:
        return changed(case, model, candidate, change.but(precision_constraints="OBEY"))
    if not candidate.settings.reduced_precisions():
        change = change.but(precision="fp16")
    source = model
    if not case.candidate.conversion:
        source = _without_own_files(model)
    alternative = changed(case, source, replace(candidate, converts=True), change)
    if not alternative.candidate.conversion:
        return None
    return alternative


def in_fp32(case: Case, model: Model, candidate: Side) -> Case:
    """Makes an alternative whose candidate is all FP32.

    A low-precision file that the user gave for that release is replaced by the model's main file.
    """
    source = model
    if case.candidate.file(model).rounds_to and not case.candidate.conversion:
        source = _without_own_files(model)
    return changed(case, source, candidate, Settings(precision="fp32"))


def _without_own_files(model: Model) -> Model:
    """The model without the ONNX files that the user gave for single releases, so that its main file is used."""
    return model.but(target_files={key: file for key, file in model.target_files.items() if is_made(key)})
