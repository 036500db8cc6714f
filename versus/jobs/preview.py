"""`--dry-run`: what a run would download and build."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass

from versus.errors import MachineError
from versus.events import Listener
from versus.jobs.prepare import make_plan, prepare
from versus.jobs.site import Site
from versus.jobs.slurm import JobArray
from versus.options import Options
from versus.plan.planner import Pairing
from versus.runtimes import wheels
from versus.store.records import Run
from versus.targets.names import read_targets
from versus.targets.target import Target


@dataclass(frozen=True)
class Preview:
    run: Run
    pairings: list[Pairing]
    """Empty if some target is known only to its probe."""
    downloads: list[tuple[str, str]]


def preview(names: Sequence[str], options: Options, listener: Listener) -> Preview:
    JobArray.read(options)
    run = prepare(read_targets(names, options.registry), options, listener, dry=True)
    downloads = []
    for slot in run.slots:
        with closing(Site(options, slot.address)) as site:
            where = f" on {slot.address}" if slot.address else ""
            downloads += [
                (target.source + where, _state(site, target)) for target in run.targets if target.kind != "python"
            ]
    downloads += [(model.name, "to download; it is checked then") for model in run.models if not model.file.digest]
    return Preview(run, make_plan(run, run.slots[0]), list(dict.fromkeys(downloads)))


def _state(site: Site, target: Target) -> str:
    if not site.in_docker(target):
        return "installed" if wheels.is_ready(wheels.folder_for(target.source)) else "to install"
    if target.kind == "wheel":
        return "to build into an image, unless that is cached"
    pull = "to pull (an NGC image is about 7 GB)" if target.engine else "to pull"
    try:
        return "present" if site.engine.find(target.source) else pull
    except MachineError:
        return f"{pull}; Docker does not answer"
