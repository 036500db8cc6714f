"""`report.html`: one file, with no script and no request."""

from collections import defaultdict
from dataclasses import dataclass

from versus.analysis import sequential
from versus.analysis.analyse import Analysis, Explained
from versus.analysis.comparison import JudgedCase
from versus.analysis.tries import gist
from versus.printable import printable
from versus.report import commands, inference_charts
from versus.report.charts import GLYPHS, Chart, RatioAxis, chart
from versus.report.pages import page
from versus.report.words.rows import lead_rows, metric_title
from versus.spec.metrics import METRICS
from versus.store.run import Slot
from versus.store.sample import Sample
from versus.units import show_bytes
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
    per_host = len({(tuple(slot.targets), tuple(slot.models)) for slot in slots}) < len(slots)
    groups: dict[tuple[str, str], list[Explained]] = defaultdict(list)
    for each in analysis.cases:
        groups[each.case.candidate_id, _place(each.case.slot) if per_host else ""].append(each)
    order = [target.id for target in analysis.run.targets]
    return [Section(*key, groups[key]) for key in sorted(groups, key=lambda key: (order.index(key[0]), key[1]))]


def _matrix(sections: list[Section]) -> dict[str, list[JudgedCase | None]]:
    """Each gating case across the sections, worst first."""
    rows: dict[str, list[JudgedCase | None]] = defaultdict(lambda: [None] * len(sections))
    for column, section in enumerate(sections):
        for case in (each.case for each in section.cases if not each.case.pairing.is_alternative):
            rows[case.pairing.title][column] = case
    return dict(sorted(rows.items(), key=lambda item: min(case.worst.rank for case in item[1] if case)))


def _sample_charts(case: JudgedCase) -> list[Chart | None]:
    taken = sorted([*case.samples.baseline, *case.samples.candidate], key=lambda sample: sample.time)
    found = []
    for row in (row for row in lead_rows(case) if row.figures.ratio):
        metric, title = METRICS[row.metric], metric_title(row)
        series = {
            build.target: [
                (place, value)
                for place, sample in enumerate(taken, 1)
                if sample.build == build.id and (value := metric.value(sample.of_profile(row.profile or "").metrics))
            ]
            for build in case.pairing.builds
        }
        found.append(chart(f"{title[0].upper()}{title[1:]} of each sample", "order taken", series, metric.show))
    return found


def _read_back(samples: list[Sample]) -> dict[str, str]:
    found = next((sample.details.read_back for sample in samples if sample.details.read_back), {})
    shown: dict[str, str] = {}
    for name, value in found.items():
        if isinstance(value, dict):
            shown |= {switch: "on" if on else "off" for switch, on in value.items()}
        elif value is not None:
            shown[name.replace("_", " ")] = show_bytes(int(value)) if name == "workspace" else str(value)
    return shown


def _settings(case: JudgedCase) -> list[tuple[str, str, str]]:
    old, new = _read_back(case.samples.baseline), _read_back(case.samples.candidate)
    rows = [(name, old.get(name, "–"), new.get(name, "–")) for name in {**old, **new}]
    asked = {name for _, value in case.pairing.settings.given() if isinstance(value, dict) for name in value}
    return [row for row in rows if row[0] in asked or not set(row[1:]) <= {"off", "–"}]


def _new_messages(case: JudgedCase) -> list[str]:
    def messages(samples: list[Sample]) -> dict[str, str]:
        labelled = [
            (kind, text)
            for s in samples
            for kind, texts in (("error", s.errors), ("warning", s.warnings))
            for text in texts
        ]
        return {gist(text): f"{kind}: {text[:500]}" for kind, text in labelled}

    known = messages(case.samples.baseline)
    new = [text for key, text in messages(case.samples.candidate).items() if key not in known]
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
            {"Version": each.capabilities.full_name, "From": analysis.run.target(name).source, **each.facts}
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
    sections, rules = _sections(analysis), analysis.run.spec.terms.rules
    plotted = [row for each in analysis.cases for row in lead_rows(each.case) if row.figures.ratio]
    risks = sequential.risks(sequential.FIRST_LOOK, analysis.run.comparison_count)
    text = page(
        "report.html",
        analysis=analysis,
        run=analysis.run,
        rules=rules,
        sections=sections,
        matrix=_matrix(sections) if len(sections) > 1 else {},
        plotted=plotted,
        axis=RatioAxis.around(plotted),
        engines=sorted(analysis.inference.engines, key=lambda each: (each.build.model, each.build.settings.batch or 0)),
        panels=inference_charts.panels(analysis.inference),
        environments=_environments(analysis),
        sample_charts=_sample_charts,
        settings_of=_settings,
        new_messages=_new_messages,
        commands=commands,
        metrics=METRICS,
        glyphs=GLYPHS,
        looks=[look for look in sequential.LOOKS if look < rules.round_limit] + [rules.round_limit],
        risks=(float(f"{risks.low:.2g}"), risks.high),
        version=__version__,
    )
    return printable(text)
