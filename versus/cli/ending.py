"""Ends a command that has judged a run: prints the results, and exits with the status of the verdict."""

from typing import TYPE_CHECKING, NoReturn

from versus.cli.exit_status import Finished

if TYPE_CHECKING:
    from versus.jobs.judged_run import JudgedRun

_STATUSES = {"go": 0, "no-go": 1, "inconclusive": 3}


def end_with(judged: "JudgedRun", searching: bool = False) -> NoReturn:
    """Prints a run's results, and exits with the status of its verdict.

    With `searching`, a bisection or a reduction exits by whether it found what it looked for.
    """
    import shlex

    from versus.base.paths import short
    from versus.cli.screen import console, line
    from versus.cli.summary import show_run

    analysis = judged.analysis
    show_run(analysis, judged.folder.path)
    if judged.stopped:
        line(console(errors=True), f"To go on: versus resume {shlex.quote(short(judged.folder.path))}")
        raise judged.stopped
    if searching and analysis.bisection:
        _end_search(is_found=bool(analysis.bisection.first_bad))
    if searching and analysis.reduced:
        _end_search(is_found=analysis.reduced.is_found)
    raise Finished(_STATUSES[analysis.verdict])


def _end_search(is_found: bool) -> NoReturn:
    if is_found:
        raise Finished(0)
    raise Finished(3)
