"""The wording of `versus tune`: what was chosen for each model, what it gains, and why the other tries lost."""

from typing import NamedTuple

from versus.base.units import count, listing, show_seconds
from versus.config.metrics import BUILD, LATENCY
from versus.config.tuning import Goal
from versus.explain.analysis import Analysis
from versus.explain.tuning import Fleet, fleets_of
from versus.judge.verdict import Verdict
from versus.report.words import rows
from versus.report.words.sentence import Names, Sentence, capitalized, on
from versus.report.words.wording import all_of, for_number, subject
from versus.search.choice import Choice
from versus.search.tries import TriedSettings, TryResult, figure_of
from versus.store.run import RunKind

AS_IT_IS = "as it is"
_WORTH_A_REMARK = 1.1
_RESULTS = {
    TryResult.PASSES: "passes",
    TryResult.PROMISING: "not confirmed",
    TryResult.NO_GAIN: "passes, but is not clearly better than as it is",
    TryResult.UNDECIDED: "not shown to pass",
    TryResult.WRONG_OUTPUTS: "wrong outputs",
    TryResult.FAILS: "fails",
    TryResult.NOT_BUILT: "not built yet",
}


class ChoiceRow(NamedTuple):
    """The cells of one model in the table of choices."""

    model: str
    choice: str
    build: str
    cached: str
    latency: str
    tries: str


HEADINGS = ChoiceRow("model", "choice", "build time", "from its cache", "latency", "tries")


def label(attempt: TriedSettings) -> str:
    """Names a try by what it changes."""
    return attempt.case.planned.change_label or AS_IT_IS


def title(analysis: Analysis, choice: Choice) -> str:
    """Names a choice's model, with its settings and host if those are needed to tell it from the others."""
    planned, text = choice.as_it_is.planned, choice.as_it_is.planned.model
    if len(analysis.run.spec.terms_for(planned.model).variants) > 1:
        text = planned.title
    if analysis.run.spans_hosts:
        text += f" on {choice.as_it_is.slot.host}"
    return text


def result(attempt: TriedSettings, choice: Choice) -> str:
    """Says what became of a try."""
    if attempt is choice.chosen:
        return "chosen"
    if attempt.result is TryResult.ENDED:
        return f"ended after {show_seconds(attempt.case.ended_at or 0)}, when it had lost to a quicker one"
    if attempt.result is TryResult.PAST_A_MARGIN:
        row = attempt.worst_row or attempt.case.worst
        if attempt.case.is_bad:
            row = attempt.case.worst
        return f"past the margin on {rows.metric_title(row)}"
    if attempt.result is TryResult.PROMISING and choice.chosen:
        return "no better than the choice"
    return _RESULTS[attempt.result]


def _change(before: float | None, after: float | None) -> str:
    """Formats two times and their ratio, as "40.1 s → 20.0 s (0.50×)"."""
    if not before or not after:
        return ""
    return f"{show_seconds(before)} → {show_seconds(after)} ({after / before:.2f}×)"


def choice_row(analysis: Analysis, choice: Choice) -> ChoiceRow:
    """One model's line in the table of choices. Its times are those of the build call, from reference to choice."""
    name, tries, reference = title(analysis, choice), str(len(choice.tries)), choice.as_it_is.samples.baseline
    if not choice.chosen:
        return ChoiceRow(name, for_none(choice), "", "", "", tries)
    cached = ""
    if choice.cached and choice.has_a_good_cache:
        cached = _change(figure_of(choice.cached.case.samples.baseline, BUILD), choice.cached.figure(BUILD))
    elif choice.cached:
        cached = result(choice.cached, choice)
    build = _change(figure_of(reference, BUILD), choice.chosen.figure(BUILD))
    latency = _change(figure_of(reference, LATENCY), choice.chosen.figure(LATENCY))
    latency_row = choice.chosen.case.row_of(LATENCY)
    if latency and latency_row and rows.is_under_floor(latency_row):
        latency += ", which is negligible"
    return ChoiceRow(name, label(choice.chosen), build, cached, latency or "not tested", tries)


def for_none(choice: Choice) -> str:
    if choice.is_search_over:
        return "none passes"
    return "not found yet"


