"""Turns a command's arguments, flags and review file into a `Spec`, the record of all that the run is asked to do."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from versus.base.errors import InputError, raise_all, suggest
from versus.base.events import Listener, Stop
from versus.base.limits import MOST_CASES
from versus.base.paths import absolute, short
from versus.base.printable import on_one_line
from versus.base.record import short_hash
from versus.config.model_loading import Loader
from versus.config.option_row import Values
from versus.config.options import Options
from versus.config.placement import Placement
from versus.config.read.collect import Found
from versus.config.read.models import ModelSelection, request_for, sections_of
from versus.config.read.options import fields_for, placement_of, read_flags
from versus.config.read.raw_value import FLAGS
from versus.config.read.review import Review, read_review
from versus.config.read.section_checks import acceptance_problems, file_key_problems, section_problems
from versus.config.read.sections import ConfigSection, overrides_by_target, says_infer, section_of, terms_of
from versus.config.read.tuning import TUNED, tuning_problems
from versus.config.spec import Override, Spec, Terms, Variation
from versus.config.tuning import Goal
from versus.config.verification import MANIFEST
from versus.targets.names import read_targets, releases_between
from versus.targets.target import Target


@dataclass(frozen=True, kw_only=True)
class _Command:
    """A command's parsed targets, options and review file, before its models are looked up."""

    targets: list[Target]
    values: Values
    """The values of the flags, and of the review file's run-wide keys that no flag overrides."""
    placement: Placement
    review: Review | None
    problems: list[str]
    """The error messages collected so far, which are raised together later."""


def _read(arguments: Sequence[str], options: Options) -> _Command:
    """Parses a command and its review file, which may stand among the targets or be the only thing given to -m."""
    files = [argument for argument in map(str, arguments) if argument.lower().endswith(".toml")]
    names = [argument for argument in map(str, arguments) if argument not in files]
    if len(files) > 1:
        raise InputError(f'{files[0]} and {files[1]} are two reviews\n  give one, with include = ["{files[1]}"] in it')
    flags = read_flags(options)
    models = flags.get("model", [])
    if not files and len(models) == 1 and models[0].lower().endswith(".toml") and absolute(models[0]).is_file():
        files = flags.pop("model")
    problems: list[str] = []
    review = None
    if files:
        review = read_review(absolute(files[0]), problems)
    return _command_of(names, flags, review, problems)


def targets_under(values: Values, names: Sequence[str]) -> list[Target]:
    """Parses the names of targets, whose meaning depends on the values of --registry and --run-in."""
    return read_targets(names, values.get("registry"), as_wheels=values.get("runtime") == "venv")


def _command_of(names: list[str], flags: Values, review: Review | None, problems: list[str]) -> _Command:
    """Merges a command's targets and flags with those of its review file."""
    values = flags
    if review:
        values = review.values | flags

    # Targets on the command line replace those of the review file.
    where = ""
    if review and not names:
        names = review.targets
        where = f"{review.path}, targets: "
    try:
        targets = targets_under(values, names)
    except InputError as error:
        target_problems = [where + problem for problem in error.problems]
        raise_all(target_problems + problems)

    origin = FLAGS
    is_placed_by_flags = any(name in flags for name in ("hosts", "shard", "scheduler"))
    if review and not is_placed_by_flags:
        origin = review.section.origin
    placement = placement_of(values, origin)
    return _Command(targets=targets, values=values, placement=placement, review=review, problems=problems)


def read_spec(arguments: Sequence[str], options: Options) -> Spec:
    """Reads the arguments and options of `versus compare` into a spec. One error lists all that is wrong."""
    command = _read(arguments, options)
    targets, variations = _with_variations(command)
    if len(targets) < 2:
        fix = "for example: versus compare 8.0 8.5, or versus compare 8.6 --vs opt-level=5"
        if command.review:
            name = short(command.review.path)
            fix = f'type them before {name}, or put this line at its top: targets = ["8.6", "10.8"]'
        raise_all([f"a comparison needs two targets\n  {fix}", *command.problems])
    return _spec(targets, variations, command)


def _with_variations(command: _Command) -> tuple[list[Target], dict[str, Variation]]:
    """The command's targets followed by those that --vs adds, and the change that makes each of those, by its id."""
    targets, variations = list(command.targets), {}
    if command.targets:
        for name, variation in command.values.get("vs", {}).items():
            targets.append(_varied(command.targets[-1], name))
            variations[targets[-1].id] = variation
    return targets, variations


def read_tuning(arguments: Sequence[str], options: Options, wanted: str) -> Spec:
    """Reads the arguments of `versus tune` into a spec. `wanted` is the value of --for."""
    goals = [goal.value for goal in Goal]
    if wanted not in goals:
        raise InputError(f"--for {wanted} is not a goal{suggest(wanted, goals)}\n  use --for build or --for latency")
    command = _read(arguments, options)
    targets, variations = _with_variations(command)
    if len(targets) not in (1, 2):
        problem = f"tuning takes one release, or the old and the new one, and got {len(targets)} targets"
        raise_all([f"{problem}\n  for example: versus tune 8.6, or versus tune 8.0 8.6", *command.problems])
    if len(targets) == 1:
        targets.append(_varied(targets[0], TUNED))
        variations[targets[1].id] = Variation()
    spec = _spec(targets, variations, command, Goal(wanted))
    raise_all(tuning_problems(spec))
    return spec


def _varied(target: Target, name: str) -> Target:
    """A copy of a target under a new id, for the candidate that --vs adds with this name."""
    return target.but(id=f"{target.id} with {on_one_line(name)}", varies=target.id)


