"""The `timing_caches` key of `report.json`: what the first and each later build of a suite cost."""

from typing import Any

from versus.explain.analysis import Analysis
from versus.explain.timing_caches import ModelCost, suite_costs
from versus.models.model import Attachment
from versus.report.words.sentence import Names
from versus.report.words.timing_caches import suite_text


def timing_caches(analysis: Analysis, names: Names) -> list[dict[str, Any]]:
    """An entry for each suite that was built with timing caches."""
    suites = suite_costs(analysis.run, analysis.samples)
    entries = []
    for suite in suites:
        entry = {
            "target": suite.target,
            "host": suite.host,
            "alternative": suite.is_alternative,
            "first_build_seconds": suite.first_seconds,
            "later_build_seconds": suite.later_seconds,
            "text": suite_text(analysis, suite, suites, names),
            "models": [_model(model) for model in suite.models],
        }
        entries.append(entry)
    return entries


def _model(model: ModelCost) -> dict[str, Any]:
    kind, file = model.choice, None
    if isinstance(model.choice, Attachment):
        kind, file = "file", {"path": model.choice.path, "sha256": model.choice.digest}
    return {
        "model": model.build.model,
        "settings": model.build.settings.label(),
        "cache": kind,
        "file": file,
        "refused": model.refusal is not None or model.refuses_own_cache,
        "first_build_seconds": model.first_seconds,
        "later_build_seconds": model.later_seconds,
    }
