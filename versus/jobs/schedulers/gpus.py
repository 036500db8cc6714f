"""`--gpu all`: the GPUs of one host measure at the same time, and a GPU that is free takes the next group of cases."""

import threading
from collections import Counter
from collections.abc import Sequence
from contextlib import closing
from itertools import chain

from versus.base.errors import Interrupted, MachineError
from versus.base.events import BudgetSpent, Stop
from versus.base.units import count
from versus.jobs import segment
from versus.jobs.planning import make_plan
from versus.jobs.schedulers.gpu_slots import seat
from versus.jobs.schedulers.waiting_cases import Waiting
from versus.jobs.scores import try_scores
from versus.judge.noise import LEAST_OTHERS, cases_for_pooled_noise
from versus.judge.sequential import EARLY_LOOK
from versus.measure.bench import Bench
from versus.measure.recorder import Recorder
from versus.measure.rounds import StoppingRule, task_name
from versus.plan.case import NextRound, builds_of
from versus.plan.case_groups import groups_of
from versus.runtimes.host import Host
from versus.store.run import RunKind, Slot, offers_of
from versus.store.sample import Sample


def measure_on_gpus(bench: Bench, recorder: Recorder, is_step: bool = False) -> None:
    """Measures a host's cases on several GPUs. If one GPU fails the others go on, and then its error is raised."""
    folder, host = recorder.folder, recorder.slot
    folder.change_slot(host.id, segments=host.segments + 1, error=None)
    inventory = bench.host.inventory([folder.run.target(name) for name in host.targets], bench.listener, bench.stop)
    _Team(bench, recorder, is_step).measure(seat(folder, host, inventory, bench.listener))


class _TeamStop(Stop):
    """A stop signal for the GPUs of one host. It can be set on its own, and also fires when the whole run stops."""

    def __init__(self, whole: Stop) -> None:
        super().__init__()
        self._whole = whole

    def check(self) -> None:
        self._whole.check()
        super().check()

    def seconds_left(self) -> float:
        return self._whole.seconds_left()


class _FirstPairsOnly:
    """A stopping rule that pauses each case after its first few samples, from which the GPU's noise is estimated."""

    def __init__(self, rule: StoppingRule) -> None:
        self._rule = rule

    def learn(self, samples: Sequence[Sample]) -> bool:
        return self._rule.learn(samples)

    def next_round(self, model: str, samples: Sequence[Sample]) -> NextRound:
        due, taken = self._rule.next_round(model, samples), Counter(sample.build for sample in samples)
        if due.looks_worse:
            # --fail-fast waits for it, and its remedies and verbose builds should not be left to the end.
            return due
        fresh = {build.id for build in due.builds if taken[build.id] < EARLY_LOOK}
        # A round must keep both sides of each of its cases, and the case that an alternative varies.
        kept: set[str] = set()
        for group in groups_of(due.cases):
            build_ids = {build.id for build in builds_of(group)}
            if build_ids & fresh:
                kept |= build_ids
        return due._replace(builds=[build for build in due.builds if build.id in kept])


