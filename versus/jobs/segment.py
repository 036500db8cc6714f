"""Measures on one machine: starts the targets, takes rounds until there are enough, tries remedies and diagnoses."""

import os
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from functools import partial

from versus.base.errors import InputError, MachineError, VersusError
from versus.base.events import BudgetSpent, Listener, Stop
from versus.base.units import count, listing, show_seconds
from versus.config.spec import Terms
from versus.jobs import doctor
from versus.jobs.best_engine import is_better_than_the_kept
from versus.jobs.conversions import check_own_files, make_copies
from versus.jobs.diagnostics import diagnose, explain, overflow_in
from versus.jobs.own_workspace import with_own_workspaces
from versus.jobs.planning import make_plan
from versus.jobs.reuse import Takeover, take_over
from versus.jobs.scores import try_scores
from versus.jobs.slot_cases import judge_for, judged_cases
from versus.jobs.tuning import tune
from versus.jobs.workshop import BenchWorkshop
from versus.jobs.wrong_caches import discard_wrong_caches
from versus.judge import stopping
from versus.judge.case import JudgedCase
from versus.measure.bench import Bench
from versus.measure.kept_engines import refuse_without_room
from versus.measure.recorder import Recorder
from versus.measure.rounds import Rounds, StoppingRule, task_name
from versus.plan.case import Case, NextRound, builds_of
from versus.runtimes.host import Host
from versus.runtimes.locks import turn
from versus.search.choice import with_choices
from versus.search.cure import Cure, needs_a_cure
from versus.search.loop import search
from versus.store.folder import RunFolder
from versus.store.run import Environment, Slot, offers_of
from versus.store.sample import Sample, Status
from versus.store.secrets import Secrets


@contextmanager
def errors_noted(folder: RunFolder, slot_id: str) -> Iterator[None]:
    """Stores any error that the block raises in the slot's record, with secrets masked, and raises it again."""
    try:
        yield
    except (VersusError, OSError) as error:
        cause = VersusError.of(error) if isinstance(error, OSError) else error
        # It may quote a worker, and a Slurm job prints it into the run folder.
        cause.args = (Secrets(folder.run.models).masked(str(cause)),)
        with suppress(OSError):
            folder.change_slot(slot_id, error=str(cause))
        raise cause from None


@contextmanager
def bench_for(recorder: Recorder, listener: Listener, stop: Stop) -> Iterator[Bench]:
    """Waits until no other versus process is using the slot's host, and then yields a `Bench` to measure there."""
    folder, slot = recorder.folder, recorder.slot
    spec, targets = folder.run.spec, [folder.run.target(name) for name in slot.targets]
    began = time.monotonic()

    def on_wait() -> None:
        if not recorder.slot.waited:
            listener.warn("Another versus is using this machine, so this run waits for its turn.")
            folder.change_slot(slot.id, waited=True)
        listener.progress(
            task_name(recorder), 0, None, f"waiting for its turn, for {show_seconds(time.monotonic() - began)}"
        )

    with closing(Host(spec.placement, slot.address, spec.infers)) as host:
        was_just_checked = not slot.segments and not slot.roaming and len(spec.placement.hosts) <= 1
        if not was_just_checked:
            doctor.require(host, targets, listener)
        only_runs = spec.verification is not None
        with turn(host.resources(targets), stop, on_wait), closing(Bench(host, listener, stop, only_runs)) as bench:
            try:
                yield bench
            finally:
                listener.finish(task_name(recorder))


def measure_segment(bench: Bench, recorder: Recorder, is_step: bool = False) -> None:
    """Starts a slot's targets, and takes all its samples. `is_step` marks a release between a bisection's ends."""
    _adopt(bench, recorder, open_targets(bench, recorder, recorder.slot.models))
    warm_up(bench, recorder, is_step)
    measure_due(bench, recorder, is_step)


def open_targets(bench: Bench, recorder: Recorder, models: Sequence[str]) -> dict[str, Environment]:
    """Starts a slot's targets for these models, and returns each target's environment. It counts as a new segment."""
    folder, slot = recorder.folder, recorder.slot
    folder.change_slot(slot.id, segments=slot.segments + 1, error=None)
    stage(bench, folder, models)
    targets = [folder.run.target(name) for name in slot.targets]
    # A variation shares the process of its release, which must be open first.
    for target in sorted(targets, key=lambda target: target.varies is not None):
        bench.open(target)
    return {target.id: bench.open(target) for target in targets}


def stage(bench: Bench, folder: RunFolder, models: Sequence[str]) -> None:
    """Gives the bench the current records of these models, including any FP16 copies made since the run began."""
    for name in models:
        bench.stage(folder.run.model(name), partial(_terms, folder, name))


