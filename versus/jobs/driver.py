"""Runs the slots of a folder side by side, and ends with a report whatever happens."""

import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress

from versus.analysis.whole import analyse
from versus.errors import Interrupted, MachineError, VersusError
from versus.events import BudgetSpent, Listener, Stop
from versus.jobs.outcome import Outcome
from versus.jobs.session import Session
from versus.report.publish import publish
from versus.store.folder import RunFolder

_CLEAN_UP_SECONDS = 20


def measure_slots(folder: RunFolder, slot_ids: Sequence[str], listener: Listener, stop: Stop) -> None:
    """A slot that fails leaves the others to finish; the first failure is raised after them."""
    failures: list[Exception] = []

    def work(slot_id: str, done: threading.Event) -> None:
        try:
            Session(folder, slot_id, listener, stop).run()
        except (Interrupted, BudgetSpent):
            pass
        except Exception as error:
            failures.append(VersusError.of(error) if isinstance(error, OSError) else error)
            if len(slot_ids) > 1:
                listener.warn(f"{folder.slot(slot_id).host} has dropped out: {failures[-1]}")
            with suppress(OSError):
                folder.change_slot(slot_id, error=str(failures[-1]))
        finally:
            done.set()

    events = [threading.Event() for _ in slot_ids]
    try:
        for slot_id, done in zip(slot_ids, events, strict=True):
            threading.Thread(target=work, args=(slot_id, done), daemon=True).start()
        for done in events:
            # In short waits, since a signal that reaches another thread does not wake this one.
            while not done.wait(Stop.POLL_SECONDS):
                pass
    except BaseException:
        stop.request()
        deadline = time.monotonic() + _CLEAN_UP_SECONDS
        for done in events:
            done.wait(max(0, deadline - time.monotonic()))
        raise
    if failures:
        raise failures[0]


def conclude(folder: RunFolder, work: Callable[[], None], fresh: bool, junit: str | None = None) -> Outcome:
    """Does the work, then writes the reports. A `fresh` folder in which nothing could be measured is removed."""
    stopped: BaseException | None = None
    with folder.writing():
        try:
            work()
        except (VersusError, Interrupted, KeyboardInterrupt) as error:
            stopped = error
        except OSError as error:
            stopped = VersusError.of(error)
        if (
            fresh
            and isinstance(stopped, VersusError)
            and not any(sample.purpose == "timed" for sample in folder.samples)
        ):
            folder.discard()
            raise stopped
        analysis = analyse(folder.run, folder.samples, all_shards=folder.run.kind == "joined")
        try:
            publish(analysis, folder.path, junit or folder.run.options.junit)
        except OSError as error:
            raise MachineError(
                f"{VersusError.of(error)}\n  the samples are safe; then run: versus resume {folder.path}"
            ) from None
    return Outcome(folder, analysis, stopped)
