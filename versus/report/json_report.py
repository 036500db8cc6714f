"""Renders `report.json`. Scripts depend on its keys and codes, so add to them, and never rename one."""

import json
from dataclasses import asdict
from typing import Any

from versus.base.record import Record, short_hash
from versus.explain.analysis import Analysis
from versus.explain.reduction import Reduced
from versus.judge.bisection import Bisection
from versus.judge.case import JudgedCase
from versus.judge.evidence import ComparedInterface, FailedTries, Figures, MeasuredScores
from versus.judge.row import Row
from versus.judge.verdict import Judgement
from versus.judge.verdict_basis import Basis
from versus.models.model import Model, ModelFile
from versus.models.overflow import Overflow
from versus.report import remedy_lines, tuning
from versus.report.timing_caches import timing_caches
from versus.report.words import rows, verdicts
from versus.report.words.advice import remedy
from versus.report.words.caveats import caveats
from versus.report.words.findings import findings
from versus.report.words.inference import inference_findings
from versus.report.words.sentence import Names, Sentence
from versus.report.words.targets import names_of
from versus.report.words.verdict_basis import rests_on
from versus.report.words.wording import joined
from versus.store.run import Run
from versus.targets.target import Target

FORMAT = 1


def _with_codes(key: str, sentences: list[Sentence]) -> dict[str, list[str]]:
    """Two parallel lists: the texts of some sentences under `key`, and their codes under `key` plus "_codes"."""
    return {
        key: [sentence.text for sentence in sentences],
        f"{key}_codes": [sentence.code for sentence in sentences],
    }


def _failure(row: Row, names: Names) -> dict[str, str | None]:
    """The keys of a comparison that say in which stage a side failed, and with which error."""
    if row.failure:
        on_baseline = rows.baseline_failure(row)
        return {
            "stage": row.failure.stage.value,
            "status": row.failure.status.value,
            "error": row.failure.error,
            "baseline_error": on_baseline.error if on_baseline else None,
        }
    if isinstance(row.evidence, FailedTries) and row.evidence.refusal:
        return {"stage": "plan", "status": None, "error": rows.note(row, names)}
    return {"stage": None, "status": None, "error": None}


def acceptance_of(row: Row) -> dict[str, Any] | None:
    """The reason and limits of the `[[accept]]` entry that excuses a result, or None if the result is not accepted."""
    if not row.covered or not row.is_accepted:
        return None
    return row.covered.entry.model_dump(mode="json", include={"reason", "up_to", "until"})


def _figures(figures: Figures) -> dict[str, Any]:
    keys = asdict(figures)
    baseline, candidate = keys.pop("typical") or (None, None)
    return keys | {"baseline_typical": baseline, "candidate_typical": candidate}


def _shapes(row: Row) -> dict[str, Any]:
    """The keys of a comparison that say which input shape it is about, and which shapes were and were not tested."""
    keys: dict[str, Any] = {}
    if row.shape:
        keys["shape"] = {"label": row.shape.label, **row.shape.point.model_dump(include={"shapes", "values"})}
    if row.swept:
        keys["swept"] = row.swept.compared
        keys["not_swept"] = {label: why.value for label, why in row.swept.left_out.items()}
    return keys


def _interface(row: Row) -> dict[str, Any]:
    """The key that lists each binding of the two engines, for a comparison of their interfaces."""
    if not isinstance(row.evidence, ComparedInterface):
        return {}
    bindings = []
    for old, new in row.evidence.ports:
        binding = {"baseline": dumped(old), "candidate": dumped(new), "changed": (old, new) in row.evidence.changes}
        bindings.append(binding)
    return {"interface": bindings}


def dumped(record: Record | None, include: set[str] | None = None) -> dict[str, Any] | None:
    """A record's fields (all, or those in `include`) as JSON values, or None for a record that is absent."""
    if record is None:
        return None
    return record.model_dump(mode="json", include=include)


def _score(row: Row) -> dict[str, Any]:
    if rows.is_left_to_the_score(row):
        return {"left_to_score": True}
    if isinstance(row.evidence, MeasuredScores):
        return {"samples": row.evidence.samples, "referee": row.evidence.referee}
    return {}


def _rests_on(basis: Basis) -> dict[str, Any]:
    return {
        "text": rests_on(basis).text,
        "margins": {metric.name: max(margins, default=None) for metric, margins in basis.margins.items()},
        "swept": basis.swept,
        "fewest_builds": basis.fewest_builds,
        "most_builds": basis.most_builds,
    }


