"""Finds FP16 builds whose outputs may be right by chance.

Under the FP16 flag, a builder times each layer in FP16 and in FP32, and takes the quicker. Where the two nearly tie and
the layer's values pass what FP16 holds, one input gives right and wrong engines.
"""

from collections.abc import Sequence

from versus.judge.row import Row
from versus.models.overflow import Overflow
from versus.plan.case import Build
from versus.store.sample import Sample
from versus.worker.pins import pinned_to_fp32

BUILDS_AGAINST_CHANCE = 8
"""The number of builds taken of such a case. A fault in one build of three is then missed 4% of the time."""


def independent_builds(samples: Sequence[Sample]) -> int:
    """How many times the builder chose its tactics. Builds from one timing cache all repeat one choice.

    All runs of an engine file are one build.
    """
    if any(sample.details.is_loaded for sample in samples):
        return 1
    return sum(not sample.details.repeats_cache for sample in samples)


def passes_as_the_builder_chose(candidate: Build, rows: Sequence[Row]) -> bool:
    """Whether ONNX Runtime confirms the outputs of engines whose builder was free to choose FP16 or FP32.

    Only outputs that count for the verdict are considered.
    """
    if candidate.is_loaded:
        # The engine that was run is the one that ships, and there is no next build to go wrong.
        return False
    has_referee = False
    for row in rows:
        if not (row.outputs and row.gates):
            continue
        if row.has_wrong_outputs or not (row.outcome.is_good or row.is_excused):
            return False
        if any(output.from_referee is not None for output in row.outputs.outputs):
            has_referee = True
    return has_referee and candidate.settings.builder_flags().get("FP16", False)


def left_to_chance(overflow: Overflow | None, candidate: Build, rows: Sequence[Row]) -> Overflow | None:
    """Returns the model's FP16 overflow if the outputs pass although its nodes are not all pinned to FP32."""
    if not overflow or not passes_as_the_builder_chose(candidate, rows):
        return None
    needed = overflow.pinned.layers
    if pinned_to_fp32(needed, candidate.settings.layer_precision) == needed:
        return None
    return overflow
