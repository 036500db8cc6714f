"""The bench holds the TensorRT installations that are running on one host, and builds and runs models on them."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from versus.base.errors import MachineError
from versus.base.events import BudgetSpent, Listener, Stop
from versus.config.spec import Terms
from versus.measure import kept_engines, timing_caches
from versus.measure.canary import canary_task
from versus.measure.engine_files import EngineFiles
from versus.measure.engine_runs import NO_BUILD, engine_to_run, run_workloads
from versus.measure.open_target import ENGINE, Task
from versus.measure.output_checks import OutputChecker
from versus.measure.output_store import OutputStore
from versus.measure.progress import WorkerProgress
from versus.measure.recorder import Recorder
from versus.measure.referee import Referee, build_of
from versus.measure.scoring.scorer import Scorer
from versus.measure.status import as_outrun, status_of
from versus.measure.target_pool import TargetPool
from versus.measure.wire import End, Mode, Reply
from versus.models.inspection import outline
from versus.models.model import Model
from versus.plan.case import Build
from versus.plan.workloads import workloads_of
from versus.runtimes import scratch
from versus.runtimes.host import Host
from versus.store.run import Environment
from versus.store.sample import REFEREE, Details, Diagnostic, Node, Purpose, Sample, Status
from versus.targets.target import Target


@dataclass(frozen=True)
class _Staged:
    model: Model
    terms_on: Callable[[str], Terms]


class Bench:
    """Takes samples on one host. The caller opens targets and stages models, in any order, and then asks for builds."""

    def __init__(self, host: Host, listener: Listener, stop: Stop, only_runs: bool = False) -> None:
        self.host, self.listener, self.stop = host, listener, stop
        self.only_runs = only_runs
        """Whether the bench verifies engine files. It then builds no canary, and a file that is unfit is a result."""
        self._progress = WorkerProgress(listener)
        self._targets = TargetPool(host, listener, stop, self._progress, only_runs)
        self._canary_replies: dict[str, Reply] = {}
        self._engine_files = EngineFiles(are_judged=only_runs)
        self._staged: dict[str, _Staged] = {}
        self._nodes_by_digest: dict[str, list[Node]] = {}
        self._referee: Referee | None = None
        self._refereed_already: set[str] = set()
        self._scratch = ExitStack()
        self._outputs = OutputStore(self._scratch.enter_context(scratch.temporary()))
        self._scorer = Scorer(self._scratch.enter_context(scratch.temporary()), stop)
        self._checker = OutputChecker(self._outputs, self._scorer)

    def close(self) -> None:
        with self._scratch:
            for name in self._targets.started():
                self._scratch.callback(self.shut, name)

    def show(self, task: str, done: float, total: float | None, detail: str) -> None:
        """Shows a progress line, and keeps it up to date with the running worker's stage and time."""
        self._progress.show(task, done, total, detail)

    def restart(self) -> None:
        """Restarts every target, which ends any build that was still running when the time budget ran out."""
        for name in self._targets.started():
            self._targets[name].restart()

    def stage(self, model: Model, terms_on: Callable[[str], Terms]) -> None:
        """Makes a model available for builds. `terms_on` gives the model's options for the id of a target."""
        self._staged[model.name] = _Staged(model, terms_on)

    def unstage(self, name: str) -> None:
        """Forgets a model whose files are about to be removed."""
        del self._staged[name]

    def model(self, name: str) -> Model:
        return self._staged[name].model

    def open(self, target: Target) -> Environment:
        """Starts and probes the target, unless it is open already, or is a variation of a release that is open."""
        self._progress.forget_line()
        return self._targets.open(target, self._staged_models()).environment

    def _staged_models(self) -> list[Model]:
        return [staged.model for staged in self._staged.values()]

    def shut(self, target: str) -> None:
        """Ends the supervisor that was started for a target, which also shuts the variations that share it."""
        self._targets.shut(target)

    def open_referee(self) -> Referee:
        if not self._referee:
            opened = self._targets.open_referee(self._staged_models())
            self.listener.say(f"Outputs are also held against {opened.environment.capabilities.full_name}")
            self._referee = Referee(opened, self._outputs)
        return self._referee

    def referee(self) -> Referee | None:
        """Returns the ONNX Runtime that computes reference outputs, or None if it does not start."""
        try:
            return self.open_referee()
        except MachineError:
            return None

    def try_score(self, build: Build, recorder: Recorder) -> bool:
        """Tries the user's score function, and raises if it fails.

        Returns True if the function scored ONNX Runtime's outputs, and False if it could only be loaded.
        """
        task = self._task(build)
        self._scorer.load(task)
        self._refereed(task, recorder)
        return self._scorer.was_tried(build.model)

    def canary(self, target: str, recorder: Recorder, may_reject_gpu: bool) -> None:
        """Raises if the target cannot build a tiny model. With `may_reject_gpu`, an unsupported GPU is let through.

        A variation that shares its release's supervisor takes over the result of the release's canary.
        """
        release = self._targets[target].target.id
        if target != release and release in self._canary_replies:
            reply = self._canary_replies[release].but(metrics=NO_BUILD.metrics)
            recorder.keep(reply, canary_task(self._targets.canary_model, target, self.host.infer).build, Purpose.CANARY)
        else:
            reply = self._try_canary(target, recorder)
            self._canary_replies[target] = reply
        if reply.end is not End.OK and not (may_reject_gpu and status_of(reply) is Status.GPU_REJECTED):
            raise self._targets[target].cannot_run(reply)

    def _try_canary(self, target: str, recorder: Recorder) -> Reply:
        """Builds the tiny canary model, untimed, which also warms the target up. A failed build is tried once more."""
        task = canary_task(self._targets.canary_model, target, self.host.infer)
        opened = self._targets[target]
        for _ in range(2):
            built = opened.take_first_build() or self._build(task, recorder, engine_file=ENGINE)
            reply = run_workloads(opened, task, built, ENGINE)
            if recorder.keep(reply, task.build, Purpose.CANARY).ok:
                break
        return reply

    def timed(
        self,
        build: Build,
        recorder: Recorder,
        *,
        round: int,
        baselines: Sequence[str],
        run: bool,
        keep_engine: bool,
        digest: bool,
        verbose: bool = False,
        fresh_cache: bool = False,
        is_brief: bool = False,
        build_limit: float | None = None,
        is_best: Callable[[Sample], bool] = lambda _: False,
    ) -> Sample:
        """Takes one timed sample, and compares its outputs with those of the builds whose ids are in `baselines`.

        With `fresh_cache`, a warm timing cache is made anew. `is_best` says whether --keep-engines keeps the engine.
        A build that takes over `build_limit` seconds is ended, which is no failure. `is_brief` is as for a `Task`.
        """
        task = replace(self._task(build), is_brief=is_brief)
        target = self._targets[build.target]
        if not run:
            task = replace(task, workloads=())
        referee = self._refereed(task, recorder)
        engine_file = _kept_engine(build) if keep_engine else ENGINE
        is_wanted = kept_engines.is_wanted(recorder, build)
        saved_as = None
        if task.workloads or is_wanted:
            saved_as = engine_file
        self._progress.last_beat = None
        wanted = {"digest": digest, "verbose": verbose, "saves_cache_as": timing_caches.file_to_leave(build, recorder)}

        def attempt() -> Reply:
            built = self._build(task, recorder, fresh_cache, engine_file=saved_as, build_limit=build_limit, **wanted)

            def with_checks(part: Task, reply: Reply) -> Reply:
                return self._checker.with_checks(
                    target,
                    part,
                    built,
                    reply,
                    engine_file=engine_to_run(target, task, engine_file),
                    baselines=baselines,
                    referee=referee,
                    may_be_kept=is_wanted,
                )

            return run_workloads(target, task, built, engine_file, after_each=with_checks)

        try:
            reply = self._despite_the_machine(task, recorder, attempt)
        except BudgetSpent:
            self._note_cut(build, recorder)
            raise
        _refuse_changes(task.model)
        if outrun := as_outrun(reply, build_limit, task.sampling.timeout_seconds):
            return recorder.keep(outrun, build, Purpose.DIAGNOSTIC, round=round, step=Diagnostic.OUTRUN)
        if verbose:
            reply = self._with_nodes(reply, task)
        reply = timing_caches.with_repeat_noted(reply, build, recorder)
        sample = recorder.keep(reply, build, Purpose.TIMED, round=round)
        timing_caches.keep_by_product(target, build, sample, recorder)
        if is_wanted and sample.ran_every_shape and is_best(sample):
            kept_engines.keep(target, engine_file, sample, recorder, self.listener)
        return sample

    def _note_cut(self, build: Build, recorder: Recorder) -> None:
        """Records the sample that the budget cut off. How long it had run is a lower bound on its time."""
        if beat := self._progress.last_beat:
            reply = Reply(end=End.TIMEOUT, stages=[beat.stage], details=Details(limit_seconds=beat.seconds))
            recorder.keep(reply, build, Purpose.DIAGNOSTIC, step=Diagnostic.CUT)

    def diagnostic(self, build: Build, step: Diagnostic, recorder: Recorder) -> Sample:
        """Takes a sample that helps to explain a result: a verbose build, a soak or a per-layer profile."""
        task = self._task(build).without_repeats()
        if step is Diagnostic.VERBOSE:
            reply = self._build(task, recorder, verbose=True)
        else:
            reply = self._soak_or_profile(task, step, recorder)
        if step is not Diagnostic.SOAK:
            reply = self._with_nodes(reply, task)
        _refuse_changes(task.model)
        return recorder.keep(reply, build, Purpose.DIAGNOSTIC, step=step)

    def _with_nodes(self, reply: Reply, task: Task) -> Reply:
        """Adds the model's nodes to a reply. They are listed once for each file, since that reads all its weights."""
        file = task.build.file(task.model)
        if file.digest not in self._nodes_by_digest:
            self._nodes_by_digest[file.digest] = [Node(name, operator) for name, operator in outline(Path(file.path))]
        return reply.but(details=reply.details.but(nodes=self._nodes_by_digest[file.digest]))

    def _soak_or_profile(self, task: Task, step: Diagnostic, recorder: Recorder) -> Reply:
        """Runs the engine left by the timed rounds. It builds one after a resume, and for a detailed profile."""
        is_detailed = step is Diagnostic.DETAILED_PROFILE
        engine_file = ENGINE if is_detailed else _kept_engine(task.build)
        target = self._targets[task.build.target]
        is_there = task.build.is_loaded or target.holds(engine_file)
        if is_detailed or not is_there:
            built = self._build(task, recorder, engine_file=engine_file, names_nodes=is_detailed)
            if built.end is not End.OK:
                return built
        if step is Diagnostic.SOAK:
            return run_workloads(target, task, NO_BUILD, engine_file, Mode.SOAK)
        return run_workloads(target, task, NO_BUILD, engine_file, Mode.PROFILE)

    def _task(self, build: Build) -> Task:
        staged = self._staged[build.model]
        _refuse_changes(staged.model)
        terms = staged.terms_on(build.target)
        return Task(build, staged.model, terms.sampling, workloads_of(staged.model, terms), terms.rules.outputs)

    def _despite_the_machine(self, task: Task, recorder: Recorder, attempt: Callable[[], Reply]) -> Reply:
        """Calls `attempt`. If the machine caused a failure, restarts the target and tries once more, then raises."""
        target = self._targets[task.build.target]
        for is_last_try in (False, True):
            reply = cause = attempt()
            if status_of(reply) in (Status.OK, Status.TIMEOUT, Status.UNSUPPORTED):
                return reply
            if status_of(reply) is not Status.START_ERROR:
                if self.only_runs:
                    return reply
                cause = self._try_canary(task.build.target, recorder)
                if cause.end is End.OK:
                    return reply
            recorder.keep(reply, task.build, Purpose.DIAGNOSTIC, step=Diagnostic.FAULT)
            if not is_last_try:
                target.restart()
        raise MachineError(str(target.cannot_run(cause)))

    def _build(self, task: Task, recorder: Recorder, fresh_cache: bool = False, **wanted: Any) -> Reply:
        """Builds an engine, after filling its timing cache if it needs one. `wanted` are `BuildRequest` fields."""
        target = self._targets[task.build.target]
        if task.build.is_loaded:
            return self._engine_files.as_built(target, task)
        if task.build.settings.warm_cache and (failure := timing_caches.warm_up(target, task, recorder, fresh_cache)):
            return failure
        return target.build(task, **wanted)

    def check_engine_file(self, build: Build) -> None:
        """Raises unless a side's engine file loads on its target, and fits the model."""
        self._engine_files.as_built(self._targets[build.target], self._task(build))

    def _refereed(self, task: Task, recorder: Recorder) -> str | None:
        """Runs the model on ONNX Runtime, once for each batch size. Returns the id under which its outputs are kept."""
        if REFEREE not in self._targets or not task.workloads:
            return None
        build, referee = build_of(task.model, task.build.settings.batch), self._targets[REFEREE]
        if build.id not in self._refereed_already:
            runs = {}
            referee_task = Task(build, task.model, task.sampling, task.workloads).without_repeats()
            for workload, part in referee_task.by_process().items():
                reply = referee.infer(part, Mode.OUTPUTS, engine_file="")
                if status_of(reply) is Status.START_ERROR:
                    raise MachineError(str(referee.cannot_run(reply)))
                _refuse_changes(task.model)
                runs[workload] = self._checker.with_checks(referee, part, NO_BUILD, reply)
            recorder.keep(NO_BUILD.with_runs(runs), build, Purpose.DIAGNOSTIC, step=Diagnostic.OUTPUTS)
            self._refereed_already.add(build.id)
        return build.id


def _refuse_changes(model: Model) -> None:
    """Raises if one of the model's files has been modified since the run read it."""
    for file in model.attachments():
        file.refuse_if_touched()


def _kept_engine(build: Build) -> str:
    return f"engine-{build.id}"
