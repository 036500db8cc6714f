"""The few lines under the verdict: since when, why, what fixes it, and what was not tested."""

from collections import defaultdict

from versus.base.units import listing
from versus.config.metrics import INTERFACE
from versus.explain.analysis import Analysis, Explained
from versus.judge.bisection import Bisection, StepState
from versus.judge.evidence import ComparedInterface
from versus.judge.verdict import EffectOfChange, Judgement
from versus.report.words import tuning, verdicts, verification
from versus.report.words.accepted import accepted
from versus.report.words.advice import can_tell_the_verdict, fix, has_remedies
from versus.report.words.answer import in_focus
from versus.report.words.interface import to_do
from versus.report.words.naming import cases_to_tell, naming_its_case, once_a_model
from versus.report.words.nodes import where
from versus.report.words.overflow import overflow
from versus.report.words.reduction import reduction
from versus.report.words.sentence import Names, Sentence, distinct
from versus.report.words.slow_builds import why
from versus.report.words.verdict_basis import rests_on
from versus.store.run import Run


def since(run: Run, bisection: Bisection, names: Names) -> Sentence:
    """Says which release a bisection found to be the first bad one, and how sure that is."""
    good, bad = names[run.targets[0].id], names[run.targets[-1].id]
    if bisection.next_target:
        return Sentence("bisection-unfinished", "The bisection is not finished.", "Since")
    if not bisection.first_bad:
        text = f"{bad} was not shown to be worse than {good}, so there is nothing to find."
        return Sentence("nothing-to-bisect", text, "Since")
    text = f"The first release that is worse than {good} is {names[bisection.first_bad]}."
    if bisection.untested:
        untested = listing([names[target] for target in bisection.untested])
        text += f" {untested} could not be tested, so the change may have come there."
    if bisection.steps.get(str(bisection.last_good)) is StepState.UNDECIDED:
        text += f" {names[str(bisection.last_good)]} lies too near the margin to be called fine."
    if bisection.gradual:
        steps = [f"{ratio:.2f}× on {names[name]}" for name, ratio in bisection.ratios.items()]
        text += f" The change is gradual: {listing(steps)}."
    return Sentence("first-bad-release", text, "Since")


def _effect_of_its_fix(explained: Explained, effects: list[EffectOfChange]) -> EffectOfChange | None:
    """Finds how a case's best remedy would change the verdict, if the remedy's sentence has room to say so."""
    if not explained.remedies or not can_tell_the_verdict(explained.remedies[0]):
        return None
    change = explained.remedies[0].case.planned.change_label
    for effect in effects:
        if effect.verdict and effect.change == change:
            return effect
    return None


def _fixes_and_alternatives(analysis: Analysis, names: Names, is_short: bool) -> list[Sentence]:
    """Sentences on the best remedy for each faulty model, and on other settings that would change the verdict."""
    spec = analysis.run.spec
    were_asked_for = spec.try_remedies and not analysis.partial and not analysis.bisection
    untold = {judgement.candidate: list(judgement.alternatives) for judgement in analysis.judgements}
    lines = []
    for explained in cases_to_tell(analysis, lambda explained: fix(explained, names, were_asked_for)):
        effects = untold.get(explained.case.candidate_id, [])
        verdict = None
        if is_short and (effect := _effect_of_its_fix(explained, effects)):
            effects.remove(effect)
            verdict = effect.verdict
        if sentence := fix(explained, names, were_asked_for, verdict):
            lines.append(naming_its_case(sentence, explained.case, analysis, names))
    if not lines and not spec.try_remedies and any(map(has_remedies, analysis.to_mend())):
        text = "No other settings were tried. Add --try-remedies to try the usual ones."
        lines.append(Sentence("remedies-not-tried", text, "Fix"))
    for candidate, effects in untold.items():
        for effect in effects:
            sentence = verdicts.effect(effect, "Alternative")
            text = f"{sentence.text}."
            if len(analysis.judgements) > 1:
                text = f"{names[candidate]}: {text}"
            lines.append(sentence._replace(text=text))
    return lines


def _for_the_client(analysis: Analysis, names: Names) -> list[Sentence]:
    """Says what the code that calls each engine must change, whether or not the changed bindings affect the verdict."""
    candidates: dict[tuple[str, str], list[str]] = defaultdict(list)
    for explained in analysis.gating():
        case = explained.case
        row = case.row_of(INTERFACE)
        if row and isinstance(row.evidence, ComparedInterface) and row.evidence.changes:
            candidates[case.planned.model, to_do(row.evidence.changes)].append(names[case.candidate_id])
    lines = []
    for (model, change), affected in candidates.items():
        opening = "The"
        if len(analysis.judgements) > 1:
            opening = f"On {listing(list(dict.fromkeys(affected)))}, the"
        lines.append(Sentence("client-must-change", f"{opening} code that calls {model} must {change}.", "Client"))
    return lines


def _limits_of_the_verdict(judgement: Judgement, analysis: Analysis, names: Names) -> list[Sentence]:
    """Says what a candidate's GO rests on, and what was not tested."""
    lines = []
    with_candidate = f"With {names[judgement.candidate]}: "
    if judgement.basis:
        sentence = rests_on(judgement.basis)
        if len(analysis.judgements) > 1:
            sentence = sentence.after(with_candidate)
        lines.append(sentence)
    untested = [sentence.text for sentence in verdicts.sentences(judgement.not_tested)]
    if untested:
        separator = ", "
        if any("(" in item or "," in item for item in untested):
            separator = "; "
        brief = f"This run says nothing about {listing(untested, len(untested))}."
        sentence = Sentence("not-tested", f"{separator.join(untested)}.", "Not tested", brief=brief)
        if not all(rival.not_tested == judgement.not_tested for rival in analysis.judgements):
            sentence = sentence.after(with_candidate)
        lines.append(sentence)
    return lines


def findings(analysis: Analysis, names: Names, *, is_short: bool = False) -> list[Sentence]:
    """All the sentences that follow the verdict, in the order in which a report shows them.

    With `is_short`, a change of settings that both fixes a fault and changes the verdict gets one sentence, not two.
    """
    lines = []
    if analysis.bisection:
        lines.append(since(analysis.run, analysis.bisection, names))
    if analysis.reduced:
        lines.append(reduction(analysis.reduced))
    lines += tuning.findings(analysis, names)
    lines += accepted(analysis, names)
    if not analysis.run.spec.verification:
        lines += _for_the_client(analysis, names)
    lines += once_a_model(analysis, names, lambda explained: overflow(explained, analysis.run))
    lines += once_a_model(analysis, names, lambda explained: why(explained, names))
    lines += once_a_model(analysis, names, lambda explained: where(explained.blame))
    lines += _fixes_and_alternatives(analysis, names, is_short)
    lines += tuning.suggestion(analysis)
    for judgement in analysis.judgements:
        if judgement.is_verification:
            lines += verification.fix(judgement)
        lines += verdicts.settle(judgement, names)
    for judgement in in_focus(analysis):
        lines += _limits_of_the_verdict(judgement, analysis, names)
    return distinct(lines)
