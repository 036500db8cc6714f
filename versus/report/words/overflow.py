"""The sentence on whether wrong outputs are caused by FP16's narrow range or by its low precision."""

from versus.base.units import count, listing
from versus.explain.analysis import Explained
from versus.models.copy_records import Reason
from versus.models.overflow import LARGEST_HALF, Overflow
from versus.report.words.copies import REASONS
from versus.report.words.sentence import Sentence
from versus.store.run import Run
from versus.worker.pins import pinned_to_fp32

_MOST_NAMED = 3
_CODES = {Reason.UNDERFLOW: "fp16-underflow", Reason.LOST_DIGITS: "fp16-lost-digits"}


def _kept_in_fp32(explained: Explained, run: Run, names: list[str]) -> set[str]:
    """The nodes that the candidate's build keeps in FP32: by its converted file, or by its pins among `names`."""
    build = explained.case.planned.candidate
    converted = build.file(run.model(build.model)).converted
    if converted:
        return set(converted.in_fp32)
    return set(pinned_to_fp32(names, build.settings.layer_precision))


def is_caused_by_overflow(explained: Explained, run: Run) -> bool:
    """Whether some node's values exceed FP16's range, and the candidate does not keep all such nodes in FP32."""
    scan = explained.overflow
    if not scan or not scan.nodes:
        return False
    return not _kept_in_fp32(explained, run, scan.pinned.layers).issuperset(scan.pinned.layers)


def _inputs_of(scan: Overflow) -> str:
    if scan.generated:
        return "generated inputs"
    return "your inputs"


def _other_cause(explained: Explained, run: Run, scan: Overflow) -> Sentence | None:
    """Names nodes in which a simulation found underflow or lost digits, unless the candidate keeps them in FP32."""
    for reason, code in _CODES.items():
        names = scan.reasons.get(reason, [])
        if not _kept_in_fp32(explained, run, names).issuperset(names):
            text = (
                f"With FP16 rounding simulated on {_inputs_of(scan)}, {count(len(names), 'node')} should stay in FP32, "
                f"because {REASONS[reason]}: {listing(names, _MOST_NAMED)}."
            )
            brief = f"{count(len(names), 'node')} should stay in FP32, because {REASONS[reason]}."
            return Sentence(code, text, "Why", brief=brief)
    return None


def overflow(explained: Explained, run: Run) -> Sentence | None:
    """Says whether FP16 overflow explains a case's wrong outputs, and in which nodes. None if nobody looked."""
    scan = explained.overflow
    if not scan:
        return None
    where = f"In FP32, on {_inputs_of(scan)}"
    if not is_caused_by_overflow(explained, run):
        if other_cause := _other_cause(explained, run, scan):
            return other_cause
        text = f"{where}, no tensor passes {LARGEST_HALF:,}, the most that FP16 holds"
        if scan.nodes:
            text += ", outside the nodes that are kept in FP32"
        if scan.unseen:
            return Sentence("no-fp16-overflow", f"{text}; {count(scan.unseen, 'node')} could not be looked at.", "Why")
        return Sentence("no-fp16-overflow", f"{text}, so overflow between nodes is not the cause.", "Why")
    nodes = sorted(scan.nodes, key=lambda node: -node.peak)
    named = listing([f"{node.name} ({node.operator})" for node in nodes], _MOST_NAMED)
    peak = "far more"
    if nodes[0].peak < 1e12:
        peak = f"about {nodes[0].peak:,.0f}"
    brief = f"The values of {count(len(nodes), 'node')} overflow FP16."
    text = f"{brief} {where}, they reach {peak}, and FP16 holds at most {LARGEST_HALF:,}. They are in {named}."
    return Sentence("fp16-overflow", text, "Why", brief=brief)
