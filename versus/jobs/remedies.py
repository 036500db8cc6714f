"""`--try-remedies`: adds the usual remedies for what regressed to a slot's plan."""

from collections.abc import Sequence

from versus.analysis.comparison import JudgedCase
from versus.measure.recorder import Recorder
from versus.plan.remedies import remedies
from versus.plan.side import Side
from versus.spec.metrics import STATUS


def add_remedies(recorder: Recorder, worse: Sequence[JudgedCase]) -> None:
    run, slot = recorder.folder.run, recorder.slot
    pairings = {pairing.id: pairing for pairing in slot.pairings}
    for case in worse:
        metrics, target = case.bad_metrics() - {STATUS}, case.candidate_id
        if not metrics:
            continue
        candidate = Side.of(run.target(target), slot.environments[target].capabilities, case.pairing.asked.candidate)
        for pairing in remedies(case.pairing, run.model(case.pairing.model), candidate, metrics):
            known = pairings.get(pairing.id)
            if known and known.alternative_to != case.pairing.id:
                # The remedy is a case of its own already. That case stays, and the two share their builds.
                pairing = pairing.but(id=f"{pairing.id}-{case.pairing.id}")
            if not (known and known.remedy and known.id == pairing.id):
                pairings[pairing.id] = pairing
    recorder.folder.change_slot(slot.id, pairings=list(pairings.values()))
