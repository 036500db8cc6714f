"""What a reader should know before trusting the figures. Every report format shows these."""

from collections import defaultdict
from statistics import median

from versus.analysis.comparison import Case
from versus.analysis.sequential import FIRST_LOOK
from versus.models.model import BATCH_ASSUMED
from versus.plan.planner import Build
from versus.plan.rules import LATENCY, METRICS, Rules
from versus.store.records import REFERENCE, Run, Sample
from versus.units import listing, show_share

_BUSY_SHARE, _ENQUEUE_SHARE = 0.25, 0.8


def caveats(run: Run, rules: Rules, cases: list[Case], samples: list[Sample]) -> list[str]:
    found = _changed_rules(run.rules, rules)
    if rules.limit < FIRST_LOOK:
        found.append(f"This is a quick look: under {FIRST_LOOK} rounds give no interval, and no verdict on timings.")
    for slot in run.slots:
        where = f"{slot.host}: " if len(run.slots) > 1 and run.kind != "bisect" else ""
        timed = [sample for sample in samples if sample.slot == slot.id and sample.purpose == "timed"]
        found += [where + note for note in (*slot.notes, *_disturbances(timed))]
        if slot.error and not slot.skipped:
            found.append(f"{where}The run ended early: {slot.error.splitlines()[0]}")
        if len({environment.capabilities.engine for environment in slot.environments.values()}) > 1:
            found.append(
                "These are different kinds of engine, whose builds do different work: build time, "
                "size and host memory are shown, and never gate."
            )
    if assumed := [model.name for model in run.models if BATCH_ASSUMED in model.notes]:
        found.append(f"No batch size was given for {listing(assumed)}, so it is 1.")
    by_note: dict[str, dict[str, None]] = defaultdict(dict)
    for case in cases:
        for note in case.pairing.notes if case.pairing.gating else ():
            by_note[note][case.pairing.model] = None
    found += [
        note if len(models) == len(run.models) else f"{listing(list(models))}: {note}"
        for note, models in by_note.items()
    ]
    if unrefereed := [sample.model for sample in samples if sample.target == REFERENCE and not sample.ok]:
        found.append(
            f"ONNX Runtime cannot run {listing(list(dict.fromkeys(unrefereed)))}, so the outputs had no referee."
        )
    return list(dict.fromkeys([*found, *_bound_by_enqueue(cases), *_same_engines(cases)]))


def _changed_rules(then: Rules, now: Rules) -> list[str]:
    found = [
        (
            f"The margin for {METRICS[name].title} was changed afterwards, "
            f"from {show_share(margin)} to {show_share(now.margins[name])}."
        )
        for name, margin in then.margins.items()
        if now.margins[name] != margin
    ]
    if set(now.gates) != set(then.gates):
        found.append(
            f"What gates was changed afterwards; it was {listing([METRICS[name].title for name in then.gates], 6)}."
        )
    if now.tolerance != then.tolerance:
        found.append("The tolerance for outputs was changed afterwards.")
    return found


def _disturbances(samples: list[Sample]) -> list[str]:
    found = []
    busy = [share for sample in samples if (share := sample.metrics.get("other_cpu_share", 0)) > _BUSY_SHARE]
    if len(busy) > max(1, len(samples) / 10):
        found.append(
            f"The machine was disturbed: other work took about {median(busy):.0%} of the CPU during "
            f"{len(busy)} of {len(samples)} samples."
        )
    if shared := sum(bool(sample.metrics.get("other_gpu_processes")) for sample in samples):
        found.append(
            f"The machine was disturbed: other processes were on the GPU before {shared} of {len(samples)} samples."
        )
    return found


def _bound_by_enqueue(cases: list[Case]) -> list[str]:
    def is_bound(samples: list[Sample]) -> bool:
        ran = [sample.metrics for sample in samples if "enqueue_seconds" in sample.metrics]
        return bool(ran) and median(m["enqueue_seconds"] - _ENQUEUE_SHARE * m[LATENCY.name] for m in ran) > 0

    bound = [case for case in cases if case.pairing.gating and is_bound(case.baseline) and is_bound(case.candidate)]
    titles = list(dict.fromkeys(case.pairing.title for case in bound))
    text = "Enqueueing takes most of the latency of {}, so the CPU may be the limit there, and hide a slower kernel."
    return [text.format(listing(titles))] if titles else []


def _same_engines(cases: list[Case]) -> list[str]:
    """Settings that were meant to change the engine, and gave the very same bytes."""
    groups: dict[tuple[str, str, str, str], dict[str, Build]] = defaultdict(dict)
    for case in cases:
        for build, samples in ((case.pairing.baseline, case.baseline), (case.pairing.candidate, case.candidate)):
            for digest in {sample.details["engine_digest"] for sample in samples if "engine_digest" in sample.details}:
                label = build.settings.but(warm_cache=False, threads=None).label() or "the default"
                groups[case.slot.id, build.target, build.model, digest][label] = build
    models: dict[tuple[str, tuple[str, ...]], dict[str, None]] = defaultdict(dict)
    for (_, target, model, _), builds in groups.items():
        if len(builds) > 1:
            models[target, tuple(builds)][model] = None
    return [
        (
            f"On {target}, settings made no difference to the engine of {listing(list(names))}: "
            f"{listing(list(labels))} gave the same bytes."
        )
        for (target, labels), names in models.items()
    ]
