"""Finds the flags and review-file keys that would silently have no effect, so that they can be refused."""

import re
from collections.abc import Sequence

from versus.base.errors import InputError, suggest
from versus.base.units import listing
from versus.base.wildcards import matches
from versus.config.acceptance import Acceptance
from versus.config.gates import missing_option
from versus.config.metrics import METRICS
from versus.config.read.collect import Found
from versus.config.read.sections import ConfigSection, converts, refuse_inference_options, sampling_if_run, says_infer
from versus.targets.target import VERSION_KEY, Target

Stack = Sequence[ConfigSection]
"""The sets of options that apply to one model: those of its lists, of its own table, and of the flags."""
_EXAMPLES = {"score": "top1", "streams": 4}
_LIKE_A_VERSION = re.compile(r"\s*(v|trt|tensorrt)?[ _-]?[0-9][0-9.,_]*[x*+]?\s*", re.IGNORECASE)


def section_problems(stacks: Sequence[Stack], targets: Sequence[Target]) -> list[str]:
    """A message for each key or flag that no model and no target would use."""
    sections: dict[int, ConfigSection] = {}
    stacks_by_section: dict[int, list[Stack]] = {}
    for stack in stacks:
        for section in stack:
            sections[id(section)] = section
            stacks_by_section.setdefault(id(section), []).append(stack)
    problems = []
    for identity, section in sections.items():
        its_stacks = stacks_by_section[identity]
        for table in (section, *section.by_target.values()):
            try:
                _check_inference(table, its_stacks)
                _check_calibration(table, its_stacks)
                _check_metrics(table, its_stacks)
            except InputError as error:
                problems.append(table.origin.located(error))
        for key in (*section.by_target, *section.folders):
            problem = _key_problem(key, targets)
            if problem:
                problems.append(section.origin.located(problem))
    return problems


def _check_inference(section: ConfigSection, stacks: Sequence[Stack]) -> None:
    """Refuses inference options if no model is run, unless they are in a file and inference was turned off."""
    infer_values = {says_infer(stack) for stack in stacks}
    if True in infer_values:
        return
    if section.origin.where and False in infer_values:
        return
    refuse_inference_options(section, any(map(converts, stacks)))


def _check_calibration(section: ConfigSection, stacks: Sequence[Stack]) -> None:
    """Refuses a calibration cache that is given to several models, or to a model with no INT8 build."""
    if not section.calibration:
        return
    name = section.origin.name("calibration")
    if len(stacks) > 1:
        raise InputError(
            f"{name} names the tensors of one model, and several were given\n"
            "  give it in that model's table of a review file"
        )
    if not _asks_for_int8(stacks[0]):
        raise InputError(f"{name} is for an INT8 build\n  add {section.origin.example('precision', 'int8')}")


def _asks_for_int8(stack: Stack) -> bool:
    for section in stack:
        for table in (section, *section.by_target.values()):
            for settings in table.axes.get("precision", ()):
                if "int8" in settings.reduced_precisions():
                    return True
    return False


def _check_metrics(section: ConfigSection, stacks: Sequence[Stack]) -> None:
    """Refuses --gate or --margin for a metric that is measured for none of the models."""
    for name in (*(section.changes.gates or ()), *section.changes.margins):
        missing = [missing_option(METRICS[name], sampling_if_run(stack)) for stack in stacks]
        key = missing[0]
        if key and all(missing):
            fix = section.origin.example(key, _EXAMPLES[key])
            raise InputError(f"there is no {METRICS[name].title} to judge\n  add, for example: {fix}")


def _key_problem(key: str, targets: Sequence[Target]) -> str | None:
    """An error message if a target key is neither a version nor a target's name, or else None.

    A version that this run lacks is allowed, since one file serves many runs.
    """
    names = [target.id for target in targets]
    if (key and VERSION_KEY.fullmatch(key.lower())) or any(target.is_called(key) for target in targets):
        return None
    return (
        f"no target is called {key!r}{suggest(key, names)}\n"
        f"  use the start of a version (10, 8.6, rtx, rtx-1.7), or one of: {', '.join(names)}"
    )


def file_key_problems(models: Sequence[Found], targets: Sequence[Target]) -> list[str]:
    """A message for each key of `files`, `engines` or `plugins` that is a misspelt version, such as `v10` or `10.*`.

    Any other key may be the name of a target in another run.
    """
    problems = []
    for model in models:
        entry = model.entry
        keys = [(entry.section, key) for key in (*entry.files, *entry.engines)]
        for section in (*model.inherited, entry.section):
            keys += [(section, plugin.target) for plugin in section.plugins]
        for section, key in keys:
            if _LIKE_A_VERSION.fullmatch(key) and (problem := _key_problem(key, targets)):
                problems.append(section.origin.located(problem))
    return list(dict.fromkeys(problems))


def acceptance_problems(
    where: object, accepted: Sequence[Acceptance], models: list[str], targets: Sequence[Target]
) -> list[str]:
    """A message for each `[[accept]]` entry that names an unknown model or target."""
    problems = []
    for entry in accepted:
        if not any(matches(entry.model, name) for name in models):
            problems.append(
                f"{where}: no model is called {entry.model!r}{suggest(entry.model, models)}\n"
                f"  the models are {listing(models, 12)}"
            )
    for entry in accepted:
        if entry.target is None:
            continue
        problem = _key_problem(entry.target, targets)
        if problem:
            problems.append(f"{where}: {problem}")
    return problems
