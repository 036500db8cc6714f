"""From the options to a run that is ready to measure. All input is checked here, before any install or pull."""

import os
import re
import uuid
from collections.abc import Sequence
from contextlib import closing
from dataclasses import fields, replace
from datetime import datetime, timezone
from pathlib import Path

from versus.errors import InputError, raise_all
from versus.events import Listener
from versus.jobs import doctor
from versus.jobs.site import Site, addresses, check_placement, memory_limit
from versus.measure.station import Protocol
from versus.models.feeds import input_problems, read_inputs
from versus.models.inspection import digest
from versus.models.load import load_models
from versus.models.model import Model
from versus.options import Options
from versus.paths import absolute
from versus.plan import planner
from versus.plan.planner import Pairing
from versus.plan.rules import read_rules
from versus.plan.variants import Offers, batches, read_variants
from versus.report.publish import check_junit
from versus.store.folder import check_free
from versus.store.records import Run, Slot
from versus.targets.capabilities import documented_opset, expected, is_in_table
from versus.targets.target import Target
from versus.units import parse_duration
from versus.version import __version__


def read_protocol(options: Options) -> Protocol:
    if options.soak is not None and options.soak < 1:
        raise InputError("--soak needs a number of inferences\n  for example: --soak 1000")
    if options.idle and not options.soak:
        raise InputError("--idle is the pause between the inferences of a soak\n  add, for example: --soak 1000")
    return Protocol(
        timeout=read_duration(options.sample_timeout, "--sample-timeout") or Protocol.timeout,
        memory_limit=memory_limit(options),
        infer=options.infer,
        soak=options.soak,
        idle=parse_duration(options.idle, "--idle", bare_seconds=False) if options.idle else 0,
        inputs=read_inputs(options.inputs),
    )


def read_duration(text: str | None, flag: str) -> float | None:
    seconds = None if text is None else parse_duration(text, flag)
    if seconds == 0:
        raise InputError(f"{flag} {text} leaves no time\n  give more, or leave it out")
    return seconds


def _shard(text: str | None, models: int) -> tuple[int, int] | None:
    if text is None:
        return None
    match = re.fullmatch(r"\s*([0-9]{1,6})\s*/\s*([0-9]{1,6})\s*", text)
    if not match or not 1 <= int(match[1]) <= int(match[2]):
        raise InputError(f"--shard {text!r} cannot be read\n  write I/N with I from 1 to N, as in 1/4")
    if int(match[2]) > models:
        raise InputError(f"--shard {text}: there are only {models} models to share out\n  use at most {models} shards")
    return int(match[1]), int(match[2])


def new_slot(
    targets: Sequence[Target], models: Sequence[str], address: str | None, shard: tuple[int, int] | None
) -> Slot:
    return Slot(
        id=uuid.uuid4().hex[:8],
        host=address or os.uname().nodename,
        address=address,
        shard=shard,
        targets=[target.id for target in targets],
        models=list(models[shard[0] - 1 :: shard[1]] if shard else models),
    )


def make_plan(run: Run, slot: Slot, probed: Offers | None = None) -> list[Pairing]:
    """By the probes, or before them by the table. Empty while some target is known only to its probe."""
    offers = {target.id: offer for target in run.targets if (offer := expected(target))} | dict(probed or {})
    complete = all(target.id in (probed or {}) or is_in_table(target) for target in run.targets)
    variants = read_variants(run.options, offers, len(run.models), complete)
    sides = planner.sides([target for target in run.targets if target.id in offers], offers)
    planner.check_models(sides if len(sides) == len(run.targets) else [], run.models, variants)
    if not all(name in offers for name in slot.targets):
        return []
    own = [side for name in slot.targets for side in sides if side.target.id == name]
    if own[-1].target.id == run.targets[-1].id:
        planner.check_something_gates(planner.plan(own, run.models, variants))
    names = set(slot.models)
    return planner.plan(own, [model for model in run.models if model.name in names], variants)


def _tidy(options: Options) -> Options:
    """A single text where a list belongs is a list of one; paths no longer depend on the working folder."""
    lists = [field.name for field in fields(Options) if field.default == ()]
    changes: dict[str, object] = {
        name: tuple(map(str, value if isinstance(value := getattr(options, name), list | tuple) else [value]))
        for name in lists
    }
    changes |= {name: str(absolute(path)) for name in ("inputs", "junit") if (path := getattr(options, name))}
    return replace(options, **changes)  # type: ignore[arg-type]


def _check_machines(run: Run, targets: list[Target], listener: Listener) -> None:
    for slot in run.slots:
        with closing(Site(run.options, slot.address)) as site:
            if len(run.slots) == 1:
                doctor.require(site, targets, listener)
            else:
                # Only a wrong name stops the run here. A host that is down drops out later, and the others go on.
                doctor.examine(site, targets)


def prepare(
    targets: list[Target], options: Options, listener: Listener, dry: bool = False, bisect: bool = False
) -> Run:
    """With `dry`, nothing is downloaded and the machine is not checked."""
    if len(targets) < 2:
        raise InputError("a comparison needs two targets\n  for example: versus compare 8.0 8.5")
    options = _tidy(options)
    check_placement(targets, options)
    check_free(options.out)
    check_junit(options.junit)
    read_duration(options.budget, "--budget")
    rules, protocol = read_rules(options), read_protocol(options)
    ends = [targets[0], targets[-1]] if bisect else targets
    for target in ends:
        listener.say(f"{target.asked} is {target.reading}")

    def checked(models: list[Model]) -> Run:
        if all(model.file.digest for model in models):
            raise_all(input_problems(protocol.inputs, models, batches(options)))
        shard, names = _shard(options.shard, len(models)), [model.name for model in models]
        slots = [new_slot(ends, names, address, shard) for address in addresses(options.host)]
        variants = read_variants(options, {}, len(models), complete=False)
        run = Run(
            versus=__version__,
            created=datetime.now(timezone.utc).isoformat(timespec="seconds"),
            kind="bisect" if bisect else "compare",
            options=options,
            rules=rules,
            targets=targets,
            models=models,
            cases=len(models) * len(variants) * (len(ends) - 1) * len(slots),
            inputs_digest=digest([Path(options.inputs)]) if options.inputs else None,
            slots=slots,
        )
        make_plan(run, slots[0])
        return run

    run = checked(load_models(options, listener, fetch=False))
    if not dry:
        if options.slurm is None:
            _check_machines(run, ends, listener)
        if not all(model.file.digest for model in run.models):
            run = checked(load_models(options, listener))
    for target in ends:
        newest = documented_opset(target)
        for model in run.models:
            if newest and model.file.opset > newest:
                listener.warn(
                    f"{model.name} has opset {model.file.opset}, "
                    f"and {target.id} documents opsets up to {newest}\n  it may not parse"
                )
    return run
