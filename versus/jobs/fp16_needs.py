"""Says which models need an FP16 copy, by one rule for `versus convert` and for `--convert`."""

from collections.abc import Sequence

from versus.base.events import Listener
from versus.base.units import listing
from versus.config.settings import Settings
from versus.config.spec import Spec
from versus.models.model import Model


def settings_in_fp16(spec: Spec, model: Model) -> Settings:
    """Returns the first builder settings that build the model in FP16, or its very first settings if none do."""
    variants = spec.terms_for(model.name).variants
    all_settings = []
    for target in reversed(spec.targets):
        all_settings += [spec.settings_on(model.name, target, variant) for variant in variants]
    all_settings += variants
    for settings in all_settings:
        if "fp16" in settings.reduced_precisions():
            return settings
    return all_settings[0]


def is_built_in_fp16(spec: Spec, model: Model) -> bool:
    return "fp16" in settings_in_fp16(spec, model).reduced_precisions()


def is_in_half_precision(model: Model) -> bool:
    """Whether the model's own file has FP16 or BF16 types, so that it needs no copy."""
    return bool({"fp16", "bf16"} & set(model.file.precisions))


def tell_of_models_without_a_copy(without_a_copy: Sequence[Model], listener: Listener) -> None:
    """Says why these models are not converted, although the user asked for FP16 copies."""
    in_half = [model.name for model in without_a_copy if is_in_half_precision(model)]
    if in_half:
        listener.say(f"Not converted, since the file is in FP16 or BF16 already: {listing(in_half)}.")
    others = [model.name for model in without_a_copy if not is_in_half_precision(model)]
    if others:
        listener.warn(
            f"not converted, since the precision is not FP16: {listing(others)}\n"
            '  if you build a model in FP16 today, give it precision = "fp16" in a review file, or add --precision fp16'
        )


def check_what_is_converted(spec: Spec, models: Sequence[Model], listener: Listener) -> None:
    """Names the models of a run on which `--convert` has no effect."""
    without_a_copy = []
    for model in models:
        needs_a_copy = is_built_in_fp16(spec, model) and not is_in_half_precision(model)
        if spec.terms_for(model.name).convert and not needs_a_copy:
            without_a_copy.append(model)
    tell_of_models_without_a_copy(without_a_copy, listener)
