"""The few lines under the verdict: since when, why, what fixes it, and what was not tested."""

from versus.analysis.analyse import Analysis, Explained
from versus.analysis.bisection import Bisection, StepState
from versus.analysis.comparison import JudgedCase, Outcome
from versus.analysis.why import Part, Remedy, Why
from versus.plan.pairing import Pair
from versus.report.words import rows, verdicts
from versus.report.words.accepted import accepted
from versus.report.words.nodes import where
from versus.report.words.reduction import reduction
from versus.report.words.sentence import Sentence, distinct
from versus.spec.metrics import STATUS
from versus.store.run import Run
from versus.store.sample import Stage, Status
from versus.units import count, listing, show_seconds

_MOST_FINDINGS = 3
_NOTABLE = 0.2


def since(run: Run, found: Bisection) -> Sentence:
    good, bad = run.targets[0].id, run.targets[-1].id
    if found.next_target:
        return Sentence("bisection-unfinished", "The bisection is not finished.", "Since")
    if not found.first_bad:
        text = f"{bad} was not shown to be worse than {good}, so there is nothing to find."
        return Sentence("nothing-to-bisect", text, "Since")
    text = f"The first release that is worse than {good} is {found.first_bad} ({run.found(found.first_bad)})."
    if found.untested:
        text += f" {listing(found.untested)} could not be tested, so the change may have come there."
    if found.steps.get(str(found.last_good)) is StepState.UNDECIDED:
        text += f" {found.last_good} lies too near the margin to be called fine."
    if found.gradual:
        text += (
            f" The change is gradual: {listing([f'{ratio:.2f}× on {name}' for name, ratio in found.ratios.items()])}."
        )
    return Sentence("first-bad-release", text, "Since")


def part_name(part: Part) -> str:
    return part.name or "(everything else)"


def _tried(tactics: Pair[int]) -> str:
    return f"{tactics.candidate:,} tried, against {tactics.baseline:,}"


def why(found: Why | None) -> Sentence | None:
    if not found or not found.is_slower:
        return None
    if found.gap <= 0:
        return Sentence("gap-not-reproduced", "The extra, verbose build did not show the gap.", "Why")
    top = found.parts[0]
    share = top.growth / found.gap
    amount = f"{'All' if share > 0.995 else f'{share:.0%}'} of the extra {show_seconds(found.gap)} is"
    others = [part for part in found.parts[1:] if part.growth > _NOTABLE * found.gap]
    if top.is_outside_the_build:
        code, also = "gap-outside-the-build", [part for part in others if part.tactics]
    else:
        code = "gap-unaccounted-for" if top.name is None else "gap-in-backend" if top.tactics else "gap-in-phase"
        also = [part for part in others if part.is_outside_the_build]
    text = f"{amount} {_place(top)}."
    if also:
        text += f" {also[0].growth / found.gap:.0%} is {_place(also[0])}."
    return Sentence(code, text, "Why")


def _place(part: Part) -> str:
    if part.name is None:
        return "outside what the builder reports on"
    if part.is_outside_the_build:
        what = "start-up: importing and creating the builder" if part.name == "start-up" else part.name
        return f"in {what}, which no builder setting changes"
    if part.tactics:
        return f"in timing the tactics of {part.name}: {_tried(part.tactics)}"
    return f"in '{part.name}'"


def remedy(found: Remedy) -> str:
    change = found.case.pairing.change_label
    if found.share is None:
        return f"with {change} it fails too" if found.case.worst.metric == STATUS else f"with {change} it works"
    text = f"{change} wins back {f'{found.share:.0%}' if found.share > 0 else 'none'} of the gap"
    if found.interval:
        text += f" ({found.interval.low:.0%} to {found.interval.high:.0%})".replace("-", "−")
    if found.cures:
        return f"{text}, which is within the margin"
    if found.case.outcome is Outcome.REGRESSED:
        return f"{text}, and is still regressed"
    return f"{text}, and is {found.case.outcome} on {rows.metric_title(found.case.worst)}"


def _nothing_to_try(case: JudgedCase) -> Sentence:
    failure = case.worst.failure
    why = "this release has no setting that is known to help"
    if failure and failure.status is Status.GPU_REJECTED:
        why = "the release rejects this GPU, whatever the settings"
    elif failure and failure.stage is Stage.PARSE:
        why = "no builder setting reaches the parser, and the model has no constants to fold"
    elif not case.slot.environments[case.candidate_id].capabilities.product.makes_engines:
        why = "ONNX Runtime has no builder settings"
    return Sentence("nothing-to-try", f"There is nothing to try: {why}.", "Fix")


def fix(explained: Explained, were_asked_for: bool = False) -> Sentence | None:
    remedies = explained.remedies
    if not remedies:
        return _nothing_to_try(explained.case) if were_asked_for else None
    if remedies[0].helps:
        return Sentence("remedy-helps", f"Best alternative tried: {remedy(remedies[0])}.", "Fix")
    text = f"None of the {count(len(remedies), 'alternative')} tried was shown to help."
    if len(remedies) == 1:
        text = f"The alternative tried was not shown to help: {remedy(remedies[0])}."
    return Sentence("no-remedy-helps", text, "Fix")


def findings(analysis: Analysis) -> list[Sentence]:
    several = len(analysis.judgements) > 1

    def about(each: Explained, said: Sentence) -> Sentence:
        name = f"{each.case.pairing.title} on {each.case.candidate_id}" if several else each.case.pairing.title
        return said._replace(text=f"{name}: {said.text}")

    lines = [since(analysis.run, analysis.bisection)] if analysis.bisection else []
    lines += [reduction(analysis.reduced)] if analysis.reduced else []
    lines += accepted(analysis)
    worse = analysis.worse()
    lines += distinct(about(each, said) for each in worse if (said := why(each.why)))[:_MOST_FINDINGS]
    lines += distinct(about(each, said) for each in worse if (said := where(each.blame)))[:_MOST_FINDINGS]
    fixes = distinct(
        about(each, said)
        for each in worse
        if (said := fix(each, analysis.run.spec.try_remedies and not analysis.partial and not analysis.bisection))
    )[:_MOST_FINDINGS]
    lines += fixes
    if not fixes and not analysis.run.spec.try_remedies and any(map(_has_remedies, worse)):
        lines.append(
            Sentence("remedies-not-tried", "No alternative was tried; --try-remedies tries the usual ones.", "Fix")
        )
    for judgement in analysis.judgements:
        prefix = f"{judgement.candidate}: " if several else ""
        lines += [said._replace(text=f"{prefix}{said.text}.") for said in verdicts.alternatives(judgement)]
        lines += verdicts.settle(judgement)
    if untested := dict.fromkeys(said.text for each in analysis.judgements for said in verdicts.not_tested(each)):
        separator = "; " if any("(" in item or "," in item for item in untested) else ", "
        lines.append(Sentence("not-tested", separator.join(untested) + ".", "Not tested"))
    return distinct(lines)


def _has_remedies(explained: Explained) -> bool:
    case = explained.case
    product = case.slot.environments[case.candidate_id].capabilities.product
    return product.makes_engines and not (case.worst.failure and case.worst.failure.status is Status.GPU_REJECTED)
