"""`report.json`. Scripts depend on its keys: add to them, and never rename one."""

import json
from dataclasses import asdict
from typing import Any

from versus.analysis.comparison import Case, Comparison
from versus.analysis.whole import Analysis
from versus.report import wording

FORMAT = 1


def _comparison(case: Case, row: Comparison) -> dict[str, Any]:
    pairing, gpu = case.pairing, case.slot.gpu
    return {
        "model": pairing.model,
        "settings": pairing.settings.model_dump(exclude_defaults=True),
        "baseline": pairing.baseline.target,
        "candidate": pairing.candidate.target,
        "host": case.slot.host,
        "gpu": gpu.name if gpu else None,
        "alternative": not pairing.gating,
        "files_differ": pairing.files_differ,
        **{key: value for key, value in asdict(row).items() if key != "decisive"},
    }


def document(analysis: Analysis) -> dict[str, Any]:
    run = analysis.run
    report: dict[str, Any] = {
        "format": FORMAT,
        "verdict": analysis.verdict,
        "partial": analysis.partial,
        "targets": [
            {
                "id": target.id,
                "asked": target.asked,
                "found": run.found(target.id),
                "source": target.source,
                "digest": environment.facts.get("Image digest")
                if (environment := run.environment(target.id))
                else None,
            }
            for target in run.targets
        ],
        "verdicts": [
            {
                key: getattr(verdict, key)
                for key in ("candidate", "verdict", "reason", "not_tested", "settle", "alternatives")
            }
            for verdict in analysis.verdicts
        ],
        "findings": [f"{heading}: {text}" for heading, text in wording.findings(analysis)]
        + analysis.inference.findings(),
        "caveats": analysis.caveats,
        "comparisons": [_comparison(each.case, row) for each in analysis.cases for row in each.case.comparisons],
    }
    if found := analysis.bisection:
        report["first_bad"] = found.first_bad and run.found(found.first_bad)
        report["bisect"] = {
            "last_good": found.last_good and run.found(found.last_good),
            "gradual": found.gradual,
            "steps": found.steps,
        }
    return report


def render(analysis: Analysis) -> str:
    return json.dumps(document(analysis), indent=1, allow_nan=False) + "\n"
