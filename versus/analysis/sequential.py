"""The paired test of one metric, taken at a fixed schedule of looks so that a case can stop early.

The interval is Student's, on the logarithms of candidate ÷ baseline. Each look risks little, and the risks of
all looks add up to the error rates in docs/method.md, which tests/quick/test_error_rates.py pins.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean, median

from versus.analysis.student import bounds

LOOKS = (3, 4, 5, 6, 8, 10, 14, 20, 28, 40, 56, 80, 112, 160, 224, 320, 448, 640, 1000)
FIRST_LOOK = LOOKS[0]
PASS_RISK = 0.02
REGRESSED_RISK = 0.01
RUN_RISK = 0.05
"""Shared among the cases of a run: any one false `regressed` makes a NO-GO, whereas a GO needs every case."""
_FULL_PRICE_UNTIL = 20

Pair = tuple[float, float]


@dataclass(frozen=True)
class Estimate:
    outcome: str
    pairs: int
    baseline_median: float
    candidate_median: float
    ratio: float
    low: float | None = None
    high: float | None = None
    under_floor: bool = False


def last_look(pairs: int, limit: int) -> int:
    """How many of the pairs are judged. The last round allowed is a look too."""
    if pairs < FIRST_LOOK:
        return pairs
    return max(look for look in (*LOOKS, limit) if look <= pairs)


def risks(pairs: int, cases: int) -> tuple[float, float]:
    """The risks at the interval's lower and upper end. Looks after the 20th pair take half of the last one's."""
    share = 0.5 ** sum(_FULL_PRICE_UNTIL < look <= pairs for look in LOOKS)
    return min(REGRESSED_RISK, RUN_RISK / cases) * share, PASS_RISK * share


def estimate(pairs: Sequence[Pair], margin: float, floor: float, limit: int, cases: int) -> Estimate:
    """Judges (baseline, candidate) pairs, in the order taken, as of the last look that they reach."""
    seen = pairs[: last_look(len(pairs), limit)]
    # A metric can read zero (GPU memory of a tiny engine); far under the floor, all values are as good as equal.
    least = floor / 1000
    logs = [math.log(max(new, least) / max(old, least)) for old, new in seen]
    figures = (len(seen), median(old for old, _ in seen), median(new for _, new in seen), math.exp(fmean(logs)))
    if len(seen) < FIRST_LOOK:
        return Estimate("undecided", *figures)

    risk_low, risk_high = risks(len(seen), cases)
    low, high = (math.exp(min(bound, 50)) for bound in bounds(logs, risk_low, risk_high))
    differences = [new - old for old, new in seen]
    if abs(median(differences)) < floor:
        # The median of a few noisy pairs can dip under the floor by chance, so it ends a case early only if sure.
        sure = len(seen) >= min(limit, _FULL_PRICE_UNTIL) or bounds(differences, risk_low, risk_high)[1] < floor
        outcome = "within-margin" if sure or high < 1 + margin else "undecided"
        return Estimate(outcome, *figures, low, high, under_floor=sure and high >= 1 + margin)
    if low > 1 + margin:
        outcome = "regressed"
    elif high < 1 + margin:
        outcome = "improved" if high < 1 else "within-margin"
    else:
        outcome = "undecided"
    return Estimate(outcome, *figures, low, high)
