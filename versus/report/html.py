"""`report.html`: one file, with no script and no request."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any

from versus.analysis import sequential
from versus.analysis.comparison import Case
from versus.analysis.failures import gist
from versus.analysis.whole import Analysis, Explained
from versus.plan.rules import METRICS
from versus.plan.settings import SWITCH_KINDS
from versus.report import commands, inference_charts, wording
from versus.report.charts import GLYPHS, Chart, RatioAxis, chart
from versus.report.text import printable, templates
from versus.store.records import Sample, Slot
from versus.units import show_bytes, show_seconds, show_share
from versus.version import __version__

_MOST_MESSAGES = 8
_OUR_OWN_WARNING = "profileSharing0806 is on by default"
"""TensorRT 10 logs this when the feature is merely read back."""


@dataclass(frozen=True)
class Section:
    """The cases of one candidate on one host."""

    candidate: str
    host: str
    cases: list[Explained]


def _place(slot: Slot) -> str:
    return f"{slot.host} · {slot.gpu.name}" if slot.gpu else slot.host


def _sections(analysis: Analysis) -> list[Section]:
    """Shards share a section; hosts that ran the same cases get one each."""
    slots = analysis.run.slots
    per_host = len({(tuple(slot.targets), slot.shard) for slot in slots}) < len(slots)
    groups: dict[tuple[str, str], list[Explained]] = defaultdict(list)
    for each in analysis.cases:
        groups[each.case.candidate_id, _place(each.case.slot) if per_host else ""].append(each)
    order = [target.id for target in analysis.run.targets]
    return [Section(*key, groups[key]) for key in sorted(groups, key=lambda key: (order.index(key[0]), key[1]))]


def _matrix(sections: list[Section]) -> dict[str, list[Case | None]]:
    """Each gating case across the sections, worst first."""
    rows: dict[str, list[Case | None]] = defaultdict(lambda: [None] * len(sections))
    for column, section in enumerate(sections):
        for case in (each.case for each in section.cases if each.case.pairing.gating):
            rows[case.pairing.title][column] = case
    return dict(sorted(rows.items(), key=lambda item: min(case.worst.rank for case in item[1] if case)))


def _sample_charts(case: Case) -> list[Chart | None]:
    taken = sorted([*case.baseline, *case.candidate], key=lambda sample: sample.time)
    found = []
    for metric in (METRICS[row.metric] for row in wording.lead_rows(case) if row.ratio):
        series = {
            build.target: [
                (place, s.metrics[metric.name])
                for place, s in enumerate(taken, 1)
                if s.build == build.id and metric.name in s.metrics
            ]
            for build in (case.pairing.baseline, case.pairing.candidate)
        }
        found.append(
            chart(f"{metric.title[0].upper()}{metric.title[1:]} of each sample", "order taken", series, metric.show)
        )
    return found


def _read_back(samples: list[Sample]) -> dict[str, str]:
    found: dict[str, Any] = next(
        (sample.details["read_back"] for sample in samples if "read_back" in sample.details), {}
    )
    shown: dict[str, str] = {}
    for name, value in found.items():
        if isinstance(value, dict):
            shown |= {switch: "on" if on else "off" for switch, on in value.items()}
        elif value is not None:
            shown[name.replace("_", " ")] = show_bytes(value) if name == "workspace" else str(value)
    return shown


def _settings(case: Case) -> list[tuple[str, str, str]]:
    old, new = _read_back(case.baseline), _read_back(case.candidate)
    rows = [(name, old.get(name, "–"), new.get(name, "–")) for name in {**old, **new}]
    asked = {name for kind in SWITCH_KINDS for name in case.pairing.settings.switches(kind)}
    return [row for row in rows if row[0] in asked or not set(row[1:]) <= {"off", "–"}]


def _new_messages(case: Case) -> list[str]:
    def messages(samples: list[Sample]) -> dict[str, str]:
        labelled = [
            (kind, text)
            for s in samples
            for kind, texts in (("error", s.errors), ("warning", s.warnings))
            for text in texts
        ]
        return {gist(text): f"{kind}: {text[:500]}" for kind, text in labelled}

    known = messages(case.baseline)
    new = [text for key, text in messages(case.candidate).items() if key not in known]
    return [text for text in new if _OUR_OWN_WARNING not in text][:_MOST_MESSAGES]


def _environments(analysis: Analysis) -> list[tuple[str, list[str], dict[str, list[str]], dict[str, str]]]:
    """Per machine: its name, its targets, the facts that differ between them, and those that do not."""
    tables = []
    for place in dict.fromkeys(map(_place, analysis.run.slots)):
        found = {
            name: each
            for slot in analysis.run.slots
            if _place(slot) == place
            for name, each in slot.environments.items()
        }
        columns = [
            {"Version": each.product, "From": analysis.run.target(name).source, **each.facts}
            | ({"GPU": each.gpu.name, "Driver": each.gpu.driver} if each.gpu else {})
            for name, each in found.items()
        ]
        rows = {key: [column.get(key, "–") for column in columns] for column in columns for key in column}
        differing = {key: values for key, values in rows.items() if len(set(values)) > 1}
        tables.append(
            (place, list(found), differing, {key: values[0] for key, values in rows.items() if key not in differing})
        )
    return tables


def render(analysis: Analysis) -> str:
    sections, models = _sections(analysis), {model.name: model for model in analysis.run.models}
    plotted = [row for each in analysis.cases for row in wording.lead_rows(each.case) if row.ratio]
    low_risk, high_risk = sequential.risks(sequential.FIRST_LOOK, analysis.run.cases)
    page = templates.get_template("report.html.j2").render(
        analysis=analysis,
        run=analysis.run,
        sections=sections,
        matrix=_matrix(sections) if len(sections) > 1 else {},
        plotted=plotted,
        axis=RatioAxis.around(plotted),
        panels=inference_charts.panels(analysis.inference),
        environments=_environments(analysis),
        sample_charts=_sample_charts,
        settings_of=_settings,
        new_messages=_new_messages,
        command=lambda case: commands.repeat_command(analysis.run, analysis.rules, case, models[case.pairing.model]),
        commands=commands,
        w=wording,
        metrics=METRICS,
        glyphs=GLYPHS,
        seconds=show_seconds,
        size=show_bytes,
        share=show_share,
        looks=[look for look in sequential.LOOKS if look < analysis.rules.limit] + [analysis.rules.limit],
        risks=(float(f"{low_risk:.2g}"), high_risk),
        version=__version__,
    )
    return printable(page)
