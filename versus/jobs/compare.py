"""`versus compare`, `versus bisect` and `versus resume`."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from versus.analysis.bisection import bisection
from versus.analysis.sequential import FIRST_LOOK
from versus.analysis.whole import is_partial, judge_all
from versus.errors import InputError, TargetError, raise_all
from versus.events import Listener, Stop
from versus.jobs import slurm
from versus.jobs.driver import conclude, measure_slots
from versus.jobs.outcome import Outcome
from versus.jobs.prepare import new_slot, prepare, read_duration
from versus.models.inspection import all_paths, digest
from versus.options import Options
from versus.plan.rules import MAX_ROUNDS, MOST_ROUNDS, amended
from versus.report.publish import check_junit
from versus.store.folder import RunFolder
from versus.store.records import Run
from versus.targets.names import read_targets, releases_between


def compare(names: Sequence[str], options: Options, listener: Listener) -> Outcome:
    stop = Stop(read_duration(options.budget, "--budget"))
    job_array = slurm.JobArray.read(options)
    run = prepare(read_targets(names, options.registry), options, listener)
    folder = RunFolder.create(options.out, job_array.shard(run) if job_array else run)
    return conclude(folder, lambda: _work(folder, listener, stop), fresh=not job_array)


def bisect(good: str, bad: str, options: Options, listener: Listener) -> Outcome:
    stop = Stop(read_duration(options.budget, "--budget"))
    if len(options.host) > 1 or options.shard or options.slurm is not None:
        raise InputError(
            "a bisection takes one step at a time, on one machine\n"
            "  drop --shard and --slurm, and give at most one --host"
        )
    first, last = read_targets([good, bad], options.registry)
    targets = [first, *releases_between(first, last, options.registry), last]
    folder = RunFolder.create(options.out, prepare(targets, options, listener, bisect=True))
    return conclude(folder, lambda: _work(folder, listener, stop), fresh=True)


def resume(path: str | Path, options: Options, listener: Listener, extend: bool = True) -> Outcome:
    """Finishes a run; or, with `extend`, gives a finished run's undecided comparisons more rounds."""
    stop, folder = Stop(read_duration(options.budget, "--budget")), RunFolder.open(path)
    check_junit(options.junit)
    if folder.run.kind == "joined" and folder.run.options.slurm is None:
        raise InputError(f"{path} joins other runs\n  resume those, and join them again")
    _refuse_changed_files(folder.run)
    rules = amended(folder.run.rules, options)
    cases = judge_all(folder.run, folder.run.rules, folder.samples)
    unfinished = is_partial(folder.run, cases) or any(slot.error and not slot.skipped for slot in folder.run.slots)
    if extend and not unfinished and any(case.outcome == "undecided" for case in cases):
        if options.rounds is None and options.max_rounds is None:
            at_limit = any(case.outcome == "undecided" and len(case.candidate) >= rules.limit for case in cases)
            limit = max(MAX_ROUNDS, 2 * rules.limit if at_limit else rules.limit)
            rules = rules.but(limit=min(limit, MOST_ROUNDS), fixed=False)
        rules = rules.but(settle_alternatives=rules.limit >= FIRST_LOOK)

    def work() -> None:
        folder.change(rules=rules)
        _work(folder, listener, stop)

    return conclude(folder, work, fresh=False, junit=options.junit)


def _refuse_changed_files(run: Run) -> None:
    files = [
        (f"the model {model.name}", all_paths(file), file.digest) for model in run.models for file in model.files()
    ]
    files += [("a plugin", [Path(plugin.path)], plugin.digest) for model in run.models for plugin in model.plugins]
    files += (
        [("the inputs file", [Path(run.options.inputs)], run.inputs_digest)]
        if run.options.inputs and run.inputs_digest
        else []
    )
    raise_all(
        [
            f"{what} ({paths[0]}) has changed or gone since the run began\n  put it back, or start a new run"
            for what, paths, known in files
            if not all(path.is_file() for path in paths) or digest(paths) != known
        ]
    )


def _work(folder: RunFolder, listener: Listener, stop: Stop) -> None:
    if folder.run.kind == "joined":
        slurm.run_shards(folder, listener, stop)
    elif folder.run.kind == "bisect":
        _bisect(folder, listener, stop)
    else:
        # A finished host that is gone must not keep the others from being completed.
        due = {case.slot.id for case in judge_all(folder.run, folder.run.rules, folder.samples) if case.rounds_to_go}
        slots = [slot.id for slot in folder.run.slots if slot.id in due or slot.error or not slot.pairings]
        measure_slots(folder, slots or [slot.id for slot in folder.run.slots], listener, stop)


def _bisect(folder: RunFolder, listener: Listener, stop: Stop) -> None:
    while stop.seconds_left() > 0:
        run = folder.run
        state = bisection(run, judge_all(run, run.rules, folder.samples))
        if state.next_target is None:
            return
        slot = next((slot for slot in run.slots if slot.targets[1] == state.next_target), None)
        if slot is None:
            slot = new_slot([run.targets[0], run.target(state.next_target)], state.models, run.slots[0].address, None)
            folder.change(slots=[*run.slots, slot], options=replace(run.options, try_remedies=False))
            listener.say(f"Trying {state.next_target}")
        try:
            measure_slots(folder, [slot.id], listener, stop)
        except TargetError as error:
            if slot is run.slots[0]:
                raise
            listener.warn(f"stepping over {state.next_target}: {error}")
            folder.change_slot(slot.id, skipped=True, pairings=[])
