"""Makes the run folder of a reduction from the case that is to be reduced."""

from pathlib import Path

from versus.base.errors import InputError
from versus.base.events import Listener
from versus.base.paths import absolute
from versus.config.metrics import BUILD, INTERFACE, OUTPUTS, SCORE, STATUS, TOTAL
from versus.explain.analysis import Explained, analyse
from versus.jobs.restoring import restore_files
from versus.judge.case import JudgedCase
from versus.judge.row import Row
from versus.parts.one_case import run_to_reduce, subject_of
from versus.store.folder import RunFolder
from versus.store.run import Run
from versus.store.sample import Status

_MOST_SUSPECTS = 3


def folder_for(path: str | Path, name: str | None, out: str | Path | None, listener: Listener) -> RunFolder:
    """Creates the run folder for a reduction, or opens it if it already holds this same reduction."""
    source = RunFolder.open(path)
    if source.run.reduction:
        raise InputError(f"{path} is a reduction already\n  go on with it: versus resume {path}")
    subject = subject_of(analyse(source.run, source.samples), name)
    row = _worst_row(subject.case)
    restore_files(source.run, [subject.case.planned.model], listener)
    run = run_to_reduce(source.run, subject.case, row, _suspects(subject, row)).but(place=source.run.place)
    place = source.path / f"reduced-{subject.case.planned.id}"
    if out:
        place = absolute(out)
    if (place / "run.json").exists():
        earlier = RunFolder.open(place)
        if _is_same_reduction(run, earlier.run):
            return earlier
    return RunFolder.create(place, run)


def _is_same_reduction(run: Run, earlier: Run) -> bool:
    """Whether two runs reduce the same model for the same fault, on the same releases."""
    ours, theirs = run.reduction, earlier.reduction
    if not ours or not theirs:
        return False
    return (theirs.source, theirs.fault, earlier.targets) == (ours.source, ours.fault, run.targets)


def _worst_row(case: JudgedCase) -> Row:
    """Picks the fault to reduce: a failure, else wrong outputs, else the worst regression.

    Raises `InputError` if the case has no fault that a part of its model could show.
    """
    rows = {row.metric: row for row in reversed(case.faults)}
    if not rows:
        raise InputError(
            f"{case.planned.title} was not shown to be worse, so there is nothing to reduce\n"
            "  name a model that is NO-GO with -m, or finish the run with `versus resume`"
        )
    if rows.pop(SCORE, None) and not rows.keys() - {INTERFACE}:
        raise InputError(
            f"{case.planned.title} is worse in its score, and a part of a model has none\n"
            "  to reduce by its outputs, first use `versus report RUN --gate outputs`, perhaps with a lower --tolerance"
        )
    if rows.pop(INTERFACE, None) and not rows:
        raise InputError(
            f"only the interface of {case.planned.title} has changed, and no part of a model shows that better\n"
            "  the report says what the client must change"
        )
    if BUILD in rows:
        # No part of a model is to blame for the start-up that the total also holds.
        rows.pop(TOTAL, None)
    row = rows.get(STATUS) or rows.get(OUTPUTS) or min(rows.values(), key=lambda row: row.rank)
    if row.failure and row.failure.status is Status.GPU_REJECTED:
        raise InputError("the candidate rejects this GPU, whatever the model\n  `versus ticket` packs that as it is")
    return row


def _suspects(subject: Explained, row: Row) -> list[list[str]]:
    """The sets of node names that logs and profiles point to, the likeliest first."""
    if not subject.blame:
        return []
    names = [node.name for node in subject.blame.nodes]
    suspects = []
    if row.failure:
        # An error may name several nodes when only one of them fails.
        suspects = [[name] for name in names[:_MOST_SUSPECTS]]
    return [*suspects, names]
