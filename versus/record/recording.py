"""Carries out `versus init --record`: runs the command, and then writes the review file of all that it built."""

import shlex
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from versus.base.errors import InputError, VersusError
from versus.init.destination import new_review_path
from versus.record import command
from versus.record.processes import ProcessWatch

if TYPE_CHECKING:
    from versus.init.review_file import Written


@dataclass(frozen=True, kw_only=True)
class Recorded:
    """The outcome of a recording."""

    status: int
    """The command's exit status, or minus the number of the signal that ended it."""
    written: "Written | None" = None
    problem: str | None = None
    """The reason why no review file was written."""


def record(words: Sequence[str], out: str) -> Recorded:
    """Runs a command and writes a review file. Once the command has started, no error hides its exit status."""
    if not words:
        raise InputError("--record needs a command\n  for example: versus init --record -- python3 build_engines.py")
    path = new_review_path(out)
    with tempfile.TemporaryDirectory(prefix="versus-record-", ignore_cleanup_errors=True) as folder:
        environment, watch = command.environment_that_records(Path(folder)), ProcessWatch()
        status = command.run(words, environment, watch.look)
        watch.look(reads_every_process=True)
        try:
            return Recorded(status=status, written=_write(words, status, Path(folder), watch, path))
        except VersusError as error:
            return Recorded(status=status, problem=str(error))
        except Exception as error:
            return Recorded(status=status, problem=f"the recorder failed, and the build is not affected: {error!r}")


def _write(words: Sequence[str], status: int, folder: Path, watch: ProcessWatch, path: Path) -> "Written":
    # These load NumPy, whose threads would take the command's signals if they ran beside it.
    from versus.init.review_file import write_findings
    from versus.record.findings import findings_of

    findings = findings_of(folder, watch, path)
    if status:
        findings.unread.append("the command failed or was stopped, so any build that it did not reach is missing")
    if not findings.drafts:
        lines = [f"{shlex.quote(Path(words[0]).name)} built no engine that could be recorded", *findings.unread]
        fix = "if it skips engines that exist, remove those first, or use make -B"
        raise InputError("\n  ".join([*lines, *findings.no_builds, fix]))
    return write_findings(findings, path)
