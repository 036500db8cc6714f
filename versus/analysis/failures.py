"""Judges whether each side builds at all."""

import re
from enum import Enum, auto

from versus.analysis.comparison import STATUS, Comparison, Outcome
from versus.analysis.row_notes import Failed, NotMeasuredYet, Tally
from versus.plan.pairing import Pair
from versus.store.sample import Sample, Status

_REPEATABLE = (Status.PARSE_ERROR, Status.BUILD_ERROR, Status.LOAD_ERROR, Status.GPU_REJECTED)
_TRIES_IF_SAME, _TRIES = 2, 3


class _State(Enum):
    UNSURE = auto()
    UNSUPPORTED = auto()
    FLAKY = auto()
    WORKS = auto()
    FAILS = auto()


def failed(samples: list[Sample]) -> list[Sample]:
    return [sample for sample in samples if sample.status not in (Status.OK, Status.TIMEOUT)]


def gist(message: str) -> str:
    """A message without the paths, line numbers and addresses that change between runs and versions."""
    return re.sub(r"0x[0-9a-f]+|\d+|\S*/\S*", "", message.split(" In ")[0].lower()).strip()


def _state(samples: list[Sample]) -> _State:
    failures = failed(samples)
    if not samples:
        return _State.UNSURE
    if any(sample.status is Status.UNSUPPORTED for sample in samples):
        return _State.UNSUPPORTED
    if len(failures) < len(samples):
        return _State.FLAKY if failures else _State.WORKS
    same = len({(sample.status, gist(sample.error)) for sample in failures}) == 1 and failures[0].status in _REPEATABLE
    return _State.FAILS if len(failures) >= (_TRIES_IF_SAME if same else _TRIES) else _State.UNSURE


def judge_failures(samples: Pair[list[Sample]]) -> Comparison | None:
    """The status row, if anything failed or is untried."""
    old, new = samples
    states = Pair(_state(old), _state(new))
    failure = next(iter(failed(new) + failed(old)), None)
    tallies = [
        Tally(target=side[0].target, failures=len(failed(side)), tries=len(side)) for side in samples if failed(side)
    ]

    def row(outcome: Outcome, note: Failed | None = None, gates: bool = True) -> Comparison:
        return Comparison(
            metric=STATUS, outcome=outcome, gates=gates, failure=failure, note=note or Failed(tallies=tallies)
        )

    if _State.UNSUPPORTED in states:
        failure = next(sample for sample in (*new, *old) if sample.status is Status.UNSUPPORTED)
        return Comparison(metric=STATUS, outcome=Outcome.UNSUPPORTED, gates=True, failure=failure)
    if _State.UNSURE in states:
        note = Failed(tallies=tallies, confirmed=False) if tallies else NotMeasuredYet()
        return Comparison(
            metric=STATUS, outcome=Outcome.UNDECIDED, gates=True, failure=failure, note=note, wants_rounds=True
        )
    if states == (_State.FAILS, _State.FAILS):
        return row(Outcome.BOTH_FAILING)
    if states.candidate is _State.FLAKY:
        return row(Outcome.FLAKY)
    if _State.FAILS in states:
        other = old if states.candidate is _State.FAILS else new
        if not any(sample.ok for sample in other):
            return row(Outcome.UNDECIDED, Failed(tallies=tallies, timed_out=other[0].target))
        return row(Outcome.NEWLY_FAILING if states.candidate is _State.FAILS else Outcome.FIXED)
    if states.baseline is _State.FLAKY:
        # What the team runs today is no reason to stay with it.
        return row(Outcome.FLAKY, gates=False)
    return None
