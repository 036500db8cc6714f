"""Runs a task's workloads on an engine, whether the target built it or it is a file of the user's."""

from collections.abc import Callable

from versus.measure.open_target import OpenTarget, Task
from versus.measure.wire import End, Mode, Reply

NO_BUILD = Reply(end=End.OK, stages=[], metrics={"wall_seconds": 0})
"""The reply that stands in for a build when the engine already exists, or when ONNX Runtime runs the model."""


def engine_to_run(target: OpenTarget, task: Task, built_as: str) -> str:
    """The worker's path of the task's engine: the user's file, or else the name under which it was built."""
    if task.build.is_loaded:
        return target.connection.stage(task.build.engine(task.model))
    return built_as


def run_workloads(
    target: OpenTarget,
    task: Task,
    built: Reply,
    engine_file: str,
    mode: Mode = Mode.STEADY,
    after_each: Callable[[Task, Reply], Reply] = lambda _, ran: ran,
) -> Reply:
    """Runs the task's workloads on an engine that was built, and adds their replies to `built`, the build's reply."""
    if not task.workloads or built.end is not End.OK:
        return built
    runs = {}
    for name, part in task.by_process().items():
        runs[name] = after_each(part, target.infer(part, mode, engine_to_run(target, task, engine_file)))
    return built.with_runs(runs)