def read_bisection(arguments: Sequence[str], options: Options) -> Spec:
    """Reads the arguments of `versus bisect` into a spec with every release from the first target to the last."""
    command = _read(arguments, options)
    values, names = command.values, [argument for argument in arguments if not argument.lower().endswith(".toml")]
    if len(command.placement.hosts) > 1 or any(values.get(name) for name in ("shard", "scheduler", "vs")):
        raise InputError(
            "a bisection takes one step at a time, from release to release, on one machine\n"
            "  drop --shard, --slurm and --vs, and give at most one --host"
        )
    if len(command.targets) < 2 or len(names) > 2:
        raise_all(
            ["a bisection needs a good and a bad release\n  for example: versus bisect 8.0 10.8", *command.problems]
        )
    first, last = command.targets[0], command.targets[-1]
    between = releases_between(first, last, command.placement.registry)
    # Stopping early would hide some of the ways in which the bad end is worse, and each step is judged on all.
    return _spec([first, *between, last], {}, command).but(fail_fast=False)


def read_verification(review: Review, options: Options) -> Spec:
    """Reads the flags of `versus verify` into a spec, for a review whose models all load an engine file.

    The baseline stands for the export's manifest. As a variation of the one target, it needs no process of its own.
    """
    command = _command_of(review.targets, read_flags(replace(options, infer=True)), review, [])
    if len(command.targets) != 1 or command.placement.gpus:
        raise InputError(
            "engines are verified on one target, with one GPU\n  for example: --target python:python3 --gpu 0"
        )
    (target,) = command.targets
    return _spec([target.but(id=MANIFEST, varies=target.id), target], {}, command)


def read_conversion(source: str, options: Options) -> Spec:
    """Reads the arguments of `versus convert` into a spec.

    It needs no target, and its outputs are judged as with --infer.
    """
    arguments = []
    if source.lower().endswith(".toml"):
        arguments.append(source)
    else:
        options = replace(options, model=[source, *(options.model or ())])
    command = _read(arguments, replace(options, infer=True, convert=True))
    return _spec(command.targets, {}, command)


def read_checkup(arguments: Sequence[str], options: Options) -> tuple[list[Target], Placement, bool]:
    """Reads the arguments of `versus doctor`: the targets, where they would run, and whether any model is run."""
    command = _read(arguments, options)
    flags, infer = section_of(command.values), bool(options.infer)
    if command.review:
        models = ModelSelection([], command.review, command.problems).models
        infer = any(says_infer(sections_of(model, flags)) for model in models)
    raise_all(command.problems)
    return command.targets, command.placement, infer


def _spec(targets: list[Target], variations: dict[str, Variation], command: _Command, goal: Goal | None = None) -> Spec:
    """Looks up a command's models, merges their options, and makes the spec. Raises all collected problems at once."""
    review, problems, flags = command.review, command.problems, section_of(command.values).but(goal=goal)
    selection = ModelSelection(command.values.get("model", []), review, problems)
    is_complete = not problems
    problems += section_problems([sections_of(model, flags) for model in selection.models], targets)
    problems += file_key_problems(selection.models, targets)
    # If some models could not be read, an entry that names one of them would seem to be wrong too.
    if is_complete:
        for file in selection.reviews:
            problems += acceptance_problems(f"{file.path}, accept", file.accepted, selection.all_names, targets)

    common_sections = [flags]
    run_options = []
    review_path = None
    if review:
        common_sections = [review.section, flags]
        run_options = list(review.values)
        review_path = str(review.path)
    terms = terms_of(common_sections)
    is_alone = len(selection.models) == 1
    spec = Spec(
        targets=targets,
        models=[request_for(model, flags, variations, is_alone, run_options) for model in selection.models],
        shapes=flags.shapes,
        terms=terms,
        overrides=_overrides(selection.models, flags, terms, targets),
        variations=variations,
        accepted=selection.accepted,
        review=review_path,
        is_whole_review=selection.is_whole,
        placement=command.placement,
        **fields_for(Spec, command.values),
    )
    if problems:
        # The models that were found are checked too, so that one message lists all that is wrong.
        loader = Loader(Listener(), Stop(), selection.is_whole, spec.names_a_score)
        loader.check(spec.models, spec.shapes, spec.inputs_for, problems)
        raise_all(problems)
    cases = spec.case_count()
    if cases > MOST_CASES:
        raise InputError(
            f"these models and settings make {cases:,} cases, and the most is {MOST_CASES:,}\n  try fewer at a time"
        )
    return spec


def _overrides(models: Sequence[Found], flags: ConfigSection, usual: Terms, targets: list[Target]) -> list[Override]:
    """The overrides for the models and targets whose options differ from the run's usual ones.

    Models with equal options share one `Terms` object, which makes planning quicker.
    """
    known: dict[str, list[Override]] = {}
    overrides = []
    for model in models:
        sections = sections_of(model, flags)
        options_hash = short_hash(
            [
                (section.axes, section.convert, section.sampling, section.changes, section.by_target)
                for section in sections
            ]
        )
        if options_hash not in known:
            known[options_hash] = _overrides_of_one(sections, usual, targets)
        overrides += [override.but(model=model.name) for override in known[options_hash]]
    return overrides


def _overrides_of_one(sections: Sequence[ConfigSection], usual: Terms, targets: list[Target]) -> list[Override]:
    """One model's overrides: one for all targets if its options are not the usual ones, and those of `by_target`."""
    overrides = []
    for_all_targets = terms_of(sections)
    if for_all_targets != usual:
        overrides.append(Override(terms=for_all_targets))
    return overrides + overrides_by_target(sections, targets)