def warm_up(bench: Bench, recorder: Recorder, is_step: bool = False) -> None:
    """Builds a tiny model on each target to show that it works. With --infer, also starts ONNX Runtime."""
    targets = recorder.slot.targets
    if bench.only_runs:
        targets = []
    for name in targets:
        # A candidate that does not support the GPU is a finding, and no reason to stop.
        is_a_candidate = name != targets[0]
        may_reject_gpu = is_a_candidate and (not is_step or _bad_end_rejects_gpu(recorder.folder))
        bench.canary(name, recorder, may_reject_gpu)
    if bench.host.infer:
        _open_referee(bench, recorder)
        try_scores(bench, recorder)


Restriction = Callable[[StoppingRule], StoppingRule]


def measure_due(bench: Bench, recorder: Recorder, is_step: bool = False, restrict: Restriction | None = None) -> None:
    """Takes the rounds and the diagnostics that are due. `restrict` may put some rounds off to a later call."""
    try:
        _take_rounds(bench, recorder, restrict, with_remedies=recorder.folder.run.spec.try_remedies and not is_step)
    except BudgetSpent:
        discard_wrong_caches(recorder, judged_cases(recorder))
        if worse := worse_cases(recorder):
            bench.restart()
            explain(bench, recorder, worse)
        raise
    if bench.only_runs:
        return
    diagnose(bench, recorder, worse_cases(recorder), [case.planned for case in _results(recorder)])


def worse_cases(recorder: Recorder) -> list[JudgedCase]:
    """The slot's cases that make the verdict NO-GO, leaving out any whose candidate was never built."""
    worse = []
    for case in _results(recorder):
        is_settled = not case.planned.is_alternative and not case.planned.is_still_tuned
        if case.is_bad and case.samples.candidate and is_settled:
            worse.append(case)
    return worse


def _results(recorder: Recorder) -> list[JudgedCase]:
    """The slot's judged cases. In a tuned run, the choice for each model stands for all that was tried."""
    return with_choices(judged_cases(recorder), recorder.folder.run.spec.goal)


class _Rule:
    """The usual stopping rule, which also plans a case again if it needs more workspace than versus gave it."""

    def __init__(self, recorder: Recorder, listener: Listener) -> None:
        self._recorder, self._listener, self._judge = recorder, listener, judge_for(recorder)

    def next_round(self, model: str, samples: Sequence[Sample]) -> NextRound:
        folder, slot = self._recorder.folder, self._recorder.slot
        cases = self._judge.cases(samples, model)
        discard_wrong_caches(self._recorder, cases)
        changed = with_own_workspaces(folder.run, cases)
        if not changed:
            return stopping.next_round(cases)
        self._listener.say(f"{model} needs more than the default workspace, so it gets each release's own")
        folder.change_slot(slot.id, pairings=[changed.get(planned.id, planned) for planned in slot.pairings])
        self._judge = judge_for(self._recorder)
        return self._judge.next_round(model, samples)

    def learn(self, samples: Sequence[Sample]) -> bool:
        return self._judge.learn(samples)


def _take_rounds(bench: Bench, recorder: Recorder, restrict: Restriction | None, with_remedies: bool) -> None:
    """Takes the timed samples of a slot's cases and then, with `with_remedies`, tries remedies for the bad ones."""
    rounds = Rounds(bench, recorder, partial(is_better_than_the_kept, recorder))
    spec = recorder.folder.run.spec
    # A model that is worse as it is may yet pass when it is tuned.
    fail_fast = spec.fail_fast and not spec.goal

    def measure(models: Sequence[str], rule: StoppingRule, fail_fast: bool = False) -> None:
        stage(bench, recorder.folder, models)
        rounds.measure(models, rule, fail_fast)

    def measure_more(model: str) -> None:
        measure([model], _Rule(recorder, bench.listener))

    def finished_cases() -> Iterator[JudgedCase]:
        for case in judged_cases(recorder):
            # The case that --fail-fast stops at gets no more rounds, whatever its other rows ask for.
            is_over = not case.rounds_to_go or (fail_fast and case.is_bad)
            if is_over and case.samples.candidate and not case.planned.is_alternative:
                yield case

    try:
        rule: StoppingRule = _Rule(recorder, bench.listener)
        if restrict:
            rule = restrict(rule)
        measure(recorder.slot.models, rule, fail_fast)
        cases = list(finished_cases())
        if fail_fast and any(case.is_bad for case in cases):
            cases = [case for case in cases if case.is_bad or case.wrong_outputs]
        overflowing = []
        for case in cases:
            overflow = overflow_in(bench, recorder, case)
            if overflow and overflow.nodes:
                overflowing.append(case.planned.model)
        if overflowing:
            # Engines of these models that were right may have been so by chance, and are now due more builds.
            measure(list(dict.fromkeys(overflowing)), _Rule(recorder, bench.listener), fail_fast)
            cases = list(finished_cases())
        for case in cases:
            if with_remedies and needs_a_cure(case) and not case.planned.candidate.is_loaded:
                workshop = BenchWorkshop(bench, recorder, case, measure_more)
                search(Cure(case, workshop), workshop)
        if spec.goal:
            tune(bench, recorder, judged_cases(recorder), measure_more)
    finally:
        bench.stop.keep_back(0)


