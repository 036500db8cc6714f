"""Sentences about an FP16 ONNX file: which nodes stay in FP32 and why, and how far it was shown to be right."""

from versus.base.units import count, listing
from versus.models.copy_records import Converted, Reason, Simulated
from versus.report.words.wording import about

REASONS = {
    Reason.PINNED: "you pinned that precision",
    Reason.OVERFLOW: "values there overflow FP16, or come near it",
    Reason.UNDERFLOW: "values there underflow in FP16",
    Reason.LOST_DIGITS: "FP16 loses too many digits there",
    Reason.CAUTION: "that kind often fails in FP16",
    Reason.NEVER_RAN: "no input took that branch",
    Reason.NO_FP16_FORM: "no FP16 form exists",
    Reason.SIZES: "the work is on shapes or constants",
    Reason.QUANTIZED: "that part is quantized",
}
"""For each reason to keep nodes in FP32, the clause that follows the word "because"."""
_MOST_NAMED = 3
_FAR_OFF = 100


def kept_nodes(record: Converted) -> list[str]:
    """One line for each reason to keep nodes in FP32, with the names of the first few nodes that it applies to."""
    lines = []
    for reason, names in record.reasons.items():
        lines.append(f"{count(len(names), 'node')} in FP32 because {REASONS[reason]}: {listing(names, _MOST_NAMED)}")
    return lines


def of_a_copy(record: Converted) -> str:
    """A few sentences on how the FP16 copy of a model was made and checked."""
    if record.simulated is None:
        return _of_an_unsimulated_copy(record)
    text = "Every node that computes is in FP16."
    if record.reasons:
        text = f"It keeps {'; '.join(kept_nodes(record))}."
    if not record.nodes_in_fp16:
        text += " So no node computes in FP16."
    return f"{text} {of_a_simulation(record.simulated)}"


def _of_an_unsimulated_copy(record: Converted) -> str:
    """Describes an FP16 copy that versus 0.3 made, which did not simulate FP16 rounding to check it."""
    text = "Only the outputs of its engine, with --infer, can show that the copy is right."
    if record.in_fp32:
        return f"It keeps {count(len(record.in_fp32), 'node')} in FP32. {text}"
    return text


def of_a_simulation(simulated: Simulated) -> str:
    """A few sentences on whether an FP16 file matched the FP32 model, when run with FP16 rounding simulated."""
    if simulated.cannot_run:
        return f"It could not be shown to pass, since ONNX Runtime cannot run the model ({simulated.cannot_run})."
    sentences = [_result(simulated)]
    if simulated.untested_outputs:
        outputs = listing(simulated.untested_outputs)
        sentences.append(f"It could not be shown to pass for {outputs}, in which these inputs would show no fault.")
    if simulated.untested_shapes:
        shapes = "; ".join(simulated.untested_shapes)
        sentences.append(f"It could not be shown to pass at {shapes}, which is too large to simulate.")
    if simulated.samples_left_out:
        sentences.append(f"There was no time for {count(simulated.samples_left_out, 'more sample')}.")
    if simulated.generated:
        sentences.append(
            f"That rests on generated values of {listing(simulated.generated)}: give real ones with --inputs."
        )
    return " ".join(sentences)


def _result(simulated: Simulated) -> str:
    """Says whether an FP16 file passed its simulation, with the error and the scores that decided it."""
    where = f"With FP16 rounding simulated on {count(simulated.samples, 'sample')}"
    if simulated.shapes:
        where += ", at the ends of the profile too"
    figures = []
    if simulated.error >= _FAR_OFF:
        figures.append(f"{simulated.output or 'it'} breaks, with NaNs, infinities or another shape")
    elif simulated.output:
        figures.append(_distance(simulated))
    if simulated.scores:
        of_model, of_file = simulated.scores
        if of_file is None:
            figures.append("the score fails")
        else:
            figures.append(f"it scores {of_file:.4g}, and the model {of_model:.4g}")
    if not figures:
        return f"{where}, nothing was compared."
    verdict = "it passes" if simulated.passes else "it fails"
    return f"{where}, {verdict}: {', and '.join(figures)}."


def _distance(simulated: Simulated) -> str:
    distance = f"{simulated.output} differs from the FP32 model by {about(simulated.error)}"
    if simulated.error_in_tf32 is None:
        return f"{distance} ({about(simulated.allowed)} allowed)"
    return f"{distance}, where FP32 on a GPU itself differs by {about(simulated.error_in_tf32)}"