def _rows(run: Run, case: JudgedCase, names: Names) -> list[dict[str, Any]]:
    """The entries of `comparisons` for one case: one for each metric and workload."""
    planned, gpu, model = case.planned, case.slot.gpu, run.model(case.planned.model)
    identity = short_hash(model.file.digest, model.shape_identity(), planned.settings)
    shared = {
        "model": planned.model,
        "settings": planned.settings.model_dump(exclude_defaults=True),
        "candidate_settings": planned.asked.candidate.model_dump(exclude_defaults=True),
        "baseline": planned.baseline.target,
        "candidate": planned.candidate.target,
        "host": case.slot.host,
        "gpu": gpu.name if gpu else None,
        "alternative": planned.is_alternative,
        "files_differ": planned.files_differ,
        "reused": case.is_reused,
    }
    entries = []
    for row in case.rows:
        entry = {
            "key": joined("-", identity, row.metric.name, row.workload.name),
            **shared,
            "metric": row.metric.name,
            "better": "higher" if row.metric.higher_is_better else "lower",
            **row.workload.as_json(),
            "outcome": row.outcome.value,
            "wrong_on_both_sides": row.is_wrong_on_both_sides,
            "accepted": acceptance_of(row),
            "gating": case.decides_verdict(row),
            "margin": row.margin,
            **_figures(row.figures),
            **_failure(row, names),
            "note": rows.note(row, names),
            "code": rows.code_of(row),
            **_shapes(row),
            **_interface(row),
            **_score(row),
        }
        if row.outputs:
            entry["outputs"] = row.outputs.model_dump(mode="json", exclude={"is_verification"})
        entries.append(entry)
    return entries


def _about(case: JudgedCase) -> dict[str, Any]:
    """The keys that say which case an entry of `overflows` or `remedies` is about."""
    planned = case.planned
    settings = planned.settings.model_dump(exclude_defaults=True)
    return {"model": planned.model, "settings": settings, "candidate": case.candidate_id}


def _overflows(analysis: Analysis) -> list[dict[str, Any]]:
    """An entry for each case that was searched for nodes whose values FP16 cannot hold."""
    entries = []
    for explained in analysis.gating():
        overflow = explained.overflow or explained.case.left_to_chance
        if overflow:
            entries.append(_about(explained.case) | _overflow(overflow))
    return entries


def _overflow(overflow: Overflow) -> dict[str, Any]:
    return {
        "nodes": [node._asdict() for node in overflow.nodes],
        "pinned": (overflow.chosen or overflow.pinned).layers,
        "in_fp32": {reason.value: names for reason, names in overflow.reasons.items()},
    }


def fp16_file(file: ModelFile) -> dict[str, Any] | None:
    """Describes how an FP16 file was made and checked. Returns None if it was neither converted nor simulated."""
    if not file.converted and not file.simulated:
        return None
    simulated = file.simulated
    in_fp32 = {}
    if file.converted:
        simulated = file.converted.simulated
        in_fp32 = {reason.value: names for reason, names in file.converted.reasons.items()}
    return {
        "converted": file.converted is not None,
        "in_fp32": in_fp32,
        "shown_to_pass": simulated is not None and simulated.is_shown_to_pass,
        "simulation": dumped(simulated),
    }


def _fp16_files(run: Run) -> list[dict[str, Any]]:
    files = []
    for model in run.models:
        for file in model.target_files.values():
            if entry := fp16_file(file):
                files.append({"model": model.name, "sha256": file.sha256, **entry})
    return files


def _remedies(analysis: Analysis, names: Names) -> list[dict[str, Any]]:
    """An entry for each remedy that was tried, whether or not it helped."""
    entries = []
    for explained in analysis.gating():
        for tried in explained.remedies:
            entry = {
                **_about(explained.case),
                "change": tried.case.planned.change_label,
                "cures": tried.cures,
                "text": remedy(tried, names),
                "latency_ratio": tried.own_latency,
                "review": remedy_lines.review_lines(analysis.run, explained, tried),
                "trtexec": remedy_lines.build_line(analysis.run, tried),
            }
            entries.append(entry)
    return entries


def image_digest(run: Run, target_id: str) -> str | None:
    """The digest of the container image that a target ran in, if it ran in one."""
    environment = run.environment(target_id)
    if not environment:
        return None
    return environment.facts.get("Image digest")