class _Team:
    """Runs a thread for each GPU of a host. All start their targets first, so that no install disturbs a timing."""

    def __init__(self, bench: Bench, recorder: Recorder, is_step: bool) -> None:
        """Takes the bench and recorder of the whole host. That bench only converts models and tries score functions."""
        self._bench, self._host, self._is_step = bench, recorder, is_step
        self._folder, self._listener, self._stop = recorder.folder, bench.listener, _TeamStop(bench.stop)
        self._waiting = Waiting(recorder.folder, recorder.slot.id)
        self._opened, self._may_begin = threading.Semaphore(0), threading.Event()
        self._working: list[str] = []
        self._errors: dict[str, BaseException] = {}
        """The exception that ended each GPU's thread early, keyed by the id of its slot."""

    def measure(self, slots: Sequence[Slot]) -> None:
        threads = [threading.Thread(target=self._work, args=(slot,), daemon=True) for slot in slots]
        try:
            for thread in threads:
                thread.start()
            for _ in threads:
                # In short waits, since a signal that reaches another thread does not wake this one.
                while not self._opened.acquire(timeout=Stop.POLL_SECONDS):
                    pass
            self._working = self._begin([slot.id for slot in slots])
            self._may_begin.set()
            _join(threads)
        except BaseException:
            self._stop.request()
            self._may_begin.set()
            _join(threads)
            raise
        errors = [self._errors[name] for name in self._working if name in self._errors]
        if errors:
            # A real error matters more than the stop that it caused in the other threads.
            raise min(errors, key=_is_a_stop)

    def _work(self, slot: Slot) -> None:
        """The thread of one GPU: it starts its targets, waits for the others, and then measures groups of cases."""
        assert slot.share
        run, recorder, is_open = self._folder.run, Recorder(self._folder, slot.id), False
        placement = run.placement_of(slot).but(gpu=slot.share.uuid)
        try:
            with (
                segment.errors_noted(self._folder, slot.id),
                closing(Host(placement, slot.address, run.spec.infers, slot.place)) as host,
                closing(Bench(host, self._listener, self._stop)) as bench,
            ):
                host.keep_to(slot.share.cores, [run.target(name) for name in slot.targets])
                self._open(bench, recorder)
                is_open = True
                self._opened.release()
                self._may_begin.wait()
                if slot.id in self._working:
                    self._take_groups(bench, recorder)
        except BaseException as error:
            self._errors[slot.id] = error
            if is_open and len(self._working) > 1 and not _is_a_stop(error):
                self._listener.warn(f"{slot.place} has dropped out: {error}")
        finally:
            if not is_open:
                self._opened.release()
            self._listener.finish(task_name(recorder))

    def _open(self, bench: Bench, recorder: Recorder) -> None:
        """Starts and warms up the targets on one GPU. Raises if they differ from what the run found earlier."""
        slot, host = recorder.slot, self._host.slot
        environments = segment.open_targets(bench, recorder, host.models)
        for name, environment in environments.items():
            if slot.pairings:
                segment.refuse_change(slot, name, environment)
            elif host.is_shared_out:
                # It is another GPU, and all else must be as it was.
                segment.refuse_change(host, name, environment.but(gpu=host.environments[name].gpu))
        if not slot.pairings:
            self._folder.change_slot(slot.id, environments=environments)
        segment.warm_up(bench, recorder, self._is_step)

    def _begin(self, seated: Sequence[str]) -> list[str]:
        """Plans the cases, or on a resume takes back those of missing GPUs. Returns the ids of the slots that work."""
        folder, bench, is_new = self._folder, self._bench, not self._host.slot.is_shared_out
        ready = [folder.slot(name) for name in seated if name not in self._errors]
        for error in self._errors.values():
            if not ready or not isinstance(error, MachineError):
                raise error
        if is_new:
            environments = ready[0].environments
            plan = segment.plan_with_copies(bench, self._host, environments)
            folder.change_slot(self._host.slot.id, environments=environments, pairings=plan, is_shared_out=True)
        reasons = {name: str(error).splitlines()[0] for name, error in self._errors.items()}
        for slot in ready:
            if why := self._why_unfit(slot):
                reasons[slot.id] = why
        working = [name for name in seated if name not in reasons]
        if not working:
            raise MachineError(f"no GPU of {self._host.slot.host} can go on: {reasons[ready[0].id]}\n  start a new run")
        for slot in folder.run.gpu_slots(self._host.slot):
            if slot.id not in working:
                self._leave_out(slot, reasons.get(slot.id))
        if is_new and folder.run.spec.reuse:
            self._waiting.reuse(folder.run.spec.reuse, working, self._listener)
        if any(folder.run.spec.is_scored(case.model) for case in self._waiting.cases):
            segment.stage(bench, folder, self._host.slot.models)
            bench.referee()
            try_scores(bench, self._host)
            self._listener.finish(task_name(self._host))
        if is_new:
            for name in working:
                self._waiting.hand_out(name)
        return working

    def _why_unfit(self, slot: Slot) -> str | None:
        """Returns the reason why a GPU cannot share the run's cases with the others, or None if it can."""
        run, host = self._folder.run, self._host.slot
        first = run.slots[0].gpu
        if run.kind is RunKind.BISECT and slot.gpu and first and slot.gpu.name != first.name:
            return f"a bisection keeps to one kind of GPU, and began on {first.name}"
        # As with `--precision best`, on a GPU that lacks BF16.
        actual, planned = offers_of(slot.environments), offers_of(host.environments)
        if actual != planned and make_plan(run, host, actual) != make_plan(run, host, planned):
            return "the settings would build other engines on it than on the first GPU"
        return None

    def _leave_out(self, slot: Slot, why: str | None) -> None:
        """Gives up a GPU, and puts its unfinished cases back in the queue for the others."""
        self._folder.change_slot(slot.id, skipped=True, error=why)
        if why:
            self._listener.warn(f"{slot.place} is left out: {why}")
        if groups := self._waiting.take_back(slot.id):
            cases = [case for case in chain.from_iterable(groups) if not case.is_alternative]
            self._listener.say(f"Starting {count(len(cases), 'unfinished case')} of {slot.place} anew, on another GPU")

    def _take_groups(self, bench: Bench, recorder: Recorder) -> None:
        """Measures one GPU's cases, and takes further groups from the queue until it is empty."""
        spec = self._folder.run.spec
        while True:
            # Until the slot has enough cases to learn its noise from, a third pair may turn out needless.
            knows_its_noise = len(cases_for_pooled_noise(recorder.slot)) > LEAST_OTHERS
            holds_back = self._waiting.cases and not knows_its_noise and not spec.goal
            if holds_back:
                segment.measure_due(bench, recorder, self._is_step, _FirstPairsOnly)
            else:
                segment.measure_due(bench, recorder, self._is_step)
            if spec.fail_fast and segment.worse_cases(recorder):
                self._stop.request()
                return
            got_a_group = self._waiting.hand_out(recorder.slot.id)
            if not got_a_group and not holds_back:
                return


def _is_a_stop(error: BaseException) -> bool:
    return isinstance(error, Interrupted | BudgetSpent)


def _join(threads: Sequence[threading.Thread]) -> None:
    for thread in threads:
        while thread.is_alive():
            thread.join(Stop.POLL_SECONDS)
