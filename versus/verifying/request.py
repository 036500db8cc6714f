"""Makes the spec of a verification from an export: its review file, with the manifest's files and its engines."""

from dataclasses import replace
from pathlib import Path

from versus.base.errors import InputError, MachineError, VersusError, raise_all
from versus.config.acceptance import Acceptance
from versus.config.metrics import INTERFACE, METRICS, OUTPUTS, SCORE
from versus.config.option_row import Affects
from versus.config.options import Options
from versus.config.read.command import read_verification, targets_under
from versus.config.read.review import Review, read_review
from versus.config.read.review_entry import Entry
from versus.config.read.sections import ConfigSection
from versus.config.rules import DEFAULT_ROUND_LIMIT
from versus.config.settings import Settings
from versus.config.spec import Spec, Terms
from versus.config.verification import Verification, is_verified
from versus.config.write import affecting
from versus.models.request import PluginRequest
from versus.verifying.manifest import ListedBuild, Manifest, read_manifest


def spec_for(export: Path, target: str | None, options: Options) -> Spec:
    """Describes the run that verifies an export's engines on `target`, or by default on the export's candidate."""
    manifest = read_manifest(export)
    product = manifest.candidate.product
    if not product.makes_engines:
        raise InputError(
            f"{export} is an export for {product.full_name}, which makes no engines\n"
            f"  to judge it again: versus compare {export / 'review.toml'}"
        )
    _refuse_changed_files(manifest, export)
    problems: list[str] = []
    review = read_review(export / "review.toml", problems)
    raise_all(problems)
    verification = Verification(
        product=product,
        versions=manifest.versions(),
        expected={build.name: build.expected() for build in manifest.models},
        left_out=[build.name for build in manifest.left_out],
    )
    # The review's hosts and GPUs need not exist here. Its runtime and registry apply only to its own candidate.
    kept_values = Affects.LIMITS
    if target is None:
        kept_values |= Affects.RUNTIME
        targets = [_candidate_of(review)]
    else:
        targets = [target]
    of_the_engines = replace(
        review,
        targets=targets,
        values=affecting(review.values, kept_values),
        section=_without_building(review.section),
        include=[],
        entries=[_entry_of(build, review, export) for build in manifest.models],
        accepted=[],
    )
    spec = read_verification(of_the_engines, options).with_each_terms(_for_verifying)
    return spec.but(verification=verification, accepted=_still_accepted(review, verification))


def with_the_way_around(error: VersusError, candidate: str) -> MachineError:
    """Adds to an error about the default target how to name another, since the user did not choose that one."""
    return MachineError(
        f"{error}\n- The target was the export's candidate, {candidate}. "
        "To use the TensorRT that is installed here instead, add --target python:python3"
    )


def _candidate_of(review: Review) -> str:
    """The name of an exported review's candidate. Raises if it is an interpreter or a file that is not here."""
    if not review.targets:
        raise InputError(f"{review.path} names no targets\n  restore it, or give --target")
    name = review.targets[-1]
    try:
        targets_under(review.values, [name])
    except InputError as error:
        raise with_the_way_around(error, name) from None
    return name


def _refuse_changed_files(manifest: Manifest, export: Path) -> None:
    """Raises if a model, a plugin, the inputs or the score are not those with which the builds were judged."""
    files = {}
    for build in manifest.models:
        for listed in build.files():
            file = listed.attachment(export)
            files[file.path, file.digest] = file
    problems = []
    for file in files.values():
        if not file.exists():
            problems.append(f"{file.path} is not here, and verifying needs it\n  put it there, with any external data")
        elif file.digest and not file.is_unchanged():
            problems.append(
                f"{file.path} has changed since the export was judged\n  put it back, or compare and export again"
            )
    raise_all(problems)


def _without_building(section: ConfigSection) -> ConfigSection:
    """A table of the review file with only its shapes and how to run and judge. Its other files may be gone."""
    return ConfigSection(
        origin=section.origin,
        sampling=section.sampling,
        changes=section.changes,
        shapes=section.shapes,
        not_carried=section.not_carried,
    )


def _entry_of(build: ListedBuild, review: Review, export: Path) -> Entry:
    """The review's table of a model, changed so that any target loads its engine, with the manifest's settings."""
    table = next((entry for entry in review.entries if entry.name == build.name), None)
    if table is None:
        raise InputError(
            f"{review.path} has no model called {build.name!r}, which the manifest has\n"
            "  restore it, or export the run again"
        )
    settings = build.settings.but(warm_cache=False)
    section = _without_building(table.section).but(
        axes={setting.name: [Settings.of(setting, value)] for setting, value in settings.given()},
        plugins=[PluginRequest(target="*", path=plugin.attachment(export).path) for plugin in build.plugins],
    )
    original, built_from = build.original.attachment(export), build.file.attachment(export)
    files = {}
    if built_from.path != original.path:
        files["*"] = built_from.path
    return Entry(
        name=build.name,
        path=original.path,
        files=files,
        engines={"*": str(build.engine_file(export))},
        profiles=table.profiles,
        section=section,
    )


def _for_verifying(terms: Terms) -> Terms:
    """A model's options for a verification, in which the interface and the outputs count whatever the review gated."""
    gates = [name for name in terms.rules.gates if is_verified(METRICS[name])]
    gates = list(dict.fromkeys([*gates, INTERFACE.name, OUTPUTS.name]))
    # A run of an engine takes seconds, so it gets rounds until its result is clear, and no more.
    round_limit = max(terms.rules.round_limit, DEFAULT_ROUND_LIMIT)
    rules = terms.rules.but(gates=gates, all_rounds=False, round_limit=round_limit)
    return terms.but(rules=rules, sampling=terms.sampling.but(soak=None, idle_seconds=0))


def _still_accepted(review: Review, verification: Verification) -> list[Acceptance]:
    """The review's `[[accept]]` entries that hold against the referee.

    The others accept a change from the old release. The manifest has that change in it already, so they would excuse
    a second one.
    """
    entries = []
    for entry in review.accepted:
        names = list(verification.expected)
        if entry.metric == SCORE.name:
            names = [name for name in names if not verification.expected[name].scores]
        elif entry.metric != OUTPUTS.name:
            continue
        if any(map(entry.covers_model, names)):
            entries.append(entry.but(target=None).limited_to(names))
    return entries
