"""Renders a ticket's `ticket.md`, under the headings of NVIDIA's issue template, and its script `repro.py`."""

import re
import shlex
from dataclasses import dataclass, replace
from pathlib import Path

from versus.base.units import listing
from versus.config.metrics import OUTPUTS, STATUS, Phase
from versus.explain.analysis import Analysis, Explained
from versus.explain.reduction import Reduced
from versus.judge.case import JudgedCase
from versus.judge.row import Row
from versus.models.model import Model
from versus.plan.case import Build, Pair
from versus.report.logs import ROLES
from versus.report.pages import page
from versus.report.recipes import python_text, recipe_of
from versus.report.trtexec import InferenceSetup, trtexec_line
from versus.report.words import nodes, rows
from versus.report.words.sentence import capitalized
from versus.report.words.targets import names_of
from versus.report.words.wording import joined
from versus.store.run import Environment, Run
from versus.store.sample import REFEREE
from versus.targets import images, wheel_table
from versus.targets.capabilities import Capabilities
from versus.targets.target import Origin, Product, Target, numbers
from versus.ticket.extract import Extract

_LONGEST_CAUSE = 90
_MOST_NODES = 50
_STEPS = {"building": "Build", "loading": "Engine load", "running": "Inference"}
"""The word that starts a ticket's title, for the step in which a release fails."""


@dataclass(frozen=True, kw_only=True)
class Context:
    """The facts that a ticket states about the whole run, beyond its one case. They hold no text of the user's."""

    with_model: bool
    with_inputs: bool
    newest: str
    """The answer to the template's question whether the latest release was tried."""
    first_bad: str | None
    """The first version that has the fault, if a bisection found it."""
    cut_from: int | None
    """The number of nodes in the whole model, if the ticket is about a part that was cut from it."""
    stand_in: str | None = None
    """A sentence on whether the disguised copy of the model shows the real one's fault, if the ticket has one."""

    def of_a_stand_in(self, real: JudgedCase, copy: JudgedCase) -> "Context":
        """This context with a sentence that compares the result of a disguised copy with that of the real model."""
        real_row = real.lead_row
        copy_row = copy.row_of(real_row.metric) or copy.worst
        shows = real_row.is_a_fault and copy_row.outcome.is_bad
        if shows and real_row.failure and copy_row.failure:
            expected, seen = real_row.failure, copy_row.failure
            shows = (expected.status, expected.stage) == (seen.status, seen.stage)
        verb = "still shows" if shows else "does NOT show"
        text = f"The stand-in {verb} the regression: {_result(copy_row)} (the real model: {_result(real_row)})."
        return replace(self, stand_in=text)

    def remark(self) -> str:
        """A sentence that tells the user how much of the model the ticket contains."""
        if self.stand_in:
            return self.stand_in
        if not self.with_model:
            return "No model is included; the logs do name its layers."
        if self.cut_from:
            return "A part of the model is included, with its real weights."
        return "The model is included."


def _result(row: Row) -> str:
    return joined(" ", rows.bare_title(row), row.outcome, rows.ratio(row))


def context_of(
    whole: Analysis, case: JudgedCase, reduced: Reduced | None, *, with_model: bool, with_inputs: bool
) -> Context:
    """Gathers what a ticket about `case` says of the whole run: the newest release tried, bisection and reduction."""
    first_bad = None
    if whole.bisection and whole.bisection.first_bad:
        first_bad = whole.run.found(whole.bisection.first_bad)
    return Context(
        with_model=with_model,
        with_inputs=with_inputs,
        newest=_newest(whole, case),
        first_bad=first_bad,
        cut_from=reduced.record.node_count if reduced else None,
    )


def _newest(analysis: Analysis, case: JudgedCase) -> str:
    """Says whether the run tried the case on the newest known release, and with which result."""
    offers = case.slot.environments[case.candidate_id].capabilities
    newest = {Product.RTX: images.RTX_RELEASES[-1], Product.TENSORRT: images.table()[-1].tensorrt}.get(offers.product)
    if newest is None:
        return "Not known."
    for target in analysis.run.targets:
        probed = analysis.run.as_found(target.id)
        if probed.product == offers.product and numbers(probed.version or "")[:2] >= numbers(newest)[:2]:
            return f"Yes, {offers.product.full_name} {probed.version}: {_result_on(target.id, case, analysis)}."
    return f"Not in this run; the newest known release is {newest}."


