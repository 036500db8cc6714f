"""Runs the searches of `versus tune` on one machine, model by model."""

from collections.abc import Callable, Sequence

from versus.config.metrics import BUILD
from versus.jobs.diagnostics import overflow_in
from versus.jobs.workshop import BenchWorkshop
from versus.judge.case import JudgedCase
from versus.measure.bench import Bench
from versus.measure.recorder import Recorder
from versus.plan.trial import TrialStep
from versus.search.choice import choice_of
from versus.search.experience import Experience
from versus.search.loop import search
from versus.search.tries import figure_of
from versus.search.tune import Tune


def tune(bench: Bench, recorder: Recorder, cases: Sequence[JudgedCase], measure: Callable[[str], None]) -> None:
    """Finds the best settings for each case that gates. `measure` takes the samples that a model's cases still need."""
    run, experience = recorder.folder.run, Experience()
    as_they_are = [case for case in cases if not case.planned.is_alternative]
    for case in sorted(as_they_are, key=_in_order_of_search):
        tuning = run.terms_for(case.planned.model, case.candidate_id).tuning
        assert tuning
        if variation := run.spec.variations.get(case.candidate_id):
            tuning = tuning.but(fixed=[*tuning.fixed, *(setting.name for setting, _ in variation.settings.given())])
        workshop = _TuningWorkshop(bench, recorder, case, measure)
        search(Tune(case, workshop, tuning, experience), workshop)
        choice = choice_of(workshop.judged_case(), workshop.judged_alternatives(), tuning.goal)
        if not choice.is_search_over:
            workshop.plan(choice.as_it_is.planned.but(trial=choice.tries[0].trial.but(is_search_over=True)))
        if run.spec.fail_fast and not choice.chosen and choice.as_it_is.is_bad:
            return
        experience.learn(choice.tries, tuning.goal)


def _in_order_of_search(case: JudgedCase) -> tuple[bool, float]:
    """A sort key that puts the searches that are over first, and then the quickest builds, where lessons are cheap."""
    return case.planned.is_still_tuned, figure_of(case.samples.baseline, BUILD) or 0


class _TuningWorkshop(BenchWorkshop):
    """A workshop that also makes sure that confirmed settings did not give right outputs by chance."""

    def measure(self) -> None:
        super().measure()
        for case in (self.judged_case(), *self.judged_alternatives()):
            if case.planned.is_at(TrialStep.CONFIRM) and not case.is_bad:
                overflow_in(self._bench, self._recorder, case)
        # If the model overflows in FP16, such a case is now due more builds.
        super().measure()
