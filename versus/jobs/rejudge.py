"""`versus report`: the reports again, from one run folder or from several."""

from collections.abc import Sequence
from pathlib import Path

from versus.analysis.whole import analyse
from versus.errors import InputError
from versus.jobs.outcome import Outcome
from versus.options import Options
from versus.plan.rules import amended
from versus.report.publish import check_junit, publish
from versus.store.folder import RunFolder
from versus.store.join import joined


def report(paths: Sequence[str | Path], options: Options, out: str | None) -> Outcome:
    check_junit(options.junit)
    parts = [RunFolder.open(path) for path in paths]
    run = parts[0].run if len(parts) == 1 else joined(parts)
    rules, folder = amended(run.rules, options), parts[0]
    if out:
        folder = RunFolder.create(out, run)
        folder.absorb(parts)
    elif len(parts) > 1:
        raise InputError("several runs make one new report\n  say where with --out DIR")
    analysis = analyse(run, folder.samples, rules)
    publish(analysis, folder.path, options.junit)
    return Outcome(folder, analysis)
