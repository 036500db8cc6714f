"""Refuses what would quietly build something other than what was asked."""

from collections.abc import Sequence

from versus.models.model import Model
from versus.plan.side import as_found
from versus.spec.kinds.base import Offers
from versus.spec.spec import Spec


def setting_problems(spec: Spec, offers: Offers) -> list[str]:
    """`offers` must hold every target of the run."""
    asked = [settings for terms in spec.all_terms() for settings in (*terms.variants, terms.own_settings)]
    return [
        problem
        for settings in asked
        for setting, value in settings.respelt(offers).given()
        for problem in setting.problems(value, offers)
    ]


def model_problems(spec: Spec, models: Sequence[Model]) -> list[str]:
    problems = []
    for model in (model for model in models if model.file.is_checked):
        variants = spec.terms_for(model.name).variants
        wants_int8 = any("int8" in variant.reduced_precisions() for variant in variants)
        if wants_int8 and not any("int8" in file.precisions for file in model.files()):
            problems.append(
                f"{model.name} has no QuantizeLinear/DequantizeLinear nodes, so INT8 would need a calibration\n"
                "  quantize it first, for example with `python -m modelopt.onnx.quantization`"
            )
        batched = any(sizes.batched for sizes in model.sizes_at(None).values())
        if any(variant.batch for variant in variants) and not batched:
            described = "\n  ".join(item.describe() for item in model.file.inputs)
            problems.append(
                f"{model.name} has a fixed batch size, so --batch cannot change it\n  {described}\n"
                "  export it with a dynamic first axis"
            )
    return problems


def plugin_problems(spec: Spec, offers: Offers) -> list[str]:
    """`offers` must hold every target of the run."""
    targets = [as_found(target, offers[target.id]) for target in spec.targets]
    keys = {plugin.target for model in spec.models for plugin in model.plugins if plugin.from_flag}
    return [
        f"--plugin names the target {key!r}, which is not in this run\n"
        f"  use one of: {', '.join(target.id for target in targets)}"
        for key in sorted(keys)
        if not any(target.is_called(key) for target in targets)
    ]
