"""What targets and machines are called."""

import re

from versus.analysis.analyse import Analysis
from versus.store.run import Run
from versus.targets.target import Origin, Product, Target
from versus.units import listing

_FROM = {Origin.IMAGE: "in the image", Origin.WHEEL: "from the wheel", Origin.PYTHON: "installed for"}


def reading(target: Target) -> str:
    """How its name was read."""
    what = f"{target.product.full_name} {target.version or ''}".strip() if target.product else "whatever TensorRT is"
    text = f"{what} {_FROM[target.origin]} {target.source}"
    if target.origin is Origin.IMAGE and target.product and not target.version:
        return f"{text} (not in the table of images)"
    if digits := re.fullmatch(r"[A-Za-z_ -]*([0-9]{3,})", target.asked):
        return f"{text} ({digits[1]} read as {target.id})"
    return text


def _products(run: Run, names: list[str]) -> set[Product]:
    return {environment.capabilities.product for name in names if (environment := run.environment(name))}


def full_name(run: Run, name: str) -> str:
    """The version that was found, not the one asked for."""
    environment = run.environment(name)
    return environment.capabilities.full_name if environment else name


def short_name(run: Run, name: str) -> str:
    """The version found; with the target's id where that alone would not tell targets apart."""
    found, ids = run.found(name), [target.id for target in run.targets]
    if not found:
        return name
    is_ambiguous = found in [run.found(other) for other in ids if other != name] or len(_products(run, ids)) > 1
    return f"{found} ({name})" if is_ambiguous else found


def title(analysis: Analysis) -> str:
    run = analysis.run
    baseline, candidates = run.targets[0].id, [each.candidate for each in analysis.judgements]
    products = _products(run, [baseline, *candidates])
    if len(products) != 1:
        return f"{full_name(run, baseline)} → {', '.join(full_name(run, name) for name in candidates)}"
    versions = ", ".join(short_name(run, name) for name in candidates)
    return f"{products.pop().full_name} {short_name(run, baseline)} → {versions}"


def machines(run: Run) -> str:
    found = []
    for slot in run.slots:
        if slot.gpu:
            found.append(f"{slot.gpu.name} · driver {slot.gpu.driver}")
        elif slot.environments:
            found.append(f"{next(iter(slot.environments.values())).facts.get('CPU', 'CPU')} · no GPU")
    return listing(list(dict.fromkeys(found)))
