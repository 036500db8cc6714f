"""The keys of a manifest that `versus verify` holds a new engine against: what the judged engines were like."""

from typing import Any

from versus.config.metrics import Check
from versus.judge.case import JudgedCase
from versus.judge.checks.interface import binding_orders, recorded_interfaces
from versus.judge.paired_samples import typical, values_of
from versus.judge.row import Row


def of_the_engines(case: JudgedCase) -> dict[str, Any]:
    """The interface of the candidate's engines on one machine, and how far their outputs were from the referee's."""
    records = recorded_interfaces(case.samples.candidate)
    interface = []
    if records:
        interface = [port.model_dump(mode="json") for port in records[0].interface]
    orders = binding_orders(records)
    binding_order: list[str] = []
    if len(orders) == 1:
        binding_order = list(orders[0])
    return {"interface": interface, "binding_order": binding_order, "output_errors": _output_errors(case)}


def _output_errors(case: JudgedCase) -> dict[str, float]:
    """Each output's largest error against the referee, over all builds, workloads and shapes."""
    errors: dict[str, float] = {}
    for row in case.rows:
        for _, compared in row.outputs_at_every_shape():
            if not compared.judged:
                continue
            for output in compared.judged.outputs:
                if output.from_referee is not None:
                    errors[output.name] = max(output.from_referee, errors.get(output.name, 0))
    return errors


def of_a_row(row: Row) -> dict[str, float | None]:
    """The candidate's typical and worst value of a row's metric, or None for both if it is not a number."""
    values = []
    if row.metric.check in (Check.RATIO, Check.SCORE):
        values = values_of(row.samples.candidate, row.metric)
    if not values:
        return {"typical": None, "worst": None}
    worst = max(values)
    if row.metric.higher_is_better:
        worst = min(values)
    return {"typical": typical(values), "worst": worst}
