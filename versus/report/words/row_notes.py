"""The wording of each note that can stand beside a row of results, such as why a metric has no value."""

from versus.judge.tries import Tries
from versus.report.words.interface import nothing_changed, what_changed
from versus.report.words.plan import plan_note
from versus.report.words.score import SCORE_NOTES
from versus.report.words.sentence import Names
from versus.report.words.verdict_basis import top_not_run
from versus.report.words.verification import why_not_held
from versus.report.words.wording import Wording, about


def _tally(side: Tries, names: Names) -> str:
    """Counts the failures and time-outs of one target, such as "8.6 failed 2 of 5"."""
    name, failures, timeouts = names[side.unfinished[0].target], len(side.errors), len(side.timeouts)
    if not failures:
        return f"{name} timed out in {timeouts} of {side.count}"
    text = f"{name} failed {failures} of {side.count}"
    if timeouts:
        text += f" and timed out in {timeouts}"
    return text


def _failed(names: Names, sides: list[Tries], confirmed: bool) -> str:
    text = "; ".join(_tally(side, names) for side in sides)
    if not confirmed:
        text += ", which is not yet confirmed"
    return text


def _gap(gap: tuple[float, ...]) -> str:
    """Words the errors of outputs in a run folder of format 1.

    `gap` holds the error against the baseline and its limit. If ONNX Runtime ran, the errors of the candidate and the
    baseline against it follow.
    """
    text = f"the outputs differ from the baseline by {about(gap[0])} ({about(gap[1])} allowed)"
    if len(gap) > 2:
        text += f"; the candidate differs from ONNX Runtime by {about(gap[2])}, and the baseline by {about(gap[3])}"
    return text


def _outputs_compared(names: Names, gap: tuple[float, ...], both_off: bool) -> str:
    if both_off:
        return f"{_gap(gap)}: the two agree, but neither agrees with ONNX Runtime"
    return _gap(gap)


def _discrete_output_differs(names: Names, output: str, share: float, is_sure: bool) -> str:
    text = f"{output} differs in its size, or in {about(share)} of its values"
    if not is_sure:
        text += "; random inputs make near ties, so give real ones with --inputs"
    return text


ROW_NOTES: dict[str, Wording] = {
    "failed": _failed,
    "missing-on-baseline": "the baseline does not get that far",
    "missing-on-candidate": "the candidate gave no value",
    "missing-on-both": "neither side gets that far",
    "not-applicable": "these two cannot be compared on it",
    "not-built": "an engine file is loaded, and not built",
    "no-graph": "neither engine can be captured in a graph, as with loops and sizes that depend on the data",
    "beside-neighbour": "something else was on the GPU in {rounds} of {of} rounds, which do not count",
    "interface-changed": what_changed,
    "interface-unchanged": nothing_changed,
    "scales-made-up": "INT8 with no calibration gives outputs that mean nothing",
    "top-not-run": top_not_run,
    "top-has-no-referee": (
        "ONNX Runtime did not run the top of the profile, so nothing shows that the engine is right there: "
        "raise --sample-timeout, or lower the profile's maximum"
    ),
    "not-held": why_not_held,
    "same-as-one-stream": "the same as on one stream, in {inferences:,} inferences",
    "too-few-inferences": (
        "it takes {needed} inferences, and at this rate they would take too long: leave p99 out of --gate, or accept it"
    ),
    "not-measured-yet": "not measured yet",
    "rejects-gpu": "it rejects this GPU even for a tiny model",
    "cannot-be-expressed": lambda names, why: plan_note(why, names),
    "timed-out": "timed out in {rounds} of {of} rounds",
    "time-limit-is-abound": "{target:name} timed out after {seconds:seconds}, so the true gap is larger",
    "under-floor": "the difference is under the floor of {floor}, too small to matter",
    "fails-on-made-up-inputs": (
        "neither side runs on the values made up for {inputs:list}: give real ones with --inputs"
    ),
    **SCORE_NOTES,
    # The outputs of a folder of format 1
    "outputs-compared": _outputs_compared,
    "output-differs": lambda names, output, gap, builds, of: f"in {output}, {_gap(gap)}, in {builds} of {of} builds",
    "held-against-referee": (
        "the baseline has no outputs; these differ from ONNX Runtime by {error:about} ({allowed:about} allowed)"
    ),
    "new-non-finite": "{values:,} values are NaN or infinite, in {builds} of {of} builds",
    "non-finite-on-both-sides": "both sides give NaN or infinite values on these inputs: give real ones with --inputs",
    "discrete-output-differs": _discrete_output_differs,
    "random-outputs": "even two builds of the baseline differ by {spread:about}, as they do if the model is random",
}
