"""The rule on the gaps between two sides' outputs. Each output is judged on its own, its shape before its values."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from versus.base.outcome import Outcome
from versus.config.output_rules import Measure, OutputRule, rule_for
from versus.models.model import Model, Output
from versus.outputs.findings import Finding, OutputReport, OutputsJudged
from versus.outputs.records import Content, Gap, OutputCheck
from versus.outputs.rounding import MOST_ROUNDING, TIMES_YARDSTICK

_LONGEST_TAIL = 25
_FAR_OFF = 1e9


def error_of(gap: Gap, measure: Measure) -> float:
    if gap.is_missing or gap.shape or gap.broken:
        return _FAR_OFF
    if measure is Measure.ROWS and gap.rows is not None:
        return min(gap.error, gap.rows)
    return {Measure.COSINE: 1 - gap.cosine, Measure.TOP1: gap.top1}.get(measure, gap.error)


def _is_a_tail_of_format_2(gap: Gap, allowed: float) -> bool:
    """Whether a gap without ranks was left undecided when it was stored, since its worst value may be rounding."""
    spread = gap.background / gap.typical if gap.typical else _LONGEST_TAIL
    return gap.background <= allowed and gap.error <= gap.background * min(_LONGEST_TAIL, 2 * spread)


def tolerance_of(rule: OutputRule, tolerance: float) -> float:
    match rule.measure:
        case Measure.COSINE:
            return max(1e-4, tolerance**2) if rule.limit is None else 1 - rule.limit
        case Measure.TOP1:
            return 0 if rule.limit is None else 1 - rule.limit
        case _:
            return tolerance if rule.limit is None else rule.limit


def is_baseline_right(report: OutputReport) -> bool:
    """Whether the baseline is so near the referee that its builds cannot differ by anything like the gap."""
    off = report.baseline_from_referee
    return off is not None and off <= report.allowed and 2 * off * TIMES_YARDSTICK < report.error


@dataclass(frozen=True, kw_only=True)
class OutputEvidence:
    """Each list has one gap for each build."""

    name: str
    rule: OutputRule
    tolerance: float
    content: Content
    """Of the side that the candidate is held against."""
    apart: list[Gap]
    own_spread: list[Gap]
    baseline_off: list[Gap]
    candidate_off: list[Gap]
    is_random: bool
    is_selected: bool
    inputs_are_real: bool
    has_guessed_inputs: bool
    knows_own_spread: bool
    """Whether the baseline was built twice, which shows how much builds differ anyway."""

    def _errors(self, gaps: list[Gap]) -> list[float]:
        return list(map(self._error, gaps))

    def _error(self, gap: Gap) -> float:
        """A limit that the user gave holds for every value. Otherwise rare errors are discounted."""
        is_weighed = self.rule.limit is None and gap.weighed is not None
        return error_of(gap.but(error=gap.weighed) if is_weighed else gap, self.rule.measure)

    def _excess(self, gap: Gap) -> float | None:
        """How much further from the referee a build is than the baseline. None where that excuses nothing."""
        is_asked = self.rule.measure is Measure.ELEMENTS and self.rule.limit is None
        if is_asked and gap.ranked and gap.ranked.baseline_bulk <= self.tolerance and not gap.broken:
            return gap.ranked.excess
        return None

    def _unexcused(self, gap: Gap) -> float:
        error, excess = self._error(gap), self._excess(gap)
        return error if excess is None else min(error, excess)

    def _spread(self) -> float:
        """How much the baseline's builds differ among themselves."""
        return max(map(self._unexcused, self.own_spread), default=0)

    def _yardsticks(self) -> list[float]:
        return [*map(self._unexcused, self.own_spread), *self._errors(self.baseline_off)]

    def _grown(self, tolerance: float, yardsticks: list[float]) -> float:
        """The tolerance, grown with the baseline's own rounding to at most three times itself."""
        roundings = [error for error in yardsticks if error <= MOST_ROUNDING and self.rule.limit is None]
        return max(tolerance, TIMES_YARDSTICK * min(tolerance, max(roundings, default=0)))

    def judged(self) -> tuple[Outcome, OutputReport]:
        """A builder picks kernels by timing them, so one release can give right and wrong engines of one model.

        A team ships a right one. Whichever was built first, the candidate is then held against the referee, and the
        baseline's wrong builds excuse only a candidate that has right builds too.
        """
        tolerance = tolerance_of(self.rule, self.tolerance)
        right = [gap for gap in self.baseline_off if self._error(gap) <= tolerance]
        wrong = [gap for gap in self.baseline_off if self._error(gap) > max(tolerance, MOST_ROUNDING)]
        if not wrong or self.is_selected:
            return self._judged()
        if not right:
            return replace(self, apart=self._apart_unless_right(tolerance))._judged()
        of_right = replace(self, content=Content.VARIED, apart=self.candidate_off, own_spread=[], baseline_off=right)
        outcome, report = of_right._judged()
        report = report.but(wrong_baseline_builds=len(wrong))
        if outcome.is_bad and report.builds_off < len(self.candidate_off):
            return Outcome.NOT_MEASURED, report.but(finding=Finding.BOTH_WRONG)
        return outcome, report

    def _apart_unless_right(self, tolerance: float) -> list[Gap]:
        """Where only some of the candidate's builds are right, these are not blamed for leaving a wrong baseline."""
        if len(self.apart) != len(self.candidate_off):
            return self.apart
        builds = zip(self.apart, self.candidate_off, strict=True)
        return [apart for apart, off in builds if self._error(off) > tolerance] or self.apart

    def _judged(self) -> tuple[Outcome, OutputReport]:
        tolerance, measure = tolerance_of(self.rule, self.tolerance), self.rule.measure
        old_off, new_off = self._errors(self.baseline_off), self._errors(self.candidate_off)
        gap, rounding = max(self.apart, key=self._unexcused, default=Gap()), self._grown(tolerance, self._yardsticks())
        # The ranks have allowed for the baseline's distance from the referee already.
        is_ranked = any(self._excess(each) is not None for each in self.apart)
        allowed = self._grown(tolerance, [self._spread()]) if is_ranked else rounding
        is_off = self._unexcused(gap) > allowed
        report = OutputReport(
            name=self.name,
            finding=Finding.AGREES,
            measure=measure,
            content=self.content,
            gap=gap,
            error=self._error(gap) if is_off else self._unexcused(gap),
            is_excused=not is_off and self._unexcused(gap) < self._error(gap),
            allowed=allowed,
            has_own_limit=self.rule.limit is not None,
            builds_off=sum(self._unexcused(each) > allowed for each in self.apart),
            from_referee=max(new_off, default=None),
            baseline_from_referee=max(old_off, default=None),
            gap_from_referee=max(self.candidate_off, key=self._error, default=Gap()),
            only_order_differs_from_referee=max(new_off, default=0) > allowed
            and all(error_of(each, Measure.ROWS) <= allowed for each in self.candidate_off),
        )
        outcome, finding = self._finding(report, tolerance)
        are_both_off = min(max(old_off, default=0), max(new_off, default=0)) > rounding
        if finding is Finding.AGREES and are_both_off and not report.only_order_differs_from_referee:
            finding = Finding.BOTH_WRONG
        return outcome, report.but(finding=finding)

    def _finding(self, report: OutputReport, tolerance: float) -> tuple[Outcome, Finding]:
        if self.rule.measure is Measure.IGNORE:
            return Outcome.NOT_APPLICABLE, Finding.IGNORED
        if self.is_random:
            return Outcome.UNDECIDED, Finding.RANDOM
        is_vouched_for = report.from_referee is not None and report.from_referee <= tolerance
        if report.builds_off and not is_vouched_for:
            return self._difference(report)
        differs = max(self._errors(self.apart), default=0) > report.allowed
        was_wrong = min(self._errors(self.baseline_off), default=0) > self._grown(tolerance, self._yardsticks())
        if differs and is_vouched_for and was_wrong:
            return Outcome.FIXED, Finding.VOUCHED_FOR
        # A first build that gives one value throughout, where the referee does not, has lost its outputs.
        is_blank = (
            self.content is Content.CONSTANT and max(self._errors(self.baseline_off[:1]), default=0) > MOST_ROUNDING
        )
        if is_blank and is_vouched_for:
            return Outcome.WITHIN_MARGIN, Finding.VOUCHED_FOR
        if is_blank:
            return Outcome.NOT_MEASURED, Finding.BOTH_WRONG
        if self.content is not Content.VARIED:
            return Outcome.UNDECIDED if self.content is Content.NOT_NUMBERS else Outcome.NOT_MEASURED, Finding.UNTESTED
        if not self.apart:
            return Outcome.NOT_MEASURED, Finding.NO_COUNTERPART
        if self.has_guessed_inputs:
            return Outcome.NOT_MEASURED, Finding.GUESSED
        return Outcome.WITHIN_MARGIN, Finding.VOUCHED_FOR if report.builds_off else Finding.AGREES

    def _difference(self, report: OutputReport) -> tuple[Outcome, Finding]:
        is_confirmed = self.knows_own_spread or (report.builds_off > 1 and is_baseline_right(report))
        gap, worse = report.gap, Outcome.REGRESSED if is_confirmed else Outcome.UNDECIDED
        if gap.is_missing:
            return Outcome.REGRESSED, Finding.MISSING
        if gap.shape and not gap.shape.follows_data:
            return Outcome.REGRESSED, Finding.OTHER_SHAPE
        if gap.broken:
            return Outcome.REGRESSED, Finding.BROKEN
        if self._spread() * TIMES_YARDSTICK >= self._unexcused(gap):
            return Outcome.UNDECIDED, Finding.NOISY
        if gap.shape:
            is_slight = gap.shape.is_slight
            return worse if self.inputs_are_real and not is_slight else Outcome.UNDECIDED, Finding.OTHER_SHAPE
        if self.rule.measure is Measure.ROWS and gap.rows is None:
            return Outcome.UNDECIDED, Finding.NO_ROWS
        is_a_choice = self.is_selected or gap.are_labels or self.rule.measure is Measure.TOP1
        only_order_differs = gap.rows is not None and gap.rows <= report.allowed
        if is_a_choice and (only_order_differs or not self.inputs_are_real):
            return Outcome.UNDECIDED, Finding.NEAR_TIES
        if self.rule.measure is Measure.ELEMENTS and _is_a_tail_of_format_2(gap, report.allowed):
            return Outcome.UNDECIDED, Finding.TAIL
        old_off, new_off = report.baseline_from_referee, report.from_referee
        is_as_noisy = old_off is not None and new_off is not None and new_off / 2 <= old_off <= MOST_ROUNDING
        if is_as_noisy and self._excess(gap) is None:
            return Outcome.UNDECIDED, Finding.NOISY
        return worse, Finding.DIFFERS


