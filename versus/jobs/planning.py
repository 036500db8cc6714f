"""Plans the cases that one machine is to measure, and checks them against the features that its targets have."""

from versus.base.errors import InputError, raise_all
from versus.jobs.pin_names import pin_problems
from versus.plan import checks
from versus.plan.case import Case, builds_of
from versus.plan.planner import plan
from versus.plan.verification import plan_verification
from versus.report.words.plan import plan_note
from versus.store.run import Run, Slot
from versus.targets.capabilities import Offers, expected, is_in_table


def make_plan(run: Run, slot: Slot, probed: Offers | None = None) -> list[Case]:
    """Returns the slot's cases, and raises if the models or the settings cannot be built.

    A target's features come from `probed`, or else from the table of releases. If it is in neither, the plan is empty.
    """
    spec, probed = run.spec, probed or {}
    if spec.verification:
        return plan_verification(spec, probed, run.models)
    offers = {}
    for target in run.targets:
        if capabilities := expected(target):
            offers[target.id] = capabilities
    offers.update(probed)
    problems = checks.model_problems(spec, run.models)
    if all(target.id in probed or is_in_table(target) for target in run.targets):
        problems += checks.setting_problems(spec, offers)
    if len(offers) == len(run.targets):
        problems += checks.plugin_problems(spec, offers)
    raise_all(problems)
    if not all(name in offers for name in slot.targets):
        return []
    cases = plan(spec, [run.target(name) for name in slot.targets], offers, run.models)
    builds = builds_of(cases)
    problems = checks.engine_file_problems(spec, builds, offers)
    for build in builds:
        problems += checks.build_problems(build, run.model(build.model), offers[build.target])
    raise_all([*dict.fromkeys(problems), *pin_problems(builds, run)])
    obstacles = [case.unsupported for case in cases if not case.is_alternative]
    if slot.targets[-1] == run.targets[-1].id and obstacles and all(obstacles):
        reasons = dict.fromkeys(plan_note(obstacle, names={}) for obstacle in obstacles if obstacle)
        raise InputError("\n  ".join(["no case can be built on both sides", *reasons]))
    names = set(slot.models)
    return [case for case in cases if case.model in names]
