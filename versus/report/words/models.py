"""The table that describes each model as it was measured: its files, shapes, settings, inputs and rules."""

from pathlib import Path
from typing import NamedTuple

from versus.base.units import count, listing, show_share
from versus.config.metrics import METRICS
from versus.config.settings import SETTINGS, Settings
from versus.config.spec import DEFAULT_WORKSPACE, Terms
from versus.models.model import Model, Profile
from versus.report.words.sentence import Names
from versus.report.words.targets import names_of
from versus.report.words.wording import joined
from versus.store.run import Run

_MOST_LINES = 8


class ModelRow(NamedTuple):
    """One model's row in the table of models. Each cell is a list of lines."""

    model: list[str]
    file: list[str]
    shapes: list[str]
    settings: list[str]
    inputs: list[str]
    judging: list[str]


def model_rows(run: Run) -> list[ModelRow]:
    """A row for each model of the review that this run was to measure."""
    names = names_of(run)
    measured: set[str] = set()
    for slot in run.slots:
        measured.update(slot.models)
    table = []
    for model in run.models:
        if model.name not in measured:
            continue
        row = ModelRow(
            model=[model.name],
            file=_files(run, model),
            shapes=_shapes(model),
            settings=_settings(run, model, names),
            inputs=_inputs(run, model),
            judging=_judging(run, model, names),
        )
        table.append(row)
    return table


def _few(lines: list[str]) -> list[str]:
    """Shortens a long list of lines, ending it with the number that were left out."""
    if len(lines) <= _MOST_LINES:
        return lines
    shown = lines[: _MOST_LINES - 1]
    return [*shown, f"and {len(lines) - len(shown)} more"]


def _short(run: Run, path: str) -> str:
    """Shortens a path for display.

    A path under the review file's folder becomes relative to that. Any other keeps its last folder, which tells two
    files called `model.onnx` apart.
    """
    file = Path(path)
    if run.spec.review:
        folder = Path(run.spec.review).parent
        if file.is_relative_to(folder):
            return str(file.relative_to(folder))
    return str(Path(*file.parts[-2:]))


def _files(run: Run, model: Model) -> list[str]:
    """A line for each of a model's ONNX files, engine files, plugins and calibration caches."""
    if not model.file.is_checked:
        return ["to download"]
    lines = [_short(run, model.file.path)]
    for target, file in model.target_files.items():
        lines.append(f"{target}: {_short(run, file.path)}")
    for target, engine in model.engines.items():
        lines.append(f"engine for {target.replace('*', 'all')}: {_short(run, engine.path)}")
    for plugin in model.plugins:
        lines.append(f"plugin for {plugin.target.replace('*', 'all')}: {_short(run, plugin.path)}")
    if model.calibration:
        lines.append(f"calibration: {_short(run, model.calibration.path)}")
    for target, cache in model.target_calibrations.items():
        lines.append(f"calibration for {target}: {_short(run, cache.path)}")
    return lines


def _shapes(model: Model) -> list[str]:
    """Lines that give the input shapes of each of a model's optimization profiles."""
    lines = []
    for name, profile in model.profiles.items():
        if name:
            lines.append(f"{name}:")
        lines += _few(_profile(profile))
    return lines


def _axis(ends: tuple[int, ...], formula: str | None) -> str:
    """One dimension as its fixed size or as minimum:optimum:maximum, with any formula that it was derived from."""
    text = str(ends[0])
    if len(set(ends)) > 1:
        text = ":".join(map(str, ends))
    if formula:
        text += f" ({formula})"
    return text


def _profile(profile: Profile) -> list[str]:
    """Lines that give the input shapes of an optimization profile. Inputs that have the same shape share a line."""
    by_shape: dict[str, list[str]] = {}
    for name, sizes in profile.items():
        axes = zip(*(sizes.values or sizes.shapes), strict=True)
        dimensions = " × ".join(_axis(ends, sizes.formulas.get(axis)) for axis, ends in enumerate(axes))
        text = f"[{dimensions}]"
        if sizes.values:
            # A shape tensor is shown by its values.
            text = f"= {dimensions.replace(' ×', ',')}"
        if sizes.run:
            text += f", timed at {' × '.join(map(str, sizes.run))}"
        by_shape.setdefault(text, []).append(name)
    return [f"{listing(names, 2)} {shape}" for shape, names in by_shape.items()]


def settings_label(settings: Settings) -> str:
    """Names a set of builder settings, including the workspace size unless that is the default."""
    label = settings.label()
    if settings.workspace != DEFAULT_WORKSPACE:
        workspace = next(setting for setting in SETTINGS if setting.name == "workspace")
        label = joined(", ", label, workspace.name_of(settings.workspace))
    return label or "default"


def _settings(run: Run, model: Model, names: Names) -> list[str]:
    """Lines that name a model's builder settings, followed by those of any target that builds it differently."""

    def labels(settings: list[Settings]) -> list[str]:
        return list(dict.fromkeys(map(settings_label, settings)))

    spec = run.spec
    variants = spec.terms_for(model.name).variants
    lines = labels(variants)
    for target in run.targets:
        on_target = [spec.settings_on(model.name, run.as_found(target.id), variant) for variant in variants]
        if on_target != variants:
            lines += [f"{names[target.id]}: {label}" for label in labels(on_target)]
    return _few(lines)


def _inputs(run: Run, model: Model) -> list[str]:
    """Lines that say which files a model's input values came from, and which inputs were generated."""
    if not run.spec.terms_for(model.name).sampling.infer:
        return ["not run"]
    if not model.input_files:
        return ["generated"]
    lines = [_short(run, file.path) for file in model.input_files]
    if len(lines) > 2:
        lines = [f"{lines[0]} and {count(len(lines) - 1, 'more file')}"]
    generated = [tensor.name for tensor in model.file.inputs if tensor.name not in model.real_inputs]
    if generated:
        lines.append(f"generated: {listing(generated)}")
    return lines


def _judging(run: Run, model: Model, names: Names) -> list[str]:
    """Lines that give the rules by which a model is judged, followed by those of any candidate with different rules."""
    terms = run.spec.terms_for(model.name)
    usual = _rules(terms)
    lines = list(usual)
    score = terms.sampling.score
    if score:
        if model.score_script:
            score = _short(run, score)
        lines.append(f"score {score}")
    for target in run.targets[1:]:
        on_target = _rules(run.terms_for(model.name, target.id))
        if on_target != usual:
            lines.append(f"{names[target.id]}: {'; '.join(on_target) or 'default'}")
    return _few(lines) or ["default"]


def _rules(terms: Terms) -> list[str]:
    """A line for each margin, gate, tolerance or other rule of judging that differs from the default."""
    rules = terms.rules
    lines = [f"{metric.key} margin {show_share(margin)}" for metric, margin in rules.own_margins().items()]
    if terms.has_own_gates:
        gates = ", ".join(METRICS[name].key for name in rules.gates)
        lines.append(f"verdict by: {gates or 'only failures'}")
    if rules.tolerance is not None:
        lines.append(f"tolerance {show_share(rules.tolerance)}")
    lines += [rule.text() for rule in rules.outputs]
    if rules.strict:
        lines.append("strict")
    return lines
