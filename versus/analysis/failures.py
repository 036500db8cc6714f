"""Judges whether each side builds at all."""

import re

from versus.analysis.comparison import STATUS, Comparison
from versus.store.records import Sample

_REPEATABLE = ("parse-error", "build-error", "load-error", "gpu-rejected")
_TRIES_IF_SAME, _TRIES = 2, 3


def failed(samples: list[Sample]) -> list[Sample]:
    return [sample for sample in samples if sample.status not in ("ok", "timeout")]


def gist(message: str) -> str:
    """A message without the paths, line numbers and addresses that change between runs and versions."""
    return re.sub(r"0x[0-9a-f]+|\d+|\S*/\S*", "", message.split(" In ")[0].lower()).strip()


def _state(samples: list[Sample]) -> str:
    failures = failed(samples)
    if not samples:
        return "unsure"
    if any(sample.status == "unsupported" for sample in samples):
        return "unsupported"
    if len(failures) < len(samples):
        return "flaky" if failures else "works"
    same = len({(sample.status, gist(sample.error)) for sample in failures}) == 1 and failures[0].status in _REPEATABLE
    return "fails" if len(failures) >= (_TRIES_IF_SAME if same else _TRIES) else "unsure"


def row(outcome: str, failure: Sample | None, note: str = "", decisive: bool = True) -> Comparison:
    stage, status, error = (failure.stage, failure.status, failure.error) if failure else (None, None, None)
    return Comparison(STATUS, outcome, decisive, stage=stage, status=status, error=error, note=note, decisive=decisive)


def judge_failures(old: list[Sample], new: list[Sample]) -> tuple[Comparison | None, bool]:
    """The status row, if anything failed or is untried; and whether another try is due."""
    states = _state(old), _state(new)
    failure = next(iter(failed(new) + failed(old)), None)
    tally = "; ".join(
        f"{side[0].target} failed {len(failed(side))} of {len(side)}" for side in (old, new) if failed(side)
    )
    if "unsupported" in states:
        return row("unsupported", next(sample for sample in (*new, *old) if sample.status == "unsupported")), False
    if "unsure" in states:
        return row("undecided", failure, f"{tally}, which is not yet confirmed" if tally else "not measured yet"), True
    if states == ("fails", "fails"):
        return row("both-failing", failure, tally), False
    if "flaky" in states[1:]:
        return row("flaky", failure, tally), False
    if "fails" in states:
        other = old if states[1] == "fails" else new
        if not any(sample.ok for sample in other):
            return row("undecided", failure, f"{tally}, and {other[0].target} timed out"), False
        return row("newly-failing" if states[1] == "fails" else "fixed", failure, tally), False
    if states[0] == "flaky":
        # What the team runs today is no reason to stay with it.
        return row("flaky", failure, tally, decisive=False), False
    return None, False
