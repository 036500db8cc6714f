"""The warnings that go with an exported build: what was accepted, left undecided or not tested."""

from collections.abc import Iterator, Sequence

from versus.base.outcome import Outcome
from versus.config.metrics import OUTPUTS, Phase
from versus.judge.case import JudgedCase
from versus.judge.row import Row
from versus.models.model import Model, ModelFile
from versus.outputs.findings import Finding
from versus.plan.case import Quirk
from versus.report.words import outputs, rows
from versus.report.words.copies import of_a_simulation
from versus.report.words.plan import plan_notes
from versus.report.words.sentence import Names
from versus.report.words.verdict_basis import shapes_left_out

_SETTLED = (Finding.AGREES, Finding.VOUCHED_FOR)


def cautions(model: Model, cases: Sequence[JudgedCase], names: Names) -> list[str]:
    """A line for each result of a build that is accepted, worse but outside --gate, undecided or not tested."""
    lines: list[str] = []
    for case in cases:
        for row in case.rows:
            lines += _of_a_row(row)
            lines += _of_the_outputs(row)
        lines += _not_decided(case)
        lines += _of_the_build(model, case, names)
    if model.not_carried:
        lines.append(f"NOT CARRIED OVER, and not tested: {' '.join(model.not_carried)}")
    return list(dict.fromkeys(lines))


def _of_a_row(row: Row) -> Iterator[str]:
    """Warns of a result that is bad but does not block the verdict, and of input shapes that were not tested."""
    title = rows.metric_title(row)
    if row.is_accepted and not row.lack:
        yield f"{title} {rows.outcome_of(row)}; {rows.acceptance(row)}"
    elif row.outcome.is_bad and not (row.gates or row.is_accepted):
        yield f"{title} {row.outcome}, which does not gate"
    elif row.has_wrong_outputs and not row.gates:
        yield f"{title} may be wrong, which does not gate"
    if row.swept:
        for why in dict.fromkeys(row.swept.left_out.values()):
            labels = [label for label, reason in row.swept.left_out.items() if reason is why]
            yield f"not tested: {shapes_left_out({}, title, why, labels)}"


def _of_the_outputs(row: Row) -> Iterator[str]:
    """A line for each output that was not shown to be right, and for each limit of the comparison as a whole."""
    judged = row.outputs
    if not judged:
        return
    title = rows.title_with_shape(row)
    if rows.is_left_to_the_score(row):
        title += ", left to the score"
    for output in judged.outputs:
        if output.finding not in _SETTLED:
            yield f"{title}: {outputs.finding(output, judged)}"
    if row.swept:
        open_shapes = []
        for at_shape in row.swept.rows:
            if at_shape.shape and at_shape.outcome is Outcome.UNDECIDED:
                open_shapes.append(at_shape.shape.label)
        if open_shapes:
            yield f"{rows.metric_title(row)} undecided at {'; '.join(open_shapes)}"
    if judged.generated:
        yield f"outputs were compared on generated values of {', '.join(judged.generated)}, and not on your own"
    if all(output.from_referee is None for output in judged.outputs):
        yield "outputs were not held against ONNX Runtime, so a fault that both sides share would not show"


def _not_decided(case: JudgedCase) -> Iterator[str]:
    """Names the metrics of a case that were left undecided, and those that could not be compared."""
    undecided = [row for row in case.rows if row.outcome is Outcome.UNDECIDED and not row.is_accepted]
    if undecided:
        yield f"undecided, but not counted toward the verdict: {_titles(undecided)}"
    lacking = [row for row in case.rows if row.lack and (row.gates or row.is_accepted or row.metric is OUTPUTS)]
    if lacking:
        yield f"not compared: {_titles(lacking)}"


def _titles(results: Sequence[Row]) -> str:
    return ", ".join(dict.fromkeys(map(rows.metric_title, results)))


def _of_the_build(model: Model, case: JudgedCase, names: Names) -> Iterator[str]:
    """Warns of how the candidate was built and tested, such as with no inference or without a setting."""
    build = case.planned.candidate
    if not any(row.metric.phase is Phase.RUN for row in case.rows):
        yield "it was built and not run, so its outputs and latency are not tested"
    if case.planned.baseline.is_loaded:
        yield "it was held against an engine file, so its build time was not compared"
    if not _has_right_outputs(case):
        yield from _of_the_fp16_file(build.file(model))
    if case.left_to_chance:
        yield "nodes that pass FP16's range are not pinned, so check the outputs of every new build"
    if model.batch_assumed and build.settings.batch is None:
        yield "no batch size was given, so it is built for a batch of 1"
    about_what_ships = (Quirk.LACKS_SETTING, Quirk.CACHE_OF_ANOTHER_RELEASE, Quirk.IO_TYPES_FROM_FILE)
    notes = [note for note in case.planned.notes if note.quirk in about_what_ships and note.target == build.target]
    yield from plan_notes(notes, names)


def _of_the_fp16_file(file: ModelFile) -> Iterator[str]:
    """Says how far an FP16 file was checked, for a build whose engine's outputs were not shown to be right."""
    simulated = file.simulated
    if file.converted:
        simulated = file.converted.simulated
    if simulated:
        yield f"its FP16 file was not checked on a GPU. {of_a_simulation(simulated)}"
    elif file.converted:
        yield "its FP16 copy was not shown to agree with the model: only outputs that pass under --infer show that"


def _has_right_outputs(case: JudgedCase) -> bool:
    """Whether a case's outputs were compared, and passed or were excused in every workload."""
    compared = [row for row in case.rows if row.outputs]
    if not compared or any(row.has_wrong_outputs for row in compared):
        return False
    return all(row.outcome.is_good or row.is_excused for row in compared)
