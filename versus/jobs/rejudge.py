"""`versus report`: writes the reports again from stored samples, for one run folder or for several joined."""

from collections.abc import Sequence
from pathlib import Path

from versus.base.errors import InputError
from versus.config.acceptance import Acceptance
from versus.config.rules import RuleChanges
from versus.config.spec import Spec
from versus.explain.analysis import analyse
from versus.jobs.judged_run import JudgedRun
from versus.jobs.output_names import check_output_rules
from versus.report.publish import junit_destination, publish
from versus.store.folder import RunFolder
from versus.store.join import joined


def report(
    paths: Sequence[str | Path],
    changes: RuleChanges,
    accepted: list[Acceptance] | None,
    out: str | None,
    junit: str | None,
) -> JudgedRun:
    """Judges stored runs again under changed rules, and writes their reports.

    The changed rules are stored, so that every other command gives the folder the same verdict. If `accepted` is
    given, it replaces the run's `[[accept]]` entries.
    """

    def rejudged(spec: Spec) -> Spec:
        if accepted is not None:
            spec = spec.accepting(accepted)
        return spec.rejudged(changes)

    parts = [RunFolder.open(path) for path in paths]
    if out:
        parts = [part.bound_for(out) for part in parts]
    folder = parts[0]
    junit_destination(junit, out or folder.path)
    if changes.outputs and (out or len(parts) == 1):
        run = folder.run
        if len(parts) > 1:
            run = joined(parts)
        check_output_rules(run.but(spec=run.spec.rejudged(changes)))
    if out:
        run = folder.run
        if len(parts) > 1 or run.spec.placement.shard:
            run = joined(parts)
        folder = RunFolder.create(out, run.but(spec=rejudged(run.spec)), parts)
    elif len(parts) > 1:
        raise InputError("several runs make one new report\n  say where with --out DIR")
    elif rejudged(folder.run.spec) != folder.run.spec:
        with folder.writing():
            folder.change(spec=rejudged(folder.run.spec))
    analysis = analyse(folder.run, folder.samples)
    publish(analysis, folder.path, junit)
    return JudgedRun(folder, analysis)
