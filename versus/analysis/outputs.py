"""Judges the outputs of one case, from the distances that were recorded."""

from statistics import median

from versus.analysis.comparison import Comparison
from versus.models.model import Model
from versus.plan.planner import Pairing
from versus.plan.rules import OUTPUTS
from versus.store.records import REFERENCE, Sample
from versus.units import show_share

TOLERANCES = {"fp32": 0.01, "fp16": 0.05, "bf16": 0.1, "int8": 0.2, "fp8": 0.2}
"""Of the largest magnitude in an output. FP32's leaves room for TF32."""
_TIMES_OWN_SPREAD = 3
_MEANINGLESS = 0.5
"""An allowance this wide would let a broken engine pass."""


def _distances(samples: list[Sample], other: str, kind: str = "error") -> list[float]:
    return [found[kind] for sample in samples if (found := sample.details["outputs"]["against"].get(other))]


def _about(share: float) -> str:
    return show_share(float(f"{share:.2g}"))


def default_tolerance(pairing: Pairing, model: Model) -> float:
    files = (build.file(model) for build in (pairing.baseline, pairing.candidate))
    precisions = ["fp32", *pairing.settings.reduced_precisions(), *(name for file in files for name in file.precisions)]
    return max(TOLERANCES[name] for name in precisions)


def judge_outputs(
    pairing: Pairing, baseline: list[Sample], candidate: list[Sample], tolerance: float, own_inputs: bool, gates: bool
) -> Comparison | None:
    old, new = ([sample for sample in side if "outputs" in sample.details] for side in (baseline, candidate))
    errors = _distances(new, pairing.baseline.id)
    if not old or not errors:
        return None
    allowed = max([tolerance, *(_TIMES_OWN_SPREAD * error for error in _distances(old, "self"))])
    old_off, new_off = _distances(old, REFERENCE), _distances(new, REFERENCE)
    refereed = bool(old_off and new_off)
    summary = f"off the baseline by {_about(max(errors))} ({_about(allowed)} allowed)"
    if refereed:
        summary += f"; off ONNX Runtime by {_about(max(new_off))}, the baseline by {_about(max(old_off))}"

    def result(outcome: str, note: str) -> Comparison:
        before, after = (median(old_off), median(new_off)) if refereed else (None, None)
        return Comparison(
            OUTPUTS.name, outcome, gates, allowed, before, after, pairs=len(errors), note=note, decisive=gates
        )

    broken = [[sample.details["outputs"]["non_finite"] for sample in side] for side in (old, new)]
    if max(broken[1]) > max(broken[0]):
        builds = sum(count > max(broken[0]) for count in broken[1])
        return result("regressed", f"{max(broken[1]):,} values are NaN or infinite, in {builds} of {len(new)} builds")
    if max(broken[1]):
        return result(
            "undecided", "both sides give NaN or infinite values on these inputs: give real ones with --inputs"
        )
    if refereed and max(new_off) <= allowed and (max(broken[0]) or min(old_off) > allowed):
        return result("fixed", summary)

    def where(kind: str) -> str:
        found = (sample.details["outputs"]["against"].get(pairing.baseline.id, {}) for sample in new)
        return str(max(found, key=lambda each: each.get(kind, 0)).get(f"{kind}_in"))

    # Two engines may each be within the tolerance of the truth, on opposite sides of it.
    if max(errors) > allowed and not (refereed and max(new_off) <= max(allowed, min(old_off))):
        wrong = f"{where('error')} is {summary}, in {sum(error > allowed for error in errors)} of {len(errors)} builds"
        # It takes two builds of the baseline to know how much builds differ anyway.
        return result("regressed" if len(old) > 1 else "undecided", wrong)
    flips = max(_distances(new, pairing.baseline.id, "discrete"))
    if flips > max([tolerance, *(_TIMES_OWN_SPREAD * share for share in _distances(old, "self", "discrete"))]):
        note = f"{where('discrete')} differs in its size, or in {_about(flips)} of its values"
        if own_inputs and len(old) > 1:
            return result("regressed", note)
        return result("undecided", f"{note}; random inputs make near ties, so give real ones with --inputs")
    for kind, gap in (("error", max(errors)), ("discrete", flips)):
        spread = max(_distances(old, "self", kind), default=0)
        if gap > tolerance and _TIMES_OWN_SPREAD * spread >= _MEANINGLESS:
            note = f"even two builds of the baseline differ by {_about(spread)}, as they do if the model is random"
            return result("undecided", note)
    if refereed and min(old_off) > allowed:
        summary += ": the two agree, but neither agrees with ONNX Runtime"
    return result("within-margin", summary)
