"""The rules that turn measurements into a verdict, and that say when enough have been taken."""

from versus.base.record import Record, TextEnum
from versus.config.metrics import METRICS, Check, Metric, Phase
from versus.config.option_row import Affects, Values
from versus.config.options import INFERENCE, select_options
from versus.config.output_rules import OutputRule

DEFAULT_ROUND_LIMIT = 20
HIGHEST_ROUND_LIMIT = 1000
FEWEST_ROUNDS = 3
"""The number of rounds after which a case can first be decided by its own samples alone."""
_OF_THE_VERDICT = {option.name for option in select_options(Affects.VERDICT)}
_OF_INFERENCE = {option.name for option in select_options(INFERENCE)}


class Method(TextEnum):
    """The statistical method for comparing versions. A run folder keeps the method that it was measured under."""

    PAIRED = "paired"
    """Each case estimates its noise only from its own pairs of baseline and candidate measurements."""
    POOLED = "pooled"
    """Each case also learns its noise from the other cases on the same GPU, so two pairs may decide it."""


class Rules(Record):
    """The margins, tolerances and limits on rounds by which one model is judged."""

    margins: dict[str, float]
    """How much worse each metric may get, as a fraction, by metric name. Old run folders lack newer metrics."""
    gates: list[str]
    """The names of the metrics that decide the verdict."""
    strict: bool = False
    """Whether a model that fails on both the baseline and the candidate prevents a GO."""
    tolerance: float | None = None
    """How far the two versions' outputs may differ. None chooses a tolerance by the precision."""
    outputs: list[OutputRule] = []
    method: Method = Method.PAIRED
    round_limit: int = DEFAULT_ROUND_LIMIT
    """The most rounds that a case gets. A round measures the baseline and the candidate once each."""
    all_rounds: bool = False
    """Whether a case is measured for all `round_limit` rounds, even after its result is clear."""
    settle_alternatives: bool = False
    """Whether cases that do not affect the verdict also get rounds until their result is clear.

    This is turned on when a finished run is resumed.
    """

    @classmethod
    def default(cls) -> "Rules":
        """The default rules for a new run. `gating_metrics` later drops the gates on metrics that are not measured."""
        margins = {}
        for name, metric in METRICS.items():
            if metric.check is Check.RATIO and not metric.follows:
                margins[name] = metric.margin
        gates = [metric.name for metric in METRICS.values() if metric.gates]
        return cls(method=Method.POOLED, margins=margins, gates=gates)

    def margin(self, metric: Metric) -> float:
        """How much worse the metric may get under these rules, as a fraction of the baseline's value."""
        return self.margins.get(metric.name, self._default_margin(metric))

    def _default_margin(self, metric: Metric) -> float:
        if metric.follows:
            return self.margin(metric.follows)
        return metric.margin

    def own_margins(self) -> dict[Metric, float]:
        """The margins that differ from what each metric would get by default or inherit from a related metric."""
        margins = {}
        for metric in METRICS.values():
            if self.margin(metric) != self._default_margin(metric):
                margins[metric] = self.margin(metric)
        return margins

    @property
    def has_own_round_limit(self) -> bool:
        return self.round_limit != DEFAULT_ROUND_LIMIT

    def inference_part(self) -> Values:
        """The values of the fields that matter only with --infer, by field name. `gates` is not included."""
        return {name: value for name, value in self if name in _OF_INFERENCE}

    def deciding_part(self) -> Values:
        """The values of the fields that decide the verdict, without those that only set the number of rounds."""
        deciding = {name: value for name, value in self if name in _OF_THE_VERDICT}
        deciding["margins"] = [self.margin(metric) for metric in METRICS.values()]
        deciding["gates"] = sorted(self.gates)
        return deciding


class RuleChanges(Record):
    """The changes to `Rules` that the user's options ask for. A field that is None leaves its rule as it is."""

    margins: dict[str, float] = {}
    gates: list[str] | None = None
    strict: bool | None = None
    tolerance: float | None = None
    outputs: list[OutputRule] | None = None
    round_limit: int | None = None
    all_rounds: bool | None = None
    settle_alternatives: bool | None = None

    @property
    def needs_inference(self) -> bool:
        """Whether any of the changes concerns something that is measured only with --infer."""
        if any(name in _OF_INFERENCE and value not in (None, []) for name, value in self):
            return True
        return any(METRICS[name].phase is Phase.RUN for name in self.gates or ())

    def applied_to(self, rules: Rules) -> Rules:
        """A copy of the rules with these changes. Margins and output rules are merged one by one."""
        changes = {name: value for name, value in self if value is not None}
        changes["margins"] = rules.margins | self.margins

        # Of two patterns that match an output the later wins, so a rule that is given again moves to the end.
        new_outputs = {rule.pattern: rule for rule in self.outputs or ()}
        kept_outputs = {rule.pattern: rule for rule in rules.outputs if rule.pattern not in new_outputs}
        changes["outputs"] = [*kept_outputs.values(), *new_outputs.values()]
        return rules.but(**changes)
