"""Picks the case that a bug report or a reduction is about, and describes a run of that case alone."""

import shlex
from datetime import datetime, timezone
from pathlib import Path
from statistics import median

from versus.base.errors import InputError, suggest
from versus.base.units import listing
from versus.base.version import __version__
from versus.config.metrics import OUTPUTS, SCORE, STATUS, Phase
from versus.config.placement import Threads
from versus.config.settings import SETTINGS, Settings
from versus.config.spec import Override, Spec, Terms
from versus.explain.analysis import Analysis, Explained
from versus.judge.case import JudgedCase
from versus.judge.row import Row
from versus.judge.sequential import FIRST_LOOK
from versus.models.inspection import inspect, outline
from versus.models.model import Model, refuse_if_changed
from versus.models.request import ModelRequest
from versus.plan.case import Build
from versus.store.reduction import Fault, Reduction
from versus.store.run import Run, RunKind, Slot

_ROUNDS_FOR_A_GAP = 5


def subject_of(analysis: Analysis, name: str | None) -> Explained:
    """Picks the worst case of a run, or of the model that is named. In a bisection, it is on the first bad release."""
    cases = analysis.gating()
    if analysis.bisection and analysis.bisection.first_bad is not None:
        cases = [explained for explained in cases if explained.case.candidate_id == analysis.bisection.first_bad]
    if not cases:
        raise InputError("nothing was measured in this run\n  finish it first, with `versus resume`")
    for explained in cases:
        if name in (None, explained.case.planned.model):
            _refuse_engine_files(explained.case)
            return explained
    names = [model.name for model in analysis.run.models]
    raise InputError(f"the run has no model {name!r}{suggest(str(name), names)}\n  choose from: {listing(names, 12)}")


def _refuse_engine_files(case: JudgedCase) -> None:
    """Raises if a side of the case loaded an engine file, since nothing says how to build that engine again."""
    if case.planned.is_verification:
        raise InputError(
            "this run verified engines, and a ticket or a reduction must build both sides\n"
            "  run `versus compare` on the export's review.toml, and use that run"
        )
    for build in case.planned.builds:
        if build.is_loaded:
            raise InputError(
                f"{build.target} loaded the engine of {build.model} from a file, "
                "and a ticket or a reduction must build both sides\n"
                "  compare that model in a review without engines, and use that run"
            )


def as_built(run: Run, case: JudgedCase, purpose: str) -> Model:
    """The case's model, reduced to the one ONNX file that both releases built and the plugins that each loaded.

    `purpose` names what the model is needed for, in the error that is raised if the releases built different files.
    """
    planned, model = case.planned, run.model(case.planned.model)
    if planned.files_differ:
        path = shlex.quote(planned.candidate.file(model).path)
        raise InputError(
            f"the two sides built different files of {model.name}, and {purpose} is made from one\n"
            f"  first compare both on the candidate's file, with -m {path}"
        )
    plugins = []
    for build in planned.builds:
        plugins += [plugin.but(target=build.target) for plugin in build.plugin_files(model)]
    return model.but(
        file=planned.candidate.file(model), target_files={}, engines={}, plugins=plugins, score_script=None
    )


def without_what_was_converted(asked: Settings, build: Build) -> Settings:
    """Drops the precision settings if the build uses a converted FP16 copy, whose tensor types already express them."""
    if not build.conversion:
        return asked
    return asked.but(precision=None, layer_precision={}, layer_output_type={}, precision_constraints=None)


def spec_of(run: Run, case: JudgedCase, request: ModelRequest) -> Spec:
    """Describes a run of the case's two releases with the case's settings, on the given model in place of its own."""
    planned, address = case.planned, case.slot.address

    def terms_on(side: int) -> Terms:
        terms = run.terms_for(planned.model, planned.builds[side].target)
        return Terms(
            variants=[without_what_was_converted(planned.settings, planned.baseline)],
            own_settings=without_what_was_converted(planned.asked[side], planned.builds[side]).but(batch=None),
            replaced=[setting.name for setting in SETTINGS if setting.name != "batch"],
            sampling=terms.sampling.but(inputs=[], score=None, soak=None, idle_seconds=0),
            rules=terms.rules.but(gates=[name for name in terms.rules.gates if name != SCORE.name]),
        )

    baseline, candidate = (run.target(build.target) for build in planned.builds)
    variation = run.spec.variations.get(candidate.id)
    variations = {}
    if candidate.varies != baseline.id:
        # The target that the candidate varies is not part of the new run.
        candidate = candidate.but(varies=None)
    elif variation:
        variations[candidate.id] = variation.but(path=None)
    hosts = []
    if address:
        hosts.append(address)
    return Spec(
        targets=[baseline, candidate],
        models=[request],
        terms=terms_on(0),
        overrides=[Override(target=candidate.id, terms=terms_on(1))],
        variations=variations,
        placement=run.placement_of(case.slot).but(hosts=hosts, shard=None, scheduler=Threads()),
    )


def run_to_reduce(source: Run, case: JudgedCase, row: Row, suspects: list[list[str]]) -> Run:
    """Makes the run for a reduction: one case, judged on one row alone, with the fault that a part must reproduce."""
    model = as_built(source, case, "a part")
    refuse_if_changed([model])
    batch, path = case.planned.settings.batch, Path(model.file.path)
    model = model.but(file=inspect(path), profiles={name: model.sizes_at(batch, name) for name in model.profiles})
    if row.shape:
        model = model.but(run_at={row.workload.profile: row.shape.point})
    fault = _fault(row).but(suspects=suspects)

    def narrowed(terms: Terms) -> Terms:
        # A failure always counts, so it needs no gate.
        gates = []
        if row.metric is not STATUS:
            gates.append(row.metric.name)
        rules = terms.rules.but(gates=gates, all_rounds=False, round_limit=FIRST_LOOK)
        if fault.gap is not None:
            rules = rules.but(round_limit=_ROUNDS_FOR_A_GAP, all_rounds=True)
        return terms.but(
            variants=[variant.but(batch=None) for variant in terms.variants],
            sampling=row.workload.asked_for_in(terms.sampling).but(infer=row.phase is Phase.RUN, sweeps=False),
            rules=rules,
        )

    spec = spec_of(source, case, model.as_request()).with_each_terms(narrowed)
    environments = {target.id: case.slot.environments[target.id] for target in spec.targets}
    slot = Slot.new(spec.targets, [model.name], case.slot.address).but(
        environments=environments, roaming=case.slot.roaming
    )
    return Run(
        versus=__version__,
        created=datetime.now(timezone.utc).isoformat(timespec="seconds"),
        kind=RunKind.REDUCE,
        spec=spec,
        models=[model],
        comparison_count=1,
        slots=[slot],
        reduction=Reduction(source=model, node_count=len(outline(path)), fault=fault),
    )


def _fault(row: Row) -> Fault:
    """Describes what a part must reproduce: the failure, the size of the regression, or the wrong outputs."""
    fault = Fault(metric=row.metric.name, profile=row.workload.name or None)
    if row.failure:
        return fault.but(failure=row.failure.but(log=None))
    if row.metric is not OUTPUTS:
        return fault.but(gap=median(row.gaps or [0]))
    if row.outputs and (worst := row.outputs.outputs[0].gap.worst):
        return fault.but(sample=worst.sample)
    return fault.but(sample=0)
