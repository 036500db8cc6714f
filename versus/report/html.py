"""Renders `report.html`: a single file that has no script and makes no network request."""

from collections import Counter

from versus.base.printable import printable
from versus.base.units import count, show_bytes
from versus.base.version import __version__
from versus.config.metrics import METRICS
from versus.explain.analysis import Analysis
from versus.judge import sequential
from versus.judge.case import JudgedCase
from versus.judge.tries import gist
from versus.report import commands, inference_charts, tuning
from versus.report.charts import GLYPHS, Chart, Point, RatioAxis, chart, limit_of
from versus.report.grid import grids_of, place_of, sections_of
from versus.report.pages import page
from versus.report.words.row_choice import lead_rows
from versus.report.words.rows import is_under_floor, metric_title, ratio
from versus.report.words.sentence import Names, capitalized
from versus.report.words.targets import names_of
from versus.store.run import Environment, Run
from versus.store.sample import Sample, read_back_of

_MOST_MESSAGES = 8
_OUR_OWN_WARNING = "profileSharing0806 is on by default"
"""A warning that TensorRT 10 logs merely because versus reads that feature back. The page leaves it out."""

_MachineTable = tuple[str, list[str], dict[str, list[str]], dict[str, str]]
"""A machine's name, the ids of its targets, the facts that differ between those, and the facts that they share."""


def _sample_charts(case: JudgedCase, names: Names) -> list[Chart | None]:
    """For each main metric of a case, a chart of every sample of both sides, in the order in which they were taken."""
    charts = []
    for row in lead_rows(case):
        if not row.figures.ratio:
            continue
        samples = sorted([*row.samples.baseline, *row.samples.candidate], key=lambda sample: sample.time)
        series = {}
        for build in case.planned.builds:
            points: list[Point] = []
            for position, sample in enumerate(samples, 1):
                if sample.build == build.id and (value := row.metric.value(sample.metrics)):
                    points.append((position, value))
            series[names[build.target]] = points
        charts.append(chart(f"{capitalized(metric_title(row))} of each sample", "order taken", series, row.metric.show))
    return charts


def _read_back(samples: list[Sample]) -> dict[str, str]:
    """The settings that were read back from the builder config of one side, as labels and values for display."""
    read_back = read_back_of(samples)
    shown: dict[str, str] = {}
    for name, value in read_back.items():
        label = name.replace("_", " ")
        if value is None:
            continue
        if isinstance(value, dict):
            # A table holds either switches, which are listed, or a type for each layer, which are counted.
            for switch, is_on in value.items():
                if isinstance(is_on, bool):
                    shown[switch] = "on" if is_on else "off"
            layers_by_type = Counter(dtype for dtype in value.values() if isinstance(dtype, str))
            for dtype, layers in layers_by_type.items():
                shown[f"{label} {dtype}"] = count(layers, "layer")
        elif name == "workspace":
            shown[label] = show_bytes(int(value))
        else:
            shown[label] = str(value)
    return shown


def _settings(case: JudgedCase) -> list[tuple[str, str, str]]:
    """Each builder setting with its value on both sides. A switch that is on for neither is shown only if asked for."""
    old, new = _read_back(case.samples.baseline), _read_back(case.samples.candidate)
    asked_switches: set[str] = set()
    for _, value in case.planned.settings.given():
        if isinstance(value, dict):
            asked_switches.update(value)
    table = []
    for name in old | new:
        on_baseline, on_candidate = old.get(name, "–"), new.get(name, "–")
        is_off_on_both = {on_baseline, on_candidate} <= {"off", "–"}
        if name in asked_switches or not is_off_on_both:
            table.append((name, on_baseline, on_candidate))
    return table


def _messages(samples: list[Sample]) -> dict[str, str]:
    """The errors and warnings of some samples, keyed by their gist, so that near repeats count as one."""
    messages = {}
    for sample in samples:
        for text in sample.errors:
            messages[gist(text)] = f"error: {text[:500]}"
        for text in sample.warnings:
            messages[gist(text)] = f"warning: {text[:500]}"
    return messages


def _new_messages(case: JudgedCase) -> list[str]:
    """The first few errors and warnings that the candidate logged, and the baseline did not."""
    on_baseline = _messages(case.samples.baseline)
    new = []
    for key, text in _messages(case.samples.candidate).items():
        if key not in on_baseline and _OUR_OWN_WARNING not in text:
            new.append(text)
    return new[:_MOST_MESSAGES]


def _machine_table(run: Run, machine: str, environments: dict[str, Environment]) -> _MachineTable:
    """Compares the software and hardware of the targets on one machine."""
    columns = []
    fact_names: list[str] = []
    for target, environment in environments.items():
        facts = {"Version": environment.capabilities.full_name, "From": run.target(target).source, **environment.facts}
        if environment.gpu:
            facts |= {"GPU": environment.gpu.name, "Driver": environment.gpu.driver}
        columns.append(facts)
        fact_names += facts
    differing, shared = {}, {}
    for name in dict.fromkeys(fact_names):
        values = [facts.get(name, "–") for facts in columns]
        if len(set(values)) > 1:
            differing[name] = values
        else:
            shared[name] = values[0]
    return machine, list(environments), differing, shared


def _environments(run: Run) -> list[_MachineTable]:
    """A table of software and hardware for each machine of a run."""
    by_machine: dict[str, dict[str, Environment]] = {}
    for slot in run.slots:
        by_machine.setdefault(place_of(slot), {}).update(slot.environments)
    return [_machine_table(run, machine, environments) for machine, environments in by_machine.items()]


def render(analysis: Analysis) -> str:
    """The text of `report.html`."""
    sections, rules = sections_of(analysis), analysis.run.spec.terms.rules
    plotted = []
    for explained in analysis.cases:
        plotted += [row for row in lead_rows(explained.case) if ratio(row) and not is_under_floor(row)]
    engines = sorted(
        analysis.inference.engines, key=lambda engine: (engine.build.model, engine.build.settings.batch or 0)
    )
    risks = sequential.risks(sequential.FIRST_LOOK, analysis.run.comparison_count)
    text = page(
        "report.html",
        analysis,
        tuning=tuning,
        rules=rules,
        sections=sections,
        grids=grids_of(sections),
        plotted=plotted,
        limit_of=limit_of,
        axis=RatioAxis.around(plotted),
        engines=engines,
        panels=inference_charts.panels(analysis.inference, names_of(analysis.run)),
        environments=_environments(analysis.run),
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
