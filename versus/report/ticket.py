"""The pages of a ticket: `ticket.md` under the headings of NVIDIA's template, and `repro.py`."""

import re
import shlex
from collections.abc import Sequence
from pathlib import Path

from packaging.requirements import Requirement

from versus.analysis.analyse import Analysis, Explained
from versus.analysis.comparison import JudgedCase
from versus.plan.pairing import Build, Pairing
from versus.report.commands import python_lines
from versus.report.pages import page
from versus.report.trtexec import trtexec_line
from versus.report.words import rows
from versus.store.run import Environment, Run
from versus.store.sample import REFEREE, Purpose, Sample
from versus.targets import images, wheel_table
from versus.targets.capabilities import Capabilities
from versus.targets.target import Origin, Product, Target, numbers

_ROLES = ("baseline", "candidate")


def _builds(pairing: Pairing) -> dict[str, Build]:
    return {"baseline": pairing.baseline, "candidate": pairing.candidate}


def _model_name(run: Run, pairing: Pairing, role: str) -> str:
    name = re.sub(
        r"[^\w.-]", "_", Path(_builds(pairing)[role].file(run.model(pairing.model)).path).name, flags=re.ASCII
    )
    return f"model/{role}/{name}" if pairing.files_differ else f"model/{name}"


def _plugin_names(run: Run, pairing: Pairing, role: str) -> dict[str, Path]:
    paths = [Path(run.model(pairing.model).plugins[index].path) for index in _builds(pairing)[role].plugins]
    return {f"plugins/{role}/{path.name}": path for path in paths}


def model_files(run: Run, pairing: Pairing) -> dict[str, Path]:
    """The model's files by their place in the archive. Plugins are code, and are left for the user to add."""
    files = {}
    for role, build in _builds(pairing).items():
        file, name = build.file(run.model(pairing.model)), _model_name(run, pairing, role)
        files[name] = Path(file.path)
        files |= {f"{name.rpartition('/')[0]}/{other}": Path(file.path).parent / other for other in file.external}
    return files


def logs(subject: Explained, samples: Sequence[Sample]) -> dict[str, Sample]:
    """Per side, the verbose log, and the log of a failure or else of any build."""
    found, case = {}, subject.case
    for role, verbose, timed in zip(_ROLES, subject.verbose, case.samples, strict=True):
        if verbose and verbose.log:
            found[f"logs/{role}-verbose.log"] = verbose
        canaries = [
            s
            for s in samples
            if (s.slot, s.target, s.purpose) == (case.slot.id, _builds(case.pairing)[role].target, Purpose.CANARY)
        ]
        if kept := sorted((sample for sample in timed or canaries if sample.log), key=lambda sample: sample.ok):
            found[f"logs/{role}.log"] = kept[0]
    return found


def stand_in_remark(original: JudgedCase, stand_in: JudgedCase) -> str:
    same = stand_in.comparison(original.worst.metric) or stand_in.worst
    shows = original.is_bad and original.worst.metric in stand_in.bad_metrics()
    figures = [
        " ".join(filter(None, [rows.metric_title(row), row.outcome, rows.ratio(row)])) for row in (same, original.worst)
    ]
    return (
        f"The stand-in {'still shows' if shows else 'does NOT show'} the regression: "
        f"{figures[0]} (the real model: {figures[1]})."
    )


def _installation(target: Target, offers: Capabilities, folder: str) -> str:
    if target.origin is Origin.WHEEL:
        requirement = f"{Requirement(target.source).name}=={offers.version}"
    elif offers.product is Product.TENSORRT:
        requirement = wheel_table.requirement_for(numbers(offers.version))
    else:
        requirement = f"{offers.product.package}=={offers.version}"
    needs = wheel_table.needs_of(requirement)
    install = shlex.join([f"{folder}/bin/pip", "install", requirement, *needs.companions])
    return f"python{needs.newest_python or 3} -m venv {folder} && {install}"


