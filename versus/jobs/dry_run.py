"""`--dry-run`: works out what a run would download and build, without starting any target."""

from contextlib import closing
from dataclasses import dataclass

from versus.base.errors import raise_all
from versus.base.events import Listener, Stop
from versus.config.spec import Spec
from versus.jobs.planning import make_plan
from versus.jobs.prepare import prepare
from versus.jobs.reuse import Takeover, take_over
from versus.jobs.schedulers.table import scheduler_of
from versus.models.model import Model
from versus.plan.case import Case
from versus.report.words.plan import plan_note
from versus.runtimes.host import Host
from versus.store.folder import RunFolder
from versus.store.run import Run, RunKind, offers_of
from versus.targets.target import Target


@dataclass(frozen=True)
class DryRun:
    """The plan and the downloads of a run that has not been started."""

    run: Run
    cases: list[Case]
    """The planned cases. The list is empty if some target's version can be learnt only by starting it."""
    needs: dict[str, str]
    """Each target and model that has to be fetched, with a phrase that says whether it is here already."""
    takeover: Takeover | None
    """The results that --reuse would copy from the earlier run, if the targets turn out to be unchanged."""


def dry_run(spec: Spec, listener: Listener) -> DryRun:
    run = prepare(spec, RunKind.COMPARE, scheduler_of(spec), listener, Stop(), dry=True)
    needs = _needs(spec, run)
    # One slot with every model gives the whole plan, however the run is sharded.
    model_names: list[str] = []
    for slot in run.slots:
        model_names += slot.models
    slot = run.slots[0].but(models=list(dict.fromkeys(model_names)))
    if not run.spec.reuse:
        return DryRun(run, make_plan(run, slot), needs, None)

    earlier = RunFolder.open(run.spec.reuse)
    run = run.but(models=[_with_converted_copies(model, earlier.run) for model in run.models])
    # No target is started, so the earlier run's probes stand in for this one's.
    environments = {}
    for target in run.targets:
        environment = earlier.run.environment(target.id)
        if environment and _was_there(target, earlier.run):
            environments[target.id] = environment
    cases = make_plan(run, slot, offers_of(environments))
    slot = slot.but(targets=list(environments), environments=environments, pairings=cases)
    takeover = take_over(earlier, run.but(slots=[slot]), slot)
    return DryRun(run, takeover.cases, needs, takeover)


def _needs(spec: Spec, run: Run) -> dict[str, str]:
    """Lists the images, wheels and models that the run has to fetch, each with a phrase that says if it is here."""
    needs = {}
    for address in spec.placement.addresses():
        with closing(Host(spec.placement, address, spec.infers)) as host:
            for target in spec.targets:
                readiness = host.runtime_for(target).readiness(target)
                if readiness and address:
                    needs[f"{target.source} on {address}"] = readiness
                elif readiness:
                    needs[target.source] = readiness
    for model in run.models:
        if not model.file.is_checked:
            needs[model.name] = "to download; it is checked then"
    return needs


def _with_converted_copies(model: Model, earlier: Run) -> Model:
    """Adds the FP16 copies that an earlier run made to a model, since the id of a case depends on its files."""
    files = dict(model.target_files)
    for earlier_model in earlier.models:
        if earlier_model.name != model.name:
            continue
        for key, file in earlier_model.target_files.items():
            if file.converted:
                files[key] = file
    return model.but(target_files=files)


def _was_there(target: Target, earlier: Run) -> bool:
    """Whether the earlier run had a target of the same name from the same image, wheel or interpreter."""
    return any(old.id == target.id and old.source == target.source for old in earlier.targets)


def refuse_unsupported(result: DryRun) -> None:
    """Raises if a case cannot be built as it was asked for. A real run would leave it out, and could not be a GO."""
    problems = []
    for case in result.cases:
        if case.unsupported and not case.is_alternative:
            problems.append(f"{case.title} cannot be built as asked\n  {plan_note(case.unsupported, names={})}")
    raise_all(problems)
