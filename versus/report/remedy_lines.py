"""Writes a remedy as lines that the user can paste into a review file or a build script."""

from pathlib import Path

from versus.base import toml_text
from versus.config.data_type_rows import PinSet
from versus.explain.analysis import Analysis, Explained
from versus.plan.case import Build
from versus.report.trtexec import trtexec_line
from versus.search.assessment import Remedy
from versus.store.run import Run

_MOST_FIXES = 5
_LONGEST_IN_A_SUMMARY = 600


def fixed(analysis: Analysis) -> list[Explained]:
    """The first few faulty cases for which a remedy was shown to help."""
    helped = [explained for explained in analysis.to_mend() if explained.remedies and explained.remedies[0].helps]
    return helped[:_MOST_FIXES]


def _source_key(build: Build) -> str | None:
    """The key of the ONNX file that a build starts from, before any conversion to FP16."""
    if build.conversion:
        return build.conversion.source_key
    return build.file_key


def _changed_settings(remedy: Remedy) -> dict[str, object]:
    """The builder settings that a remedy changes, as the keys and values of a review file."""
    case = remedy.case.planned
    changed = {setting.name for setting, _ in case.change.given()}
    keys: dict[str, object] = {}
    for setting, value in case.asked.candidate.given():
        if setting.name not in changed:
            continue
        if isinstance(setting, PinSet):
            keys[setting.key] = value
        else:
            keys[setting.key] = setting.text(value)
    return keys


def review_lines(run: Run, explained: Explained, remedy: Remedy) -> str:
    """TOML lines that apply a remedy when they are added to the model's table in a review file."""
    case = remedy.case.planned
    build, faulty_build = case.candidate, explained.case.planned.candidate
    target_key = run.as_found(build.target).key_beside(run.as_found(case.baseline.target))
    keys: dict[str, object] = {}
    if settings := _changed_settings(remedy):
        keys[f"by_target.{toml_text.value(target_key)}"] = settings
    if _source_key(build) != _source_key(faulty_build):
        keys["files"] = {target_key: run.model(build.model).file_for(_source_key(build)).path}
    if build.conversion and not faulty_build.conversion:
        keys["convert"] = True
    return "\n".join(f"{name} = {toml_text.value(value)}" for name, value in keys.items())


def build_line(run: Run, remedy: Remedy) -> str | None:
    """The trtexec command that builds a model with its remedy, or None for ONNX Runtime, which builds no engine."""
    case, build = remedy.case, remedy.case.planned.candidate
    model, offers = run.model(build.model), case.slot.environments[build.target].capabilities
    if not offers.product.makes_engines:
        return None
    plugins = [Path(plugin.path).name for plugin in build.plugin_files(model)]
    return trtexec_line(build, model, offers, Path(build.file(model).path).name, plugins, None, case.samples.candidate)


def fit_a_summary(run: Run, explained: Explained, remedy: Remedy) -> bool:
    """Whether a remedy's lines are short enough for `report.md`. They are never cut, since users paste them."""
    texts = [review_lines(run, explained, remedy), build_line(run, remedy) or ""]
    return all(len(text) <= _LONGEST_IN_A_SUMMARY for text in texts)