def _bad_end_rejects_gpu(folder: RunFolder) -> bool:
    """Whether the bad end of a bisection rejects the GPU. If not, a step that does is untestable, and no finding."""
    bad = folder.run.targets[-1].id
    return any(sample.target == bad and sample.status is Status.GPU_REJECTED for sample in folder.samples)


def _terms(folder: RunFolder, model: str, target: str) -> Terms:
    return folder.run.terms_for(model, target)


def _adopt(bench: Bench, recorder: Recorder, environments: dict[str, Environment]) -> None:
    """Plans a new slot for the targets' environments, and applies --reuse. On a resume, checks they are unchanged."""
    folder, slot, listener = recorder.folder, recorder.slot, bench.listener
    if slot.pairings:
        for name, environment in environments.items():
            refuse_change(slot, name, environment)
        return
    cases = plan_with_copies(bench, recorder, environments)
    host = slot.host
    if slot.roaming:
        host = os.uname().nodename
    taken = Takeover(cases, [], [], {}, {})
    if path := folder.run.spec.reuse:
        planned = slot.but(environments=environments, pairings=cases, host=host)
        run = folder.run.but(slots=[planned])
        earlier = RunFolder.open(path)
        taken = take_over(earlier, run, planned)
        folder.take_kept(earlier, taken.engines.values(), taken.caches.values())
        reused = [case for case in taken.cases if case.reuse]
        listener.say(f"Reusing {len(reused)} of {count(len(taken.cases), 'case')} from {path}")
        for obstacle in taken.obstacles:
            listener.warn(f"not reused for {obstacle}")
    folder.change_slot(
        slot.id, environments=environments, pairings=taken.cases, engines=taken.engines, caches=taken.caches, host=host
    )
    if taken.samples:
        folder.add_all(taken.samples)


def plan_with_copies(bench: Bench, recorder: Recorder, environments: dict[str, Environment]) -> list[Case]:
    """Plans a slot's cases, and makes the FP16 copies that they need. Raises if the engines to keep would not fit."""
    folder, slot, offers = recorder.folder, recorder.slot, offers_of(environments)
    cases = make_plan(folder.run, slot, offers)
    for build in builds_of(cases):
        if build.is_loaded:
            bench.check_engine_file(build)
    has_new_copies = make_copies(bench, folder, builds_of(cases))
    has_new_checks = check_own_files(bench, folder, [case.candidate for case in cases if not case.unsupported])
    if has_new_copies or has_new_checks:
        cases = make_plan(folder.run, slot, offers)
    if folder.run.spec.keep_engines:
        engines = [build for build in builds_of(cases) if offers[build.target].product.makes_engines]
        refuse_without_room(folder.run, [build for build in engines if not build.is_loaded], folder.path)
        if not engines:
            bench.listener.warn("ONNX Runtime makes no engines, so --keep-engines keeps none")
    return cases


def refuse_change(slot: Slot, target: str, current: Environment) -> None:
    """Raises if a target's version, image, GPU, driver or environment variables changed since the slot began."""
    then, now = slot.environments[target].identity(slot.roaming), current.identity(slot.roaming)
    for what in then:
        if then[what] != now[what]:
            raise InputError(
                f"the {what} of {target} has changed, from {then[what] or 'none'} to {now[what] or 'none'}\n"
                "  samples from before and after would not be one experiment: put it back, or start a new run"
            )
    # A search path differs from shell to shell, and the version shows what it led to.
    changed = [name for name in slot.environments[target].changed_variables(current) if not name.endswith("PATH")]
    if changed:
        raise InputError(
            f"the environment of {target} has changed, in {listing(changed)}\n"
            "  samples from before and after would not be one experiment: put it back, or start a new run"
        )


def _open_referee(bench: Bench, recorder: Recorder) -> None:
    try:
        bench.open_referee()
    except MachineError as error:
        cause = Secrets(recorder.folder.run.models).masked(str(error)).splitlines()[0]
        bench.listener.warn(f"ONNX Runtime cannot be had, so the outputs have no referee: {cause}")
        recorder.folder.change_slot(recorder.slot.id, referee_error=cause)
