"""The entry point: signals, and the one place where an error becomes an exit status."""

import contextlib
import io
import os
import signal
import sys
import traceback
from typing import NoReturn

from versus.cli.leaving import COULD_NOT_RUN, Finished
from versus.errors import Interrupted, VersusError


def _interrupt(number: int, _: object) -> None:
    # A second signal ends us at once; workers and containers notice, and end too.
    for each in (signal.SIGINT, signal.SIGTERM):
        signal.signal(each, lambda again, _: os._exit(128 + again))
    raise Interrupted(number)


def _fail(text: str, status: int) -> NoReturn:
    from versus.report.text import printable

    with contextlib.suppress(OSError):
        print(printable(text), file=sys.stderr)
    sys.exit(status)


def main() -> NoReturn:
    for each in (signal.SIGINT, signal.SIGTERM):
        signal.signal(each, _interrupt)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="replace")
    try:
        from versus.cli.commands import app

        app(prog_name="versus")
    except Finished as finished:
        sys.exit(finished.status)
    except SystemExit as leaving:
        sys.exit(leaving.code if leaving.code in (0, None, 2, 130) else COULD_NOT_RUN)
    except Interrupted as interrupted:
        _fail("interrupted", interrupted.exit_status)
    except VersusError as error:
        _fail(f"error: {error}", error.exit_status)
    except OSError as error:
        _fail(f"error: {VersusError.of(error)}", COULD_NOT_RUN)
    except Exception as error:
        if os.environ.get("VERSUS_DEBUG"):
            traceback.print_exc()
        _fail(
            f"error: versus has a bug: {error!r}\n  run again with VERSUS_DEBUG=1, and report what it prints",
            COULD_NOT_RUN,
        )
    sys.exit(0)
