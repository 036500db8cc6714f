"""Judges each output of a model on its own. The worst output decides the outcome."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace

from versus.base.outcome import Outcome
from versus.config.output_rules import OutputRule, rule_for
from versus.models.model import Model
from versus.models.tensors import Output
from versus.outputs.evidence import OutputEvidence
from versus.outputs.findings import OutputsJudged
from versus.outputs.records import Content, Gap, OutputCheck
from versus.outputs.rounding import MOST_ROUNDING
from versus.outputs.rule import Judgement, judge_output, worst_first


def judge_outputs(
    old: list[OutputCheck],
    new: list[OutputCheck],
    baseline: str,
    model: Model,
    rules: Sequence[OutputRule],
    tolerance: float,
    judge_one: Callable[[OutputEvidence], Judgement] = judge_output,
    *,
    baseline_is_one_build: bool = False,
    candidate_is_one_build: bool = False,
    judged_errors: Mapping[str, float] | None = None,
) -> tuple[Outcome, OutputsJudged]:
    """Returns the outcome of the model's worst output, and a report on every output.

    `old` and `new` have a check for each build of that side, and `baseline` is the id of the baseline's build. With no
    `old`, the candidate is compared with ONNX Runtime. `judge_one` is the function that judges one output. A side that
    is one build has a check for each run of its one engine.

    Only a verification gives `judged_errors`: how far the engines that a review passed were from ONNX Runtime, by
    output. They show how much the model rounds, as a baseline would.
    """

    def gaps_of(name: str, by_build: Iterable[dict[str, Gap]]) -> list[Gap]:
        return [gaps[name] for gaps in by_build if name in gaps]

    if old:
        first = old[0]
        apart = [check.from_builds.get(baseline, {}) for check in new]
    else:
        first = new[0]
        apart = [check.from_referee for check in new]
    declared = {output.name: output for output in model.file.outputs}
    names = list(first.contents)
    for gaps in apart:
        names.extend(gaps)
    names.extend(declared)

    judged = []
    for name in dict.fromkeys(names):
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
        if judged_errors and judged_errors.get(name, math.inf) <= MOST_ROUNDING:
            error = judged_errors[name]
            # The error is by the output's own measure, whichever of these that reads.
            evidence = replace(evidence, baseline_off=[Gap(error=error, cosine=1 - error, top1=error)])
        if baseline_is_one_build and old:
            # Runs of one engine do not show how much builds differ. The candidate's builds do, if they agree.
            spread = evidence.errors(gaps_of(name, (check.from_own_first for check in new)))
            evidence = replace(evidence, knows_own_spread=bool(spread) and max(spread) <= evidence.limit)
        outcome, report = judge_one(evidence)
        if baseline_is_one_build:
            report = report.but(wrong_baseline_builds=min(report.wrong_baseline_builds, 1))
        if candidate_is_one_build:
            report = report.but(builds_off=min(report.builds_off, 1))
        judged.append((outcome, report))
    judged.sort(key=worst_first)
    worst_outcome, _ = judged[0]
    return worst_outcome, OutputsJudged(
        outputs=[report for _, report in judged],
        samples=first.samples,
        builds=_builds(new, candidate_is_one_build),
        baseline_builds=_builds(old, baseline_is_one_build),
        generated=first.generated,
        guessed=first.guessed,
        real=[name for name in model.real_inputs if name not in first.generated],
        against_referee=not old,
        is_verification=judged_errors is not None,
    )


def _builds(checks: list[OutputCheck], are_of_one_build: bool) -> int:
    """The number of builds that these checks are of."""
    if are_of_one_build:
        return min(len(checks), 1)
    return len(checks)