def _target(run: Run, target: Target) -> dict[str, str | None]:
    return {
        "id": target.id,
        "asked": target.asked,
        "found": run.found(target.id),
        "source": target.source,
        "digest": image_digest(run, target.id),
    }


def _verdict(judgement: Judgement, names: Names) -> dict[str, Any]:
    return {
        "candidate": judgement.candidate,
        "verdict": judgement.verdict.value,
        "accepted": judgement.accepted,
        "reason": verdicts.reason(judgement),
        "code": judgement.reasons[0].code,
        **_with_codes("reasons", verdicts.reasons(judgement)),
        "wrong_on_both_sides": judgement.wrong_on_both_sides,
        "wrong_on_baseline": judgement.wrong_on_baseline,
        **_with_codes("gains", verdicts.sentences(judgement.gains)),
        "rests_on": _rests_on(judgement.basis) if judgement.basis else None,
        "models": {name: state.value.replace(" ", "-") for name, state in judgement.states.items()},
        **_with_codes("not_tested", verdicts.sentences(judgement.not_tested)),
        **_with_codes("settle", verdicts.settle(judgement, names)),
        **_with_codes("alternatives", [verdicts.effect(effect) for effect in judgement.alternatives]),
    }


def _verified_engine(model: Model) -> dict[str, str | None]:
    """The engine file that a verification ran, so that a deployment can check that it ships that very file."""
    (engine,) = model.engines.values()
    return {"model": model.name, "path": engine.path, "sha256": engine.digest or None}


def _reduction(reduced: Reduced) -> dict[str, Any]:
    """The result of `versus reduce`: the nodes of the smallest part of the model that shows the fault."""
    nodes, operators = [], {}
    if finding := reduced.record.finding:
        nodes = [node._asdict() for node in finding.nodes]
        operators = finding.operators
    return {
        "result": reduced.result.value,
        "tries": len(reduced.record.tries),
        "nodes": nodes,
        "share": reduced.share,
        "operators": operators,
    }


def _bisection(run: Run, bisection: Bisection) -> dict[str, Any]:
    """The top-level keys for the result of `versus bisect`: the first bad version, and the steps that led to it."""
    first_bad = last_good = None
    if bisection.first_bad:
        first_bad = run.found(bisection.first_bad)
    if bisection.last_good:
        last_good = run.found(bisection.last_good)
    steps = {name: state.value for name, state in bisection.steps.items()}
    return {"first_bad": first_bad, "bisect": {"last_good": last_good, "gradual": bisection.gradual, "steps": steps}}


def document(analysis: Analysis) -> dict[str, Any]:
    """The content of `report.json`, as a dictionary."""
    run, names = analysis.run, names_of(analysis.run)
    headed = [finding._replace(text=f"{finding.heading}: {finding.text}") for finding in findings(analysis, names)]
    tied = []
    if analysis.recommendation:
        tied = [judgement.candidate for judgement in analysis.recommendation.ties]
    comparisons = []
    for explained in analysis.cases:
        comparisons += _rows(run, explained.case, names)
    report: dict[str, Any] = {
        "format": FORMAT,
        "created": run.created,
        "verdict": analysis.verdict.value,
        "recommended": analysis.recommended.candidate if analysis.recommended else None,
        "tied": tied,
        "partial": analysis.partial,
        "targets": [_target(run, target) for target in run.targets],
        "models": [{"name": model.name, "sha256": model.file.sha256} for model in run.models],
        "verdicts": [_verdict(judgement, names) for judgement in analysis.judgements],
        **_with_codes("findings", headed + inference_findings(analysis.inference, names)),
        **_with_codes("caveats", caveats(analysis, names)),
        "comparisons": comparisons,
        "overflows": _overflows(analysis),
        "fp16_files": _fp16_files(run),
        "remedies": _remedies(analysis, names),
        "timing_caches": timing_caches(analysis, names),
    }
    if run.spec.verification:
        report["engines"] = [_verified_engine(model) for model in run.models]
    if run.spec.goal:
        report["tuning"] = tuning.document(analysis)
    if analysis.reduced:
        report["reduction"] = _reduction(analysis.reduced)
    if analysis.bisection:
        report |= _bisection(run, analysis.bisection)
    return report


def render(analysis: Analysis) -> str:
    return json.dumps(document(analysis), indent=1, allow_nan=False) + "\n"
