"""The results of judging a model's outputs, in the form that reports read."""

from versus.base.record import Record, TextEnum
from versus.config.output_rules import Measure
from versus.outputs.records import Content, Gap
from versus.outputs.rounding import TIMES_YARDSTICK


class Finding(TextEnum):
    """The reason for the outcome of one output."""

    AGREES = "outputs-compared"
    VOUCHED_FOR = "agrees-with-referee"
    """The candidate's output differs from the baseline's, but is within the tolerance of ONNX Runtime's."""
    BOTH_WRONG = "both-sides-wrong"
    """Both releases differ alike from ONNX Runtime.

    The output passes, unless it is constant or is wrong in only some builds.
    """
    IGNORED = "output-ignored"
    DIFFERS = "output-differs"
    NEAR_TIES = "may-be-near-ties"
    NOISY = "baseline-is-as-noisy"
    TAIL = "may-be-rounding"
    """The worst value may be rounding. Only run folders of format 2 give this finding."""
    MISSING = "output-missing"
    OTHER_SHAPE = "output-shape-differs"
    BROKEN = "new-non-finite"
    RANDOM = "random-outputs"
    UNTESTED = "output-not-tested"
    GUESSED = "input-was-guessed"
    NO_ROWS = "rows-not-worked-out"
    NO_COUNTERPART = "no-counterpart"


class OutputReport(Record):
    """The comparison of one output. Its errors use the output's measure, in the worst build and sample."""

    name: str
    finding: Finding
    measure: Measure
    content: Content
    gap: Gap = Gap()
    """The candidate's difference from the baseline.

    It is the difference from ONNX Runtime if the baseline has no outputs, or has `wrong_baseline_builds`.
    """
    error: float = 0
    """The candidate's error. If `is_excused`, the part that the baseline's own errors explain is left out."""
    is_excused: bool = False
    allowed: float = 0
    has_own_limit: bool = False
    builds_off: int = 0
    wrong_baseline_builds: int = 0
    """How many baseline builds were wrong while others were right. The wrong ones count in no other figure."""
    from_referee: float | None = None
    baseline_from_referee: float | None = None
    gap_from_referee: Gap = Gap()
    """The candidate's difference from ONNX Runtime."""
    only_order_differs_from_referee: bool = False

    @property
    def is_put_down_to_flips(self) -> bool:
        """Whether `error` was reduced because a few wrong values are taken for near ties that rounding flipped."""
        is_by_elements = self.measure in (Measure.ELEMENTS, Measure.ROWS) and not self.is_excused
        return is_by_elements and self.gap.flips is not None and self.error < (self.gap.weighed or 0)

    @property
    def is_baseline_right(self) -> bool:
        """Whether the baseline is so close to ONNX Runtime that variation between its builds cannot explain `error`."""
        off = self.baseline_from_referee
        return off is not None and off <= self.allowed and 2 * off * TIMES_YARDSTICK < self.error


class OutputsJudged(Record):
    """The comparisons of all the outputs of one model, and the inputs and builds that they rest on."""

    outputs: list[OutputReport]
    """A report for each output. The worst output, which decides the outcome, comes first."""
    samples: int
    builds: int
    baseline_builds: int
    generated: list[str]
    guessed: list[str]
    real: list[str]
    against_referee: bool = False
    """Whether ONNX Runtime stands in for a baseline that has no outputs."""
    is_verification: bool = False
    """Whether there is no baseline at all. An output's `baseline_from_referee` is then that of the judged engines."""
