"""Runs shards as a Slurm job array. Each job resumes a run folder of its own, so a requeued job loses little."""

import importlib.util
import re
import shutil
import subprocess
import sys
import time
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from versus.analysis.whole import is_partial, judge_all
from versus.errors import InputError, MachineError
from versus.events import Listener, Stop
from versus.jobs.prepare import new_slot
from versus.options import Options
from versus.store.folder import RunFolder
from versus.store.records import Run

_POLL_SECONDS = 2
_DEFAULT_TIME = "1-00:00:00"
_OURS = ("array", "output", "error", "job-name", "exclusive", "no-requeue", "wrap")


@dataclass(frozen=True)
class JobArray:
    parameters: dict[str, Any]
    """sbatch's long options."""
    shards: int | None

    @classmethod
    def read(cls, options: Options) -> "JobArray | None":
        if options.slurm is None:
            return None
        parameters: dict[str, Any] = {}
        # A comma starts a new item only before `key=`, so that partition=a,b stays whole.
        for item in filter(None, re.split(r",(?=\s*[\w-]+=)", options.slurm.strip())):
            match = re.fullmatch(r"\s*-*([a-z][a-z_-]*)=([^\s\"'`$;\\]+)\s*", item)
            if not match or match[1].replace("_", "-") in _OURS:
                raise InputError(
                    f"--slurm: cannot use {item!r}\n"
                    "  write sbatch's options as in partition=gpu,gres=gpu:1,time=8:00:00"
                )
            parameters[match[1].replace("_", "-")] = match[2]
        shards = parameters.pop("shards", None)
        if options.shard or (shards is not None and not re.fullmatch(r"[1-9][0-9]{0,5}", shards)):
            raise InputError("--slurm makes the shards itself\n  drop --shard; shards=N in --slurm sets their number")
        return cls(parameters, int(shards) if shards else None)

    def shard(self, run: Run) -> Run:
        """One shard per model, unless fewer were asked for."""
        if not importlib.util.find_spec("submitit"):
            raise MachineError("--slurm needs submitit\n  install it beside versus: pip install submitit")
        if not shutil.which("sbatch"):
            raise MachineError(
                "--slurm needs sbatch, which is not on the PATH\n  run versus on the cluster's login node"
            )
        names = [model.name for model in run.models]
        total = min(self.shards or len(names), len(names))
        return run.but(
            kind="joined", slots=[new_slot(run.targets, names, None, (i, total)) for i in range(1, total + 1)]
        )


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


def _parts(folder: RunFolder) -> list[RunFolder]:
    run, parts = folder.run, []
    for number, slot in enumerate(run.slots, 1):
        path = folder.path / "shards" / str(number)
        own = run.but(kind="compare", slots=[slot], options=replace(run.options, junit=None))
        parts.append(RunFolder.open(path) if (path / "run.json").exists() else RunFolder.create(str(path), own))
    return parts


def _is_due(part: RunFolder) -> bool:
    return is_partial(part.run, judge_all(part.run, part.run.rules, part.samples))


def run_shards(folder: RunFolder, listener: Listener, stop: Stop) -> None:
    parts = _parts(folder)
    for part in parts:
        with part.writing():
            part.change(rules=folder.run.rules)
    try:
        if due := [part.path for part in parts if _is_due(part)]:
            array = _submit(folder, due, stop)
            listener.say(f"Submitted the job array {array}; its logs are in {folder.path / 'slurm'}")
            _wait(array, due, listener, stop)
    finally:
        parts = _parts(folder)
        folder.absorb(parts)
        folder.change(slots=[part.run.slots[0] for part in parts])
    if stop.seconds_left() > 0 and (failed := [part for part in parts if _is_due(part)]):
        why = failed[0].run.slots[0].error or f"see the logs in {folder.path / 'slurm'}"
        raise MachineError(f"{len(failed)} of {len(parts)} shards did not finish\n  {why}")


def _submit(folder: RunFolder, paths: list[Path], stop: Stop) -> str:
    import submitit

    array = JobArray.read(folder.run.options)
    assert array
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