def _result_on(target_id: str, case: JudgedCase, analysis: Analysis) -> str:
    """The outcome and ratio that a case's model and settings had on any one target of the run."""
    for explained in analysis.gating():
        same = explained.case
        if same.candidate_id == target_id and same.planned.baseline == case.planned.baseline:
            return joined(" ", same.lead_row.outcome, rows.ratio(same.lead_row))
    return "it is the baseline here"


def runs_the_engine(case: JudgedCase) -> bool:
    """Whether reproducing a case's main result takes inference, and not just a build."""
    return case.lead_row.phase is Phase.RUN


def model_places(listed: Extract) -> Pair[str]:
    """The path of each side's ONNX file in the archive, or where the reader is to put it if it is not packed."""
    case, model = listed.subject.case.planned, listed.analysis.run.models[0]
    places = []
    for role, build in zip(ROLES, case.builds, strict=True):
        folder = "model"
        if case.files_differ:
            folder += f"/{role}"
        places.append(f"{folder}/{build.file(model).path}")
    return Pair(*places)


def _title(subject: Explained, model: str) -> str:
    """The ticket's title, in the form that NVIDIA's issue template asks for, followed by the cause if one is known."""
    case, row = subject.case, subject.case.lead_row
    candidate = case.slot.environments[case.candidate_id]
    what = rows.bare_title(row)
    what = _STEPS.get(what, capitalized(what))
    if row.metric is STATUS:
        kind = "failure"
    elif row.is_a_fault:
        kind = "regression"
    else:
        kind = "comparison"
    if candidate.gpu:
        place = f"GPU {candidate.gpu.name}"
    elif runs_the_engine(case):
        place = "the CPU"
    else:
        place = "no GPU (build only)"
    title = f"{what} {kind} of {candidate.capabilities.full_name} when running {model} on {place}"
    if subject.blame and subject.blame.nodes:
        return f"{title}: {nodes.operators(subject.blame.nodes)}"
    if row.failure:
        return f"{title}: {_short_error(row.failure.error)}"
    return title


def _short_error(error: str) -> str:
    """An error message without its leading codes and tags, cut at a word if it is too long for a title."""
    error = re.sub(r"^(\d+: |\[[^\]]*\] ?|Error Code \d+: )+", "", error)
    if len(error) <= _LONGEST_CAUSE:
        return error
    return error[:_LONGEST_CAUSE].rpartition(" ")[0] + " …"


def _installation(target: Target, offers: Capabilities, folder: str) -> str:
    """A shell command that makes a virtual environment in `folder`, and installs a target's release with pip."""
    if target.origin is Origin.WHEEL:
        requirement = target.source
    elif offers.product is Product.TENSORRT:
        requirement = wheel_table.requirement_for(numbers(offers.version))
    else:
        requirement = f"{offers.product.package}=={offers.version}"
    needs = wheel_table.needs_of(requirement)
    install = shlex.join([f"{folder}/bin/pip", "install", requirement, *needs.companions])
    return f"python{needs.newest_python or 3} -m venv {folder} && {install}"


def _repro_commands(target: Target, environment: Environment, role: str, onnx: str) -> str:
    """The shell commands that run `repro.py` for one side: in its Docker image, or in a new virtual environment."""
    script = shlex.join(["repro.py", role, onnx])
    gpu = environment.gpu
    if target.origin is Origin.IMAGE:
        command = "docker run --rm"
        if gpu:
            command += f" --gpus device={gpu.index}"
        # Through bash, which sets up the image's driver libraries.
        inside = shlex.join([target.source, "bash", "-c", f"python3 {script}"])
        return f'{command} -v "$PWD":/ticket -w /ticket {inside}'
    command = f"{role}/bin/python {script}"
    if gpu and gpu.index:
        command = f"CUDA_VISIBLE_DEVICES={gpu.index} {command}"
    return f"{_installation(target, environment.capabilities, role)}\n{command}"


