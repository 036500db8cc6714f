"""The display names of targets and machines, and the title of a report."""

import re
from pathlib import Path

from versus.base.units import listing
from versus.config.setting_rows import Setting
from versus.config.settings import SETTINGS
from versus.config.verification import MANIFEST
from versus.explain.analysis import Analysis
from versus.report.words.sentence import Names, release_key
from versus.store.run import Run
from versus.store.sample import REFEREE
from versus.targets.target import Origin, Product, Target

_FROM = {
    Origin.IMAGE: "in the image",
    Origin.SIF: "in the image",
    Origin.WHEEL: "from the wheel",
    Origin.PYTHON: "installed for",
}


def reading(target: Target) -> str:
    """Says how the target that the user typed was understood: which product and version, from which image or wheel."""
    what = "whatever TensorRT is"
    if target.product:
        what = f"{target.product.full_name} {target.version or ''}".strip()
    text = f"{what} {_FROM[target.origin]} {target.source}"
    if target.origin is Origin.IMAGE and target.product and not target.version:
        return f"{text} (not in the table of images)"
    if digits := re.fullmatch(r"[A-Za-z_ -]*([0-9]{3,})", target.asked):
        return f"{text} ({digits[1]} read as {target.id})"
    return text


def _products(run: Run, target_ids: list[str]) -> set[Product]:
    """The products (TensorRT, TensorRT-RTX, ONNX Runtime) that were found in these targets."""
    products = set()
    for target_id in target_ids:
        environment = run.environment(target_id)
        if environment:
            products.add(environment.capabilities.product)
    return products


def full_name(run: Run, name: str) -> str:
    """The product and version that were found in a target, which may differ from what was asked; or else its id."""
    environment = run.environment(name)
    if environment:
        return environment.capabilities.full_name
    return name


def _is_one_version(run: Run) -> bool:
    """Whether every candidate is the baseline's release with some change that --vs asked for."""
    return all(target.varies for target in run.targets[1:])


def _value_in_use(run: Run, target_id: str, setting: Setting) -> str:
    """Names the value that the baseline has for a setting that --vs varies, using the release's default if unset."""
    default = None
    if environment := run.environment(target_id):
        default = environment.capabilities.numbers.get(setting.name)
    labels = set()
    for slot in run.slots:
        for case in slot.pairings:
            value = getattr(case.settings, setting.name)
            if value is None:
                value = default
            labels.add(setting.name_of(value))
    if len(labels) == 1:
        return labels.pop()
    return "each model's own settings"


def _variation_name(run: Run, target_id: str) -> str:
    """Names a side of a --vs comparison by the settings or files in which it differs from the other sides."""
    if base := run.target(target_id).varies:
        return target_id.removeprefix(f"{base} with ")

    if run.spec.goal:
        return "shipped settings"

    # The baseline is named by what it has in place of the things that the variations change.
    variations = run.spec.variations.values()
    labels = []
    if any(variation.path for variation in variations):
        labels = [Path(model.file.path).name for model in run.models]
    changed: set[str] = set()
    for variation in variations:
        changed.update(variation.replaced)
        changed.update(setting.name for setting, _ in variation.settings.given())
    for setting in SETTINGS:
        if setting.name in changed:
            labels.append(_value_in_use(run, target_id, setting))
    return listing(list(dict.fromkeys(labels))) or target_id


def _name(run: Run, target_id: str) -> str:
    """A target's display name: the version found in it, and more if that alone would not tell it from the others."""
    version, target = run.found(target_id), run.target(target_id)
    if not version or (run.spec.verification and target_id == MANIFEST):
        return target_id
    if _is_one_version(run):
        return _variation_name(run, target_id)
    if target.varies:
        return f"{_name(run, target.varies)}{target_id.removeprefix(target.varies)}"
    releases = [release for release in run.targets if not release.varies]
    name = version
    if len(_products(run, [release.id for release in releases])) > 1:
        name = full_name(run, target_id)
    namesakes = [release for release in releases if full_name(run, release.id) == full_name(run, target_id)]
    if len(namesakes) == 1:
        return name
    # Targets that even come from the same image or wheel can only be told apart by a letter.
    if any(namesake.source == target.source for namesake in namesakes if namesake != target):
        letter = chr(ord("A") + namesakes.index(target))
        return f"{name} ({letter})"
    return f"{name} ({target_id.removeprefix('python:')})"


def names_of(run: Run) -> Names:
    """The display names of a run's targets, of their releases, and of ONNX Runtime as the reference for outputs."""
    names = {REFEREE: Product.ORT.full_name}
    for target in run.targets:
        names[target.id] = _name(run, target.id)
    for target in run.targets:
        base = target.varies or target.id
        if _is_one_version(run):
            names[release_key(target.id)] = run.found(base) or base
        else:
            names[release_key(target.id)] = names[base]
    return names


def title(analysis: Analysis) -> str:
    """The title of a report, such as "TensorRT 8.5.3 → 8.6.1"."""
    run = analysis.run
    names = names_of(run)
    if run.spec.verification and run.spec.review:
        return f"The engines built from {Path(run.spec.review).parent.name}/, on {full_name(run, run.targets[-1].id)}"
    baseline = run.targets[0].id
    candidates = [judgement.candidate for judgement in analysis.judgements]
    candidate_names = [names[candidate] for candidate in candidates]
    if _is_one_version(run):
        return f"{full_name(run, baseline)}: {names[baseline]} → {'; '.join(candidate_names)}"
    sides = f"{names[baseline]} → {', '.join(candidate_names)}"
    products = _products(run, [baseline, *candidates])
    if len(products) == 1:
        return f"{products.pop().full_name} {sides}"
    return sides


def machines(run: Run) -> str:
    """Lists the GPUs and drivers that a run used, or the CPU of a machine that has no GPU."""
    descriptions = []
    for slot in run.slots:
        if slot.gpu:
            descriptions.append(f"{slot.gpu.name} · driver {slot.gpu.driver}")
        elif slot.environments:
            environment = next(iter(slot.environments.values()))
            descriptions.append(f"{environment.facts.get('CPU', 'CPU')} · no GPU")
    return listing(list(dict.fromkeys(descriptions)))
