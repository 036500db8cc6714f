"""Carries out `versus init`, and prints what it wrote."""

import shlex
from collections.abc import Sequence
from typing import TYPE_CHECKING, NoReturn

from versus.base.errors import InputError
from versus.cli.exit_status import Finished

if TYPE_CHECKING:
    from versus.init.review_file import Written


def from_sources(sources: Sequence[str], out: str, variables: Sequence[str], models: Sequence[str]) -> None:
    from versus.init.review_file import write_review
    from versus.init.sources import Hints

    _show(write_review(sources, out, Hints.read(variables, models)), on_errors=False)


def from_a_recording(command: Sequence[str], out: str, has_hints: bool) -> NoReturn:
    """Records a command, and ends as that did. All that versus says goes to standard error, after the command."""
    from versus.record.command import die_of
    from versus.record.recording import record

    if has_hints:
        raise InputError("--set and --models are for scripts that are only read\n  with --record, drop them")
    recorded = record(command, out)
    if recorded.written:
        _show(recorded.written, on_errors=True)
    else:
        from versus.cli.screen import console, line

        line(console(errors=True), f"No review file was written: {recorded.problem}")
    if recorded.status < 0:
        die_of(-recorded.status)
    raise Finished(recorded.status)


def _show(written: "Written", on_errors: bool) -> None:
    from versus.base.paths import short
    from versus.base.units import count
    from versus.cli.screen import console, line

    screen, path = console(errors=on_errors), short(written.path)
    for remark in written.remarks:
        line(screen, f"- {remark}")
    line(screen, f"Wrote {count(written.models, 'model')} to {path}. Check it, with today's release as OLD:")
    line(screen, f"  versus compare OLD NEW {shlex.quote(path)} --dry-run")
