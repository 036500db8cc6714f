"""Renders the Jinja templates, giving each the modules of `words` and the filters that escape users' text."""

from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined, select_autoescape

from versus.base.units import show_bytes, show_seconds, show_share
from versus.explain.analysis import Analysis
from versus.report import remedy_lines, text
from versus.report.logs import logs_of
from versus.report.words import (
    advice,
    answer,
    copies,
    inference,
    interface,
    models,
    nodes,
    outputs,
    plan,
    questions,
    row_choice,
    rows,
    slow_builds,
    targets,
    tuning,
    verdicts,
)
from versus.report.words.sentence import capitalized

_TEMPLATES = Environment(
    loader=FileSystemLoader(Path(__file__).parent / "templates"),
    autoescape=select_autoescape(["html.j2"]),
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    keep_trailing_newline=True,
)
_TEMPLATES.filters.update(
    md=text.markdown, fenced=text.fenced, literal=ascii, prose=text.prose, capitalized=capitalized
)
_TEMPLATES.globals.update(
    rows=rows,
    row_choice=row_choice,
    targets=targets,
    verdicts=verdicts,
    answer=answer,
    slow_builds=slow_builds,
    interface=interface,
    advice=advice,
    inference_words=inference,
    output_words=outputs,
    tuning_words=tuning,
    logs_of=logs_of,
    remedy_lines=remedy_lines,
    nodes=nodes,
    questions=questions,
    fp32_reasons=copies.REASONS,
    model_rows=models.model_rows,
    plan_note=plan.plan_note,
    plan_notes=plan.plan_notes,
    seconds=show_seconds,
    size=show_bytes,
    share=show_share,
)


def page(name: str, analysis: Analysis, folder: Path | None = None, /, **values: object) -> str:
    """Renders the template `name`.j2 for a run. It is looked up in `folder`, or else among the reports' templates."""
    templates = _TEMPLATES
    if folder:
        templates = _TEMPLATES.overlay(loader=FileSystemLoader(folder))
    side_words = ("baseline", "candidate")
    if analysis.run.spec.verification:
        side_words = ("manifest", "engine")
    return templates.get_template(f"{name}.j2").render(
        values, analysis=analysis, run=analysis.run, names=targets.names_of(analysis.run), side_words=side_words
    )
