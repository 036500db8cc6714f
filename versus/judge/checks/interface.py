"""Judges whether the candidate's engine takes and gives what the baseline's does.

That covers the names, types, ranks, fixed sizes and formats of its inputs and outputs, and their order.
"""

from dataclasses import replace

from versus.base.note import Note
from versus.base.outcome import Outcome
from versus.base.record import TextEnum
from versus.config.metrics import METRICS, Metric, Phase
from versus.judge.checks.series import Series
from versus.judge.evidence import ComparedInterface, NotHeld, PortPair
from versus.judge.row import Row
from versus.models.port import Port
from versus.plan.case import Pair
from versus.store.sample import Details, Sample


class Aspect(TextEnum):
    """A respect in which an input or output can differ between two engines."""

    NAME = "name"
    TYPE = "type"
    RANK = "rank"
    SIZES = "sizes"
    FORMAT = "format"
    INDEX = "index"


def row(metric: Metric, series: Series) -> Row:
    """Compares the inputs and outputs of the two releases' engines. Any change is a regression."""
    if series.expected and not series.expected.interface:
        return series.row_not_held(metric, NotHeld.NOT_RECORDED)
    builds = series.tries[Phase.BUILD]
    old, new = recorded_interfaces(builds.baseline.finished), recorded_interfaces(builds.candidate.finished)
    has_sizes_and_order = bool(old and new) and _has_sizes_and_order(old[0]) and _has_sizes_and_order(new[0])
    are_two_products = len(series.products) > 1
    # TensorRT and TensorRT-RTX have one client API, and ONNX Runtime has another.
    have_one_api = all(product.makes_engines for product in series.products)
    if are_two_products and not (have_one_api and has_sizes_and_order):
        return series.row_not_applicable(metric, Note("not-applicable"))
    if not (old and new):
        return series.row_without_pairs(metric, Pair(bool(old), bool(new)))

    before, after = _as_clients_see_them(old, new)
    if series.planned.loads_an_engine:
        has_orders = len(binding_orders(old)) == 1 and bool(binding_orders(new))
        before, after = _beside(before, after, has_orders), _beside(after, before, has_orders)
    ports = [*_matched(before, after, are_inputs=True), *_matched(before, after, are_inputs=False)]
    changes = [change for change in ports if _has_changed(change)]
    evidence = ComparedInterface(ports=ports, changes=changes, has_sizes_and_order=has_sizes_and_order)
    if changes:
        judged = series.row(metric, Outcome.REGRESSED, evidence, Note("interface-changed", interface=evidence))
    else:
        judged = series.row(metric, Outcome.WITHIN_MARGIN, evidence, Note("interface-unchanged", interface=evidence))
    if are_two_products:
        return replace(judged, gates=_gates_between_products(metric, series, bool(changes)))
    return judged


def recorded_interfaces(samples: list[Sample]) -> list[Details]:
    """The interface that each build recorded. If only some builds recorded dimensions and order, only those count."""
    records = [sample.details for sample in samples if sample.details.interface]
    complete_records = [record for record in records if _has_sizes_and_order(record)]
    if complete_records:
        return complete_records
    return records


def _has_sizes_and_order(record: Details) -> bool:
    return record.interface[0].index is not None


def _gates_between_products(metric: Metric, series: Series, has_changed: bool) -> bool:
    """Whether the interface counts for the verdict when TensorRT is compared with TensorRT-RTX.

    An unchanged interface must not make a GO by itself where the other gating metrics could not be compared.
    """
    gates = series.terms.rules.gates
    if metric.name not in gates:
        return False
    gates_on_running = series.terms.sampling.infer and any(METRICS[name].phase is Phase.RUN for name in gates)
    return has_changed or gates_on_running or len(gates) == 1


def _as_clients_see_them(old: list[Details], new: list[Details]) -> Pair[list[Port]]:
    """The inputs and outputs of both releases, numbered by the binding order that a client would rely on.

    That is the engines' order if both could be loaded, and otherwise the networks'. The networks' order is also used if
    the baseline's own builds differ in order, since no client can then rely on it.
    """
    old_orders, new_orders = binding_orders(old), binding_orders(new)
    if len(old_orders) != 1 or not new_orders:
        return Pair(old[0].interface, new[0].interface)
    (old_order,) = old_orders
    # One build of the candidate with another order is enough to break a client.
    new_order = old_order
    for order in new_orders:
        if order != old_order:
            new_order = order
            break
    return Pair(_numbered(old[0].interface, old_order), _numbered(new[0].interface, new_order))


def _beside(ports: list[Port], others: list[Port], has_orders: bool) -> list[Port]:
    """One side's inputs and outputs, without what a network and an engine file tell in different ways.

    A network names every format that it allows, of which an engine has one. Its order need not be its engine's.
    """
    formats = {port.name: port.format for port in others}
    comparable = []
    for port in ports:
        if formats.get(port.name) in port.format.split("+"):
            port = port.but(format=formats[port.name])
        # With one input and one output there is only one order.
        if not has_orders and len(ports) > 2:
            port = port.but(index=None)
        comparable.append(port)
    return comparable


def binding_orders(records: list[Details]) -> list[tuple[str, ...]]:
    """The distinct orders of bindings among the engines that were loaded."""
    return list(dict.fromkeys(tuple(record.binding_order) for record in records if record.binding_order))


def _numbered(ports: list[Port], order: tuple[str, ...]) -> list[Port]:
    """The inputs and outputs, each with its binding index in this order."""
    indices = {name: index for index, name in enumerate(order)}
    return [port.but(index=indices.get(port.name)) for port in ports]


def _matched(old: list[Port], new: list[Port], are_inputs: bool) -> list[PortPair]:
    """Pairs the inputs, or the outputs, of two engines by name.

    If as many names were removed as were added, the tensors are taken to have been renamed, and are paired in order.
    """
    before = {port.name: port for port in old if port.is_input == are_inputs}
    after = {port.name: port for port in new if port.is_input == are_inputs}
    removed = [name for name in before if name not in after]
    added = [name for name in after if name not in before]
    renamed = {}
    if len(removed) == len(added):
        renamed = dict(zip(removed, added, strict=True))

    pairs: list[PortPair] = []
    for name, port in before.items():
        new_name = renamed.get(name, name)
        pairs.append(Pair(port, after.get(new_name)))
    if not renamed:
        pairs += [Pair(None, after[name]) for name in added]
    return pairs


def _has_changed(change: PortPair) -> bool:
    old, new = change
    return old is None or new is None or bool(differences(old, new))


def differences(old: Port, new: Port) -> list[Aspect]:
    """The ways in which an input or output has changed.

    What only one release knows, such as a dimension left at -1, is no change.
    """
    sizes = zip(old.sizes or (), new.sizes or (), strict=False)
    has_changed = {
        Aspect.NAME: old.name != new.name,
        Aspect.TYPE: old.dtype != new.dtype,
        Aspect.RANK: _are_known_to_differ(old.rank, new.rank),
        Aspect.SIZES: old.rank == new.rank and any(_are_known_to_differ(*pair) for pair in sizes),
        Aspect.FORMAT: old.format != new.format,
        Aspect.INDEX: _are_known_to_differ(old.index, new.index),
    }
    return [aspect for aspect in Aspect if has_changed[aspect]]


def _are_known_to_differ(old: int | None, new: int | None) -> bool:
    return old is not None and new is not None and old != new