def _commands(analysis: Analysis, case: JudgedCase, role: str) -> dict[str, str]:
    run, pairing = analysis.run, case.pairing
    build, plugins = _builds(pairing)[role], list(_plugin_names(run, pairing, role))
    target, environment, onnx = (
        run.target(build.target),
        case.slot.environments[build.target],
        _model_name(run, pairing, role),
    )
    offers, script = environment.capabilities, shlex.join(["repro.py", role, onnx])
    if target.origin is Origin.IMAGE:
        # Through bash, which sets up the image's driver libraries.
        gpus = f"--gpus device={environment.gpu.index} " if environment.gpu else ""
        inside = shlex.join([target.source, "bash", "-c", f"python3 {script}"])
        repro = f'docker run --rm {gpus}-v "$PWD":/ticket -w /ticket {inside}'
    else:
        gpu = f"CUDA_VISIBLE_DEVICES={environment.gpu.index} " if environment.gpu and environment.gpu.index else ""
        repro = f"{_installation(target, offers, role)}\n{gpu}{role}/bin/python {script}"
    line = (
        ""
        if offers.product is Product.ORT
        else trtexec_line(
            build,
            run.model(pairing.model),
            offers,
            onnx,
            plugins,
            run.terms_for(pairing.model, build.target).sampling.infer,
            case.worst.profile,
        )
    )
    return {"role": role, "product": environment.capabilities.full_name, "repro": repro, "trtexec": line}


def _library(environment: Environment, name: str, variable: str) -> str:
    """A variable speaks for an image. On a host it may be about any other installation."""
    if name in environment.facts:
        return f"{environment.facts[name]} (as loaded)"
    if environment.image and variable in environment.facts:
        return f"{environment.facts[variable]} (as the image declares it)"
    return "no separate library was seen to be loaded"


def _newest(analysis: Analysis, case: JudgedCase) -> str:
    offers = case.slot.environments[case.candidate_id].capabilities
    newest = {Product.RTX: images.RTX_RELEASES[-1], Product.TENSORRT: images.table()[-1].tensorrt}.get(offers.product)
    if newest is None:
        return "Not known."
    for target in analysis.run.targets:
        environment = analysis.run.environment(target.id)
        if (
            environment
            and environment.capabilities.product == offers.product
            and numbers(environment.capabilities.version)[:2] >= numbers(newest)[:2]
        ):
            same = [
                e.case
                for e in analysis.cases
                if (e.case.candidate_id, e.case.pairing.baseline.id) == (target.id, case.pairing.baseline.id)
            ]
            return (
                f"Yes, {environment.capabilities.full_name}: "
                + (rows.sentence(same[0].worst).rstrip(".") if same else "it is the baseline here")
                + "."
            )
    return f"Not in this run; the newest known release is {newest}."


def _elsewhere(analysis: Analysis, case: JudgedCase) -> str:
    tried = [sample for sample in analysis.samples if sample.target == REFEREE and sample.model == case.pairing.model]
    if not tried:
        return "Not tried in this run."
    outputs = case.comparison("outputs")
    return (
        f"Yes, ONNX Runtime runs it. {rows.note(outputs) if outputs else ''}"
        if tried[0].ok
        else f"No: {tried[0].error}"
    )


def pages(analysis: Analysis, subject: Explained, with_model: bool, stand_in: str | None) -> dict[str, str]:
    run, case = analysis.run, subject.case
    model = run.model(case.pairing.model)
    sides = [
        {
            "role": role,
            "product": case.slot.environments[build.target].capabilities.product.value,
            "lines": python_lines(build.settings),
            "calibrated": build.is_calibrated,
            "warm": build.settings.warm_cache,
            "plugins": list(_plugin_names(run, case.pairing, role)),
        }
        for role, build in _builds(case.pairing).items()
    ]
    layers = [each for each in analysis.inference.layers if (each.host, each.model) == (case.slot.host, model.name)]
    engines = [
        each
        for each in analysis.inference.engines
        if each.build in _builds(case.pairing).values() and each.host == case.slot.host
    ]
    context = {
        "analysis": analysis,
        "subject": subject,
        "case": case,
        "model": model,
        "sides": sides,
        "profiles": {name: model.sizes_at(case.pairing.settings.batch, name) for name in model.profiles},
        "old": case.slot.environments[case.pairing.baseline.target],
        "new": case.slot.environments[case.candidate_id],
        "target": run.target(case.candidate_id),
        "commands": [_commands(analysis, case, role) for role in _ROLES],
        "model_name": _model_name(run, case.pairing, "candidate"),
        "with_model": with_model,
        "stand_in": stand_in,
        "newest": _newest(analysis, case),
        "elsewhere": _elsewhere(analysis, case),
        "library": _library,
        "layers": layers,
        "engines": engines,
    }
    return {name: page(name, **context) for name in ("ticket.md", "repro.py")}
