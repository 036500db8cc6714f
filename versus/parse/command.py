"""From the targets and options of a command to its spec."""

from collections.abc import Sequence

from versus.errors import InputError, raise_all
from versus.events import Listener, Stop
from versus.limits import MOST_CASES
from versus.models.load import Loader
from versus.options import Options
from versus.parse.models import read_models, read_shapes
from versus.parse.placement import read_placement
from versus.parse.terms import read_duration, read_terms
from versus.paths import absolute
from versus.runtimes.table import check_placement
from versus.spec.spec import Spec
from versus.targets.names import read_targets, releases_between
from versus.targets.target import Target


def read_spec(names: Sequence[str], options: Options) -> Spec:
    targets = read_targets(names, options.registry, options.wants_wheels)
    if len(targets) < 2:
        raise InputError("a comparison needs two targets\n  for example: versus compare 8.0 8.5")
    return _spec(targets, options)


def read_bisection(good: str, bad: str, options: Options) -> Spec:
    """Its targets are every release from `good` to `bad`."""
    if len(options.texts("host")) > 1 or options.shard or options.slurm is not None:
        raise InputError(
            "a bisection takes one step at a time, on one machine\n"
            "  drop --shard and --slurm, and give at most one --host"
        )
    first, last = read_targets([good, bad], options.registry, options.wants_wheels)
    return _spec([first, *releases_between(first, last, options.registry), last], options)


def _spec(targets: list[Target], options: Options) -> Spec:
    placement = read_placement(options)
    check_placement(targets, placement)
    terms, shapes = read_terms(options), read_shapes(options)
    budget_seconds = read_duration(options.budget, "--budget")
    problems: list[str] = []
    models = read_models(options, problems)
    if problems:
        # The models that were found are checked too, so that one message lists all that is wrong.
        Loader(Listener(), Stop()).check(models, shapes, lambda _: terms.sampling.inputs, problems)
        raise_all(problems)
    if (cases := len(models) * len(terms.variants)) > MOST_CASES:
        raise InputError(
            f"these models and settings make {cases:,} cases, and the most is {MOST_CASES:,}\n  try fewer at a time"
        )
    return Spec(
        targets=targets,
        models=models,
        shapes=shapes,
        terms=terms,
        placement=placement,
        try_remedies=options.try_remedies,
        junit=str(absolute(options.junit)) if options.junit else None,
        out=str(options.out) if options.out else None,
        budget_seconds=budget_seconds,
    )