def _side(
    run: Run, case: JudgedCase, role: str, build: Build, onnx: str, inference: InferenceSetup
) -> dict[str, object]:
    """The values that the templates need for one side: its commands, its recipe for `repro.py`, and its files."""
    model, target, environment = run.models[0], run.target(build.target), case.slot.environments[build.target]
    offers = environment.capabilities
    plugins = [f"plugins/{role}/{plugin.path}" for plugin in build.plugin_files(model)]
    samples = case.samples[ROLES.index(role)]
    cache_path = None
    if cache := build.calibration(model):
        cache_path = cache.path
    trtexec = ""
    if offers.product.makes_engines:
        setup = inference if run.spec.infers else None
        trtexec = trtexec_line(build, model, offers, onnx, plugins, setup, samples)
    return {
        "role": role,
        "product": offers.product.value,
        "full_name": offers.full_name,
        "repro": _repro_commands(target, environment, role, onnx),
        "trtexec": trtexec,
        "recipe": recipe_of(build, model, onnx, cache_path) | {"plugins": plugins},
        "has_formats": build.settings.has_formats,
        "calibration": cache_path,
        "flags": [name for name, on in build.settings.flags.items() if on],
        "plugins": plugins,
    }


def _converted_files(model: Model, case: JudgedCase, places: Pair[str]) -> dict[str, tuple[str, str]]:
    """For each ONNX file that --convert made, by its path in the archive: its converter, and its nodes in FP32."""
    files = {}
    for place, build in zip(places, case.planned.builds, strict=True):
        if record := build.file(model).converted:
            maker = "`versus convert`"
            if record.nodes_in_fp16 is None:
                # Version 0.3 used ONNX Runtime's converter, and did not count the nodes.
                maker = "`convert_float_to_float16` of ONNX Runtime"
            files[place] = maker, listing(record.in_fp32, _MOST_NODES)
    return files


def _library(environment: Environment, name: str, variable: str) -> str:
    """The version of CUDA or cuDNN in a target: the one loaded, or else the one in an environment `variable`.

    The variable counts only in a container image, since on a host it may describe another installation.
    """
    if name in environment.facts:
        return f"{environment.facts[name]} (as loaded)"
    if environment.image and variable in environment.facts:
        return f"{environment.facts[variable]} (as the image declares it)"
    return "no separate library was seen to be loaded"


def _elsewhere(analysis: Analysis, case: JudgedCase) -> str:
    """The answer to the template's question whether the model runs on another framework, here ONNX Runtime."""
    tried = [sample for sample in analysis.samples if sample.target == REFEREE]
    if not tried:
        return "Not tried in this run."
    if not tried[0].ok:
        return f"No: {tried[0].error}"
    text = "Yes, ONNX Runtime runs it. "
    if outputs := case.row_of(OUTPUTS):
        text += rows.note(outputs, names_of(analysis.run))
    return text


def pages(
    listed: Extract, context: Context, checksums: dict[str, str | None], inferences: Pair[InferenceSetup]
) -> dict[str, str]:
    """The texts of `ticket.md` and `repro.py`, keyed by file name."""
    analysis, subject = listed.analysis, listed.subject
    run, case, places = analysis.run, subject.case, model_places(listed)
    model, row = run.models[0], case.lead_row
    sides = []
    for role, build, onnx, inference in zip(ROLES, case.planned.builds, places, inferences, strict=True):
        sides.append(_side(run, case, role, build, onnx, inference))
    profile_index = 0
    if row.workload.profile:
        profile_index = list(model.profiles).index(row.workload.profile)
    values = {
        "subject": subject,
        "case": case,
        "row": row,
        "model": model,
        "context": context,
        "checksums": checksums,
        "overflowing": listing([f"{node.name} ({node.operator})" for node in listed.overflowing], _MOST_NODES),
        "converted": _converted_files(model, case, places),
        "title": _title(subject, model.name),
        "sides": sides,
        "recipes": python_text({side["role"]: side["recipe"] for side in sides}),
        "profile_index": profile_index,
        "runs": runs_the_engine(case),
        "old": case.slot.environments[case.planned.baseline.target],
        "new": case.slot.environments[case.candidate_id],
        "target": run.target(case.candidate_id),
        "elsewhere": _elsewhere(analysis, case),
        "library": _library,
    }
    folder = Path(__file__).parent / "templates"
    return {name: page(name, analysis, folder, **values) for name in ("ticket.md", "repro.py")}
