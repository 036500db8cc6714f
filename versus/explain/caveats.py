"""Finds what a reader should know before trusting the figures. Every report format shows these."""

from collections import defaultdict
from statistics import median

from versus.base.note import Note
from versus.base.record import short_hash
from versus.config.metrics import BUILD, METRICS, STATUS
from versus.config.rules import Rules
from versus.config.settings import Settings
from versus.explain.hosts import of_the_hosts
from versus.judge.case import JudgedCase, titles_where
from versus.judge.evidence import Lack
from versus.judge.paired_samples import engine_digests, values_of
from versus.judge.sequential import FIRST_LOOK
from versus.plan.case import PlanNote, Quirk
from versus.plan.workloads import is_bound_by_enqueue, is_load_bound_by_host
from versus.store.run import Run, Slot
from versus.store.sample import REFEREE, Diagnostic, Sample
from versus.targets.target import Product, numbers
from versus.worker.journal import START_UP_STAGES

_LAZY_SINCE = (8, 5)
"""The first TensorRT release built with CUDA 11.7. Earlier ones cannot load their CUDA modules lazily."""


def caveats(run: Run, cases: list[JudgedCase], samples: list[Sample]) -> list[Note]:
    """Lists the caveats of a run. If the run has several hosts, a caveat about one of them names it in `host`."""
    gating = [case for case in cases if not case.planned.is_alternative]
    notes = []
    for terms in run.spec.all_terms():
        if terms.first_rules:
            notes += _changed_rules(terms.first_rules, terms.rules)
    if any(terms.rules.round_limit < FIRST_LOOK for terms in run.spec.all_terms()):
        notes.append(Note("quick-look"))
    if run.spec.verification and run.spec.verification.left_out:
        notes.append(Note("not-in-the-export", models=run.spec.verification.left_out))
    notes += of_the_hosts(run, samples)
    if any(map(_has_several_products, run.slots)):
        notes.append(Note("different-products"))
    if run.slots:
        notes += _lazy_loading(run.slots[0])
    notes += _cut_builds(cases, samples)
    assumed = [model.name for model in run.models if model.batch_assumed and not _sweeps_batch(run, model.name)]
    if assumed:
        notes.append(Note("batch-assumed", models=assumed))
    notes += _reused(gating)
    notes += _of_the_plan(gating, len(run.models))
    unrefereed = [sample.model for sample in samples if sample.target == REFEREE and not sample.ok]
    if unrefereed:
        notes.append(Note("referee-cannot-run", models=list(dict.fromkeys(unrefereed))))
    notes += _of_the_outputs(run, gating)
    if lucky := titles_where(lambda case: bool(case.left_to_chance), gating):
        notes.append(Note("may-be-right-by-chance", cases=lucky))
    if bound := titles_where(_may_hide_a_kernel, gating):
        notes.append(Note("bound-by-enqueue", cases=bound))
    if starved := titles_where(_is_starved_under_load, gating):
        notes.append(Note("load-bound-by-host", cases=starved))
    if lost := titles_where(_has_lost_an_extra, gating):
        notes.append(Note("graph-lost", cases=lost))
    return notes + _same_engines(cases)


def _has_several_products(slot: Slot) -> bool:
    """Whether a host compares different products, such as TensorRT and TensorRT-RTX."""
    products = {environment.capabilities.product for environment in slot.environments.values()}
    return len(products) > 1


def _of_the_outputs(run: Run, cases: list[JudgedCase]) -> list[Note]:
    """The caveats on outputs that were renamed between model files, or compared from an old run's coarser data."""
    renamed: dict[str, dict[str, str]] = defaultdict(dict)
    has_old_distances = False
    for case in cases:
        model = run.model(case.planned.model)
        details = []
        for sample in case.samples.candidate:
            details += [under_workload.details for under_workload in sample.by_workload().values()]
        if any(recorded.output_check for recorded in details):
            for build in case.planned.builds:
                renamed[model.name] |= model.renamed_outputs(build.file(model))
        else:
            has_old_distances |= any(recorded.outputs for recorded in details)
    notes = [Note("outputs-renamed", model=model, renamed=names) for model, names in renamed.items() if names]
    if has_old_distances:
        notes.append(Note("one-scale-per-tensor"))
    return notes


def _reused(cases: list[JudgedCase]) -> list[Note]:
    """The caveats on cases whose samples were taken over from earlier runs, one for each of those runs."""
    titles: dict[str, dict[tuple[str, str], None]] = defaultdict(dict)
    for case in cases:
        if case.planned.reuse and case.is_reused:
            titles[case.planned.reuse.created][case.planned.title, case.candidate_id] = None
    return [Note("cases-reused", created=created, cases=list(names)) for created, names in titles.items()]


def _sweeps_batch(run: Run, model: str) -> bool:
    return any(variant.batch for variant in run.spec.terms_for(model).variants)


