"""Runs an engine, untimed, at the other shapes of its profile, and compares its outputs there with other builds'."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from versus.base.limits import MOST_SWEPT_BYTES, MOST_TOP_BYTES
from versus.base.units import GIB
from versus.inputs.sweep_feeds import input_bytes
from versus.measure.open_target import OpenTarget, Task
from versus.measure.output_store import Fed, OutputStore
from versus.measure.status import error_of, stages_of, status_of
from versus.measure.wire import End, Reply
from versus.models.model import Point, Role
from versus.store.sample import REFEREE, LeftOut, ShapeRun, Status

SWEEPS_PER_BUILD = 3
"""The number of a build's engines that are run at other shapes, which is enough to confirm a failure."""
_LEAST_SECONDS, _SHARE_OF_TIME_LIMIT = 60, 1 / 30
_LEAST_MEMORY, _TIMES_THE_BUILDS_MEMORY = 4 * GIB, 4
_COPIES_OF_TENSORS = 3
"""The number of copies that a worker may hold of its inputs or outputs: as read, as converted, and in pinned memory."""

_Key = tuple[str, str]
"""The id of a build, and the name of a workload."""
_Runs = dict[str, ShapeRun]


class _MachineFailed(Exception):
    """Abandons a sweep because the machine, and not the engine, made a worker fail."""

    def __init__(self, reply: Reply) -> None:
        self.reply = reply


@dataclass
class _Sweep:
    """The state of one engine's runs at the other shapes of its profile, while they are in progress."""

    target: OpenTarget
    task: Task
    engine_file: str
    baselines: Sequence[str]
    referee: str | None
    runs: _Runs = field(default_factory=dict)
    wall_seconds: float = 0
    log: str = ""


class Sweeps:
    """Runs engines at the other shapes of their profiles, and remembers which shapes each baseline could run."""

    def __init__(self, outputs: OutputStore) -> None:
        self._outputs = outputs
        self._taken: Counter[_Key] = Counter()
        self._latest: dict[_Key, _Runs] = defaultdict(dict)
        """The latest results of each baseline and of ONNX Runtime. Shapes that they could not run are not retried."""
        self._run_alone: dict[_Key, set[str]] = defaultdict(set)
        """The labels of the profiles' largest shapes that need a process of their own, with more time and memory."""

    def after(
        self,
        ran: Reply,
        target: OpenTarget,
        task: Task,
        engine_file: str,
        *,
        build_bytes: float,
        baselines: Sequence[str],
        referee: str | None,
        always: bool,
    ) -> Reply:
        """Runs the engine at its profile's other shapes if that is due, and adds the results to the reply `ran`.

        Only a build's first engines are swept, unless `always` says that this one may be shipped. `build_bytes` is the
        host memory that the build took.
        """
        key = task.build.id, task.workload.name
        is_due = ran.end is End.OK and task.sampling.sweeps and (always or self._taken[key] < SWEEPS_PER_BUILD)
        if not is_due:
            return ran
        points = target.points(task)
        if not points:
            return ran
        sweep = _Sweep(target, task, engine_file, baselines, referee)
        for label, point in points.items():
            if why := self._why_left_out(sweep, label, point):
                sweep.runs[label] = ShapeRun(point=point, left_out=why)
        to_run = {label: point for label, point in points.items() if label not in sweep.runs}
        try:
            self._run_all(sweep, to_run, build_bytes)
        except _MachineFailed as failure:
            return failure.reply
        runs = {label: self._without_blame(sweep, label) for label in points}
        self._taken[key] += 1
        if not baselines or task.build.id in baselines:
            self._latest[key] = runs
        return ran.but(
            metrics=ran.metrics | {"wall_seconds": ran.metrics["wall_seconds"] + sweep.wall_seconds},
            log=ran.log + sweep.log,
            details=ran.details.but(shapes=runs),
        )

    def _run_of(self, build_id: str | None, sweep: _Sweep, label: str) -> ShapeRun | None:
        return self._latest[build_id or "", sweep.task.workload.name].get(label)

    def _why_left_out(self, sweep: _Sweep, label: str, point: Point) -> LeftOut | None:
        """Returns the reason not to try a shape at all, or None if it should be tried.

        The profile's declared minimum and maximum are tried even if ONNX Runtime could not run them.
        """
        if sweep.task.build.target != REFEREE:
            on_referee = self._run_of(sweep.referee, sweep, label)
            if point.role is Role.UNTIED and not _has_run(on_referee):
                return LeftOut.IMPOSSIBLE
            if point.role in (Role.BETWEEN, Role.APART) and _was_refused(on_referee):
                return LeftOut.IMPOSSIBLE
        if label not in sweep.target.sweep_feeds(sweep.task):
            return LeftOut.TOO_LARGE
        # A shape is skipped only if every baseline failed to test it. A baseline goes by its own last sweep.
        baselines = sweep.baselines or [sweep.task.build.id]
        reasons = []
        for build_id in baselines:
            run = self._run_of(build_id, sweep, label)
            if not run or not run.why_untested:
                return None
            reasons.append(run.why_untested)
        return reasons[0]

    def _without_blame(self, sweep: _Sweep, label: str) -> ShapeRun:
        """Returns a shape's result, with a failure marked as impossible if the model itself may not take that shape.

        A failure is never excused if any other build, or ONNX Runtime, has run the shape.
        """
        run, on_referee = sweep.runs[label], self._run_of(sweep.referee, sweep, label)
        others = [self._run_of(build_id, sweep, label) for build_id in (*sweep.baselines, sweep.task.build.id)]
        if run.status in (Status.OK, Status.TIMEOUT) or any(map(_has_run, [on_referee, *others])):
            return run
        if sweep.task.build.target != REFEREE and (run.point.role.is_a_trial or _was_refused(on_referee)):
            return ShapeRun(point=run.point, left_out=LeftOut.IMPOSSIBLE)
        return run

    def _run_all(self, sweep: _Sweep, points: dict[str, Point], build_bytes: float) -> None:
        """Runs all the shapes in one process, with tight limits on time and memory.

        If the profile's largest shape does not fit those limits, it gets a process of its own with wider ones.
        """
        task, workload = sweep.task, sweep.task.workload.name
        seconds, memory = bounds_of(task, build_bytes)
        tops = [label for label, point in points.items() if point.role is Role.TOP]
        alone = self._run_alone[task.build.id, workload]
        for baseline in sweep.baselines:
            alone.update(self._run_alone[baseline, workload])
        for label in tops:
            if input_bytes(task.model, points[label]) > MOST_SWEPT_BYTES:
                alone.add(label)

        together = sorted(points.keys() - alone, key=lambda label: (points[label].elements(), label))
        self._run(sweep, {label: points[label] for label in together}, seconds, memory, MOST_SWEPT_BYTES)

        # The referee is not needed at the top, where the two sides are still held against each other.
        if task.build.target != REFEREE:
            seconds = task.sampling.timeout_seconds
        for label in tops:
            if label in alone or _needs_wider_bounds(sweep, label):
                alone.add(label)
                tensor_bytes = input_bytes(task.model, points[label]) + MOST_TOP_BYTES
                top_memory = memory + _COPIES_OF_TENSORS * tensor_bytes
                self._run(sweep, {label: points[label]}, seconds, top_memory, MOST_TOP_BYTES)

    def _run(self, sweep: _Sweep, points: dict[str, Point], seconds: float, memory: int, room: int) -> None:
        """Runs these shapes in order, within the given limits, and adds their results to the sweep."""
        target, task = sweep.target, sweep.task
        runs: _Runs = {}
        # A failure ends the worker, so the shapes after it get another.
        while to_go := [label for label in points if label not in runs]:
            reply = target.sweep(task, sweep.engine_file, to_go, seconds=seconds, memory=memory, room=room)
            if status_of(reply) is Status.START_ERROR:
                raise _MachineFailed(reply)
            done = to_go[: reply.sets_done]
            if done:
                runs |= self._checked_runs(sweep, {label: points[label] for label in done}, reply)
            unfinished = to_go[len(done) :]
            if unfinished:
                runs |= _ended_at({label: points[label] for label in unfinished}, reply)
                sweep.log += reply.log
            sweep.wall_seconds += reply.metrics["wall_seconds"]
        sweep.runs |= runs

    def _checked_runs(self, sweep: _Sweep, points: dict[str, Point], reply: Reply) -> _Runs:
        """Returns the results of the shapes that a worker finished, with their outputs compared with other builds'."""
        target, task = sweep.target, sweep.task
        feeds = target.sweep_feeds(task)
        fed = []
        for index, label in enumerate(points):
            inputs = feeds[label]
            name = f"{task.workload.name} at {label}"
            fed.append(Fed(name, slice(index, index + 1), inputs.generated, inputs.guessed, inputs.stretch))
        checks = self._outputs.checks(target, task, reply.saved_outputs or [], fed, sweep.baselines, sweep.referee)
        runs = {}
        for label, check in zip(points, checks, strict=True):
            if check:
                runs[label] = ShapeRun(point=points[label], output_check=check, seconds=_seconds(reply))
            else:
                runs[label] = ShapeRun(point=points[label], left_out=LeftOut.TOO_LARGE, seconds=_seconds(reply))
        return runs


