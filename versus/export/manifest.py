"""Writes an export's `manifest.json`. Scripts depend on its keys, so add to them, and never rename one."""

import json
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from versus.base.version import __version__
from versus.config.verification import MANIFEST_FORMAT
from versus.explain.analysis import Analysis
from versus.export import expectations
from versus.export.build_line import BuildLine
from versus.export.choice import ExportedCache, LeftOutBuild, Shipped
from versus.export.files import Files
from versus.export.sides import without_credentials
from versus.export.variables import BuildVariables
from versus.judge.case import JudgedCase
from versus.judge.one_engine import kept_engine_of
from versus.judge.row import Row
from versus.judge.verdict import Judgement
from versus.models.model import Attachment, Model, ModelFile
from versus.report.json_report import acceptance_of, dumped, fp16_file, image_digest
from versus.report.words import rows
from versus.store.run import Run

Entry = dict[str, Any]


def manifest(
    analysis: Analysis,
    judgement: Judgement,
    shipped: Sequence[Shipped],
    lines: Sequence[BuildLine],
    left_out: Sequence[LeftOutBuild],
    files: Files,
    variables: BuildVariables,
) -> str:
    """The text of `manifest.json`, which records what was shipped, from which files, and what was measured."""
    run = analysis.run
    document = {
        "format": MANIFEST_FORMAT,
        "versus": __version__,
        "run": {"created": run.created, "verdict": judgement.verdict.value, "partial": analysis.partial},
        "baseline": _target(run, shipped[0].planned.baseline.target),
        "candidate": _target(run, judgement.candidate),
        "variables": variables.known | dict.fromkeys(variables.unknown),
        "models": [_model(build, line, files) for build, line in zip(shipped, lines, strict=True)],
        "left_out": [_left_out(build) for build in left_out],
    }
    return json.dumps(document, indent=1, allow_nan=False) + "\n"


def _left_out(build: LeftOutBuild) -> Entry:
    return {"name": build.name, "model": build.model, "undecided": build.is_undecided, "reason": build.reason}


def _target(run: Run, name: str) -> Entry:
    target = run.as_found(name)
    return {
        "id": name,
        "product": target.product,
        "version": target.version,
        "source": without_credentials(target.source),
        "digest": image_digest(run, name),
    }


def _file(file: Attachment | None, files: Files) -> Entry | None:
    """A file's path and checksum, or None if there is no file.

    A model with external data has a second checksum, of the ONNX file followed by that data.
    """
    if file is None:
        return None
    if isinstance(file, ModelFile) and file.external:
        more = {"external_data": file.external, "sha256_with_data": file.digest}
        return {"path": files.path(file), "sha256": file.sha256, **more}
    return {"path": files.path(file), "sha256": file.digest or None}


def _profiles(model: Model, batch: int | None) -> list[Entry]:
    """The name and the input shapes of each of a model's optimization profiles, at the batch size that is shipped."""
    profiles = []
    for name in model.profiles:
        inputs = {}
        for input_name, sizes in model.sizes_at(batch, name).items():
            inputs[input_name] = sizes.model_dump(include={"shapes", "values", "run"})
        profiles.append({"name": name or None, "inputs": inputs})
    return profiles


def _model(shipped: Shipped, line: BuildLine, files: Files) -> Entry:
    """The entry of `models` for one shipped build."""
    model, build = shipped.model, shipped.build
    return {
        "name": shipped.name,
        "model": model.name,
        "settings": build.settings.model_dump(exclude_defaults=True),
        "remedy": shipped.remedy,
        "file": _file(build.file(model), files),
        "fp16": fp16_file(build.file(model)),
        "original": _file(model.file, files),
        "plugins": [_file(plugin, files) for plugin in build.plugin_files(model)],
        "calibration": _file(build.calibration(model), files),
        "inputs": [_file(file, files) for file in model.input_files],
        "score": files.score(model),
        "score_script": _file(model.score_script, files),
        "profiles": _profiles(model, build.settings.batch),
        "engine_path": shipped.engine_path,
        "timing_cache": _timing_cache(next(iter(shipped.timing_caches.values()), None)),
        "command": line.words or None,
        "not_carried": model.not_carried,
        "cautions": [*shipped.cautions, *line.cautions],
        "measured": [_measured(shipped, case, files) for case in shipped.cases],
    }


def _timing_cache(cache: ExportedCache | None) -> Entry | None:
    if cache is None:
        return None
    return asdict(cache)


def _measured(shipped: Shipped, case: JudgedCase, files: Files) -> Entry:
    """The results of a shipped build on one machine."""
    environment = case.slot.environments[case.candidate_id]
    return {
        "version": environment.capabilities.version,
        "gpu": dumped(environment.gpu, include={"name", "driver", "compute_capability"}),
        "engine": _engine(case, files.engine(shipped, case)),
        "timing_cache": _timing_cache(shipped.timing_caches.get(case.slot.id)),
        **expectations.of_the_engines(case),
        "rows": [_row(row) for row in case.rows],
    }


def _engine(case: JudgedCase, path: str | None) -> Entry | None:
    """The exported engine, if any, with the figures of that very engine. The entries of `rows` cover all builds."""
    if not path:
        return None
    kept = case.slot.engines[case.planned.candidate.id]
    figures = []
    if engine := kept_engine_of(case):
        for figure in engine.figures:
            title, metric = rows.metric_title(figure.row), figure.row.metric.name
            figures.append({"title": title, "metric": metric, "value": figure.value, "ratio": figure.ratio})
    return {"path": path, "sha256": kept.sha256, "size": kept.size, "figures": figures}


def _row(row: Row) -> Entry:
    """The entry for the comparison of one metric between the baseline and a shipped build."""
    swept = not_swept = None
    if row.swept:
        swept = row.swept.compared
        not_swept = {label: why.value for label, why in row.swept.left_out.items()}
    return {
        "title": rows.metric_title(row),
        "metric": row.metric.name,
        **row.workload.as_json(),
        "outcome": row.outcome.value,
        "gating": row.gates,
        "accepted": acceptance_of(row),
        "margin": row.margin,
        **expectations.of_a_row(row),
        "ratio": row.figures.ratio,
        "low": row.figures.low,
        "high": row.figures.high,
        "pairs": row.figures.pairs,
        "code": rows.code_of(row),
        "wrong_on_both_sides": row.is_wrong_on_both_sides,
        "left_to_score": rows.is_left_to_the_score(row),
        "swept": swept,
        "not_swept": not_swept,
    }