def _changed_rules(then: Rules, now: Rules) -> list[Note]:
    """The caveats on margins, gates and tolerances that the user changed after the run was measured."""
    notes = []
    for metric in METRICS.values():
        # A margin that is only inherited from another metric is reported once, for that metric.
        is_inherited = metric.follows is not None and metric not in now.own_margins()
        if then.margin(metric) != now.margin(metric) and not is_inherited:
            notes.append(Note("margin-changed", metric=metric, before=then.margin(metric), after=now.margin(metric)))
    if set(now.gates) != set(then.gates):
        notes.append(Note("gates-changed", before=[METRICS[name] for name in then.gates]))
    if now.tolerance != then.tolerance:
        notes.append(Note("tolerance-changed", before=then.tolerance, after=now.tolerance))
    if now.outputs != then.outputs:
        notes.append(Note("measures-changed", rules=[rule.text() for rule in now.outputs if rule not in then.outputs]))
    if now.strict != then.strict:
        notes.append(Note("strictness-changed", before=then.strict, after=now.strict))
    return notes


def without_its_target(note: PlanNote) -> PlanNote:
    """Removes the target from a planner's note that is reported once for all targets. Other notes are unchanged."""
    if note.quirk in (Quirk.CONVERTED, Quirk.NO_CALIBRATION):
        return note.but(target=None)
    return note


def _of_the_plan(cases: list[JudgedCase], model_count: int) -> list[Note]:
    """The caveats on how the two releases' builds differ in setup. Each names its models, unless it is about all."""
    groups: dict[str, tuple[PlanNote, dict[str, None]]] = {}
    for case in cases:
        for note in case.planned.notes:
            _, models = groups.setdefault(short_hash(note), (note, {}))
            models[case.planned.model] = None
    alike: dict[tuple[str, ...], list[PlanNote]] = defaultdict(list)
    named: dict[tuple[str, ...], list[str]] = {}
    for note, models in groups.values():
        key = (short_hash(without_its_target(note)), *sorted(models))
        alike[key].append(note)
        if len(models) != model_count:
            named.setdefault(key, list(models))
    return [Note(notes[0].quirk.value, alike=notes, models=named.get(key, [])) for key, notes in alike.items()]


def _may_hide_a_kernel(case: JudgedCase) -> bool:
    """Whether CPU launch time dominates the latency and no CUDA graph was timed, so a slower kernel could go unseen."""
    if any(row.workload.is_extra and row.figures.ratio for row in case.rows):
        return False
    for old, new in case.samples_by_workload().values():
        if is_bound_by_enqueue(_metrics_of(old)) and is_bound_by_enqueue(_metrics_of(new)):
            return True
    return False


def _metrics_of(samples: list[Sample]) -> list[dict[str, float]]:
    return [sample.metrics for sample in samples]


def _is_starved_under_load(case: JudgedCase) -> bool:
    """Whether, on several streams, either release's GPU waited for the CPU threads that feed it."""
    for old, new in case.samples_by_workload().values():
        if is_load_bound_by_host(_metrics_of(old)) or is_load_bound_by_host(_metrics_of(new)):
            return True
    return False


def _has_lost_an_extra(case: JudgedCase) -> bool:
    """Whether the candidate's engine can no longer run in a CUDA graph, where that does not count for the verdict."""
    lost = (row for row in case.rows if row.workload.is_extra and row.lack is Lack.CANDIDATE)
    return any(not row.gates for row in lost) and not case.row_of(STATUS)


def _lazy_loading(slot: Slot) -> list[Note]:
    """The caveat for a run in which some releases load CUDA modules lazily and others cannot."""
    eager, lazy = [], []
    for target, environment in slot.environments.items():
        if environment.capabilities.product is not Product.TENSORRT:
            continue
        if numbers(environment.capabilities.version) < _LAZY_SINCE:
            eager.append(target)
        elif environment.facts.get("CUDA_MODULE_LOADING") == "LAZY":
            lazy.append(target)
    if eager and lazy:
        return [Note("one-side-loads-lazily", eager=eager, lazy=lazy)]
    return []


def _cut_builds(cases: list[JudgedCase], samples: list[Sample]) -> list[Note]:
    """The caveats on builds that were stopped when the time budget ran out, and have not been finished since."""
    cut = {}
    for sample in samples:
        if sample.step is Diagnostic.CUT and sample.stage not in START_UP_STAGES:
            cut[sample.slot, sample.build] = sample
    notes = {}
    for case in cases:
        for build, timed, other_side in zip(case.planned.builds, case.samples, reversed(case.samples), strict=True):
            key = (case.slot.id, build.id)
            if timed or key not in cut:
                continue
            took = values_of(other_side, BUILD)
            notes[key] = Note(
                "build-cut-by-budget", case=case.planned.title, sample=cut[key], other_side=median(took or [0])
            )
    return list(notes.values())


def _same_engines(cases: list[JudgedCase]) -> list[Note]:
    """The caveats on different builder settings that gave byte-identical engines, and so changed nothing."""
    by_engine: dict[tuple[str, str, str, str], dict[str, Settings]] = defaultdict(dict)
    for case in cases:
        for build, samples in zip(case.planned.builds, case.samples, strict=True):
            for digest in engine_digests(samples):
                # These two are not meant to change the engine.
                settings = build.settings.but(warm_cache=False, threads=None)
                by_engine[case.slot.id, build.target, build.model, digest][short_hash(settings)] = settings
    models: dict[tuple[str, ...], dict[str, None]] = defaultdict(dict)
    settings_of: dict[tuple[str, ...], list[Settings]] = {}
    for (_, target, model, _), alike in by_engine.items():
        if len(alike) > 1:
            key = (target, *alike)
            models[key][model] = None
            settings_of.setdefault(key, list(alike.values()))
    return [Note("same-engine", target=key[0], models=models[key], settings=settings_of[key]) for key in models]
