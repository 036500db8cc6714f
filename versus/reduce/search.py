"""Searches for the smallest subgraph that shows a fault, and then measures it afresh. Both releases stay running."""

from collections import Counter
from contextlib import suppress
from pathlib import Path

from versus.base.errors import MachineError
from versus.base.events import Listener, Stop
from versus.base.record import short_hash
from versus.base.units import count
from versus.config.metrics import METRICS
from versus.explain.reduction import MOST_OF_THE_GAP
from versus.jobs.judged_run import JudgedRun, conclude
from versus.jobs.segment import bench_for, errors_noted, measure_segment, refuse_change
from versus.measure.bench import Bench
from versus.measure.recorder import Recorder
from versus.models import graph
from versus.models.model import Model, refuse_if_changed
from versus.parts.part_model import Parts, fed_part
from versus.parts.shrinking import Part, is_spread, shrink, shrink_gap
from versus.parts.trial import PartTrial, planned_for
from versus.reduce.start import folder_for
from versus.runtimes import scratch
from versus.store.folder import RunFolder
from versus.store.reduction import Reduction, SmallestPart, Try
from versus.store.sample import Node

REDUCED_FILE = "reduced.onnx"
_SAFE_SHARE = 0.6
"""The fraction of the regression that a part must show during the search.

It is far enough over half that noise seldom lets a part through which has less than half.
"""
_MOST_OPERATORS = 6
_STEPS_AROUND_A_HINT = 2


def reduce_run(
    path: str | Path, listener: Listener, *, name: str | None, out: str | None, budget_seconds: float | None
) -> JudgedRun:
    """Starts the reduction of a run's worst case, or resumes it if its folder exists already."""
    stop, folder = Stop(budget_seconds), folder_for(path, name, out, listener)
    refuse_if_changed(folder.run.models_on_disk())
    return conclude(folder, lambda: reduce_in(folder, listener, stop), discard_if_empty=False, junit=None)


def reduce_in(folder: RunFolder, listener: Listener, stop: Stop) -> None:
    """Does what is left of the reduction in this folder: the search, and then fresh rounds on the part it found."""
    slot = folder.run.slots[0]
    with (
        errors_noted(folder, slot.id),
        scratch.temporary() as room,
        bench_for(Recorder(folder, slot.id), listener, stop) as bench,
    ):
        if not _record(folder).finding or folder.run.has_private_part_inputs:
            _open(bench, folder)
        if not _record(folder).finding:
            _Search(bench, folder, room).run()
        if folder.run.slots[0].pairings:
            folder.change_model(fed_part(bench, folder.run, room))
            measure_segment(bench, Recorder(folder, slot.id))


def _record(folder: RunFolder) -> Reduction:
    assert folder.run.reduction
    return folder.run.reduction


def _open(bench: Bench, folder: RunFolder) -> None:
    """Starts both releases and checks that they are unchanged and work. Starts ONNX Runtime too, if engines are run."""
    slot = folder.run.slots[0]
    for target in folder.run.targets:
        refuse_change(slot, target.id, bench.open(target))
        bench.canary(target.id, Recorder(folder, slot.id), may_reject_gpu=False)
    if bench.host.infer:
        with suppress(MachineError):
            bench.open_referee()