def judge_outputs(
    old: list[OutputCheck],
    new: list[OutputCheck],
    baseline: str,
    model: Model,
    rules: Sequence[OutputRule],
    tolerance: float,
) -> tuple[Outcome, OutputsJudged]:
    """The outcome of the worst output, and what was found of each.

    `old` and `new` have a check for each build of that side, and `baseline` is the id of the baseline's build. With no
    `old`, the candidate is held against the referee.
    """

    def gaps_of(name: str, by_build: Iterable[dict[str, Gap]]) -> list[Gap]:
        return [gaps[name] for gaps in by_build if name in gaps]

    first, declared = (old or new)[0], {output.name: output for output in model.file.outputs}
    apart = [check.from_builds.get(baseline, {}) if old else check.from_referee for check in new]
    judged = []
    for name in dict.fromkeys([*first.contents, *(name for gaps in apart for name in gaps), *declared]):
        output = declared.get(name, Output(name=name))
        evidence = OutputEvidence(
            name=name,
            rule=rule_for(name, rules),
            tolerance=tolerance,
            content=first.contents.get(name, Content.DROPPED),
            apart=gaps_of(name, apart),
            own_spread=gaps_of(name, (check.from_own_first for check in old)),
            baseline_off=gaps_of(name, (check.from_referee for check in old)),
            candidate_off=gaps_of(name, (check.from_referee for check in new)),
            is_random=output.is_random,
            is_selected=output.is_selected,
            inputs_are_real=not first.generated,
            has_guessed_inputs=bool(first.guessed),
            knows_own_spread=len(old) != 1,
        )
        judged.append(evidence.judged())
    judged.sort(key=_worst_first)
    return judged[0][0], OutputsJudged(
        outputs=[report for _, report in judged],
        samples=first.samples,
        builds=len(new),
        baseline_builds=len(old),
        generated=first.generated,
        guessed=first.guessed,
        real=[name for name in model.real_inputs if name not in first.generated],
        against_referee=not old,
    )


def _worst_first(judged: tuple[Outcome, OutputReport]) -> tuple[float, float]:
    """An output that is fixed, or wrong on both sides, is news, so it comes before those that only pass."""
    outcome, report = judged
    order = list(Outcome)
    is_news = outcome is Outcome.FIXED or report.finding is Finding.BOTH_WRONG
    place = order.index(Outcome.WITHIN_MARGIN) - 0.5 if is_news else order.index(outcome)
    return place, -report.error / (report.allowed or 1)
