"""Runs shards as a Slurm job array. Each job resumes a run folder of its own, so a requeued job loses little."""

import importlib.util
import shutil
import subprocess
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from versus.analysis.analyse import is_partial, judge_all, stopped_at_a_fault
from versus.errors import InputError, MachineError
from versus.events import Listener, Stop
from versus.jobs.schedulers.scheduler import Scheduler
from versus.spec.placement import JobArray, Shard, Threads
from versus.spec.spec import Spec
from versus.store.folder import RunFolder
from versus.store.run import Slot
from versus.targets.target import Target

_POLL_SECONDS = 2
_DEFAULT_TIME = "1-00:00:00"


class SlurmScheduler(Scheduler):
    leaves_logs = True

    def __init__(self, spec: Spec) -> None:
        super().__init__(spec)
        assert isinstance(spec.placement.scheduler, JobArray)
        self._array = spec.placement.scheduler

    def slots(self, targets: Sequence[Target]) -> list[Slot]:
        total = min(self._array.shards or len(self._models), len(self._models))
        shards = [Shard(number, total) for number in range(1, total + 1)]
        return [Slot.new(targets, self._models, shard=shard).but(roaming=True) for shard in shards]

    def check(self, targets: Sequence[Target], listener: Listener) -> None:
        if not importlib.util.find_spec("submitit"):
            raise MachineError("--slurm needs submitit\n  install it beside versus: pip install submitit")
        if not shutil.which("sbatch"):
            raise MachineError(
                "--slurm needs sbatch, which is not on the PATH\n  run versus on the cluster's login node"
            )

    def measure(self, folder: RunFolder, listener: Listener, stop: Stop) -> None:
        parts = _parts(folder)
        for part in parts:
            with part.writing():
                part.change(spec=_on_a_node(folder.run.spec))
        try:
            if due := [part.path for part in parts if _is_due(part) or _lacks_remedies(part)]:
                array = _submit(self._array, folder, due, stop)
                listener.say(f"Submitted the job array {array}; its logs are in {folder.path / 'slurm'}")
                _wait(array, due, listener, stop)
        finally:
            parts = _parts(folder)
            folder.absorb(parts)
            # A job may have added a file to its models.
            own = {name: part.run.model(name) for part in parts for name in part.run.slots[0].models}
            folder.change(
                slots=[part.run.slots[0] for part in parts], models=[own[each.name] for each in folder.run.models]
            )
        if stop.seconds_left() > 0 and (failed := [part for part in parts if _is_due(part)]):
            why = failed[0].run.slots[0].error or f"see the logs in {folder.path / 'slurm'}"
            raise MachineError(f"{len(failed)} of {len(parts)} shards did not finish\n  {why}")


class _Job:
    """What runs on a node. submitit calls `checkpoint` just before the time limit, and requeues what it returns."""

    def __call__(self, path: str, budget: str | None) -> None:
        from submitit.helpers import CommandFunction

        command = [
            sys.executable,
            "-m",
            "versus",
            "resume",
            path,
            "--finish-only",
            *(["--budget", budget] if budget else []),
        ]
        try:
            CommandFunction(command, verbose=True)()
        except Exception as error:  # Any verdict but GO is a status other than 0; the run folder has the result.
            print(error, file=sys.stderr)

    def checkpoint(self, *arguments: Any) -> Any:
        from submitit.helpers import DelayedSubmission

        return DelayedSubmission(self, *arguments)


def _on_a_node(spec: Spec) -> Spec:
    return spec.but(placement=spec.placement.but(scheduler=Threads()), junit=None)


def _parts(folder: RunFolder) -> list[RunFolder]:
    """The folder of each job. A run that was copied without them gets them back."""
    parts = []
    for number, slot in enumerate(folder.run.slots, 1):
        path = folder.path / "shards" / str(number)
        if not (path / "run.json").exists():
            own = folder.run.but(spec=_on_a_node(folder.run.spec), slots=[slot])
            RunFolder.create(path, own, [folder])
        parts.append(RunFolder.open(path))
    return parts


def _is_due(part: RunFolder) -> bool:
    cases = judge_all(part.run, part.samples)
    return is_partial(part.run, cases) and not stopped_at_a_fault(part.run, cases)


def _lacks_remedies(part: RunFolder) -> bool:
    cases = judge_all(part.run, part.samples)
    return (
        part.run.spec.try_remedies
        and any(case.is_bad for case in cases)
        and not any(case.pairing.remedy for case in cases)
    )


def _submit(array: JobArray, folder: RunFolder, paths: list[Path], stop: Stop) -> str:
    import submitit

    executor = submitit.SlurmExecutor(folder.path / "slurm", max_num_timeout=100)
    extra = {"time": _DEFAULT_TIME, "requeue": True, **array.parameters}
    executor.update_parameters(job_name="versus", exclusive=True, use_srun=True, additional_parameters=extra)
    budget = f"{max(1, stop.seconds_left()):.0f}s" if stop.seconds_left() < float("inf") else None
    try:
        jobs = executor.map_array(_Job(), [str(path) for path in paths], [budget] * len(paths))
    except submitit.core.utils.FailedJobError as error:
        raise InputError(
            f"sbatch refused the jobs: {str(error).strip().splitlines()[0]}\n  check --slurm against `sinfo`"
        ) from None
    return str(jobs[0].job_id).split("_")[0]


def _states(array: str) -> list[str] | None:
    """From squeue, since sacct needs an accounting database. None if the controller did not answer."""
    asked = subprocess.run(["squeue", "-h", "-r", "-j", array, "-o", "%T"], capture_output=True, text=True, check=False)
    return asked.stdout.split() if asked.returncode == 0 or "Invalid job id" in asked.stderr else None


def _wait(array: str, paths: list[Path], listener: Listener, stop: Stop) -> None:
    task, states = "Slurm", None
    try:
        while (states := _states(array)) != [] and stop.seconds_left() > 0:
            if states:
                samples = sum((path / "samples.jsonl").read_bytes().count(b'"purpose":"timed"') for path in paths)
                done, running = len(paths) - len(states), states.count("RUNNING")
                detail = f"{done} of {len(paths)} shards done, {running} running, {samples} samples"
                listener.progress(task, done, len(paths), detail)
            time.sleep(_POLL_SECONDS)
    finally:
        if states != []:
            subprocess.run(["scancel", array], check=False)
        listener.finish(task)