class _Search:
    """The search for the smallest faulty subgraph. Every try is stored, so that an interrupted search can resume."""

    def __init__(self, bench: Bench, folder: RunFolder, room: Path) -> None:
        self._bench, self._folder, record = bench, folder, _record(folder)
        self._fault = record.fault
        # What follows from the user's own inputs stays out of the run folder.
        self._inputs = folder.path / "inputs"
        if record.source.input_files:
            self._inputs = room / "inputs"
        self._parts = Parts(bench, record.source, folder.run.spec.terms.sampling, room, record.fault.sample)
        self._nodes = [Node(graph.name_of(node), node.op_type) for node in self._parts.cutter.nodes]
        self._names = {node.name for node in self._nodes}
        for tensor_names in self._parts.cutter.reads:
            self._names.update(tensor_names)

    def run(self) -> None:
        """Searches, then writes the smallest part as `reduced.onnx` and plans its measurement in the run folder."""
        suspects = [self._positions(names) for names in self._fault.suspects]
        whole = tuple(sorted(set(self._parts.cutter.searchable()).union(*suspects)))
        if not whole or not self._tried(whole).shows:
            self._folder.change(reduction=_record(self._folder).but(finding=SmallestPart(nodes=[])))
            return
        hints = []
        for suspect in suspects:
            hints += [suspect, *self._around(suspect, whole)]
        by_operator = self._by_operator(whole)
        if self._fault.gap is None:
            part = shrink(whole, hints, self._part_shows)
        else:
            part = shrink_gap(whole, hints, self._part_shows, list(by_operator.values()))
        spread = self._fault.gap is not None and is_spread(part, whole)
        operators = {}
        if spread:
            operators = self._shares(by_operator, whole)
        model, cut = self._parts.make(
            part, f"{_record(self._folder).source.name} (reduced)", self._folder.path / REDUCED_FILE, self._inputs
        )
        nodes = [self._nodes[position] for position in cut.positions if self._nodes[position].operator != "Constant"]
        record = _record(self._folder).but(finding=SmallestPart(nodes=nodes, is_spread=spread, operators=operators))
        run = planned_for(self._folder.run, model)
        self._folder.change(reduction=record, spec=run.spec, models=run.models, slots=run.slots)

    def _positions(self, names: list[str]) -> Part:
        return tuple(position for position, node in enumerate(self._nodes) if node.name in set(names))

    def _around(self, hint: Part, whole: Part) -> list[Part]:
        """Widens a single suspected node to its neighbours, since a node often fails only when fused with them."""
        if len(hint) != 1:
            return []
        return [tuple(sorted(self._parts.cutter.near(hint[0], _STEPS_AROUND_A_HINT) & set(whole)))]

    def _by_operator(self, whole: Part) -> dict[str, Part]:
        """The nodes of each of the model's most common operators."""
        common = Counter(self._nodes[position].operator for position in whole).most_common(_MOST_OPERATORS)
        parts = {}
        for operator, _ in common:
            parts[operator] = tuple(position for position in whole if self._nodes[position].operator == operator)
        return parts

    def _shares(self, parts: dict[str, Part], whole: Part) -> dict[str, float]:
        """The fraction of the whole model's regression that each operator's nodes show alone, the largest first."""
        shares = {name: (self._tried(part).gap or 0) / (self._tried(whole).gap or 1) for name, part in parts.items()}
        return dict(sorted(shares.items(), key=lambda item: -item[1]))

    def _part_shows(self, part: Part) -> bool:
        return self._tried(part).shows

    def _tried(self, part: Part) -> Try:
        """The result of testing a part. A part that has not been tried yet is built now, and its result is stored."""
        record, key = _record(self._folder), short_hash(part)
        for earlier in record.tries:
            if earlier.part == key:
                return earlier
        number = len(record.tries) + 1
        self._bench.show("Reducing", 0, None, f"try {number}: {count(len(part), 'node')}")
        with scratch.temporary() as room:
            model, _ = self._parts.make(part, f"part-{number}", room / "part.onnx", room / "inputs")
            shows, gap = self._shows(model, room, record)
            self._bench.unstage(model.name)
        result = Try(part=key, nodes=len(part), shows=shows, gap=gap)
        self._folder.change(reduction=record.but(tries=[*record.tries, result]))
        self._bench.listener.finish("Reducing")
        answer = "does not show it"
        if shows:
            answer = "shows it"
        if gap is not None:
            answer += f" (a gap of {METRICS[self._fault.metric].show(gap)})"
        self._bench.listener.say(f"Try {number}, {count(len(part), 'node')}: {answer}")
        return result

    def _shows(self, model: Model, room: Path, record: Reduction) -> tuple[bool, float | None]:
        """Tests a part, and returns whether it shows the fault and, for a time or a size, by how much it is worse."""
        trial, fault = PartTrial(self._bench, self._folder.run, model, room), self._fault
        if not trial.can_be_built:
            return False, None
        if fault.failure:
            return trial.fails_alike(fault, self._names), None
        if fault.gap is None:
            return trial.is_wrong(), None
        # The first try is the whole model. Parts are compared with that, and not with the original run, since the
        # machine may be quicker or slower than it was.
        if record.tries:
            threshold = _SAFE_SHARE * (record.tries[0].gap or 0)
            least_pairs = 2
        else:
            threshold = MOST_OF_THE_GAP * fault.gap
            least_pairs = 5
        gap = trial.gap(fault, threshold, least_pairs)
        return gap > max(threshold, 0), gap