def answer(analysis: Analysis) -> str:
    """The first line of a tuned run's report."""
    lacking = [title(analysis, choice) for choice in analysis.choices if not choice.chosen]
    if analysis.verdict is Verdict.NO_GO:
        return f"No settings were found for {subject(lacking)}"
    if analysis.verdict is not Verdict.GO:
        return "No answer yet"
    changed = [choice for choice in analysis.choices if choice.chosen is not choice.tries[0]]
    if not changed and analysis.partial:
        return "Nothing better has been found so far"
    if not changed:
        return "Keep the settings as they are"
    if not analysis.run.spec.infers:
        return "These settings build soonest, but their latency and outputs were not tested"
    return f"Take the tuned settings for {count(len(changed), 'model')}, which `versus export` writes"


def findings(analysis: Analysis, names: Names) -> list[Sentence]:
    """The sentences that a tuned run adds below its verdict."""
    lines = [_of_the_fleet(analysis, fleet, names) for fleet in fleets_of(analysis.choices)]
    bad_caches, not_run = [], []
    for choice in analysis.choices:
        if choice.cached and choice.cached.result is not TryResult.NOT_BUILT and not choice.has_a_good_cache:
            bad_caches.append(title(analysis, choice))
        if not analysis.run.spec.terms_for(choice.as_it_is.planned.model).sampling.infer:
            not_run.append(title(analysis, choice))
    if bad_caches:
        text = f"Build {listing(bad_caches)} cold: the engine that came from the timing cache did not pass."
        lines.append(Sentence("cache-did-not-pass", text, "Build time"))
    if not_run:
        text = (
            f"Latency and outputs of {listing(not_run)} were not tested. Settings that build sooner often give a "
            "slower engine, so tune on a GPU, without --no-infer, before you ship them."
        )
        brief = f"No engine of {listing(not_run)} was run, so tune on a GPU before you ship these settings."
        lines.append(Sentence("tuned-without-inference", text, "Not tested", brief=brief))
    return lines


def suggestion(analysis: Analysis) -> list[Sentence]:
    """Points a review whose builds got slower to `versus tune`."""
    is_slower = any(BUILD in explained.case.bad_metrics() for explained in analysis.worse())
    if not is_slower or analysis.run.kind not in (RunKind.COMPARE, RunKind.JOINED):
        return []
    text = "Run `versus tune` with both releases, to find the quickest build whose engine is as good as today's."
    return [Sentence("try-tuning", text, "Next")]


def _of_the_fleet(analysis: Analysis, fleet: Fleet, names: Names) -> Sentence:
    """The one sentence on the build time of all models before and after, cold and from their caches."""
    who = all_of(fleet.of, "model")
    if fleet.tuned < fleet.of:
        who = f"{fleet.tuned} of the {fleet.of} models"
    baseline, candidate = (target.id for target in analysis.run.targets)
    before, after = "as shipped", "tuned"
    if analysis.run.target(candidate).varies != baseline:
        before, after = f"as shipped {on(names, baseline)}", f"tuned {on(names, candidate)}"
        if fleet.untuned and fleet.untuned >= _WORTH_A_REMARK * fleet.cold.candidate:
            after += f" ({show_seconds(fleet.untuned)} untuned)"
    where = ""
    if fleet.host:
        where = f" on {fleet.host}"
    cold = fleet.cold
    brief = (
        f"{capitalized(who)} {for_number(fleet.tuned, 'builds', 'build')}{where} in {show_seconds(cold.candidate)} "
        f"{after}, against {show_seconds(cold.baseline)} {before}{_times_sooner(cold.baseline, cold.candidate)}."
    )
    text = brief
    if fleet.cached:
        gain = ""
        # No gain is claimed where the caches serve today's builds far better.
        if fleet.cached.candidate < _WORTH_A_REMARK * fleet.cached.baseline:
            gain = _times_sooner(cold.baseline, fleet.cached.candidate, " than a cold build as shipped")
        text += (
            f" From timing caches that takes {show_seconds(fleet.cached.candidate)} tuned{gain}, "
            f"and {show_seconds(fleet.cached.baseline)} as shipped."
        )
    return Sentence("fleet-build-time", f"{text} These times include start-up.", "Build time", brief=brief)


def _times_sooner(before: float, after: float, than: str = "") -> str:
    """A remark in brackets on how much sooner the fleet is built. It is empty unless that is a tenth or more."""
    if after <= 0 or before < _WORTH_A_REMARK * after:
        return ""
    return f" ({before / after:.1f} times sooner{than})"


def aim(goal: Goal | None) -> str:
    """Says what was looked for."""
    if goal is Goal.LATENCY:
        return "the fastest engine that passes, however long it takes to build"
    return "the quickest build whose engine passes"