def bounds_of(task: Task, build_bytes: float) -> tuple[float, int]:
    """Returns the seconds and the bytes of host memory that a worker may take to run a profile's other shapes."""
    limit = task.sampling.timeout_seconds
    seconds = min(limit, max(_LEAST_SECONDS, limit * _SHARE_OF_TIME_LIMIT))
    return seconds, int(_LEAST_MEMORY + _TIMES_THE_BUILDS_MEMORY * build_bytes)


def _has_run(run: ShapeRun | None) -> bool:
    return run is not None and not run.why_untested


def _was_refused(run: ShapeRun | None) -> bool:
    """Whether a run ended with an error of the model's, and not with a crash or for lack of time or memory."""
    return run is not None and run.status is Status.INFER_ERROR


def _needs_wider_bounds(sweep: _Sweep, label: str) -> bool:
    """Whether only our own time or memory limits stopped a shape. A candidate gets no more time than its baseline."""
    run = sweep.runs[label]
    if sweep.task.build.target == REFEREE:
        return run.left_out is LeftOut.TOO_LARGE
    return run.left_out is not None or (run.status is Status.TIMEOUT and not sweep.baselines)


def _seconds(reply: Reply) -> float:
    return reply.metrics.get("infer_seconds", reply.metrics["wall_seconds"])


def _ended_at(points: dict[str, Point], reply: Reply) -> _Runs:
    """Returns the result of the first of these shapes, at which the worker failed.

    If it ran into our limit on time or memory, the larger shapes after it are marked as left out too.
    """
    if reply.is_over_our_memory_limit:
        return {label: ShapeRun(point=point, left_out=LeftOut.TOO_LARGE) for label, point in points.items()}
    first, *larger = points
    failed = ShapeRun(
        point=points[first],
        status=status_of(reply),
        stages=stages_of(reply),
        error=error_of(reply),
        limit_seconds=reply.details.limit_seconds,
    )
    runs = {first: failed}
    if reply.end is End.TIMEOUT:
        for label in larger:
            runs[label] = ShapeRun(point=points[label], left_out=LeftOut.TOO_SLOW)
    return runs
