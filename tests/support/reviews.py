"""Review files over models that the fake runtime builds."""

import os
from dataclasses import replace
from pathlib import Path

from tests.support.command_line import in_process
from tests.support.fake_runtime import World, faked, files
from versus.base import toml_text
from versus.base.events import Listener
from versus.config.options import Options
from versus.config.read.command import read_spec
from versus.jobs.dry_run import dry_run
from versus.plan.case import builds_of
from versus.store.path_fields import with_paths


def written(text, *models, name="review.toml"):
    files(*(models or ("a", "b")))
    Path(name).write_text(text)
    return name


def review_with(*tables):
    """Writes a review file that has only these tables of models, and returns its name."""
    Path("review.toml").write_text(f"model = {toml_text.value(list(tables))}\n")
    return "review.toml"


def plan_of(*arguments, **options):
    """The plan of a dry run. Its paths have no `..`, so that those of two review files can be compared."""
    with faked(World()):
        plan = dry_run(read_spec(arguments, Options(**options)), Listener())
    return replace(plan, run=with_paths(plan.run, lambda _, path: os.path.normpath(path)))


def builds(*arguments, **options):
    """The settings of each build, by model and target."""
    found = {}
    for build in builds_of(plan_of(*arguments, **options).cases):
        found.setdefault((build.model, build.target), []).append(build.settings.label())
    return found


def compared(world, *arguments, out="run"):
    """The exit status of `versus compare` in a made-up world."""
    with faked(world):
        return in_process("compare", *arguments, "--out", out)
