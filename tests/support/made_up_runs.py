"""Runs with made-up samples, for the stages that are pure functions of a run."""

from versus.analysis.whole import analyse
from versus.jobs.prepare import make_plan, new_slot
from versus.models.model import Model, ModelFile
from versus.options import Options
from versus.plan.planner import builds_of
from versus.plan.rules import read_rules
from versus.store.records import Environment, Run, Sample
from versus.targets.capabilities import expected
from versus.targets.names import read_targets


def model(name="net", **file):
    return Model(name=name, file=ModelFile(path=f"/models/{name}.onnx", digest=name, **file), source=f"{name}.onnx")


def planned(names=("8.0", "8.5"), models=None, **options):
    targets, options, models = read_targets(names), Options(**options), models or [model()]
    slot = new_slot(targets, [each.name for each in models], None, None)
    run = Run(
        versus="0",
        created="2026-01-02",
        options=options,
        rules=read_rules(options),
        targets=targets,
        models=models,
        cases=1,
        slots=[slot],
    )
    environments = {target.id: Environment(capabilities=expected(target)) for target in targets}
    return run.but(slots=[slot.but(pairings=make_plan(run, slot), environments=environments, segments=1)])


def sample(run, build, number, result, segment=1):
    """`result` is build seconds, a status, or a dict of the sample's fields."""
    if isinstance(result, str):
        result = {
            "status": result,
            "error": f"{result} here",
            "stages": {"build": result},
            "details": {"limit_seconds": 10},
        }
    elif not isinstance(result, dict):
        result = {"metrics": {"build_seconds": result, "engine_bytes": 1e6}}
    where = {"slot": run.slots[0].id, "host": "here", "target": build.target, "model": build.model, "case": build.case}
    return Sample(
        **{"status": "ok", **where, **result},
        build=build.id,
        segment=segment,
        round=number,
        purpose="timed",
        time=number,
    )


def samples_of(run, results):
    """`results(build)` gives that build's results, round by round."""
    builds = builds_of(run.slots[0].pairings)
    return [sample(run, build, number, result) for build in builds for number, result in enumerate(results(build), 1)]


def judged(old, new, names=("8.0", "8.5"), **options):
    run = planned(names, **options)
    return analyse(run, samples_of(run, lambda build: old if build.target == run.targets[0].id else new))
