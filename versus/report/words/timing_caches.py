"""Words what the first build with a timing cache costs on each release, and what each later one does."""

from pathlib import Path
from textwrap import shorten

from versus.base.units import count, listing, show_seconds
from versus.config.cache_kinds import OWN_CACHE, SHARED_CACHE
from versus.explain.analysis import Analysis
from versus.explain.timing_caches import ModelCost, SuiteCost, suite_costs
from versus.models.model import Attachment
from versus.report.words.sentence import Names, Sentence, capitalized, on, release
from versus.report.words.wording import joined, subject

_HEADING = "Timing cache"
_LONGEST_ERROR = 200


def timing_cache_findings(analysis: Analysis, names: Names) -> list[Sentence]:
    """A sentence for each suite that was built with timing caches, and a warning for each file that no release took."""
    suites = suite_costs(analysis.run, analysis.samples)
    sentences = []
    for suite in suites:
        # A tuned run has its own sentence on builds that each start from their own cache.
        if not analysis.choices or any(model.choice != OWN_CACHE for model in suite.models):
            sentences.append(Sentence("timing-cache-cost", suite_text(analysis, suite, suites, names), _HEADING))
    for path, error in _files_that_none_takes(suites).items():
        text = (
            f"No release here takes {path}, so it is damaged, or is from another release or GPU. "
            "Give the file that the baseline's builds write on this kind of GPU."
        )
        if error:
            text += f" The error was: {shorten(error, _LONGEST_ERROR, placeholder=' …')}"
        sentences.append(Sentence("timing-cache-unusable", text, _HEADING))
    return sentences


def suite_text(analysis: Analysis, suite: SuiteCost, suites: list[SuiteCost], names: Names) -> str:
    """Says what one suite's builds cost, and which caches they start from. `suites` are all those of the run."""
    where = capitalized(on(names, suite.target))
    if suite.host:
        where += f" ({suite.host})"
    what = suite.models[0].build.model
    if len(suite.models) > 1:
        what = f"the {count(len(suite.models), 'model')}"
    neighbours = [other for other in suites if (other.target, other.host) == (suite.target, suite.host)]
    if suite.is_alternative or len(neighbours) > 1:
        what += _settings_of(suite)
    if release(names, suite.target) != release(names, analysis.run.targets[0].id):
        first_build = f"the first build of {what} after the upgrade"
    else:
        first_build = f"the first build of {what}"

    later = show_seconds(suite.later_seconds)
    if suite.first_seconds is None:
        cost = f"{where}, {first_build} was not measured, and each later one takes {later}, start-up included."
    else:
        first = show_seconds(suite.first_seconds)
        cost = f"{where}, {first_build} takes {first} and each later one {later}, start-up included."
    return joined(" ", cost, *_origins(suite), *_without_gain(suite))


def _settings_of(suite: SuiteCost) -> str:
    """The settings of a suite's builds in brackets, which tell it from the other suites on its target."""
    labels = [model.build.settings.but(warm_cache=False).label() or "default settings" for model in suite.models]
    return f" ({listing(list(dict.fromkeys(labels)), 2)})"


def _models_by_choice(suite: SuiteCost) -> list[list[ModelCost]]:
    """Groups a suite's models by the timing cache that they were given."""
    groups: dict[object, list[ModelCost]] = {}
    for model in suite.models:
        key: object = model.choice
        if isinstance(model.choice, Attachment):
            key = Path(model.choice.path)
        groups.setdefault(key, []).append(model)
    return list(groups.values())


def _origins(suite: SuiteCost) -> list[str]:
    """Says, for each kind of cache in a suite, what its first build starts from."""
    groups, texts = _models_by_choice(suite), []
    for models in groups:
        choice = models[0].choice
        if isinstance(choice, Attachment) and any(model.refusal for model in models):
            text = (
                f"this release does not take {Path(choice.path).name}, so the first build starts with an empty cache, "
                "and later ones use the cache that it made"
            )
        elif isinstance(choice, Attachment):
            text = f"the first build starts from {Path(choice.path).name}"
        elif len(models) == 1 and choice == SHARED_CACHE:
            text = "the first build starts from the shared cache"
        elif len(models) == 1:
            text = "the first build starts with an empty cache"
        elif choice == SHARED_CACHE:
            text = "the models share one cache, which starts empty"
        else:
            text = "each model has a cache of its own, which starts empty"
        if len(groups) > 1:
            text = f"for {subject([model.build.model for model in models])}, {text}"
        texts.append(f"{capitalized(text)}.")
    return texts


def _without_gain(suite: SuiteCost) -> list[str]:
    """Names the models whose later builds cannot gain from the cache, with the reason."""
    texts = []
    if at_level_0 := [model.build.model for model in suite.models if model.build.settings.level == 0]:
        texts.append(f"At optimization level 0, the builder ignores the cache of {subject(at_level_0)}.")
    if refusing := [model.build.model for model in suite.models if model.refuses_own_cache]:
        texts.append(f"For {subject(refusing)}, the release did not take back the cache that it had saved.")
    return texts


def _files_that_none_takes(suites: list[SuiteCost]) -> dict[str, str]:
    """The paths of the team's files that every release refused, the baseline included, each with the first error."""
    refused: dict[str, str] = {}
    taken = set()
    for suite in suites:
        for models in _models_by_choice(suite):
            choice = models[0].choice
            if not isinstance(choice, Attachment):
                continue
            refusals = [model.refusal for model in models if model.refusal]
            if refusals:
                refused.setdefault(choice.path, next(iter(refusals[0].errors), ""))
            else:
                taken.add(choice.path)
    return {path: error for path, error in refused.items() if path not in taken}
