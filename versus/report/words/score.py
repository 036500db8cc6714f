"""The wording of notes about the user's --score function, which rates the outputs of each side."""

from versus.base.units import count, show_share
from versus.config.metrics import SCORE
from versus.plan.case import Pair
from versus.report.words.sentence import Names
from versus.report.words.wording import Wording

_LEAST_SHOWN = 1e-4


def _scored(names: Names, scores: Pair[float], margin: float, samples: int, referee: float | None) -> str:
    old, new = scores
    if new == old:
        return f"both sides score {SCORE.show(old)}{_on(samples, referee)}"
    size = ""
    if old:
        size = f" by {_share(abs(new / old - 1))}"
    change = f"fell{size} ({show_share(margin)} allowed)"
    if new > old:
        change = f"rose{size}"
    return f"the score {change}, from {SCORE.show(old)} to {SCORE.show(new)},{_on(samples, referee)}"


def _share(share: float) -> str:
    """Formats the relative change of a score as a percentage with three significant digits."""
    if share >= _LEAST_SHOWN:
        return show_share(float(f"{share:.3g}"))
    return f"under {show_share(_LEAST_SHOWN)}"


def _scores_nothing(names: Names, samples: int, referee: float | None) -> str:
    return f"both sides score 0{_on(samples, referee)}; that may test nothing, so it settles no undecided outputs"


def _on(samples: int, referee: float | None) -> str:
    """Says how many samples were scored, and gives the score of ONNX Runtime's outputs if there is one."""
    text = f" on {count(samples, 'sample')}"
    if referee is not None:
        text += f"; ONNX Runtime scores {SCORE.show(referee)}"
    return text


SCORE_NOTES: dict[str, Wording] = {
    "scored": _scored,
    "scores-nothing": _scores_nothing,
    "score-failed": "the score failed on the outputs of {target:name}, in {builds} of {of} builds: {error}",
    "no-samples-to-score": "none of the samples fits this profile",
}
